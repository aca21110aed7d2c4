/* The functions' costs, and for the costliest their latencies and slowest calls. */
#include "query/analysis/costs.h"
#include "query/analysis/latency.h"
#include "query/engine/chunks.h"
#include "query/engine/scan.h"
#include "query/report/parts.h"

enum {
    TOP_OF_EACH_COST = 40,
    MAX_TABLE_BYTES = 2000000,
    SLOWEST_SHOWN = 5,
    SMALL_VALUES = 256,
    FUNCTION_SLOTS = 1 << 14,
    SHARED_SLOT = UINT8_MAX, /* above the number of top functions */
};

struct function_calls {
    uint64_t incomplete;
    struct distribution of[2];       /* by enum measure */
    uint64_t small[2][SMALL_VALUES]; /* counts that are not in `of` yet */
    struct call slowest[SLOWEST_SHOWN];
    size_t slowest_count;
};

struct top_calls {
    const struct top *top;
    struct function_calls of[]; /* as top->functions */
};

struct top {
    struct report *report;
    struct scan scan;
    const struct span *span;
    struct function_set set;
    struct cost_list functions;
    /* By the low bits of an ID: 1 + the place in `functions` of the one that has them, or 0. */
    uint8_t slots[FUNCTION_SLOTS];
    struct top_calls *calls;
};

/* In top->functions; their count if it is none of them. */
static inline size_t place_of(const struct top *top, uint32_t function)
{
    size_t slot = top->slots[function % FUNCTION_SLOTS], place = 0;
    if (likely(slot != SHARED_SLOT))
        return slot && top->functions.data[slot - 1].function == function ? slot - 1
                                                                          : top->functions.count;
    while (place < top->functions.count && top->functions.data[place].function != function)
        place++;
    return place;
}

static int compare_by_member(const void *left, const void *right, void *offset)
{
    const struct function_costs *a = left, *b = right;
    uint64_t first, second;
    memcpy(&first, (const char *)&a->costs + *(size_t *)offset, sizeof first);
    memcpy(&second, (const char *)&b->costs + *(size_t *)offset, sizeof second);
    /* Adding 1 puts an unknown time last. */
    return first != second ? ORDER_OF(second + 1, first + 1) : ORDER_OF(a->function, b->function);
}

/* All of them, unless that takes too much room: then the top ones, and those with the most in all.
 */
static bool write_table(const struct top *top, struct cost_list *list, struct error *error)
{
    struct report *report = top->report;
    size_t member = offsetof(struct costs, total_instructions), start = report->json.count;
    if (list->count)
        qsort_r(list->data, list->count, sizeof *list->data, compare_by_member, &member);
    json_open(report, "functions", '[');
    vec_each (row, list) {
        if (report->json.count - start > MAX_TABLE_BYTES &&
            !function_set_has(&top->set, row->function))
            continue;
        json_open(report, NULL, '[');
        if (!json_function(report, NULL, row->function, error))
            return false;
        map_put(&report->listed, row->function, report);
        json_number(report, NULL, row->costs.entries);
        json_number(report, NULL, row->costs.self_instructions);
        json_number(report, NULL, row->costs.total_instructions);
        json_number(report, NULL, row->costs.self_ns);
        json_number(report, NULL, row->costs.total_ns);
        json_close(report, ']');
    }
    json_close(report, ']');
    return true;
}

/* The page can sort by any of these, so it gets the top of each. */
static bool choose_functions(struct top *top, struct error *error)
{
    size_t members[] = {offsetof(struct costs, self_instructions),
                        offsetof(struct costs, total_instructions), offsetof(struct costs, entries),
                        offsetof(struct costs, self_ns), offsetof(struct costs, total_ns)};
    struct cost_list list = {0};
    bool ok = range_costs(top->report->store, top->report->range, &list, error);
    for (size_t i = 0; ok && list.count && i < COUNT_OF(members); i++) {
        qsort_r(list.data, list.count, sizeof *list.data, compare_by_member, &members[i]);
        for (size_t rank = 0; rank < MIN_OF(list.count, TOP_OF_EACH_COST); rank++) {
            if (place_of(top, list.data[rank].function) < top->functions.count)
                continue;
            vec_push(&top->functions, list.data[rank]);
            uint8_t *slot = &top->slots[list.data[rank].function % FUNCTION_SLOTS];
            *slot = *slot ? SHARED_SLOT : (uint8_t)top->functions.count;
            function_set_add(&top->set, list.data[rank].function);
        }
    }
    uint64_t calls = 0;
    vec_each (function, &list)
        calls += function->costs.entries;
    json_number(top->report, "call_count", calls);
    json_number(top->report, "function_count", list.count);
    json_number(top->report, "top_count", TOP_OF_EACH_COST);
    ok = ok && write_table(top, &list, error);
    vec_free(&list);
    return ok;
}

struct top_calls *top_calls_create(const struct top *top)
{
    struct top_calls *calls =
        alloc_zeroed(1, sizeof *calls + top->functions.count * sizeof *calls->of);
    calls->top = top;
    return calls;
}

static void top_calls_destroy(struct top_calls *calls)
{
    for (size_t i = 0; calls && i < calls->top->functions.count; i++) {
        distribution_release(&calls->of[i].of[MEASURE_TIME]);
        distribution_release(&calls->of[i].of[MEASURE_INSTRUCTIONS]);
    }
    alloc_free(calls);
}

static void offer_slowest(struct function_calls *function, const struct call *call)
{
    size_t place = function->slowest_count;
    function->slowest_count += place < SLOWEST_SHOWN;
    for (; place && call_is_slower(call, &function->slowest[place - 1]); place--)
        if (place < SLOWEST_SHOWN)
            function->slowest[place] = function->slowest[place - 1];
    if (place < SLOWEST_SHOWN)
        function->slowest[place] = *call;
}

static inline void count_value(struct function_calls *function, enum measure measure,
                               uint64_t value)
{
    if (likely(value < SMALL_VALUES))
        function->small[measure][value]++;
    else
        distribution_add(&function->of[measure], (struct frequency){value, 1});
}

/* Returns whether the call may be one of the slowest. */
static inline bool count_call(struct function_calls *function, uint64_t instructions, uint64_t ns,
                              bool timed)
{
    count_value(function, MEASURE_INSTRUCTIONS, instructions);
    if (timed)
        count_value(function, MEASURE_TIME, ns);
    const struct call *last = &function->slowest[SLOWEST_SHOWN - 1];
    return function->slowest_count < SLOWEST_SHOWN || ns > last->duration_ns ||
           (ns == last->duration_ns && instructions > last->instructions);
}

void top_calls_add(struct top_calls *calls, const struct call *call)
{
    size_t place = place_of(calls->top, call->function);
    if (place == calls->top->functions.count)
        return;
    struct function_calls *function = &calls->of[place];
    bool timed = calls->top->report->timed;
    if (!call->complete || (timed && !call_is_timed(call)))
        function->incomplete++;
    else if (count_call(function, call->instructions, call->duration_ns, timed))
        offer_slowest(function, call);
}

void top_calls_add_batch(struct top_calls *calls, uint32_t thread, const struct replay_batch *batch)
{
    const struct top *top = calls->top;
    bool timed = top->report->timed;
    for (const struct replay_step *step = batch->steps, *end = step + batch->count; step < end;
         step++) {
        if (step->kind != BATCH_LEAVE && step->kind != BATCH_STUB)
            continue;
        size_t place = place_of(top, step->function);
        uint64_t instructions = step->index - step->entry_index, ns = step->ns - step->entry_ns;
        if (place < top->functions.count &&
            unlikely(count_call(&calls->of[place], instructions, ns, timed)))
            offer_slowest(&calls->of[place],
                          &(struct call){step->entry_index, step->index, instructions,
                                         step->entry_ns, ns, .thread = thread});
    }
}

void top_add_piece(struct top *top, struct top_calls *calls)
{
    for (size_t i = 0; calls && i < top->functions.count; i++) {
        struct function_calls *sum = &top->calls->of[i];
        const struct function_calls *more = &calls->of[i];
        sum->incomplete += more->incomplete;
        for (size_t measure = 0; more->slowest_count && measure < COUNT_OF(sum->of); measure++) {
            distribution_merge(&sum->of[measure], &more->of[measure]);
            for (size_t value = 0; value < SMALL_VALUES; value++)
                sum->small[measure][value] += more->small[measure][value];
        }
        for (size_t rank = 0; rank < more->slowest_count; rank++)
            offer_slowest(sum, &more->slowest[rank]);
    }
    top_calls_destroy(calls);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame;
    struct top *top = context;
    if (call && span_has(top->span, call->index))
        top_calls_add(top->calls, call);
}

/* As elsewhere, a call is in the range if it starts there, even if it ends later. */
static bool add_lasting_calls(struct top *top, struct error *error)
{
    struct store *store = top->report->store;
    struct replay_observer observer = {top, .leave = see_leave};
    vec_each (span, top->report->range) {
        struct chunk_row last;
        if (span->first == span->end || span->end == thread_end(span->thread))
            continue;
        if (!chunk_by_index(store, span->thread, span->end - 1, &last, error))
            return false;
        struct span rest = span_of(span->thread, span->end, last.first_index + last.instructions);
        top->span = span;
        if (!scan_run(&top->scan, &rest, &observer, error))
            return false;
    }
    struct call_list rows = {0};
    bool ok = calls_with_rows(store, top->report->range, &top->set, ANY_CALL, &rows, error);
    for (size_t i = 0; ok && i < rows.count; i++)
        top_calls_add(top->calls, &rows.data[i]);
    vec_free(&rows);
    return ok;
}

static void write_latencies(struct report *report, const char *key, struct distribution *latencies,
                            uint64_t resolution)
{
    static const struct {
        const char *key;
        unsigned percent;
    } percentiles[] = {{"median", 50}, {"p99", 99}, {"max", 100}};
    distribution_sort(latencies);
    json_open(report, key, '{');
    for (size_t i = 0; i < COUNT_OF(percentiles); i++)
        json_number(report, percentiles[i].key,
                    distribution_percentile(latencies, percentiles[i].percent));
    struct histogram histogram = histogram_of(latencies, resolution);
    json_open(report, "buckets", '[');
    for (size_t i = 0; i < histogram.buckets; i++) {
        json_open(report, NULL, '[');
        json_number(report, NULL, histogram.edges[i]);
        json_number(report, NULL, histogram.edges[i + 1]);
        json_number(report, NULL, histogram.counts[i]);
        json_close(report, ']');
    }
    json_close(report, ']');
    json_close(report, '}');
}

static bool write_function(struct report *report, uint32_t id, const struct costs *costs,
                           struct function_calls *function, struct error *error)
{
    for (size_t measure = 0; measure < COUNT_OF(function->of); measure++)
        for (uint64_t value = 0; value < SMALL_VALUES; value++)
            if (function->small[measure][value])
                distribution_add(&function->of[measure],
                                 (struct frequency){value, function->small[measure][value]});
    json_open(report, NULL, '{');
    if (!json_function(report, "function", id, error))
        return false;
    json_number(report, "calls", costs->entries);
    json_number(report, "incomplete", function->incomplete);
    json_number(report, "measured", function->of[MEASURE_INSTRUCTIONS].count);
    write_latencies(report, "time", &function->of[MEASURE_TIME], report->resolution);
    write_latencies(report, "instructions", &function->of[MEASURE_INSTRUCTIONS], 1);
    json_open(report, "slowest", '[');
    for (size_t i = 0; i < function->slowest_count; i++) {
        const struct call *call = &function->slowest[i];
        const struct thread_row *thread = store_thread(report->store, call->thread);
        json_open(report, NULL, '{');
        json_position(report, "from", thread, call->index);
        json_position(report, "to", thread, call_last_index(call));
        json_number(report, "instructions", call->instructions);
        json_number(report, "ns", call->duration_ns);
        json_close(report, '}');
    }
    json_close(report, ']');
    json_close(report, '}');
    return true;
}

bool top_write(struct top *top, struct error *error)
{
    bool ok = add_lasting_calls(top, error);
    json_open(top->report, "top", '[');
    vec_each (id, &top->set) {
        size_t place = place_of(top, *id);
        ok = ok && write_function(top->report, *id, &top->functions.data[place].costs,
                                  &top->calls->of[place], error);
    }
    json_close(top->report, ']');
    return ok;
}

struct top *top_create(struct report *report, struct error *error)
{
    struct top *top = alloc_zeroed(1, sizeof *top);
    top->report = report;
    top->scan.store = report->store;
    if (!choose_functions(top, error)) {
        top_destroy(top);
        return NULL;
    }
    top->calls = top_calls_create(top);
    return top;
}

void top_destroy(struct top *top)
{
    if (!top)
        return;
    top_calls_destroy(top->calls);
    vec_free(&top->functions);
    vec_free(&top->set);
    scan_release(&top->scan);
    alloc_free(top);
}
