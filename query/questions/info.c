#include "query/analysis/resolution.h"
#include "query/engine/question.h"
#include "query/questions/row_sums.h"
#include "store/notes.h"

static const struct column columns[] = {
    {"format_version", COLUMN_INTEGER, IN_ALL},
    {"finished", COLUMN_BOOL, IN_ALL},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"threads", COLUMN_INTEGER, IN_ALL},
    {"functions", COLUMN_INTEGER, IN_ALL},
    {"modules", COLUMN_INTEGER, IN_ALL},
    {"notes", COLUMN_INTEGER, IN_ALL},
    {"errors", COLUMN_INTEGER, IN_ALL},
    {"errors_by_kind", COLUMN_JSON, IN_ALL},
    {"unmatched_returns", COLUMN_INTEGER, IN_ALL},
    {"has_code", COLUMN_BOOL, IN_ALL},
    {"is_slice", COLUMN_BOOL, IN_ALL},
    {"first_ns", COLUMN_INTEGER, IN_ALL},
    {"last_ns", COLUMN_INTEGER, IN_ALL},
    {"duration_ns", COLUMN_INTEGER, IN_ALL},
    {"time_resolution_ns", COLUMN_INTEGER, IN_ALL},
    {"time_corrections", COLUMN_INTEGER, IN_ALL},
    {"time_shift", COLUMN_INTEGER, IN_ALL},
    {"time_mult", COLUMN_INTEGER, IN_ALL},
    {"time_zero", COLUMN_INTEGER, IN_ALL},
    {"input_name", COLUMN_TEXT, IN_ALL},
    {"input_hash", COLUMN_TEXT, IN_ALL},
    {"input_format", COLUMN_TEXT, IN_ALL},
    {"protocol", COLUMN_TEXT, IN_ALL},
    {"host", COLUMN_TEXT, IN_ALL},
    {"cpu", COLUMN_TEXT, IN_ALL},
    {"kernel", COLUMN_TEXT, IN_ALL},
    {"command", COLUMN_TEXT, IN_ALL},
    {"tool_version", COLUMN_TEXT, IN_ALL},
    {"trace_bytes", COLUMN_INTEGER, IN_ALL},
    {"decoded_bytes", COLUMN_INTEGER, IN_ALL},
    {"fast_path_share", COLUMN_REAL, IN_ALL},
    {"derived_from", COLUMN_JSON, IN_ALL},
    {"warnings", COLUMN_JSON, IN_ALL},
    {"missing_modules", COLUMN_JSON, IN_ALL},
};

static const struct shape shapes[] = {RECORD_OF(columns), {0}};

struct summary {
    struct store *store;
    struct cell fields[COUNT_OF(columns)];
    vec(struct cell) items;
    struct arena memory;
};

static void add(struct summary *summary, const char *key, struct cell cell)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (strcmp(columns[i].key, key) == 0)
            summary->fields[i] = cell;
}

static void add_meta_texts(struct summary *summary, const char *const *keys)
{
    for (; *keys; keys++)
        add(summary, *keys, cell_text(store_meta_text(summary->store, *keys)));
}

static void add_meta_number(struct summary *summary, const char *key)
{
    add(summary, key, cell_number(store_meta_number(summary->store, key)));
}

static void add_item(void *context, const char *text)
{
    struct summary *summary = context;
    vec_push(&summary->items, cell_text(arena_text(&summary->memory, text)));
}

/* The items so far. */
static void add_list(struct summary *summary, const char *key)
{
    size_t count = summary->items.count;
    summary->items.count = 0;
    add(summary, key,
        cell_list(arena_copy(&summary->memory, summary->items.data, count * sizeof(struct cell)),
                  count));
}

static bool add_gaps(struct summary *summary, struct error *error)
{
    struct range range;
    struct gap_summary gaps;
    bool ok = range_resolve(summary->store, (struct range_text){0}, &range, error) &&
              range_gap_summary(summary->store, &range, &gaps, error);
    vec_free(&range);
    if (!ok)
        return false;
    struct cell *kinds = arena_alloc(&summary->memory, COUNT_OF(gaps.by_kind) * sizeof *kinds);
    size_t count = 0;
    for (unsigned i = 0; i < COUNT_OF(gaps.by_kind); i++)
        if (gaps.by_kind[i])
            kinds[count++] = keyed(event_name(EVENT_FIRST_GAP + i), cell_number(gaps.by_kind[i]));
    add(summary, "errors", cell_number(gaps.count));
    add(summary, "errors_by_kind", cell_object(kinds, count));
    return true;
}

static bool add_contents(struct summary *summary, struct error *error)
{
    struct store *store = summary->store;

    add(summary, "format_version", cell_signed(store->format_version));
    add(summary, "finished", cell_bool(store->finished));
    add(summary, "instructions", cell_number(store_instructions(store)));
    add(summary, "threads", cell_number(store->threads.count));
    struct notes notes = {0};
    uint64_t functions = 0, modules = 0;
    bool ok = store_count_functions(store, &functions, error) &&
              store_count_modules(store, &modules, error) &&
              store_notes(store, NULL, &notes, error);
    add(summary, "functions", cell_number(functions));
    add(summary, "modules", cell_number(modules));
    add(summary, "notes", cell_number(notes.count));
    ok = ok && add_gaps(summary, error);
    add_meta_number(summary, "unmatched_returns");
    add(summary, "has_code", cell_bool(store_meta_number(store, "has_code") != 0));
    add(summary, "is_slice", cell_bool(store_meta_number(store, "is_slice") == 1));
    return ok;
}

static void add_times(struct summary *summary, uint64_t resolution_ns)
{
    struct store *store = summary->store;
    uint64_t first = UNKNOWN, last = store_last_tsc(store);
    vec_each (thread, &store->threads)
        first = MIN_OF(first, thread->first_tsc);
    uint64_t first_ns = store_ns(store, first);
    uint64_t last_ns = first_ns == UNKNOWN ? UNKNOWN : store_ns(store, last);
    add(summary, "first_ns", cell_time(first_ns));
    add(summary, "last_ns", cell_time(last_ns));
    add(summary, "duration_ns", cell_duration(first_ns == UNKNOWN ? UNKNOWN : last_ns - first_ns));
    add(summary, "time_resolution_ns", cell_duration(resolution_ns));
    add_meta_number(summary, "time_corrections");
    add_meta_number(summary, "time_shift");
    add_meta_number(summary, "time_mult");
    /* perf's offset is unsigned, and wraps. */
    add(summary, "time_zero",
        store->clock.mult ? (struct cell){CELL_NUMBER, .number = store->clock.zero} : cell_null());
}

static void add_origin(struct summary *summary)
{
    struct store *store = summary->store;
    add_meta_texts(summary,
                   (const char *const[]){"input_name", "input_hash", "input_format", "protocol",
                                         "host", "cpu", "kernel", "command", "tool_version", NULL});
    add_meta_number(summary, "trace_bytes");
    add_meta_number(summary, "decoded_bytes");
    add(summary, "fast_path_share",
        cell_share(store_meta_number(store, "fast_path_bytes"),
                   store_meta_number(store, "decoded_bytes")));
}

static void add_meta_lines(struct summary *summary, const char *key)
{
    const char *lines = store_meta_text(summary->store, key);
    char *rest = arena_text(&summary->memory, lines ? lines : "");
    while (rest && *rest)
        add_item(summary, strsep(&rest, "\n"));
    add_list(summary, key);
}

static bool add_problems(struct summary *summary, struct error *error)
{
    add_meta_lines(summary, "warnings");
    bool ok = store_each_missing_module(summary->store, add_item, summary, error);
    add_list(summary, "missing_modules");
    return ok;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct summary summary = {.store = inquiry->store};
    bool ok = add_contents(&summary, error);
    uint64_t resolution_ns = UNKNOWN;
    ok = ok && time_resolution(summary.store, &resolution_ns, error);
    add_times(&summary, resolution_ns);
    add_origin(&summary);
    add_meta_lines(&summary, "derived_from");
    ok = ok && add_problems(&summary, error);
    if (ok) {
        answer_begin(inquiry, shapes);
        answer_row(inquiry, summary.fields, COUNT_OF(columns));
    }
    vec_free(&summary.items);
    arena_free(&summary.memory);
    return ok;
}

MERGING_BY_ROW_SUMS((struct sum_rule){
    .keys = " instructions threads notes errors unmatched_returns duration_ns trace_bytes "
            "decoded_bytes "});

const struct question info_question = {
    .name = "info",
    .table = "store_info",
    .summary = "say what a store holds, how complete it is and where it came from",
    .description = "Show a store's counts, its gaps by kind, the binaries that were missing, its "
                   "clock and time resolution, and the recording that it was made from.",
    .examples = "tracedb info app.tracedb",
    .shapes = shapes,
    .run = run,
    .merging = &merging,
};
