#include "query/analysis/chart/axis.h"

#include "store/replay.h"

enum {
    POINTS_IN_A_BIN = 4,
    MOST_WIDE_CHUNKS = 48,
    EDGE_CHUNKS = 2, /* the one at the window's edge, and its neighbour outside */
};

struct axis_reader {
    struct thread_axis *axis;
    struct store *store;
    uint64_t pause_index; /* the rest holds until this instruction has run */
    enum pause_kind pause;
    bool disabled;
    struct bar open; /* a pause that may go on */
};

static bool has_edge(const struct window *window, uint64_t first, uint64_t last)
{
    return window->origin - first <= last - first ||
           window->origin + window->length - first <= last - first;
}

static void add_point(struct thread_axis *axis, uint64_t index, uint64_t value)
{
    if (axis->points.count >= 2) {
        uint64_t before = vec_last(&axis->points)[-1].value;
        axis->points.count -= (double)(value - before) * POINTS_IN_A_BIN < axis->window.bin_width &&
                              !has_edge(&axis->window, before, value);
    }
    vec_push(&axis->points, (struct axis_point){index, value});
}

static void close_pause(struct axis_reader *reader)
{
    if (reader->open.what)
        level_add(&reader->axis->pauses, &reader->axis->window, reader->open);
    reader->open.what = PAUSE_NONE;
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct axis_reader *reader = context;
    struct thread_axis *axis = reader->axis;
    uint64_t ns = store_ns(reader->store, tsc);
    struct axis_point last = *vec_last(&axis->points);
    if (ns == UNKNOWN || ns <= last.value || index < last.index)
        return;
    if (reader->pause && reader->pause_index == index) {
        /* What ran since the last step took no longer than a step, and not the whole pause. */
        if (last.index < index)
            add_point(axis, index,
                      last.value += MIN_OF(axis->resolution_ns, (ns - last.value) / 2));
        if (reader->open.what != reader->pause || reader->open.entry_index != index) {
            close_pause(reader);
            reader->open = (struct bar){axis_place(axis, last.value), .entry_index = index,
                                        .what = reader->pause};
        }
        reader->open.to = axis_place(axis, ns);
    }
    add_point(axis, index, ns);
}

static void see_event(void *context, const struct event *event)
{
    struct axis_reader *reader = context;
    enum event_kind kind = event->kind;
    if (reader->pause_index != event->index) {
        reader->pause_index = event->index;
        reader->pause = PAUSE_NONE;
        reader->disabled = false;
    }
    reader->disabled = (reader->disabled || kind == EVENT_DISABLED) && kind != EVENT_ENABLED;
    if (reader->pause == PAUSE_GAP || event_loses_path(kind))
        reader->pause = PAUSE_GAP;
    else if (kind == EVENT_SWITCH_OUT)
        reader->pause = PAUSE_SWITCHED_OUT;
    else if (kind == EVENT_DISABLED || kind == EVENT_ENABLED || kind == EVENT_SWITCH_IN)
        reader->pause = reader->disabled ? PAUSE_UNTRACED : PAUSE_NONE;
}

/* The instructions after the last step take a little of the time before it. */
static void add_end(struct thread_axis *axis, uint64_t end)
{
    struct axis_point *last = vec_last(&axis->points);
    uint64_t ns = last->value;
    if (last->index >= end)
        return;
    if (axis->points.count >= 2)
        last->value -= MIN_OF(axis->resolution_ns, (ns - last[-1].value) / 2);
    vec_push(&axis->points, (struct axis_point){end, ns});
}

uint64_t axis_chunk_start(const struct thread_axis *axis, const struct store *store,
                          const struct chunk_row *chunk)
{
    return axis->timed ? store_ns(store, chunk->first_tsc) : chunk->first_index;
}

static bool is_worth_opening(const struct thread_axis *axis, const struct store *store,
                             const struct chunk_list *chunks, size_t at)
{
    const struct chunk_row *chunk = &chunks->data[at];
    if (at < EDGE_CHUNKS || at + EDGE_CHUNKS >= chunks->count || chunk->first_tsc == UNKNOWN)
        return true;
    bool is_followed = chunk[1].ordinal == chunk->ordinal + 1 && chunk[1].first_tsc != UNKNOWN;
    uint64_t end = store_ns(store, is_followed ? chunk[1].first_tsc : chunk->last_tsc);
    return chunk->events &&
           end - store_ns(store, chunk->first_tsc) > axis->window.length / MOST_WIDE_CHUNKS;
}

bool axis_read(struct thread_axis *axis, struct store *store, const struct chunk_list *chunks,
               bool roughly, struct error *error)
{
    uint64_t first = chunks->data->first_index,
             end = vec_last(chunks)->first_index + vec_last(chunks)->instructions;
    if (!axis->timed) {
        vec_push(&axis->points, (struct axis_point){first, first});
        vec_push(&axis->points, (struct axis_point){MAX_OF(end, first), MAX_OF(end, first)});
        return true;
    }
    uint64_t tsc =
        chunks->data->first_tsc == UNKNOWN ? axis->thread->first_tsc : chunks->data->first_tsc;
    vec_push(&axis->points, (struct axis_point){first, store_ns(store, tsc)});

    struct axis_reader reader = {axis, store, .pause_index = UNKNOWN};
    struct replay_observer observer = {&reader, .event = see_event, .time = see_time};
    struct replay *replay = replay_create(store);
    bool ok = true;
    for (size_t i = 0; ok && i < chunks->count; i++) {
        const struct chunk_row *chunk = &chunks->data[i];
        see_time(&reader, chunk->first_index, chunk->first_tsc);
        if (!roughly || is_worth_opening(axis, store, chunks, i))
            ok = replay_times(replay, chunk, &observer, error);
    }
    replay_destroy(replay);
    close_pause(&reader);
    add_end(axis, end);
    level_finish(&axis->pauses, &axis->window);
    return ok;
}

void axis_release(struct thread_axis *axis)
{
    vec_free(&axis->points);
    level_release(&axis->pauses);
}

/* With `rounds_up`, the end of the last instruction that starts before the value. */
static uint64_t index_at(const struct thread_axis *axis, uint64_t value, bool rounds_up)
{
    const struct axis_point *next = axis->points.data, *last = vec_last(&axis->points);
    while (next <= last && next->value < value)
        next++;
    if (next > last || next == axis->points.data)
        return MIN_OF(next, last)->index;
    __uint128_t whole = next->value - next[-1].value,
                part = (__uint128_t)(next->index - next[-1].index) * (value - next[-1].value);
    return next[-1].index + (uint64_t)((part + (rounds_up ? whole - 1 : 0)) / whole);
}

struct span axis_visible(const struct thread_axis *axis)
{
    const struct window *window = &axis->window;
    return span_of(axis->thread, index_at(axis, window->origin, false),
                   index_at(axis, window->origin + window->length, true));
}

double axis_seek(struct axis_walk *walk, uint64_t index, bool after_pause)
{
    const struct thread_axis *axis = walk->axis;
    const struct axis_point *points = axis->points.data;
    size_t last = axis->points.count - 1;
    while (walk->next && points[walk->next - 1].index >= index)
        walk->next--;
    while (walk->next < last && points[walk->next].index < index)
        walk->next++;

    const struct axis_point *next = &points[walk->next];
    if (walk->next && index < next->index) {
        walk->after = next[-1].index;
        walk->end = next->index;
        walk->start = axis_place(axis, next[-1].value);
        walk->slope = (double)(next->value - next[-1].value) / (double)(walk->end - walk->after);
        return walk->start + walk->slope * (double)(index - walk->after);
    }
    while (after_pause && next < points + last && next[1].index == index)
        next++;
    return axis_place(axis, next->value);
}
