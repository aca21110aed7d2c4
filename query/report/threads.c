/* The threads over time: how many instructions and gaps each has in each of a row of bins. */
#include "query/engine/gaps.h"
#include "query/engine/scan.h"
#include "query/engine/text.h"
#include "query/report/parts.h"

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
    uint64_t threads, instructions[MAX_BINS], gaps[MAX_BINS];
};

struct lanes {
    struct report *report;
    struct axis axis;
    struct range spans; /* the busiest first */
    size_t done;
    struct lane lane;
    uint64_t index, bin; /* instructions before `index` are counted; those after it go to `bin` */
};

static uint64_t bin_of(const struct axis *axis, uint64_t value)
{
    return MIN_OF((value - MIN_OF(value, axis->origin)) / axis->bin_width, axis->bins - 1);
}

const struct span *lanes_next(struct lanes *lanes)
{
    if (lanes->done == lanes->spans.count) {
        json_close(lanes->report, ']');
        return NULL;
    }
    lanes->index = lanes->spans.data[lanes->done].first;
    return &lanes->spans.data[lanes->done];
}

void lanes_see_time(struct lanes *lanes, uint64_t index, uint64_t ns)
{
    if (!lanes->axis.timed)
        return;
    lanes->lane.instructions[lanes->bin] += index - lanes->index;
    lanes->index = index;
    lanes->bin = bin_of(&lanes->axis, ns);
}

static bool count_gap(void *context, const struct error_row *gap)
{
    struct lanes *lanes = context;
    uint64_t place = lanes->axis.timed ? store_ns(lanes->report->store, gap->event.tsc)
                                       : gap->event.index - lanes->spans.data[lanes->done].first;
    lanes->lane.gaps[place == UNKNOWN ? 0 : bin_of(&lanes->axis, place)]++;
    return true;
}

static void write_bins(struct report *report, const char *key, const uint64_t *bins, uint64_t count)
{
    json_open(report, key, '[');
    for (uint64_t bin = 0; bin < count; bin++)
        json_number(report, NULL, bins[bin]);
    json_close(report, ']');
}

static void write_lane(struct lanes *lanes, const struct span *span)
{
    struct report *report = lanes->report;
    json_open(report, NULL, '{');
    json_number(report, "threads", lanes->lane.threads);
    if (lanes->lane.threads == 1) {
        json_name(report, "thread", span->thread->label);
        json_name(report, "name", span->thread->name);
        json_number(report, "first", span->first);
    }
    write_bins(report, "instructions", lanes->lane.instructions, lanes->axis.bins);
    write_bins(report, "gaps", lanes->lane.gaps, lanes->axis.bins);
    json_close(report, '}');
    lanes->lane = (struct lane){0};
}

/* The busiest threads get a lane each, and the rest share the last. */
bool lanes_end_span(struct lanes *lanes, struct error *error)
{
    const struct span *span = &lanes->spans.data[lanes->done];
    const struct axis *axis = &lanes->axis;
    lanes_see_time(lanes, span->end, 0);
    for (uint64_t bin = 0, at = span->first; !axis->timed && at < span->end; at += axis->bin_width)
        lanes->lane.instructions[bin++] += MIN_OF(span->end - at, axis->bin_width);
    if (!span_each_gap(lanes->report->store, span, count_gap, lanes, error))
        return false;
    lanes->lane.threads++;
    if (++lanes->done < MAX_LANES || lanes->done == lanes->spans.count)
        write_lane(lanes, span);
    return true;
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

struct lanes *lanes_create(struct report *report, struct error *error)
{
    struct axis axis;
    struct scan scan = {.store = report->store};
    bool ok = write_axis(report, &scan, &axis, error);
    scan_release(&scan);
    if (!ok)
        return NULL;
    struct lanes *lanes = alloc_zeroed(1, sizeof *lanes);
    lanes->report = report;
    lanes->axis = axis;
    vec_each (span, report->range)
        vec_push(&lanes->spans, *span);
    vec_sort(&lanes->spans, compare_lengths);
    json_number(report, "thread_count", report->range->count);
    json_open(report, "lanes", '[');
    return lanes;
}

void lanes_destroy(struct lanes *lanes)
{
    if (lanes)
        vec_free(&lanes->spans);
    alloc_free(lanes);
}
