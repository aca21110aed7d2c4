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

struct lane_counts {
    size_t lane;
    uint64_t instructions[MAX_BINS];
};

/* The busiest threads get a lane each, and the rest share the last. */
struct lanes {
    struct report *report;
    struct axis axis;
    struct range spans;      /* the busiest first */
    uint8_t *lane_of_thread; /* by ID */
    struct lane of[MAX_LANES];
};

static uint64_t bin_of(const struct axis *axis, uint64_t value)
{
    return MIN_OF((value - MIN_OF(value, axis->origin)) / axis->bin_width, axis->bins - 1);
}

const struct range *lanes_spans(const struct lanes *lanes)
{
    return &lanes->spans;
}

void lanes_start_span(const struct lanes *lanes, struct lanes_piece *piece, const struct span *span)
{
    size_t lane = lanes->lane_of_thread[span->thread->id];
    if (!piece->counts.count || vec_last(&piece->counts)->lane != lane)
        *vec_add(&piece->counts) = (struct lane_counts){.lane = lane};
    piece->index = span->first;
}

void lanes_see_time(const struct lanes *lanes, struct lanes_piece *piece, uint64_t index,
                    uint64_t ns)
{
    if (!lanes->axis.timed)
        return;
    vec_last(&piece->counts)->instructions[piece->bin] += index - piece->index;
    piece->index = index;
    piece->bin = bin_of(&lanes->axis, ns);
}

bool lanes_stay_in_bin(const struct lanes *lanes, const struct lanes_piece *piece, uint64_t ns)
{
    return !lanes->axis.timed || bin_of(&lanes->axis, ns) == piece->bin;
}

void lanes_add_piece(struct lanes *lanes, struct lanes_piece *piece)
{
    vec_each (counts, &piece->counts)
        for (size_t bin = 0; bin < MAX_BINS; bin++)
            lanes->of[counts->lane].instructions[bin] += counts->instructions[bin];
    vec_free(&piece->counts);
}

struct gap_counter {
    const struct lanes *lanes;
    const struct span *span;
    struct lane *lane;
};

static bool count_gap(void *context, const struct error_row *gap)
{
    struct gap_counter *counter = context;
    const struct lanes *lanes = counter->lanes;
    uint64_t place = lanes->axis.timed ? store_ns(lanes->report->store, gap->event.tsc)
                                       : gap->event.index - counter->span->first;
    counter->lane->gaps[place == UNKNOWN ? 0 : bin_of(&lanes->axis, place)]++;
    return true;
}

static void write_bins(struct report *report, const char *key, const uint64_t *bins, uint64_t count)
{
    json_open(report, key, '[');
    for (uint64_t bin = 0; bin < count; bin++)
        json_number(report, NULL, bins[bin]);
    json_close(report, ']');
}

static void write_lane(struct lanes *lanes, const struct lane *lane, const struct span *span)
{
    struct report *report = lanes->report;
    json_open(report, NULL, '{');
    json_number(report, "threads", lane->threads);
    if (lane->threads == 1) {
        json_name(report, "thread", span->thread->label);
        json_name(report, "name", span->thread->name);
        json_number(report, "first", span->first);
    }
    write_bins(report, "instructions", lane->instructions, lanes->axis.bins);
    write_bins(report, "gaps", lane->gaps, lanes->axis.bins);
    json_close(report, '}');
}

bool lanes_write(struct lanes *lanes, struct error *error)
{
    const struct axis *axis = &lanes->axis;
    vec_each (span, &lanes->spans) {
        struct lane *lane = &lanes->of[lanes->lane_of_thread[span->thread->id]];
        for (uint64_t bin = 0, at = span->first; !axis->timed && at < span->end;
             at += axis->bin_width)
            lane->instructions[bin++] += MIN_OF(span->end - at, axis->bin_width);
        struct gap_counter counter = {lanes, span, lane};
        if (!span_each_gap(lanes->report->store, span, count_gap, &counter, error))
            return false;
        lane->threads++;
    }
    json_number(lanes->report, "thread_count", lanes->spans.count);
    json_open(lanes->report, "lanes", '[');
    for (size_t i = 0; i < MIN_OF(lanes->spans.count, MAX_LANES); i++)
        write_lane(lanes, &lanes->of[i], &lanes->spans.data[i]);
    json_close(lanes->report, ']');
    return true;
}

static bool widen_to_time(struct scan *scan, const struct span *span, uint64_t trace_end,
                          uint64_t *first, uint64_t *last, struct error *error)
{
    const struct thread_row *thread = span->thread;
    uint64_t times[] = {thread->first_tsc, thread->last_tsc};
    uint64_t window[] = {span->from_tsc, span->to_tsc};
    if (span_is_window(span) && thread->life.recorded && span->end == thread_end(thread))
        times[1] = MAX_OF(times[1], MIN_OF(trace_end, thread->life.exit_tsc));
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (window[i] != UNKNOWN) {
            uint64_t earliest = thread->first_tsc == UNKNOWN ? 0 : thread->first_tsc;
            times[i] = MAX_OF(MIN_OF(window[i], times[1]), earliest);
        } else if (!span_is_whole(span) && span->first < span->end &&
                   !(i && span_is_window(span) && span->end == thread_end(thread))) {
            if (!scan_seek(scan, thread, i ? span->end - 1 : span->first, error))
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
    uint64_t trace_end = store_last_tsc(report->store);
    vec_each (span, report->range) {
        longest = MAX_OF(longest, span->end - span->first);
        instructions += span->end - span->first;
        if (report->timed && span_takes_time(span) &&
            !widen_to_time(scan, span, trace_end, &first, &last, error))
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
    vec_sort(&lanes->spans, compare_spans_by_length);
    lanes->lane_of_thread = alloc_zeroed(report->store->threads.count + 1, 1);
    for (size_t i = 0; i < lanes->spans.count; i++)
        lanes->lane_of_thread[lanes->spans.data[i].thread->id] = (uint8_t)MIN_OF(i, MAX_LANES - 1);
    return lanes;
}

void lanes_destroy(struct lanes *lanes)
{
    if (!lanes)
        return;
    vec_free(&lanes->spans);
    alloc_free(lanes->lane_of_thread);
    alloc_free(lanes);
}
