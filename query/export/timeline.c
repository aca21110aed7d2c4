#include "query/export/timeline.h"

#include "query/engine/gaps.h"

/* Lengths are counted in buckets that keep their highest LENGTH_BITS bits. */
enum {
    LENGTH_BITS = 10,
    LENGTH_BUCKETS = (66 - LENGTH_BITS) << (LENGTH_BITS - 1),
    GAPS_NEVER_MERGED = 1000,
    LEAST_SPARE_MARKS = 1 << 12,
};

static size_t bucket_of(uint64_t length)
{
    int shift = length >> LENGTH_BITS ? 64 - LENGTH_BITS - __builtin_clzll(length) : 0;
    return ((size_t)shift << (LENGTH_BITS - 1)) + (length >> shift);
}

static uint64_t shortest_in(size_t bucket)
{
    size_t shift = MAX_OF(bucket >> (LENGTH_BITS - 1), 1) - 1;
    return (uint64_t)(bucket - (shift << (LENGTH_BITS - 1))) << shift;
}

/* Keeps the marks that fit the budget so far. Its threshold only rises, so what it has dropped
 * would not fit in the end either. */
struct selection {
    struct timeline *timeline;
    struct mark_receiver receiver;
    /* The calls and switches that reach the threshold: by length, and their number. */
    uint64_t lengths[LENGTH_BUCKETS], count;
    uint64_t gap_marks;
    size_t last_gap; /* its place among the marks, if there is one */
};

static void raise_threshold(struct selection *selection)
{
    struct timeline *timeline = selection->timeline;
    while (selection->count && selection->count + selection->gap_marks > timeline->max_events) {
        size_t bucket = bucket_of(timeline->threshold);
        while (!selection->lengths[bucket])
            bucket++;
        selection->count -= selection->lengths[bucket];
        selection->lengths[bucket] = 0;
        timeline->threshold = bucket + 1 < LENGTH_BUCKETS ? shortest_in(bucket + 1) : UNKNOWN;
    }
    selection->receiver.threshold = timeline->threshold;
}

static void drop_short_marks(struct selection *selection)
{
    struct timeline *timeline = selection->timeline;
    size_t kept = 0;
    vec_each (mark, &timeline->marks) {
        if (mark->kind == MARK_OF_GAP)
            selection->last_gap = kept;
        bool stays = mark->kind == MARK_OF_GAP || mark->end - mark->begin >= timeline->threshold;
        timeline->calls_over_budget += !stays && mark->kind == MARK_OF_CALL;
        timeline->switches_over_budget += !stays && mark->kind == MARK_OF_SWITCH;
        timeline->marks.data[kept] = *mark;
        kept += stays;
    }
    timeline->marks.count = kept;
}

static bool joins_last_gap(struct selection *selection, const struct timeline_mark *gap)
{
    struct timeline *timeline = selection->timeline;
    struct timeline_mark *last =
        selection->gap_marks ? &timeline->marks.data[selection->last_gap] : NULL;
    if (last && last->thread == gap->thread && last->count < timeline->gaps_in_a_mark) {
        last->count++;
        return true;
    }
    selection->gap_marks++;
    selection->last_gap = timeline->marks.count;
    return false;
}

static void select_mark(void *context, const struct timeline_mark *mark)
{
    struct selection *selection = context;
    struct timeline *timeline = selection->timeline;
    if (mark->kind == MARK_OF_GAP) {
        if (joins_last_gap(selection, mark))
            return;
    } else if (mark->end - mark->begin < timeline->threshold) {
        timeline->switches_over_budget++;
        return;
    } else {
        selection->lengths[bucket_of(mark->end - mark->begin)]++;
        selection->count++;
    }
    vec_push(&timeline->marks, *mark);
    raise_threshold(selection);
    uint64_t staying = selection->count + selection->gap_marks;
    if (timeline->marks.count - staying > staying / 2 + LEAST_SPARE_MARKS)
        drop_short_marks(selection);
}

/* `outer` ends no earlier. A pause at a call's first instruction lies before it. */
static bool holds(const struct timeline_mark *outer, const struct timeline_mark *inner)
{
    return outer->kind == MARK_OF_CALL && outer->thread == inner->thread &&
           outer->index + (inner->kind != MARK_OF_CALL) <= inner->index;
}

/* One pass from the last mark puts each before those inside it, and tells its depth. */
static void order_by_start(struct timeline_mark *marks, size_t count)
{
    vec(struct timeline_mark) outer = {0};
    size_t placed = count;
    for (size_t i = count; i--;) {
        struct timeline_mark mark = marks[i];
        while (outer.count && !holds(vec_last(&outer), &mark))
            marks[--placed] = outer.data[--outer.count];
        mark.depth = (uint32_t)outer.count;
        vec_push(&outer, mark);
    }
    while (outer.count)
        marks[--placed] = outer.data[--outer.count];
    vec_free(&outer);
}

bool timeline_plan(struct timeline *timeline, struct error *error)
{
    struct gap_summary gaps;
    if (!range_gap_summary(timeline->store, timeline->range, &gaps, error))
        return false;
    uint64_t gap_budget = MAX_OF(timeline->max_events / 2, GAPS_NEVER_MERGED);
    timeline->gaps_in_a_mark = 1 + (MAX_OF(gaps.count, 1) - 1) / gap_budget;

    struct selection *selection = alloc_zeroed(1, sizeof *selection);
    struct mark_receiver *receiver = &selection->receiver;
    selection->timeline = timeline;
    *receiver =
        (struct mark_receiver){selection, select_mark, timeline->max_depth, timeline->min_duration,
                               .min_instructions = timeline->min_instructions};
    bool ok = range_marks(timeline->store, timeline->range, timeline->axis, timeline->whole_calls,
                          receiver, error);
    drop_short_marks(selection);
    order_by_start(timeline->marks.data, timeline->marks.count);
    timeline->events = timeline->marks.count;
    timeline->too_deep = receiver->too_deep;
    timeline->too_short = receiver->too_short;
    timeline->calls_over_budget += receiver->below_threshold;
    alloc_free(selection);
    return ok;
}

void timeline_release(struct timeline *timeline)
{
    vec_free(&timeline->marks);
}

const char *axis_note(enum axis axis)
{
    return axis == AXIS_TIME
               ? "times between timing packets are interpolated by instruction count"
               : "the axis counts each thread's instructions: one shows as one microsecond";
}
