#include "indexer/derive/running_counts.h"

#include "indexer/calls/row_spacing.h"
#include "store/counts/replayed.h"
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
                           ALL_COUNT_KINDS, &derived->counts, error))
            return false;
        derived->at = interval.to;
        if (next < end && summary_row_is_due(derived->at.index - derived->written.index,
                                             count_items(&derived->counts)))
            write_rows(derived);
    }
    return true;
}

static bool add_source_rows(struct derived_counts *derived, struct summary_point point, int factor)
{
    struct derivation *derivation = derived->derivation;
    struct count_list row = {0};
    bool ok = true;
    for (enum count_kind kind = 0; ok && kind < COUNT_KINDS; kind++, row.count = 0) {
        ok = store_running_counts(derivation->source, derived->origin->thread->id, kind, point,
                                  &row, derivation->error);
        for (size_t i = 0; kind == COUNT_SITES && i < row.count; i++)
            row.data[i].key.owner =
                (uint64_t)derived->thread->id << 32 | (uint32_t)row.data[i].key.owner;
        count_table_add(&derived->counts.of[kind], row.data, row.count, factor);
    }
    vec_free(&row);
    return ok;
}

/* Goes from the source's first rows inside the thread to its last. Where there is one of call
 * sites, there are all kinds. */
static bool follow_source(struct derived_counts *derived)
{
    struct count_points points = {0};
    const struct summary_point *before = NULL;
    bool ok = store_count_points(derived->derivation->source, derived->origin->thread, COUNT_SITES,
                                 &points, derived->derivation->error);
    vec_each (point, &points) {
        if (!ok || point->index <= derived->thread->first_index ||
            point->index >= thread_end(derived->thread))
            continue;
        uint64_t ordinal = point->ordinal - derived->origin->chunks_before;
        ok = before ? add_source_rows(derived, *before, -1) && add_source_rows(derived, *point, 1)
                    : replay_until(derived, ordinal);
        derived->at = (struct summary_point){point->index, ordinal};
        if (before || summary_row_is_due(point->index - derived->written.index,
                                         count_items(&derived->counts)))
            write_rows(derived);
        before = point;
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
