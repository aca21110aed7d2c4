#include "query/export/timeline.h"

#include "query/export/spool.h"

/* Lengths are counted in buckets that keep their highest LENGTH_BITS bits. */
enum {
    LENGTH_BITS = 10,
    LENGTH_BUCKETS = (66 - LENGTH_BITS) << (LENGTH_BITS - 1),
    GAPS_NEVER_MERGED = 1000,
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

/* No filter keeps a callee without its caller, which is at least as long by both measures. */
static bool is_too_short(const struct timeline *timeline, const struct timeline_mark *mark)
{
    return mark->kind == MARK_OF_CALL && (mark->end - mark->begin < timeline->min_duration ||
                                          mark->count < timeline->min_instructions);
}

struct first_pass {
    struct timeline *timeline;
    uint64_t calls[LENGTH_BUCKETS], switches[LENGTH_BUCKETS];
    uint64_t *gaps; /* by thread */
};

static bool count_mark(void *context, const struct timeline_mark *mark, struct error *error)
{
    (void)error;
    struct first_pass *first_pass = context;
    if (mark->kind == MARK_OF_GAP)
        first_pass->gaps[mark->thread]++;
    else if (is_too_short(first_pass->timeline, mark))
        first_pass->timeline->too_short++;
    else if (mark->kind == MARK_OF_CALL)
        first_pass->calls[bucket_of(mark->end - mark->begin)]++;
    else
        first_pass->switches[bucket_of(mark->end - mark->begin)]++;
    return true;
}

static uint64_t count_gap_marks(const struct first_pass *first_pass, uint64_t gaps_in_a_mark)
{
    uint64_t marks = 0;
    vec_each (span, first_pass->timeline->range)
        marks += (first_pass->gaps[span->thread->id] + gaps_in_a_mark - 1) / gaps_in_a_mark;
    return marks;
}

static void fit_budget(struct timeline *timeline, const struct first_pass *first_pass)
{
    uint64_t gap_budget = MAX_OF(timeline->max_events / 2, GAPS_NEVER_MERGED);
    uint64_t gaps = count_gap_marks(first_pass, 1);
    timeline->gaps_in_a_mark = 1 + (MAX_OF(gaps, 1) - 1) / gap_budget;
    timeline->events = count_gap_marks(first_pass, timeline->gaps_in_a_mark);
    for (size_t bucket = LENGTH_BUCKETS; bucket--;) {
        uint64_t marks = first_pass->calls[bucket] + first_pass->switches[bucket];
        if (!timeline->threshold && marks && timeline->events + marks > timeline->max_events)
            timeline->threshold = bucket + 1 < LENGTH_BUCKETS ? shortest_in(bucket + 1) : UNKNOWN;
        if (timeline->threshold) {
            timeline->calls_over_budget += first_pass->calls[bucket];
            timeline->switches_over_budget += first_pass->switches[bucket];
        } else {
            timeline->events += marks;
        }
    }
}

bool timeline_plan(struct timeline *timeline, struct error *error)
{
    struct first_pass *first_pass = alloc_zeroed(1, sizeof *first_pass);
    first_pass->timeline = timeline;
    first_pass->gaps = alloc_zeroed(timeline->store->threads.count + 1, sizeof *first_pass->gaps);
    bool ok =
        range_marks(timeline->store, timeline->range, timeline->axis, timeline->max_depth,
                    (struct mark_visitor){first_pass, count_mark}, &timeline->too_deep, error);
    fit_budget(timeline, first_pass);
    alloc_free(first_pass->gaps);
    alloc_free(first_pass);
    return ok;
}

struct selection {
    const struct timeline *timeline;
    struct spool spool;
    struct timeline_mark gap; /* the last that was kept */
    uint64_t gap_place;
};

static bool select_mark(void *context, const struct timeline_mark *mark, struct error *error)
{
    struct selection *selection = context;
    const struct timeline *timeline = selection->timeline;
    struct timeline_mark *gap = &selection->gap;
    uint64_t place;
    if (mark->kind != MARK_OF_GAP)
        return mark->end - mark->begin < timeline->threshold || is_too_short(timeline, mark) ||
               spool_add(&selection->spool, mark, &place, error);
    if (gap->thread == mark->thread && gap->count < timeline->gaps_in_a_mark) {
        gap->count++;
        return spool_replace(&selection->spool, selection->gap_place, gap, error);
    }
    *gap = *mark;
    return spool_add(&selection->spool, mark, &selection->gap_place, error);
}

bool timeline_marks(const struct timeline *timeline, struct mark_visitor visitor,
                    struct error *error)
{
    struct selection selection = {.timeline = timeline};
    uint64_t too_deep;
    bool ok = range_marks(timeline->store, timeline->range, timeline->axis, timeline->max_depth,
                          (struct mark_visitor){&selection, select_mark}, &too_deep, error) &&
              spool_read(&selection.spool, visitor, error);
    spool_release(&selection.spool);
    return ok;
}

const char *axis_note(enum axis axis)
{
    return axis == AXIS_TIME
               ? "times between timing packets are interpolated by instruction count"
               : "the axis counts each thread's instructions: one shows as one microsecond";
}
