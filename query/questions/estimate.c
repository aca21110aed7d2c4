#include "query/analysis/merged.h"
#include "query/analysis/opening_stacks.h"
#include "query/engine/chunks.h"
#include "query/questions/questions.h"

static const struct column columns[] = {
    {"share", COLUMN_REAL, IN_TABLE},
    {"total_ns", COLUMN_INTEGER, IF_KNOWN},
    {"self_ns", COLUMN_INTEGER, IF_KNOWN},
    {"total_instructions", COLUMN_INTEGER, IN_ALL},
    {"self_instructions", COLUMN_INTEGER, IN_ALL},
    {"samples", COLUMN_INTEGER, IN_ALL},
    {"depth", COLUMN_INTEGER, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_DATA},
};
static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

enum { MOST_SAMPLES = 1000, MOST_LEVELS = 256 };

struct sampler {
    struct opening_stacks stacks;
    struct part_observer tree;
    uint64_t spacing; /* in instructions */
};

static void open_frames(const struct sampler *sampler, const struct opening_frame *top)
{
    uint32_t functions[MOST_LEVELS], depth = 0;
    for (; top; top = top->parent)
        functions[depth++] = top->call.function;
    for (uint32_t caller = 0; depth; caller = functions[depth]) {
        depth--;
        struct call_part part = {.function = functions[depth],
                                 .begins = functions[depth] != caller};
        sampler->tree.open(sampler->tree.context, &part);
    }
}

/* A chunk's opening stack stands for all that runs until the next sample. */
static bool sample_span(struct sampler *sampler, const struct span *span, struct error *error)
{
    struct store *store = sampler->stacks.store;
    for (uint64_t index = span->first, end; index < span->end; index = end) {
        struct chunk_row first, last;
        const struct opening_frame *top;
        if (!chunk_by_index(store, span->thread, index, &first, error) ||
            !chunk_by_index(store, span->thread, MIN_OF(index + sampler->spacing, span->end - 1),
                            &last, error) ||
            !opening_stack(&sampler->stacks, &first, &top, error))
            return false;
        end = MIN_OF(MAX_OF(last.first_index + last.instructions, index + 1), span->end);
        struct call_part part = {.total.instructions = end - index};
        uint64_t from_ns = store_ns(store, first.first_tsc), to_ns = store_ns(store, last.last_tsc),
                 whole = last.first_index + last.instructions - first.first_index;
        if (from_ns < to_ns && to_ns != UNKNOWN && whole)
            part.total.ns = (uint64_t)((__uint128_t)(to_ns - from_ns) * (end - index) / whole);
        open_frames(sampler, top);
        for (; top; top = top->parent)
            sampler->tree.close(sampler->tree.context, &part);
    }
    return true;
}

static bool give_tree(struct inquiry *inquiry, const struct merged_tree *tree, struct error *error)
{
    answer_begin(inquiry, shapes);
    for (const struct merged_node *node = tree->root; (node = merged_next(node, true));) {
        struct function_name function;
        if (!function_name(inquiry->store, node->function, &function, error))
            return false;
        ANSWER_ROW(inquiry, cell_share(node->total.instructions, tree->root->total.instructions),
                   cell_duration(tree->root->total.ns ? node->total.ns : UNKNOWN),
                   cell_duration(tree->root->total.ns ? node->self.ns : UNKNOWN),
                   cell_number(node->total.instructions), cell_number(node->self.instructions),
                   cell_number(node->calls), cell_number(node->depth), cell_function(function.name),
                   cell_text(function.module));
    }
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct merged_tree tree = {0}, inverted = {0};
    struct sampler sampler = {
        {inquiry->store, .levels = MOST_LEVELS},
        merged_piece_observer(&(struct merged_tree){.fold_recursion = true}, &tree),
        range_instructions(&inquiry->range) / MOST_SAMPLES};
    bool ok = answer_gaps(inquiry, &inquiry->range, error);
    vec_each (span, &inquiry->range)
        ok = ok && sample_span(&sampler, span, error);
    merged_finish(&tree);
    if (option_given(inquiry, "inverted"))
        merged_invert(&tree, &inverted);
    ok = ok && give_tree(inquiry, inverted.root ? &inverted : &tree, error);
    if (ok)
        answer_notice(inquiry, "this is an estimate; a merged `tracedb tree` is exact");
    merged_release(&inverted);
    merged_release(&tree);
    opening_stacks_release(&sampler.stacks);
    return ok;
}

const struct question estimate_question = {
    .name = "estimate",
    .table = "estimated_tree",
    .summary = "estimate the merged call tree at once, from a sample",
    .description = "Estimate what `tracedb tree --merge` finds, without a replay. The store has a "
                   "stack for about every two million instructions, and up to a thousand of them "
                   "are the sample. A short range therefore has few samples, or none.",
    .examples = "tracedb estimate app.tracedb --inverted",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"inverted", OPTION_FLAG, NULL, "start from where the cost is, with the callers below",
             0},
            {0},
        },
    .run = run,
};
