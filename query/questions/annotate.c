#include "query/analysis/instruction_counts.h"
#include "query/engine/disassemble.h"
#include "query/engine/inlining.h"
#include "query/engine/source_text.h"
#include "query/questions/listing.h"

static const struct column columns[] = {
    {"module", COLUMN_TEXT, IN_ALL},
    {"offset", COLUMN_INTEGER, IN_ALL},
    {"disassembly", COLUMN_TEXT, IN_ALL},
    {"file", COLUMN_TEXT, IN_ALL},
    {"line", COLUMN_INTEGER, IN_ALL},
    {"count", COLUMN_INTEGER, IN_ALL},
    {"taken", COLUMN_INTEGER, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"function_offset", COLUMN_INTEGER, IN_ALL},
    {"inlined_function", COLUMN_TEXT, IN_ALL},
    {"text", COLUMN_TEXT, IN_ALL},
    {"line_instructions", COLUMN_INTEGER, IN_ALL},
    {"line_share", COLUMN_REAL, IN_ALL},
    {"hot", COLUMN_BOOL, IN_ALL},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

/* A line is hot with a tenth of the function's instructions, or if none has more. */
enum { HOT_FRACTION = 10 };

struct annotator {
    struct inquiry *inquiry;
    struct source_text source;
    struct disassembler *disassembler;
    struct map lines; /* to the instructions that ran on each */
    uint64_t all, hottest;
    bool has_lines, has_text;
};

static uint64_t *line_total(struct annotator *annotator, const struct source_location *location)
{
    if (location_line(location) == UNKNOWN)
        return NULL;
    uint64_t key = text_key(location->file) + location->line;
    if (!map_get(&annotator->lines, key))
        map_put(&annotator->lines, key, alloc_zeroed(1, sizeof(uint64_t)));
    return map_get(&annotator->lines, key);
}

static bool give_instruction(struct annotator *annotator, const struct instruction_count *count,
                             struct error *error)
{
    struct store *store = annotator->inquiry->store;
    const struct source_location *location = count->location;
    /* At its offset, so that a branch's target reads as the column does. */
    struct execution execution = {
        .at = {count->block->offset, count->block, .module = count->module}};
    struct traced_instruction instruction = {0};
    const char *disassembly, *text;
    const struct function_row *function = store_function(store, count->block->function, error);
    if (!function || !instruction_describe(store, &execution, count->number, &instruction, error) ||
        !disassemble(&annotator->disassembler, &instruction, &disassembly, error) ||
        !source_text_line(&annotator->source, location_file(location), location_line(location),
                          &text, error))
        return false;
    const uint64_t *total = line_total(annotator, location);
    annotator->has_lines |= total != NULL;
    annotator->has_text |= text != NULL;
    ANSWER_ROW(
        annotator->inquiry, cell_text(instruction.function.module), cell_address(count->offset),
        cell_text(disassembly), cell_text(location_file(location)),
        cell_number(location_line(location)), cell_number(count->runs),
        cell_number(is_conditional_branch(count) ? count->outcomes[1] : UNKNOWN),
        cell_function(function->name), cell_signed((int64_t)(count->offset - function->offset)),
        cell_function(location ? location->inlined : NULL), cell_text(text),
        cell_number(total ? *total : UNKNOWN), cell_share(total ? *total : UNKNOWN, annotator->all),
        cell_bool(total &&
                  (*total == annotator->hottest || *total >= annotator->all / HOT_FRACTION + 1)));
    return true;
}

static bool give_all(struct annotator *annotator, const struct instruction_counts *counts,
                     struct error *error)
{
    vec_each (count, counts) {
        uint64_t *total = line_total(annotator, count->location);
        annotator->all += count->runs;
        if (total && (*total += count->runs) > annotator->hottest)
            annotator->hottest = *total;
    }
    answer_begin(annotator->inquiry, shapes);
    vec_each (count, counts)
        if (!annotator->inquiry->stopped && !give_instruction(annotator, count, error))
            return false;
    if (!counts->count)
        answer_notice(annotator->inquiry, "%s did not run in the range",
                      option_text(annotator->inquiry, "function"));
    if (annotator->has_lines && !annotator->has_text)
        notice_missing_source(annotator->inquiry);
    return true;
}

static bool is_in(const struct source_location *location, const struct function_set *functions,
                  struct store *store, bool *inside, struct error *error)
{
    for (size_t i = functions->count; !*inside && i && function_is_inlined(functions->data[i - 1]);
         i--) {
        const struct function_row *function = store_function(store, functions->data[i - 1], error);
        if (!function)
            return false;
        for (const struct source_location *at = location; at && at->inlined; at = at->caller)
            *inside |= strcmp(at->inlined, function->name) == 0;
    }
    return true;
}

/* The copies of an inlined function can be anywhere. */
static bool count_instructions(struct inquiry *inquiry, const struct function_set *functions,
                               struct instruction_counts *counts, struct error *error)
{
    bool ok = range_instruction_counts(store_base(inquiry->store), &inquiry->range,
                                       function_set_has_inlined(functions) ? NULL : functions,
                                       counts, error);
    size_t kept = 0;
    vec_each (count, counts) {
        bool inside = function_set_has(functions, count->block->function);
        ok = ok && is_in(count->location, functions, inquiry->store, &inside, error);
        if (inside)
            counts->data[kept++] = *count;
    }
    counts->count = kept;
    return ok;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct annotator annotator = {.inquiry = inquiry};
    struct function_set functions = {0};
    struct instruction_counts counts = {0};
    bool ok =
        source_text_open(&annotator.source, inquiry->store, option_text(inquiry, "source"),
                         error) &&
        inquiry_find_functions(inquiry, option_text(inquiry, "function"), &functions, error) &&
        answer_gaps(inquiry, &inquiry->range, error) &&
        count_instructions(inquiry, &functions, &counts, error) &&
        give_all(&annotator, &counts, error);
    source_text_release(&annotator.source);
    disassembler_destroy(annotator.disassembler);
    map_free_all(&annotator.lines);
    vec_free(&functions);
    vec_free(&counts);
    return ok;
}

const struct question annotate_question = {
    .name = "annotate",
    .table = "annotate",
    .summary = "show a function's source and instructions, with how often each ran",
    .description =
        "List each instruction of FUNCTION that ran in the range under its source line, with its "
        "exact count and how often a branch was taken. A line shows its share of the function's "
        "instructions, and hot lines are marked. Addresses are offsets in the binary's file.",
    .examples = "tracedb annotate app.tracedb parse --source ~/src/app",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"function", OPTION_TEXT, "FUNCTION", "the function", OPERAND},
            SOURCE_OPTION,
            INLINE_OPTION("include the copies that were inlined"),
            {0},
        },
    .run = run,
};
