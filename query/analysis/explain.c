#include "query/analysis/explain.h"

#include "query/analysis/resolution.h"

enum {
    SAMPLED_CALLS = 512,
    MOST_COMPARED = 32,
    /* Long calls vary little, so fewer of them will do. */
    MOST_COMPARED_INSTRUCTIONS = 50000000,
    /* A difference of fewer steps of the clock cannot be shared out among callees. */
    STEPS_TO_APPORTION = 4,
};

static bool is_same_call(const struct call *a, const struct call *b)
{
    return a->thread == b->thread && a->index == b->index;
}

/* Typical calls are spread over the middle half of a sample, which leaves out other outliers. */
static void choose_typical(const struct call *call, struct call_list *sample,
                           struct call_list *typical)
{
    /* A moved call can be followed only as far as it stayed, so it serves only if all have moved.
     */
    size_t count = 0;
    for (int takes_moved = 0; takes_moved <= 1 && !count; takes_moved++)
        vec_each (other, sample)
            if ((!call || !is_same_call(other, call)) && (takes_moved || !other->moved))
                sample->data[count++] = *other;
    if (!count)
        return;
    size_t first = (count + 1) / 4, middle = count - 2 * first;
    const struct call *median = &sample->data[count / 2];
    uint64_t affordable = 1 + MOST_COMPARED_INSTRUCTIONS / (median->end_index - median->index + 1);
    size_t wanted = MIN_OF(MIN_OF(middle, MOST_COMPARED), affordable);
    for (size_t i = 0; i < wanted; i++)
        vec_push(typical, sample->data[first + (2 * i + 1) * middle / (2 * wanted)]);
}

bool baseline_find(struct store *store, const struct latency_request *request,
                   const struct call *call, struct baseline *baseline, struct error *error)
{
    *baseline = (struct baseline){store, request, .scan.store = store};
    struct latency_request sampling = *request;
    sampling.sample = SAMPLED_CALLS;
    struct latency latency;
    bool ok = latency_measure(store, &sampling, &latency, error) &&
              time_resolution(store, &baseline->resolution_ns, error);
    choose_typical(call, &latency.all.sample, &baseline->typical);
    baseline->calls = latency_count(&latency.all);
    latency_release(&latency);
    return ok;
}

void baseline_release(struct baseline *baseline)
{
    vec_free(&baseline->typical);
    scan_release(&baseline->scan);
    profile_release(&baseline->profile);
}

static double extra_of(const struct explanation *explanation, const struct call *call,
                       enum measure measure)
{
    return (double)call_measure(call, measure) - explanation->typical[measure];
}

static bool is_clearer_in_instructions(const struct explanation *explanation,
                                       const struct call *call)
{
    return extra_of(explanation, call, MEASURE_TIME) <
               STEPS_TO_APPORTION * (double)explanation->resolution_ns &&
           extra_of(explanation, call, MEASURE_INSTRUCTIONS) >
               explanation->typical[MEASURE_INSTRUCTIONS] / 4;
}

static bool find_causes(struct baseline *baseline, const struct call *call,
                        struct explanation *explanation, struct error *error)
{
    double noise = explanation->measure == MEASURE_TIME ? (double)explanation->resolution_ns : 0.5;
    if (extra_of(explanation, call, explanation->measure) <= noise)
        return true;
    explanation->extra = extra_of(explanation, call, explanation->measure);

    struct profile *profile = &baseline->profile;
    profile_forget_slow(profile);
    bool ok = profile_add(profile, &baseline->scan, call, SIDE_SLOW, error);
    while (ok && profile->calls[SIDE_TYPICAL] < baseline->typical.count)
        ok =
            profile_add(profile, &baseline->scan,
                        &baseline->typical.data[profile->calls[SIDE_TYPICAL]], SIDE_TYPICAL, error);
    if (ok)
        causes_rank(profile, explanation->measure, explanation->extra,
                    extra_of(explanation, call, MEASURE_INSTRUCTIONS), noise,
                    &explanation->findings);
    return ok;
}

bool explain_call(struct baseline *baseline, const struct call *call, bool is_fixed,
                  struct explanation *explanation, struct error *error)
{
    const struct call_list *typical = &baseline->typical;
    *explanation = (struct explanation){baseline->resolution_ns, baseline->request->measure,
                                        typical->count, .timed = call_is_timed(call)};
    vec_each (other, typical) {
        explanation->timed &= call_is_timed(other);
        for (enum measure measure = 0; measure < COUNT_OF(explanation->typical); measure++)
            explanation->typical[measure] +=
                (double)call_measure(other, measure) / (double)typical->count;
    }
    if (!explanation->timed || (!is_fixed && is_clearer_in_instructions(explanation, call)))
        explanation->measure = MEASURE_INSTRUCTIONS;
    return !typical->count || find_causes(baseline, call, explanation, error);
}

void explanation_release(struct explanation *explanation)
{
    vec_each (finding, &explanation->findings)
        vec_free(&finding->path);
    vec_free(&explanation->findings);
}
