#include "indexer/derive/running_counts.h"

#include "indexer/calls/row_spacing.h"
#include "store/counts/range.h"
#include "store/counts/running.h"
#include "store/span.h"

/* Without rows to follow, the replay stops this often to see whether one is due. */
enum { STEP_CHUNKS = STRETCH_CHUNKS };

struct derived_counts {
    struct derivation *derivation;
    struct store *store;
    const struct thread_row *thread;
    const struct thread_origin *origin;
    struct counts counts; /* from the thread's start to `at` */
    struct summary_point at, written;
};

static void write_rows(struct derived_counts *derived)
{
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++)
        write_running_counts(derived->derivation->writer, derived->thread->id, kind, derived->at,
                             &derived->counts.of[kind]);
    derived->written = derived->at;
}

/* Writes the rows that are due before `end`. */
static bool replay_until(struct derived_counts *derived, uint64_t end)
{
    struct error *error = derived->derivation->error;
    while (derived->at.ordinal < end) {
        struct chunk_row last = {0};
        uint64_t next = MIN_OF(end, derived->at.ordinal + STEP_CHUNKS);
        if (store_chunk(derived->store, derived->thread->id, next - 1, &last, error) < 0)
            return false;
        struct count_interval interval = {
            derived->thread, derived->at, {last.first_index + last.instructions, next}, UNKNOWN};
        if (!replay_counts(derived->store, &(struct count_intervals){&interval, 1, 1},
                           ALL_COUNT_KINDS, 1, &derived->counts, error))
            return false;
        derived->at = interval.to;
        if (next < end && summary_row_is_due(derived->at.index - derived->written.index,
                                             count_items(&derived->counts)))
            write_rows(derived);
    }
    return true;
}

/* Goes on to a place in the source, over chunks that are copies. */
static bool take_from_source(struct derived_counts *derived, struct summary_point to)
{
    const struct thread_origin *origin = derived->origin;
    struct count_interval interval = {
        origin->thread,
        {derived->at.index, derived->at.ordinal + origin->chunks_before},
        to,
        UNKNOWN};
    struct counts part = {0};
    bool ok = store_interval_counts(derived->derivation->source, interval, &part,
                                    derived->derivation->error);
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        struct count_list *items = &part.of[kind].items;
        vec_each (item, items) {
            if (kind == COUNT_SITES)
                item->key.owner = (uint64_t)derived->thread->id << 32 | (uint32_t)item->key.owner;
            if (item->values[0] | item->values[1] | item->values[2])
                count_table_add(&derived->counts.of[kind], item, 1, 1);
        }
    }
    counts_release(&part);
    derived->at = (struct summary_point){to.index, to.ordinal - origin->chunks_before};
    return ok;
}

/* Over the chunks between the thread's first block and its last instruction,
 * with rows where the source has them. */
static bool follow_source(struct derived_counts *derived)
{
    const struct thread_row *thread = derived->thread;
    struct error *error = derived->derivation->error;
    struct count_points points = {0};
    struct chunk_row first = {0}, last = {0};
    bool ok =
        store_chunk_at(derived->store, thread->id,
                       past_first_block(thread->first_index, thread_end(thread)), &first,
                       error) >= 0 &&
        store_chunk_at(derived->store, thread->id, thread_end(thread) - 1, &last, error) >= 0 &&
        store_count_points(derived->derivation->source, derived->origin->thread, COUNT_SITES,
                           &points, error);
    if (ok && points.count && first.first_index + first.instructions < last.first_index) {
        ok = replay_until(derived, first.ordinal + 1);
        vec_each (point, &points) {
            if (!ok || point->index >= last.first_index || point->index <= derived->at.index)
                continue;
            ok = take_from_source(derived, *point);
            write_rows(derived);
        }
        ok = ok && take_from_source(derived, (struct summary_point){
                                                 last.first_index,
                                                 last.ordinal + derived->origin->chunks_before});
    }
    vec_free(&points);
    return ok;
}

bool derive_running_counts(struct derivation *derivation, struct store *store,
                           const struct thread_row *thread, const struct thread_origin *origin,
                           struct kept_code *code)
{
    struct derived_counts derived = {derivation,
                                     store,
                                     thread,
                                     origin,
                                     .at.index = thread->first_index,
                                     .written.index = thread->first_index};
    uint64_t chunks;
    bool ok = store_count_chunks(store, thread->id, &chunks, derivation->error) &&
              (!origin || follow_source(&derived)) && replay_until(&derived, chunks);
    if (ok && last_count_row_is_due(thread->instructions, count_items(&derived.counts)))
        write_rows(&derived);
    vec_each (item, &derived.counts.of[COUNT_BLOCKS].items)
        if (ok && code && item->values[BLOCK_RUNS])
            keep_block_at(code, (uint32_t)item->key.owner, item->key.place,
                          (uint8_t)(item->key.detail >> 16));
    counts_release(&derived.counts);
    return ok;
}
