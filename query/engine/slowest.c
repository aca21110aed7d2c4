/* The slowest calls: from the list that the store keeps, or by replaying only those stretches whose
 * longest call could be among them. */
#include "store/slowest.h"
#include "query/engine/calls.h"
#include "store/lists.h"

struct ranking {
    struct store *store;
    const struct range *range;
    uint64_t wanted;
    struct call_list *calls; /* candidates; in order and no more than wanted after trim() */
    struct call_filter filter;
};

/* The entries of one stretch, and a bound on its calls. */
struct stretch {
    struct span span;
    uint32_t function;
    struct call bound;
};

static int compare_slowness(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    int order = call_is_slower(b, a) - call_is_slower(a, b);
    if (order)
        return order;
    return a->thread != b->thread ? ORDER_OF(a->thread, b->thread) : ORDER_OF(a->index, b->index);
}

static int compare_bounds(const void *a, const void *b)
{
    return compare_slowness(&((const struct stretch *)a)->bound,
                            &((const struct stretch *)b)->bound);
}

static void trim(struct ranking *ranking)
{
    vec_sort(ranking->calls, compare_slowness);
    ranking->calls->count = MIN_OF(ranking->calls->count, ranking->wanted);
}

/* Whether the calls so far leave no place for this one. */
static bool is_beaten(const struct ranking *ranking, const struct call *call)
{
    return ranking->calls->count >= ranking->wanted &&
           compare_slowness(&ranking->calls->data[ranking->wanted - 1], call) < 0;
}

static bool in_range(const struct range *range, const struct call *call)
{
    vec_each (span, range)
        if (span->thread->id == call->thread)
            return span_has(span, call->index);
    return false;
}

/* Returns 1 if the store's list holds all that is wanted of the function, 0 if not, or -1. */
static int add_kept(struct ranking *ranking, uint32_t function, struct error *error)
{
    struct call kept[SLOWEST_CALLS_KEPT];
    int count = store_slowest_calls(ranking->store, function, kept, error);
    if (count <= 0)
        return count;
    size_t before = ranking->calls->count;
    for (int i = 0; i < count; i++)
        if (in_range(ranking->range, &kept[i]) && call_reaches(&kept[i], ranking->filter))
            vec_push(ranking->calls, kept[i]);
    if (count < SLOWEST_CALLS_KEPT || ranking->calls->count - before >= ranking->wanted)
        return 1;
    ranking->calls->count = before;
    return 0;
}

struct stretches {
    struct stretch *data;
    size_t count, capacity;
};

static bool add_stretches(struct store *store, const struct span *span, uint32_t function,
                          struct stretches *stretches, struct error *error)
{
    struct stretch_list rows = {0};
    bool ok = store_list_stretches(store, function, span->thread->id, 0, INT64_MAX, &rows, error);
    uint64_t covered = span->first;
    vec_each (row, &rows) {
        if (!row->entries)
            continue;
        struct stretch stretch = {span_of(span->thread, MAX_OF(row->first_index, covered),
                                          MIN_OF(row->last_index + 1, span->end)),
                                  function,
                                  .bound = {.duration_ns = row->max_ns,
                                            .instructions = row->max_instructions,
                                            .thread = span->thread->id,
                                            .index = row->first_index}};
        if (stretch.span.first < stretch.span.end) {
            vec_push(stretches, stretch);
            covered = stretch.span.end;
        }
    }
    vec_free(&rows);
    return ok;
}

static bool replay_stretch(struct ranking *ranking, struct stretch *stretch, struct error *error)
{
    struct call_reader *reader =
        calls_open(ranking->store, &(struct range){&stretch->span, 1, 1},
                   &(struct function_set){&stretch->function, 1, 1}, ranking->filter, error);
    const struct call *call;
    bool ok = reader, trimmed = ranking->calls->count >= ranking->wanted;
    while (ok && (ok = calls_next(reader, &call, error)) && call) {
        if (!call->complete || (trimmed && is_beaten(ranking, call)))
            continue;
        vec_push(ranking->calls, *call);
        if (ranking->calls->count / 2 >= ranking->wanted) {
            trim(ranking);
            trimmed = true;
        }
    }
    calls_close(reader);
    trim(ranking);
    return ok;
}

bool calls_slowest(struct store *store, const struct range *range,
                   const struct function_set *functions, struct call_filter filter, uint64_t count,
                   struct call_list *slowest, struct error *error)
{
    *slowest = (struct call_list){0};
    struct ranking ranking = {store, range, count, slowest, filter};
    struct stretches stretches = {0};
    bool ok = true;
    for (size_t i = 0; ok && count && i < functions->count; i++) {
        int kept = filter.under ? 0 : add_kept(&ranking, functions->data[i], error);
        ok = kept >= 0;
        for (size_t j = 0; ok && !kept && j < range->count; j++)
            ok = add_stretches(store, &range->data[j], functions->data[i], &stretches, error);
    }
    trim(&ranking);
    vec_sort(&stretches, compare_bounds);
    for (size_t i = 0; ok && i < stretches.count; i++)
        ok = is_beaten(&ranking, &stretches.data[i].bound) ||
             !call_reaches(&stretches.data[i].bound, filter) ||
             replay_stretch(&ranking, &stretches.data[i], error);
    vec_free(&stretches);
    if (!ok)
        vec_free(slowest);
    return ok;
}
