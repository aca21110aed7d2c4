#include "query/analysis/counts.h"
#include "query/engine/lookup.h"
#include "query/engine/question.h"

static const struct column columns[] = {
    {"module", COLUMN_TEXT, IN_TABLE},  {"module", COLUMN_TEXT, IN_DATA},
    {"offset", COLUMN_INTEGER, IN_ALL}, {"instructions", COLUMN_INTEGER, IN_ALL},
    {"count", COLUMN_INTEGER, IN_ALL},  {"taken", COLUMN_INTEGER, IF_KNOWN},
    {"function", COLUMN_TEXT, IN_ALL},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static bool give_block(struct inquiry *inquiry, const struct block_count *count,
                       struct error *error)
{
    const struct block *block = count->block;
    const struct block_detail *detail = NULL;
    struct function_name function;
    if (!function_name(inquiry->store, block->function, &function, error) ||
        (count->first &&
         !(detail = store_block_detail(inquiry->store, count->module, block, error))))
        return false;
    uint64_t offset = block->offset;
    for (unsigned i = 0; detail && i < count->first; i++)
        offset += detail->sizes[i];
    ANSWER_ROW(inquiry, cell_module(function.module), cell_text(function.module),
               cell_address(offset), cell_number(count->end - count->first),
               cell_number(count->runs),
               cell_number(block->conditional && count->end == block->count ? count->outcomes[1]
                                                                            : UNKNOWN),
               cell_function(function.name));
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct block_counts counts = {0};
    bool ok = answer_gaps(inquiry, &inquiry->range, error) &&
              range_block_counts(inquiry->store, &inquiry->range, &counts, error);
    if (ok)
        answer_begin(inquiry, shapes);
    for (size_t i = 0; ok && !inquiry->stopped && i < counts.count; i++)
        ok = give_block(inquiry, &counts.data[i], error);
    vec_free(&counts);
    return ok;
}

const struct question blocks_question = {
    .name = "blocks",
    .table = "blocks",
    .summary = "count the runs of each block of instructions",
    .description = "List each straight run of instructions of the range, by binary and offset, "
                   "with how often it ran and how often its branch was taken. Blocks can overlap; "
                   "count times instructions adds up to the range.",
    .examples = "tracedb blocks app.tracedb --csv",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .run = run,
};
