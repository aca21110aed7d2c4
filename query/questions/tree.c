#include "query/analysis/tree.h"
#include "query/analysis/frames.h"
#include "query/analysis/merged.h"
#include "query/engine/question.h"
#include "query/engine/text.h"
#include "query/questions/selection.h"

static const struct column timeline_columns[] = {
    POSITION_COLUMNS,
    {"end_index", COLUMN_INTEGER, IN_DATA},
    {"ns", COLUMN_INTEGER, IF_KNOWN},
    {"duration_ns", COLUMN_INTEGER, IF_KNOWN},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"depth", COLUMN_INTEGER, IN_DATA},
    {"function", COLUMN_TEXT, IN_DATA},
    {"module", COLUMN_TEXT, IN_DATA},
    {"kind", COLUMN_TEXT, IN_DATA},
    {"complete", COLUMN_BOOL, IN_DATA},
    {"continued", COLUMN_BOOL, IN_DATA},
    {"event", COLUMN_TEXT, IN_DATA},
    WAIT_COLUMNS,
};

static const struct column merged_columns[] = {
    {"share", COLUMN_REAL, IN_TABLE},
    {"total_ns", COLUMN_INTEGER, IF_KNOWN},
    {"self_ns", COLUMN_INTEGER, IF_KNOWN},
    {"total_instructions", COLUMN_INTEGER, IN_ALL},
    {"self_instructions", COLUMN_INTEGER, IN_ALL},
    {"calls", COLUMN_INTEGER, IN_ALL},
    {"depth", COLUMN_INTEGER, IN_DATA},
    {"function", COLUMN_TEXT, IN_DATA},
    {"module", COLUMN_TEXT, IN_DATA},
    WAIT_COLUMNS,
};

static const struct shape shapes[] = {SHAPE_OF(timeline_columns), SHAPE_OF(merged_columns), {0}};

/* An inverted tree takes work for each level of each path. */
enum { DEFAULT_INVERTED_DEPTH = 250 };

/* Past this, the waits of a range would hold up its first lines. */
enum { MOST_INSTRUCTIONS_FOR_WAITS = 1 << 27 };

struct lister {
    struct inquiry *inquiry;
    const struct range *with_history;
    struct wait_history history;
};

static struct waits waits_of(const struct lister *lister, const struct call *call)
{
    const struct range *range = lister->with_history;
    for (size_t i = 0; range && i < range->count; i++)
        if (range->data[i].thread->id == call->thread && span_has(&range->data[i], call->index) &&
            call->end_index <= range->data[i].end && call->complete)
            return waits_of_call(&lister->history, call);
    return (struct waits){UNKNOWN, UNKNOWN};
}

static const char *event_of(const struct tree_line *line)
{
    return line->kind == TREE_GAP            ? event_name(line->gap)
           : line->kind == TREE_STACK_SWITCH ? "stack_switch"
                                             : "other_stacks";
}

static bool give_line(void *context, const struct tree_line *line, struct error *error)
{
    const struct lister *lister = context;
    struct inquiry *inquiry = lister->inquiry;
    const struct call *call = &line->call;
    bool is_call = line->kind == TREE_CALL, lasts = is_call || line->kind == TREE_OTHER_STACKS;
    struct function_name function;
    if (!function_name(inquiry->store, call->function, &function, error))
        return false;
    struct call_times times =
        call->ns ? call_times(inquiry->store, call) : (struct call_times){UNKNOWN, UNKNOWN};
    struct wait_cells waits =
        split_duration(is_call ? times.duration_ns : UNKNOWN, waits_of(lister, call));
    return ANSWER_ROW(
        inquiry, POSITION_CELLS(store_thread(inquiry->store, call->thread), call->index),
        only_if(lasts, cell_number(call_last_index(call))), cell_time(times.ns),
        only_if(lasts, cell_duration(times.duration_ns)),
        only_if(lasts, cell_number(call->instructions)), cell_number(line->depth),
        only_if(is_call, cell_function(function.name)),
        only_if(is_call, cell_text(function.module)),
        only_if(is_call, cell_text(frame_kind_name(call->kind))),
        only_if(is_call, cell_bool(call->complete)), only_if(is_call, cell_bool(line->continued)),
        only_if(!is_call, cell_text(event_of(line))), WAIT_CELLS(waits));
}

static bool give_timeline(struct inquiry *inquiry, const struct range *range,
                          struct tree_request *request, struct error *error)
{
    struct lister lister = {.inquiry = inquiry};
    if (request->only || option_given(inquiry, "waits") ||
        range_instructions(range) <= MOST_INSTRUCTIONS_FOR_WAITS)
        lister.with_history = range;
    request->context = &lister;
    bool ok =
        !lister.with_history || wait_history_read(inquiry->store, range, &lister.history, error);
    if (ok)
        answer_begin(inquiry, &shapes[0]);
    ok = ok && (tree_walk(inquiry->store, range, request, error) || inquiry->stopped);
    request->context = NULL;
    vec_free(&lister.history);
    return ok;
}

static bool give_node(struct inquiry *inquiry, const struct merged_tree *tree,
                      const struct merged_node *node, struct error *error)
{
    struct function_name function;
    if (!function_name(inquiry->store, node->function, &function, error))
        return false;
    struct cost all = tree->root->total;
    struct wait_cells waits = split_duration(tree->by_time ? node->total.ns : UNKNOWN, node->waits);
    ANSWER_ROW(inquiry,
               tree->by_time && all.ns ? cell_share(node->total.ns, all.ns)
                                       : cell_share(node->total.instructions, all.instructions),
               cell_duration(tree->by_time ? node->total.ns : UNKNOWN),
               cell_duration(tree->by_time ? node->self.ns : UNKNOWN),
               cell_number(node->total.instructions), cell_number(node->self.instructions),
               cell_number(node->calls), cell_number(node->depth), cell_function(function.name),
               cell_text(function.module), WAIT_CELLS(waits));
    return true;
}

/* A tree that dropped paths on the way would lack cost even at its top, so it loses levels instead.
 */
static void invert(struct inquiry *inquiry, struct merged_tree *tree)
{
    enum { FEWER_LEVELS = 4 };
    uint64_t wanted = option_number(inquiry, "depth", DEFAULT_INVERTED_DEPTH);
    struct merged_tree inverted = {.max_depth = wanted, .by_time = tree->by_time};
    for (merged_invert(tree, &inverted);
         inverted.dropped_nodes > tree->dropped_nodes && inverted.max_depth > 1;
         merged_invert(tree, &inverted)) {
        uint64_t levels = (inverted.max_depth + FEWER_LEVELS - 1) / FEWER_LEVELS;
        merged_release(&inverted);
        inverted = (struct merged_tree){.max_depth = levels, .by_time = tree->by_time};
    }
    if (inverted.max_depth < wanted)
        answer_notice(
            inquiry,
            "the inverted tree has more than %s paths, so only its outermost %s levels are shown",
            count_text(MAX_MERGED_NODES).text, count_text(inverted.max_depth).text);
    merged_release(tree);
    *tree = inverted;
}

static bool give_merged(struct inquiry *inquiry, const struct range *range,
                        const struct tree_request *request, bool timed, struct error *error)
{
    bool inverts = option_given(inquiry, "inverted");
    struct merged_tree tree = {.max_depth = inverts ? 0 : request->max_depth,
                               .fold_recursion = true,
                               .by_time = timed,
                               .with_stubs = option_given(inquiry, "stubs")};
    bool ok = request->only ? merged_of_call(&tree, inquiry->store, request->only, error)
                            : merged_of_range(&tree, inquiry->store, range, error);
    if (ok && inverts)
        invert(inquiry, &tree);
    if (ok)
        answer_begin(inquiry, &shapes[1]);
    for (const struct merged_node *node = tree.root->first_child;
         ok && node && !inquiry->stopped;) {
        bool shown = node->total.ns >= request->least.ns &&
                     node->total.instructions >= request->least.instructions;
        ok = !shown || give_node(inquiry, &tree, node, error);
        node = merged_next(node, shown);
    }
    if (ok && tree.dropped_nodes)
        answer_notice(inquiry,
                      "the tree has more than %s paths, so %s cheap ones count only in their "
                      "callers' totals; use %s or a shorter range to see them",
                      count_text(MAX_MERGED_NODES).text, count_text(tree.dropped_nodes).text,
                      OPTION_NAME(inquiry, "depth"));
    merged_release(&tree);
    return ok;
}

static bool give_tree(struct inquiry *inquiry, const struct range *range, const struct call *only,
                      struct error *error)
{
    struct tree_request request = {
        only,
        option_number(inquiry, "depth", UNKNOWN),
        {option_number(inquiry, "min-instructions", 0), option_number(inquiry, "min-duration", 0)},
        inquiry,
        give_line};
    bool timed = false;
    vec_each (span, range)
        timed |= thread_has_ns(inquiry->store, span->thread);
    if (option_given(inquiry, "inverted") && !option_given(inquiry, "merge"))
        return fail_usage(error, "%s goes with %s", OPTION_NAME(inquiry, "inverted"),
                          OPTION_NAME(inquiry, "merge"));
    if (option_given(inquiry, "stubs") && !option_given(inquiry, "merge"))
        return fail_usage(error, "%s goes with %s", OPTION_NAME(inquiry, "stubs"),
                          OPTION_NAME(inquiry, "merge"));
    if (!request.max_depth)
        return fail_usage(error, "%s counts levels, and must be at least 1",
                          OPTION_NAME(inquiry, "depth"));
    if (request.least.ns && range->count && !timed)
        return fail(error, "%s: the trace has no time; use %s",
                    OPTION_NAME(inquiry, "min-duration"), OPTION_NAME(inquiry, "min-instructions"));
    return answer_gaps(inquiry, range, error) &&
           (option_given(inquiry, "merge") ? give_merged(inquiry, range, &request, timed, error)
                                           : give_timeline(inquiry, range, &request, error));
}

static bool choose_view(struct inquiry *inquiry, const char *wanted, struct error *error)
{
    struct function_set functions = {0};
    if (wanted && !is_position(wanted) &&
        !inquiry_find_functions(inquiry, wanted, &functions, error))
        return false;
    vec_free(&functions);
    bool sums_range = option_given(inquiry, "merge") && !wanted;
    return inquiry_show_inlined(inquiry, sums_range ? INLINE_BY_INSTRUCTION : INLINE_WHOLE_CALLS,
                                error);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    const char *wanted = option_text(inquiry, "call");
    if (!choose_view(inquiry, wanted, error))
        return false;
    if (!wanted)
        return give_tree(inquiry, &inquiry->range, NULL, error);

    struct range_text text = option_range(inquiry);
    if (is_position(wanted) && (text.from || text.to))
        return fail_usage(error, "give a POSITION for one call, or %s and %s, not both",
                          OPTION_NAME(inquiry, "from"), OPTION_NAME(inquiry, "to"));
    struct call call;
    if (!call_resolve(inquiry->store, wanted, text.thread, &inquiry->range, &call, error))
        return false;
    struct span span = call_span_with_gap(inquiry->store, &call);
    return give_tree(inquiry, &(struct range){&span, 1, 1}, &call, error);
}

const struct question tree_question = {
    .name = "tree",
    .table = "call_tree",
    .summary = "show the call tree, in time order or merged",
    .description =
        "Show the calls of the range, each under its caller, a thread at a time. With a POSITION, "
        "show only the call that runs there; with a FUNCTION, its slowest call in the range. A "
        "call's figures include its callees, and any part outside the range. Gaps always show.\n"
        "With --merge, all calls along the same path are one line, costliest first, and only what "
        "lies in the range counts. A function that calls itself stays on its line.",
    .examples = "tracedb tree app.tracedb handle_request --depth 3\n"
                "tracedb tree app.tracedb --merge --min-duration 1ms",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"call", OPTION_TEXT, "POSITION|FUNCTION",
             "the call that runs there, or the slowest of the function", OPTIONAL_OPERAND},
            {"merge", OPTION_FLAG, NULL, "merge calls by path, with self and total cost", 0},
            {"inverted", OPTION_FLAG, NULL, "start from where the cost is, with the callers below",
             0},
            {"stubs", OPTION_FLAG, NULL,
             "merged, give PLT stubs lines of their own, as in `functions`", 0},
            {"waits", OPTION_FLAG, NULL, "in time order, split durations however long the range is",
             0},
            {"depth", OPTION_COUNT, "N", "show only the outermost N levels", 0},
            {"min-duration", OPTION_DURATION, "TIME", "leave out what is shorter, such as 10us", 0},
            {"min-instructions", OPTION_COUNT, "N", "leave out what has fewer instructions", 0},
            INLINE_OPTION("show inlined calls too"),
            {0},
        },
    .run = run,
};
