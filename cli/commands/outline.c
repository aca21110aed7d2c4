#include "query/analysis/outline/outline.h"

#include <inttypes.h>

#include "cli/command.h"
#include "query/engine/lookup.h"
#include "query/engine/text.h"

enum { MAX_INDENTED_DEPTH = 40, DEFAULT_HOT_COUNT = 20 };

/* Definitions and lines share one set of keys, and each leaves out those it has no use for. */
enum key {
    KEY_RECORD,
    KEY_KIND,
    KEY_UNIT,
    KEY_THREAD,
    KEY_INDEX,
    KEY_DEPTH,
    KEY_REPEAT,
    KEY_OPEN,
    KEY_INSTRUCTIONS,
    KEY_SHARE,
    KEY_NS,
    KEY_DURATION,
    KEY_FUNCTION,
    KEY_MODULE,
    KEY_IP,
    KEY_FILE,
    KEY_LINE,
    KEY_SIZES,
    KEY_PARTS,
    KEY_EVENT,
    KEY_COUNT
};

static const char *const keys[KEY_COUNT] = {
    "record", "kind",         "unit",  "thread", "index",       "depth",    "repeat",
    "open",   "instructions", "share", "ns",     "duration_ns", "function", "module",
    "ip",     "file",         "line",  "sizes",  "parts",       "event"};

static const struct column line_columns[] = {{"position", IN_ALL}, {"outline", IN_ALL}};

static const struct column hot_columns[] = {
    {"position", IN_ALL}, {"instructions", IN_ALL},  {"share", IN_ALL},
    {"times", IN_ALL},    {"duration_ns", IF_KNOWN}, {"code", IN_ALL},
};

struct printer {
    struct invocation *invocation;
    bool hot, failed;
    uint64_t lines_left, left_out, range_instructions, units_defined;
    struct buffer text;
    struct error *error;
};

static bool name_function(struct printer *printer, uint32_t function, struct function_name *name)
{
    printer->failed |= !function_name(printer->invocation->store, function, name, printer->error);
    return !printer->failed;
}

static void start_record(struct cell *cells, const char *record)
{
    for (size_t i = 0; i < KEY_COUNT; i++)
        cells[i] = cell_absent();
    cells[KEY_RECORD] = cell_text(record);
}

/* After the units that it is made of. */
static bool define(struct printer *printer, struct unit *unit)
{
    if (unit->id)
        return true;
    for (size_t i = 0; i < unit->part_count; i++)
        if (!define(printer, unit->parts[i].unit))
            return false;
    struct function_name name;
    if (!name_function(printer, unit->function, &name))
        return false;
    unit->id = ++printer->units_defined;

    struct cell cells[KEY_COUNT];
    start_record(cells, "unit");
    cells[KEY_KIND] = cell_text(unit_kind_name(unit->kind));
    cells[KEY_UNIT] = cell_number(unit->id);
    cells[KEY_INSTRUCTIONS] = cell_number(unit->instructions);
    cells[KEY_FUNCTION] = cell_text(name.name);
    cells[KEY_MODULE] = cell_text(name.module);
    cells[KEY_IP] = cell_address(unit->ip);
    cells[KEY_FILE] = cell_text(unit->location ? unit->location->file : NULL);
    cells[KEY_LINE] = cell_number(unit->location ? unit->location->line : UNKNOWN);

    size_t count = unit->kind == UNIT_BLOCK ? unit->instructions : unit->part_count;
    struct cell *list = alloc_zeroed(3 * count, sizeof *list), *pair = list + count;
    for (size_t i = 0; i < count; i++, pair += 2) {
        if (unit->kind == UNIT_BLOCK) {
            list[i] = cell_number(unit->sizes[i]);
            continue;
        }
        pair[0] = keyed("unit", cell_number(unit->parts[i].unit->id));
        pair[1] = keyed("repeat", cell_number(unit->parts[i].repeat));
        list[i] = cell_object(pair, 2);
    }
    cells[unit->kind == UNIT_BLOCK ? KEY_SIZES : KEY_PARTS] = cell_list(list, count);
    bool written = output_row(printer->invocation->output, cells, KEY_COUNT);
    free(list);
    return written;
}

static bool print_record(struct printer *printer, const struct outline_line *line, const char *name)
{
    static const char *const records[] = {"item", "enter", "return", "gap"};
    struct cell cells[KEY_COUNT];
    start_record(cells, records[line->kind]);
    cells[KEY_THREAD] = cell_text(line->place.thread->label);
    cells[KEY_INDEX] = cell_number(line->place.index);
    if (line->gap) {
        cells[KEY_EVENT] = cell_text(event_name(line->gap->kind));
        cells[KEY_IP] = cell_address(line->gap->ip);
    } else {
        cells[KEY_INSTRUCTIONS] = cell_number(line->instructions);
        cells[KEY_DURATION] = cell_duration(line->duration_ns);
        cells[KEY_FUNCTION] = cell_text(name);
    }
    if (line->unit) {
        if (!define(printer, line->unit))
            return false;
        cells[KEY_KIND] = cell_text(unit_kind_name(line->unit->kind));
        cells[KEY_UNIT] = cell_number(line->unit->id);
        cells[KEY_REPEAT] = cell_number(line->repeat);
        if (!printer->hot)
            cells[KEY_OPEN] = cell_bool(line->open && line->unit->kind == UNIT_CALL);
    }
    if (printer->hot) {
        cells[KEY_SHARE] = cell_share(line->instructions, printer->range_instructions);
    } else {
        cells[KEY_DEPTH] = cell_number(line->depth);
        cells[KEY_NS] = cell_time(line->ns);
    }
    return output_row(printer->invocation->output, cells, KEY_COUNT);
}

static void append_counted(struct buffer *text, uint64_t count, const char *noun)
{
    append_format(text, ", %s %s%s", count_text(count).text, noun, plural(count));
}

/* "main+0x1f (app.c:12), 3 blocks" */
static bool append_code(struct printer *printer, const struct unit *unit)
{
    const struct function_row *function =
        store_function(printer->invocation->store, unit->function, printer->error);
    printer->failed |= !function;
    if (!function)
        return false;
    bool after = unit->offset >= function->offset;
    append_format(&printer->text, "%s%c0x%" PRIx64, function->name, after ? '+' : '-',
                  after ? unit->offset - function->offset : function->offset - unit->offset);
    if (unit->location)
        append_format(&printer->text, " (%s:%" PRIu32 ")", path_base(unit->location->file),
                      unit->location->line);
    if (unit->part_count > 1)
        append_counted(&printer->text, unit->part_count, "block");
    return true;
}

static bool print_hot(struct printer *printer, const struct outline_line *line)
{
    if (!append_code(printer, line->unit))
        return false;
    append_counted(&printer->text, line->unit->instructions, "instruction");
    return OUTPUT_ROW(
        printer->invocation->output, cell_position(line->place.thread, line->place.index),
        cell_number(line->instructions),
        cell_share(line->instructions, printer->range_instructions), cell_number(line->repeat),
        cell_duration(line->duration_ns), cell_text(buffer_string(&printer->text)));
}

static bool print_text(struct printer *printer, const struct outline_line *line, const char *name)
{
    struct buffer *text = &printer->text;
    const struct unit *unit = line->unit;
    append_format(text, "%*s", 2 * (int)MIN_OF(line->depth, MAX_INDENTED_DEPTH), "");
    if (line->depth > MAX_INDENTED_DEPTH)
        append_format(text, "[%zu] ", line->depth);
    if (line->gap)
        append_format(text, "*** gap: %s", event_name(line->gap->kind));
    else if (line->kind == LINE_RETURN)
        append_format(text, "return from %s", name);
    else if (!unit || unit->kind == UNIT_CALL)
        append_format(text, "call %s", name);
    else if (unit->kind == UNIT_LOOP)
        append_text(text, "loop");
    else if (!append_code(printer, unit))
        return false;

    if (line->repeat > 1)
        append_counted(text, line->repeat, "time");
    if (line->instructions != UNKNOWN)
        append_counted(text, line->instructions, "instruction");
    /* Most lines are shorter than the time between two timing packets. */
    if (line->duration_ns != UNKNOWN && line->duration_ns)
        append_format(text, ", %s", duration_text(line->duration_ns).text);
    if (unit && unit->shown.thread)
        append_format(text, ", as at %s:%" PRIu64, unit->shown.thread->label, unit->shown.index);
    return OUTPUT_ROW(printer->invocation->output,
                      cell_position(line->place.thread, line->place.index),
                      cell_text(buffer_string(text)));
}

static bool print_line(void *context, const struct outline_line *line)
{
    struct printer *printer = context;
    bool table = printer->invocation->format == FORMAT_TABLE;
    if (line->in_loop && !table) /* the loop's definition says it all */
        return true;
    if (!printer->lines_left) {
        printer->left_out++;
        return printer->hot;
    }
    printer->lines_left--;
    printer->text.count = 0;
    struct function_name name;
    if (!name_function(printer, line->function, &name))
        return false;
    if (!table)
        return print_record(printer, line, name.name);
    return printer->hot ? print_hot(printer, line) : print_text(printer, line, name.name);
}

static void start_table(const struct printer *printer)
{
    struct output *output = printer->invocation->output;
    struct column data_columns[KEY_COUNT];
    for (size_t i = 0; i < KEY_COUNT; i++)
        data_columns[i] = (struct column){keys[i], IN_ALL};
    if (printer->invocation->format != FORMAT_TABLE)
        OUTPUT_COLUMNS(output, data_columns);
    else if (printer->hot)
        OUTPUT_COLUMNS(output, hot_columns);
    else
        OUTPUT_COLUMNS(output, line_columns);
}

static bool run(struct invocation *invocation, struct error *error)
{
    const struct range *range = &invocation->range;
    enum outline_layer layer =
        (enum outline_layer)option_number(invocation, "layer", LAYER_PATTERNS);
    struct printer printer = {invocation, option_given(invocation, "hot"), .error = error};
    if (printer.hot && layer == LAYER_CALLS)
        return fail_usage(error, "--hot ranks blocks or patterns; `tracedb functions` ranks calls");
    bool for_people = printer.hot && invocation->format == FORMAT_TABLE;
    printer.lines_left =
        option_number(invocation, "count", for_people ? DEFAULT_HOT_COUNT : UNKNOWN);
    vec_each (span, range)
        printer.range_instructions += span->end - span->first;
    if (!declare_gaps(invocation, range, error))
        return false;
    start_table(&printer);

    struct outline_reader reader = {&printer, print_line};
    bool forgot = false;
    bool ok = printer.hot ? outline_hot(invocation->store, range, layer, reader, error)
                          : outline_range(invocation->store, range, layer, reader, &forgot, error);
    vec_free(&printer.text);
    if (printer.hot && printer.left_out)
        output_notice(invocation->output, "%s more cost less; --count N shows them",
                      count_text(printer.left_out).text);
    if (forgot)
        output_notice(invocation->output,
                      "the range has too many distinct calls and loops to remember, so some appear "
                      "as new more than once; a shorter range avoids that");
    return ok && !printer.failed;
}

const struct command outline_command = {
    .name = "outline",
    .operands = "STORE",
    .summary = "fold the trace into blocks, patterns and loops, or calls",
    .description =
        "Show the range at one of three levels. `blocks` lists basic blocks. `patterns` merges "
        "blocks that always follow each other and folds exact repeats into loops; a call in a loop "
        "is one item, and a path that was spelled out before is one line. `calls` keeps only the "
        "calls and the loops around them.\n"
        "With --json, each distinct unit is defined once, before the first item that refers to it.",
    .examples = "tracedb outline app.tracedb --from 1234:5000 --to 1234:90000\n"
                "tracedb outline app.tracedb --hot",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"layer", OPTION_CHOICE, "blocks|patterns|calls", "the level (default: patterns)", 0},
            {"hot", OPTION_FLAG, NULL, "rank the distinct units by the instructions they ran", 0},
            {"count", OPTION_COUNT, "N", "stop after N lines (default for a --hot table: 20)", 'n'},
            {0},
        },
    .run = run,
};
