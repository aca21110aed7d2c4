/* The costliest functions, with their latencies and slowest calls. */
#include "query/analysis/costs.h"
#include "query/analysis/latency.h"
#include "query/engine/chunks.h"
#include "query/engine/scan.h"
#include "query/report/parts.h"

enum { TOP_OF_EACH_COST = 40, SLOWEST_SHOWN = 5 };

struct top_function {
    struct costs costs;
    uint64_t incomplete;
    struct distribution of[2]; /* by enum measure */
    struct call slowest[SLOWEST_SHOWN];
    size_t slowest_count;
};

struct top {
    struct report *report;
    struct scan scan;
    const struct span *span;
    struct function_set set;
    struct map functions;
};

static int compare_by_member(const void *left, const void *right, void *offset)
{
    const struct function_costs *a = left, *b = right;
    uint64_t first, second;
    memcpy(&first, (const char *)&a->costs + *(size_t *)offset, sizeof first);
    memcpy(&second, (const char *)&b->costs + *(size_t *)offset, sizeof second);
    /* Adding 1 puts an unknown time last. */
    return first != second ? ORDER_OF(second + 1, first + 1) : ORDER_OF(a->function, b->function);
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
            if (map_get(&top->functions, list.data[rank].function))
                continue;
            struct top_function *function = alloc_zeroed(1, sizeof *function);
            function->costs = list.data[rank].costs;
            map_put(&top->functions, list.data[rank].function, function);
            function_set_add(&top->set, list.data[rank].function);
        }
    }
    uint64_t calls = 0;
    vec_each (function, &list)
        calls += function->costs.entries;
    json_number(top->report, "call_count", calls);
    json_number(top->report, "function_count", list.count);
    json_number(top->report, "top_count", TOP_OF_EACH_COST);
    vec_free(&list);
    return ok;
}

void top_add_call(struct top *top, const struct call *call)
{
    struct top_function *function = map_get(&top->functions, call->function);
    if (!function)
        return;
    bool timed = top->report->timed;
    if (!call->complete || (timed && !call_is_timed(call))) {
        function->incomplete++;
        return;
    }
    distribution_add(&function->of[MEASURE_INSTRUCTIONS],
                     (struct frequency){call->instructions, 1});
    if (timed)
        distribution_add(&function->of[MEASURE_TIME], (struct frequency){call->duration_ns, 1});
    size_t place = function->slowest_count;
    function->slowest_count += place < SLOWEST_SHOWN;
    for (; place && call_is_slower(call, &function->slowest[place - 1]); place--)
        if (place < SLOWEST_SHOWN)
            function->slowest[place] = function->slowest[place - 1];
    if (place < SLOWEST_SHOWN)
        function->slowest[place] = *call;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame;
    struct top *top = context;
    if (call && span_has(top->span, call->index))
        top_add_call(top, call);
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
    bool ok = calls_with_rows(store, top->report->range, &top->set, ANY_LENGTH, &rows, error);
    for (size_t i = 0; ok && i < rows.count; i++)
        top_add_call(top, &rows.data[i]);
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

static bool write_function(struct report *report, uint32_t id, struct top_function *function,
                           struct error *error)
{
    json_open(report, NULL, '{');
    if (!json_function(report, "function", id, error))
        return false;
    json_number(report, "calls", function->costs.entries);
    json_number(report, "self", function->costs.self_instructions);
    json_number(report, "total", function->costs.total_instructions);
    json_number(report, "self_ns", function->costs.self_ns);
    json_number(report, "total_ns", function->costs.total_ns);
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
    vec_each (id, &top->set)
        ok = ok && write_function(top->report, *id, map_get(&top->functions, *id), error);
    json_close(top->report, ']');
    return ok;
}

struct top *top_create(struct report *report, struct error *error)
{
    struct top *top = alloc_zeroed(1, sizeof *top);
    *top = (struct top){report, .scan.store = report->store};
    if (choose_functions(top, error))
        return top;
    top_destroy(top);
    return NULL;
}

void top_destroy(struct top *top)
{
    if (!top)
        return;
    map_each (entry, &top->functions) {
        struct top_function *function = entry->value;
        distribution_release(&function->of[MEASURE_TIME]);
        distribution_release(&function->of[MEASURE_INSTRUCTIONS]);
    }
    map_free_all(&top->functions);
    vec_free(&top->set);
    scan_release(&top->scan);
    alloc_free(top);
}
