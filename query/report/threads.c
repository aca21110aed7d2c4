/* The threads over time: how many instructions and gaps each has in each of a row of bins. */
#include "query/gaps.h"
#include "query/report/parts.h"
#include "query/scan.h"
#include "query/text.h"

enum {
    MAX_LANES = 100,
    MAX_BINS = 400,
    /* Narrower bins would show the clock's steps, and fewer would show nothing. */
    CLOCK_STEPS_IN_A_BIN = 4,
    MIN_TIME_BINS = 8,
};

struct axis {
    bool timed;
    uint64_t origin, length, bin_width, bins;
};

struct lane {
    const struct axis *axis;
    struct scan scan;
    const struct span *span;
    uint64_t index, bin; /* instructions before `index` are counted; those after it go to `bin` */
    uint64_t instructions[MAX_BINS], gaps[MAX_BINS];
};

static uint64_t bin_of(const struct axis *axis, uint64_t value)
{
    return MIN_OF((value - MIN_OF(value, axis->origin)) / axis->bin_width, axis->bins - 1);
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct lane *lane = context;
    lane->instructions[lane->bin] += index - lane->index;
    lane->index = index;
    if (tsc != UNKNOWN)
        lane->bin = bin_of(lane->axis, store_ns(lane->scan.store, tsc));
}

static void see_resume(void *context)
{
    struct lane *lane = context;
    see_time(lane, scan_index(&lane->scan), replay_tsc(lane->scan.replay));
}

static bool count_gap(void *context, const struct error_row *gap)
{
    struct lane *lane = context;
    uint64_t ns = store_ns(lane->scan.store, gap->event.tsc);
    lane->gaps[bin_of(lane->axis, !lane->axis->timed ? gap->event.index - lane->span->first
                                  : ns == UNKNOWN    ? 0
                                                     : ns)]++;
    return true;
}

static bool fill_lane(struct lane *lane, struct error *error)
{
    const struct span *span = lane->span;
    const struct axis *axis = lane->axis;
    if (axis->timed) {
        struct replay_observer observer = {lane, .resume = see_resume, .time = see_time};
        if (!scan_run(&lane->scan, span, &observer, error))
            return false;
        see_time(lane, span->end, UNKNOWN);
    } else {
        for (uint64_t bin = 0, at = span->first; at < span->end; at += axis->bin_width)
            lane->instructions[bin++] += MIN_OF(span->end - at, axis->bin_width);
    }
    return span_each_gap(lane->scan.store, span, count_gap, lane, error);
}

static void write_bins(struct report *report, const char *key, const uint64_t *bins, uint64_t count)
{
    json_open(report, key, '[');
    for (uint64_t bin = 0; bin < count; bin++)
        json_number(report, NULL, bins[bin]);
    json_close(report, ']');
}

static void write_lane(struct report *report, const struct lane *lane, uint64_t threads)
{
    const struct span *span = lane->span;
    json_open(report, NULL, '{');
    json_number(report, "threads", threads);
    if (threads == 1) {
        json_name(report, "thread", span->thread->label);
        json_name(report, "name", span->thread->name);
        json_number(report, "first", span->first);
    }
    write_bins(report, "instructions", lane->instructions, lane->axis->bins);
    write_bins(report, "gaps", lane->gaps, lane->axis->bins);
    json_close(report, '}');
}

static bool widen_to_time(struct scan *scan, const struct span *span, uint64_t *first,
                          uint64_t *last, struct error *error)
{
    uint64_t times[] = {span->thread->first_tsc, span->thread->last_tsc};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (!span_is_whole(span)) {
            if (!scan_seek(scan, span->thread, i ? span->end - 1 : span->first, error))
                return false;
            times[i] = replay_tsc(scan->replay);
        }
        uint64_t ns = store_ns(scan->store, times[i]);
        *first = MIN_OF(*first, ns);
        *last = ns == UNKNOWN ? *last : MAX_OF(*last, ns);
    }
    return true;
}

static bool write_axis(struct report *report, struct scan *scan, struct axis *axis,
                       struct error *error)
{
    uint64_t first = UNKNOWN, last = 0, longest = 0, instructions = 0;
    vec_each (span, report->range) {
        longest = MAX_OF(longest, span->end - span->first);
        instructions += span->end - span->first;
        if (report->timed && span->first < span->end &&
            !widen_to_time(scan, span, &first, &last, error))
            return false;
    }
    uint64_t duration = first == UNKNOWN ? UNKNOWN : last - first;
    uint64_t step = report->resolution == UNKNOWN ? 1 : MAX_OF(report->resolution, 1);
    axis->timed = duration != UNKNOWN && duration / CLOCK_STEPS_IN_A_BIN / MIN_TIME_BINS >= step;
    axis->origin = axis->timed ? first : 0;
    axis->length = axis->timed ? duration : longest;
    axis->bin_width =
        MAX_OF(axis->length / MAX_BINS + 1, axis->timed ? step * CLOCK_STEPS_IN_A_BIN : 1);
    axis->bins = axis->length / axis->bin_width + 1;

    json_number(report, "instructions", instructions);
    json_number(report, "duration", duration);
    json_open(report, "axis", '{');
    json_text(report, "start", axis->timed ? time_text(first).text : NULL);
    json_number(report, "bin_width", axis->bin_width);
    json_number(report, "bins", axis->bins);
    json_close(report, '}');
    return true;
}

static int compare_lengths(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = ORDER_OF(b->end - b->first, a->end - a->first);
    return order ? order : ORDER_OF(a->thread->id, b->thread->id);
}

/* The busiest threads get a lane each, and the rest share the last. */
static bool write_lanes(struct report *report, struct lane *lane, struct error *error)
{
    struct range spans = {0};
    vec_each (span, report->range)
        vec_push(&spans, *span);
    vec_sort(&spans, compare_lengths);
    json_open(report, "lanes", '[');
    bool ok = true;
    for (size_t i = 0; ok && i < spans.count; i++) {
        if (i < MAX_LANES)
            *lane = (struct lane){lane->axis, .scan = lane->scan};
        lane->span = &spans.data[i];
        lane->index = lane->span->first;
        ok = fill_lane(lane, error);
        if (i + 1 < MAX_LANES || i + 1 == spans.count)
            write_lane(report, lane, i < MAX_LANES ? 1 : i + 2 - MAX_LANES);
    }
    json_close(report, ']');
    vec_free(&spans);
    return ok;
}

bool report_threads(struct report *report, struct error *error)
{
    struct axis axis;
    struct lane lane = {&axis, .scan.store = report->store};
    json_number(report, "thread_count", report->range->count);
    bool ok = write_axis(report, &lane.scan, &axis, error) && write_lanes(report, &lane, error);
    scan_release(&lane.scan);
    return ok;
}
