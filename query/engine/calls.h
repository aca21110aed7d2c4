/* Single calls: those that replay reports, merged with the rows of the frames table. A call is in
 * a range if its first traced instruction is. */
#ifndef QUERY_ENGINE_CALLS_H
#define QUERY_ENGINE_CALLS_H

#include "query/engine/lookup.h"
#include "query/engine/range.h"

/* What output calls end_index: as in a range, the end is included. */
static inline uint64_t call_last_index(const struct call *call)
{
    return call->end_index - (call->end_index > call->index);
}

/* Both are UNKNOWN where the trace has no time. */
struct call_times {
    uint64_t ns, duration_ns;
};

static inline struct call_times call_times(const struct store *store, const struct call *call)
{
    const struct thread_row *thread = store_thread(store, call->thread);
    if (!thread || !thread_has_ns(store, thread))
        return (struct call_times){UNKNOWN, UNKNOWN};
    return (struct call_times){call->ns, call->duration_ns};
}

struct call_filter {
    uint64_t instructions, ns; /* the least that a call must last */
    /* If not NULL, one of these must be below it on its stack. It must outlive a reader. */
    const struct function_set *under;
};

#define ANY_CALL ((struct call_filter){0})

static inline bool call_reaches(const struct call *call, struct call_filter filter)
{
    return call->instructions >= filter.instructions && call->duration_ns >= filter.ns;
}

/* Tells whether a call that a replay is leaving is under the filter's functions, without looking at
 * the same frames again. Zero it for each chunk. */
struct under_search {
    size_t slot, first; /* of the last stack, and 1 + the outermost such frame there, or 0 */
    uint64_t index;     /* frames that were entered before this have been seen */
};

bool replay_is_under(const struct replay *replay, const struct function_set *under,
                     struct under_search *search);

/* Of the chunk's calls that have no row. */
static inline struct call longest_possible_call(const struct store *store,
                                                const struct chunk_row *chunk)
{
    uint64_t first_ns = chunk->first_tsc == UNKNOWN ? 0 : clock_ns(&store->clock, chunk->first_tsc);
    uint64_t last_ns = chunk->last_tsc == UNKNOWN ? 0 : clock_ns(&store->clock, chunk->last_tsc);
    return (struct call){.instructions = chunk->instructions,
                         .duration_ns = last_ns - first_ns,
                         .thread = chunk->thread};
}

struct call_reader;

/* `functions` is NULL for all of them. The reader keeps neither it nor `range`. */
struct call_reader *calls_open(struct store *store, const struct range *range,
                               const struct function_set *functions, struct call_filter filter,
                               struct error *error);

/* Sets *call, valid until the next call, in order of entry; NULL after the last. */
bool calls_next(struct call_reader *reader, const struct call **call, struct error *error);

/* Takes NULL too. */
void calls_close(struct call_reader *reader);

/* Release it with vec_free(). */
struct call_list {
    struct call *data;
    size_t count, capacity;
};

/* Appends the calls in the range that have a row: all that outlive a chunk, or whose entry the
 * trace does not show. */
bool calls_with_rows(struct store *store, const struct range *range,
                     const struct function_set *functions, struct call_filter filter,
                     struct call_list *calls, struct error *error);

/* The `count` slowest complete calls, slowest first, from the index where it has them. */
bool calls_slowest(struct store *store, const struct range *range,
                   const struct function_set *functions, struct call_filter filter, uint64_t count,
                   struct call_list *slowest, struct error *error);

#endif
