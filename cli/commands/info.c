#include "cli/command.h"
#include "query/analysis/resolution.h"
#include "store/notes.h"

struct summary {
    struct store *store;
    enum format format;
    vec(struct cell) fields, items;
    struct arena memory;
};

static void add(struct summary *summary, const char *key, struct cell cell)
{
    vec_push(&summary->fields, keyed(key, cell));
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

/* The items so far. The table gives each a line. */
static void add_list(struct summary *summary, const char *key)
{
    const struct cell *items = summary->items.data;
    size_t count = summary->items.count;
    summary->items.count = 0;
    if (!count)
        add(summary, key, cell_list(NULL, 0));
    else if (summary->format != FORMAT_TABLE)
        add(summary, key,
            cell_list(arena_copy(&summary->memory, items, count * sizeof *items), count));
    else
        for (size_t i = 0; i < count; i++)
            add(summary, i ? "" : key, items[i]);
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
    uint64_t instructions = 0;
    vec_each (thread, &store->threads)
        instructions += thread->instructions;
    add(summary, "format_version", cell_signed(store->format_version));
    add(summary, "finished", cell_bool(store->finished));
    add(summary, "instructions", cell_number(instructions));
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

static bool run(struct invocation *invocation, struct error *error)
{
    struct summary summary = {.store = invocation->store, .format = invocation->format};
    bool ok = add_contents(&summary, error);
    uint64_t resolution_ns = UNKNOWN;
    ok = ok && time_resolution(summary.store, &resolution_ns, error);
    add_times(&summary, resolution_ns);
    add_origin(&summary);
    add_meta_lines(&summary, "derived_from");
    ok = ok && add_problems(&summary, error);
    if (ok)
        output_record(invocation->output, summary.fields.data, summary.fields.count);
    vec_free(&summary.fields);
    vec_free(&summary.items);
    arena_free(&summary.memory);
    return ok;
}

const struct command info_command = {
    .name = "info",
    .operands = "STORE",
    .summary = "say what a store holds, how complete it is and where it came from",
    .description = "Show a store's counts, its gaps by kind, the binaries that were missing, its "
                   "clock and time resolution, and the recording that it was made from.",
    .examples = "tracedb info app.tracedb",
    .traits = READS_STORE | PRINTS_ROWS,
    .run = run,
};
