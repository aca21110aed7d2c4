#include "query/analysis/outline/outline.h"

#include <inttypes.h>

#include "query/engine/instruction.h"
#include "query/engine/lookup.h"
#include "query/engine/question.h"
#include "query/engine/text.h"

enum { DEFAULT_HOT_COUNT = 20 };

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
    KEY_OFFSET,
    KEY_BLOCKS,
    KEY_UNIT_INSTRUCTIONS,
    KEY_AS_AT,
    KEY_COUNT
};

static const struct column columns[KEY_COUNT] = {
    {"record", COLUMN_TEXT, IN_ALL},
    {"kind", COLUMN_TEXT, IN_ALL},
    {"unit", COLUMN_INTEGER, IN_ALL},
    {"thread", COLUMN_TEXT, IN_ALL},
    {"index", COLUMN_INTEGER, IN_ALL},
    {"depth", COLUMN_INTEGER, IN_ALL},
    {"repeat", COLUMN_INTEGER, IN_ALL},
    {"open", COLUMN_BOOL, IN_ALL},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"share", COLUMN_REAL, IN_ALL},
    {"ns", COLUMN_INTEGER, IN_ALL},
    {"duration_ns", COLUMN_INTEGER, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_ALL},
    {"ip", COLUMN_INTEGER, IN_ALL},
    {"file", COLUMN_TEXT, IN_ALL},
    {"line", COLUMN_INTEGER, IN_ALL},
    {"sizes", COLUMN_JSON, IN_ALL},
    {"parts", COLUMN_JSON, IN_ALL},
    {"event", COLUMN_TEXT, IN_ALL},
    {"offset", COLUMN_INTEGER, IN_TABLE},
    {"blocks", COLUMN_INTEGER, IN_TABLE},
    {"unit_instructions", COLUMN_INTEGER, IN_TABLE},
    {"as_at", COLUMN_TEXT, IN_TABLE},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

struct lister {
    struct inquiry *inquiry;
    bool hot, failed;
    uint64_t lines_left, left_out, range_instructions, units_defined;
    struct error *error;
};

static bool name_function(struct lister *lister, uint32_t function, struct function_name *name)
{
    lister->failed |= !function_name(lister->inquiry->store, function, name, lister->error);
    return !lister->failed;
}

static void start_record(struct cell *cells, const char *record)
{
    for (size_t i = 0; i < KEY_COUNT; i++)
        cells[i] = cell_absent();
    cells[KEY_RECORD] = cell_text(record);
}

/* After the units that it is made of. */
static bool define(struct lister *lister, struct unit *unit)
{
    if (unit->id)
        return true;
    for (size_t i = 0; i < unit->part_count; i++)
        if (!define(lister, unit->parts[i].unit))
            return false;
    struct function_name name;
    if (!name_function(lister, unit->function, &name))
        return false;
    unit->id = ++lister->units_defined;

    struct cell cells[KEY_COUNT];
    start_record(cells, "unit");
    cells[KEY_KIND] = cell_text(unit_kind_name(unit->kind));
    cells[KEY_UNIT] = cell_number(unit->id);
    cells[KEY_INSTRUCTIONS] = cell_number(unit->instructions);
    cells[KEY_FUNCTION] = cell_function(name.name);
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
    bool written = answer_row(lister->inquiry, cells, KEY_COUNT);
    alloc_free(list);
    return written;
}

/* People get no definitions, so their lines say where the code is. */
static bool describe(struct lister *lister, const struct unit *unit, struct cell *cells)
{
    if (unit->shown.thread)
        cells[KEY_AS_AT] = cell_position(unit->shown.thread, unit->shown.index);
    if (unit->kind == UNIT_CALL || unit->kind == UNIT_LOOP)
        return true;
    const struct function_row *function =
        store_function(lister->inquiry->store, unit->function, lister->error);
    lister->failed |= !function;
    if (!function)
        return false;
    cells[KEY_FUNCTION] = cell_function(function->name);
    cells[KEY_OFFSET] = cell_signed((int64_t)(unit->offset - function->offset));
    cells[KEY_FILE] = cell_text(location_file(unit->location));
    cells[KEY_LINE] = cell_number(unit->location ? unit->location->line : UNKNOWN);
    cells[KEY_BLOCKS] = cell_number(unit->part_count);
    cells[KEY_UNIT_INSTRUCTIONS] = cell_number(unit->instructions);
    return true;
}

static bool give_record(struct lister *lister, const struct outline_line *line, const char *name)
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
        if (lister->inquiry->reader.is_person ? !describe(lister, line->unit, cells)
                                              : !define(lister, line->unit))
            return false;
        cells[KEY_KIND] = cell_text(unit_kind_name(line->unit->kind));
        cells[KEY_UNIT] = cell_number(line->unit->id);
        cells[KEY_REPEAT] = cell_number(line->repeat);
        if (!lister->hot)
            cells[KEY_OPEN] = cell_bool(line->open && line->unit->kind == UNIT_CALL);
    }
    if (lister->hot) {
        cells[KEY_SHARE] = cell_share(line->instructions, lister->range_instructions);
    } else {
        cells[KEY_DEPTH] = cell_number(line->depth);
        cells[KEY_NS] = cell_time(line->ns);
    }
    return answer_row(lister->inquiry, cells, KEY_COUNT);
}

static bool give_line(void *context, const struct outline_line *line)
{
    struct lister *lister = context;
    if (line->in_loop && !lister->inquiry->reader.is_person) /* the loop's definition says it all */
        return true;
    if (!lister->lines_left) {
        lister->left_out++;
        return lister->hot;
    }
    lister->lines_left--;
    struct function_name name;
    return name_function(lister, line->function, &name) && give_record(lister, line, name.name);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    const struct range *range = &inquiry->range;
    enum outline_layer layer = (enum outline_layer)option_number(inquiry, "layer", LAYER_PATTERNS);
    struct lister lister = {inquiry, option_given(inquiry, "hot"), .error = error};
    if (lister.hot && layer == LAYER_CALLS)
        return fail_usage(error, "%s ranks blocks or patterns; `tracedb functions` ranks calls",
                          OPTION_NAME(inquiry, "hot"));
    bool for_people = lister.hot && inquiry->reader.is_person;
    lister.lines_left = option_number(inquiry, "count", for_people ? DEFAULT_HOT_COUNT : UNKNOWN);
    lister.range_instructions = range_instructions(range);
    if (!answer_gaps(inquiry, range, error))
        return false;
    answer_begin(inquiry, shapes);

    struct outline_reader reader = {&lister, give_line};
    bool forgot = false;
    bool ok = lister.hot ? outline_hot(inquiry->store, range, layer, reader, error)
                         : outline_start(inquiry->store, range, layer, lister.lines_left, reader,
                                         &forgot, error);
    if (lister.hot && lister.left_out)
        answer_notice(inquiry, "%s more cost less; %s N shows them",
                      count_text(lister.left_out).text, OPTION_NAME(inquiry, "count"));
    if (forgot)
        answer_notice(inquiry,
                      "the range has too many distinct calls and loops to remember, so some appear "
                      "as new more than once; a shorter range avoids that");
    return ok && !lister.failed;
}

const struct question outline_question = {
    .name = "outline",
    .table = "outline",
    .summary = "fold the trace into blocks, patterns and loops, or calls",
    .description =
        "Show the range at one of three levels. `blocks` lists basic blocks. `patterns` merges "
        "blocks that always follow each other and folds exact repeats into loops; a call in a loop "
        "is one item, and a path that was spelled out before is one line. `calls` keeps only the "
        "calls and the loops around them.\n"
        "With --json, each distinct unit is defined once, before the first item that refers to it.",
    .examples = "tracedb outline app.tracedb --from 1234:5000 --to 1234:90000\n"
                "tracedb outline app.tracedb --hot",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"layer", OPTION_CHOICE, "blocks|patterns|calls", "the level (default: patterns)", 0},
            {"hot", OPTION_FLAG, NULL, "rank the distinct units by the instructions they ran", 0},
            {"count", OPTION_COUNT, "N", "stop after N lines (default for a --hot table: 20)", 'n'},
            {0},
        },
    .run = run,
};
