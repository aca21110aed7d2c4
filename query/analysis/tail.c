#include "query/analysis/tail.h"

static uint64_t cause_key(const struct explanation *explanation)
{
    const struct finding *largest = explanation->findings.count ? explanation->findings.data : NULL;
    return !largest || !largest->path.count
               ? UNKNOWN
               : (uint64_t)largest->cause << 32 | *vec_last(&largest->path);
}

/* Takes the explanation over. Calls come slowest first. */
static void add_call(struct tail *tail, const struct call *call, struct explanation *explanation)
{
    struct tail_group *group = NULL;
    vec_each (other, &tail->groups)
        group = cause_key(&other->explanation) == cause_key(explanation) ? other : group;
    bool is_new = !group;
    if (is_new) {
        vec_push(&tail->groups, (struct tail_group){.slowest = *call, .explanation = *explanation});
        group = vec_last(&tail->groups);
    }
    group->calls++;
    for (enum measure measure = 0; measure < COUNT_OF(group->extra); measure++)
        group->extra[measure] +=
            (double)call_measure(call, measure) - explanation->typical[measure];
    if (!is_new)
        explanation_release(explanation);
}

static int largest_first(const void *left, const void *right)
{
    const struct tail_group *a = left, *b = right;
    return a->calls != b->calls ? ORDER_OF(b->calls, a->calls)
                                : ORDER_OF(cause_key(&a->explanation), cause_key(&b->explanation));
}

bool tail_explain(struct baseline *baseline, bool is_fixed, struct tail *tail, struct error *error)
{
    *tail = (struct tail){.calls = (baseline->calls + TAIL_FRACTION - 1) / TAIL_FRACTION};
    struct latency_request request = *baseline->request;
    request.slowest = tail->calls;
    struct latency latency;
    bool ok = latency_measure(baseline->store, &request, &latency, error);
    const struct call_list *slowest = &latency.all.slowest;
    tail->explained = MIN_OF(slowest->count, MOST_TAIL_CALLS_EXPLAINED);
    for (size_t i = 0; ok && i < tail->explained; i++) {
        const struct call *call = &slowest->data[i * slowest->count / tail->explained];
        struct explanation explanation;
        ok = explain_call(baseline, call, is_fixed, &explanation, error);
        add_call(tail, call, &explanation);
    }
    vec_sort(&tail->groups, largest_first);
    latency_release(&latency);
    return ok;
}

void tail_release(struct tail *tail)
{
    vec_each (group, &tail->groups)
        explanation_release(&group->explanation);
    vec_free(&tail->groups);
}
