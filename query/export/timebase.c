#include "query/export/timebase.h"

#include "query/engine/chunks.h"

static void add_point(void *context, uint64_t index, uint64_t tsc)
{
    struct timebase *timebase = context;
    uint64_t ns = store_ns(timebase->store, tsc);
    if (ns == UNKNOWN || (timebase->points.count && ns <= vec_last(&timebase->points)->ns))
        return;
    vec_push(&timebase->points, (struct time_point){index, ns, timebase->pause});
    timebase->pause = UNKNOWN;
}

static void see_event(void *context, const struct event *event)
{
    struct timebase *timebase = context;
    if (event->kind == EVENT_DISABLED || event->kind == EVENT_SWITCH_OUT ||
        event_is_gap(event->kind))
        timebase->pause = event->index;
}

static bool read_chunk(struct timebase *timebase, struct error *error)
{
    const struct thread_row *thread = timebase->thread;
    struct chunk_row chunk;
    int found = store_chunk(timebase->store, thread->id, timebase->next_chunk++, &chunk, error);
    timebase->exhausted = found <= 0 || chunk.last_tsc == thread->last_tsc;
    if (found <= 0)
        return !found;
    add_point(timebase, chunk.first_index, chunk.first_tsc);
    struct replay_observer observer = {timebase, .event = see_event, .time = add_point};
    return replay_times(timebase->replay, &chunk, &observer, error);
}

/* Goes on to the next stretch. The one after the last point has no end. */
static bool step(struct timebase *timebase, struct error *error)
{
    if (++timebase->at == timebase->points.count) {
        timebase->points.data[0] = *vec_last(&timebase->points);
        timebase->points.count = timebase->at = 1;
        while (timebase->points.count == 1 && !timebase->exhausted)
            if (!read_chunk(timebase, error))
                return false;
        if (timebase->points.count == 1)
            vec_push(&timebase->points, (struct time_point){UNKNOWN, UNKNOWN, UNKNOWN - 1});
    }
    const struct time_point *to = &timebase->points.data[timebase->at], *from = to - 1;
    uint64_t ns = to->ns - from->ns, count = to->index - from->index;
    timebase->pace = count ? (double)ns / (double)count : 0;
    timebase->even_until = to->pause == UNKNOWN && ns <= INT64_MAX / 2 ? to->index : 0;
    if (count && to->pause == UNKNOWN) {
        timebase->run_ns += ns;
        timebase->run_count += count;
    } else {
        double usual =
            timebase->run_count ? (double)timebase->run_ns / (double)timebase->run_count : 1;
        timebase->pace = to->index == UNKNOWN ? usual : MIN_OF(timebase->pace, usual);
    }
    return true;
}

bool timebase_start(struct timebase *timebase, const struct span *span, struct error *error)
{
    struct ordinals ordinals;
    if (!span_ordinals(timebase->store, span, &ordinals, error))
        return false;
    if (!timebase->replay)
        timebase->replay = replay_create(timebase->store);
    timebase->thread = span->thread;
    timebase->next_chunk = ordinals.first;
    timebase->pause = UNKNOWN;
    timebase->exhausted = false;
    timebase->points.count = timebase->at = timebase->run_ns = timebase->run_count = 0;
    while (!timebase->points.count && !timebase->exhausted)
        if (!read_chunk(timebase, error))
            return false;
    if (!timebase->points.count)
        return store_damaged(timebase->store, error,
                             "thread %s lacks the times that it should have", span->thread->label);

    /* Instructions before the first packet get a nanosecond each. */
    vec_reserve(&timebase->points, 1);
    struct time_point *first = timebase->points.data;
    uint64_t before = first->index - MIN_OF(first->index, span->first);
    struct time_point start = {first->index - before, first->ns - MIN_OF(before, first->ns),
                               UNKNOWN};
    first->pause = first->index;
    memmove(first + 1, first, timebase->points.count++ * sizeof *first);
    *first = start;
    return step(timebase, error);
}

static uint64_t interpolate(const struct timebase *timebase, uint64_t index, bool departing)
{
    const struct time_point *to = &timebase->points.data[timebase->at], *from = to - 1;
    bool after_pause = index > to->pause || (index == to->pause && departing);
    if (index == to->index && (to->pause == UNKNOWN || after_pause))
        return to->ns;
    double run = timebase->pace * (double)(after_pause ? to->index - index : index - from->index);
    uint64_t ns = run < (double)(to->ns - from->ns) ? (uint64_t)run : to->ns - from->ns;
    return after_pause ? to->ns - ns : from->ns + ns;
}

bool timebase_any_boundary(struct timebase *timebase, uint64_t index, struct boundary *boundary,
                           struct error *error)
{
    while (timebase->points.data[timebase->at].index < index)
        if (!step(timebase, error))
            return false;
    boundary->arrival = interpolate(timebase, index, false);
    while (timebase->points.data[timebase->at].index == index)
        if (!step(timebase, error))
            return false;
    boundary->departure = interpolate(timebase, index, true);
    boundary->limit = timebase->points.data[timebase->at].ns;
    return true;
}

void timebase_release(struct timebase *timebase)
{
    replay_destroy(timebase->replay);
    vec_free(&timebase->points);
}
