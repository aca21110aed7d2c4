#include "query/analysis/chart/chart.h"

#include <math.h>

#include "query/engine/chunks.h"

/* The first chunk that reaches into the next bin. Its ordinal is 0 if that cannot be told, and
 * UNKNOWN if there is none. */
static bool find_next_bin(const struct thread_axis *axis, struct store *store,
                          const struct chunk_row *after, struct chunk_row *next,
                          struct error *error)
{
    uint64_t value = axis_chunk_start(axis, store, after);
    next->ordinal = 0;
    if (value == UNKNOWN)
        return true;
    value += (uint64_t)axis->window.bin_width;
    int found = axis->timed ? store_chunk_at_time(store, axis->thread->id, store_tsc(store, value),
                                                  next, error)
                            : store_chunk_at(store, axis->thread->id, value, next, error);
    next->ordinal = found > 0 ? next->ordinal : UNKNOWN;
    /* A pause before it is told by the events of the chunk before. */
    if (found > 0 && next->ordinal > after->ordinal + 1 &&
        axis_chunk_start(axis, store, next) > value + (uint64_t)axis->window.bin_width)
        return chunk_by_ordinal(store, axis->thread, next->ordinal - 1, next, error);
    return found >= 0;
}

/* The span's chunks and a neighbour on each side, since a step of the clock can cross into it.
 * With `sampled`, about one a bin. */
static bool list_chunks(const struct thread_axis *axis, struct store *store,
                        const struct span *span, bool sampled, struct chunk_list *chunks,
                        struct error *error)
{
    struct ordinals ordinals;
    uint64_t all;
    if (!span_ordinals(store, span, &ordinals, error) ||
        !store_count_chunks(store, span->thread->id, &all, error))
        return false;
    uint64_t end = MIN_OF(ordinals.end + 1, all);
    for (uint64_t ordinal = ordinals.first - (ordinals.first > 0); ordinal < end; ordinal++) {
        struct chunk_row chunk = {0};
        if (sampled && ordinal > ordinals.first && ordinal + 1 < ordinals.end) {
            if (!find_next_bin(axis, store, vec_last(chunks), &chunk, error))
                return false;
            ordinal = MIN_OF(MAX_OF(ordinal, chunk.ordinal), ordinals.end - 1);
        }
        if ((!ordinal || chunk.ordinal != ordinal) &&
            !chunk_by_ordinal(store, span->thread, ordinal, &chunk, error))
            return false;
        vec_push(chunks, chunk);
    }
    return chunks->count ||
           store_damaged(store, error, "thread %s has no chunks", span->thread->label);
}

bool chart_draw(struct chart *chart, struct store *store, const struct span *span,
                struct error *error)
{
    struct chunk_list chunks = {0};
    chart->estimated = span->end - span->first > chart->max_replayed;
    bool ok = list_chunks(&chart->axis, store, span, chart->estimated, &chunks, error) &&
              axis_read(&chart->axis, store, &chunks, chart->estimated, error);
    if (ok) {
        chart->visible = axis_visible(&chart->axis);
        ok = chart->estimated ? chart_estimate(chart, store, &chunks, error)
                              : chart_replay(chart, store, error);
    }
    vec_each (level, &chart->levels)
        level_finish(level, &chart->axis.window);
    vec_free(&chunks);
    return ok;
}

void chart_release(struct chart *chart)
{
    axis_release(&chart->axis);
    vec_each (level, &chart->levels)
        level_release(level);
    vec_free(&chart->levels);
}

bool chart_time_of(struct store *store, const struct thread_row *thread, uint64_t resolution_ns,
                   uint64_t index, bool ends, uint64_t *ns, struct error *error)
{
    uint64_t origin = store_ns(store, thread->first_tsc);
    struct thread_axis axis = {thread, true, resolution_ns, .window = {origin, 1, 1, 1}};
    struct span span = span_of(thread, index, index + 1);
    struct chunk_list chunks = {0};
    bool ok = list_chunks(&axis, store, &span, false, &chunks, error) &&
              axis_read(&axis, store, &chunks, false, error);
    if (ok) {
        double place = axis_seek(&(struct axis_walk){.axis = &axis}, index + ends, !ends);
        *ns = origin + (uint64_t)llround(ends ? ceil(place) : floor(place));
    }
    vec_free(&chunks);
    axis_release(&axis);
    return ok;
}
