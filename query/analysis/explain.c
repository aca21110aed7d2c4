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
    size_t count = 0;
    vec_each (other, sample)
        if (!is_same_call(other, call) && !other->moved)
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

static bool is_counted(const struct range *range, const struct call *call)
{
    vec_each (span, range)
        if (span->thread->id == call->thread)
            return call->complete && span_has(span, call->index);
    return false;
}

static bool find_typical(struct store *store, const struct call *call, const struct range *range,
                         struct explanation *explanation, struct call_list *typical,
                         struct error *error)
{
    uint32_t function = call->function;
    struct latency_request request = {range, &(struct function_set){&function, 1, 1}, SPLIT_NONE,
                                      explanation->measure, .sample = SAMPLED_CALLS};
    struct latency latency;
    bool ok = latency_measure(store, &request, &latency, error);
    choose_typical(call, &latency.all.sample, typical);
    explanation->other_calls = latency_count(&latency.all) - is_counted(range, call);
    explanation->compared = typical->count;
    explanation->timed = call_is_timed(call);
    vec_each (other, typical) {
        explanation->timed &= call_is_timed(other);
        for (enum measure measure = 0; measure < COUNT_OF(explanation->typical); measure++)
            explanation->typical[measure] +=
                (double)call_measure(other, measure) / (double)typical->count;
    }
    latency_release(&latency);
    return ok;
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

static bool find_causes(struct scan *scan, const struct call *call, const struct call_list *typical,
                        struct explanation *explanation, struct error *error)
{
    double noise = explanation->measure == MEASURE_TIME ? (double)explanation->resolution_ns : 0.5;
    if (extra_of(explanation, call, explanation->measure) <= noise)
        return true;
    explanation->extra = extra_of(explanation, call, explanation->measure);
    struct profile profile = {0};
    bool ok = profile_add(&profile, scan, call, SIDE_SLOW, error);
    vec_each (other, typical)
        ok = ok && profile_add(&profile, scan, other, SIDE_TYPICAL, error);
    if (ok)
        causes_rank(&profile, explanation->measure, explanation->extra,
                    extra_of(explanation, call, MEASURE_INSTRUCTIONS), noise,
                    &explanation->findings);
    profile_release(&profile);
    return ok;
}

bool explain_call(struct store *store, const struct call *call, const struct range *range,
                  const enum measure *measure, struct explanation *explanation, struct error *error)
{
    *explanation = (struct explanation){.measure = measure ? *measure : MEASURE_TIME};
    struct call_list typical = {0};
    struct scan scan = {.store = store};
    bool ok = time_resolution(store, &explanation->resolution_ns, error) &&
              find_typical(store, call, range, explanation, &typical, error);
    if (!explanation->timed || (!measure && is_clearer_in_instructions(explanation, call)))
        explanation->measure = MEASURE_INSTRUCTIONS;
    if (ok && typical.count)
        ok = find_causes(&scan, call, &typical, explanation, error) &&
             divergence_find(&scan, call, &typical, &explanation->divergence, error);
    scan_release(&scan);
    vec_free(&typical);
    return ok;
}

void explanation_release(struct explanation *explanation)
{
    vec_each (finding, &explanation->findings)
        vec_free(&finding->path);
    vec_free(&explanation->findings);
}
