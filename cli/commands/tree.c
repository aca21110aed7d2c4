#include "query/analysis/tree.h"
#include "cli/command.h"
#include "query/analysis/frames.h"
#include "query/analysis/merged.h"
#include "query/engine/text.h"

/* Deeper lines give their depth as a number, or the output of a recursion would be quadratic. */
enum { MAX_INDENTED_DEPTH = 40 };

struct printer {
    struct store *store;
    struct output *output;
    struct buffer label;
    bool stopped; /* the output cannot be written */
};

static void start_label(struct printer *printer, uint32_t depth)
{
    printer->label.count = 0;
    for (uint32_t level = 0; level < MIN_OF(depth, MAX_INDENTED_DEPTH); level++)
        append_text(&printer->label, "│ ");
    if (depth > MAX_INDENTED_DEPTH)
        append_format(&printer->label, "[depth %u] ", depth);
}

static void add_remark(struct printer *printer, bool applies, const char *remark)
{
    if (applies)
        append_format(&printer->label, "  [%s]", remark);
}

static const struct column timeline_columns[] = {
    POSITION_COLUMNS,          {"end_index", IN_DATA},   {"ns", IF_KNOWN},
    {"duration_ns", IF_KNOWN}, {"instructions", IN_ALL}, {"call", IN_TABLE},
    {"depth", IN_DATA},        {"function", IN_DATA},    {"module", IN_DATA},
    {"kind", IN_DATA},         {"complete", IN_DATA},    {"continued", IN_DATA},
    {"event", IN_DATA},
};

/* Finishes the label of a line that is no call, and returns its word. */
static const char *label_event(struct printer *printer, const struct tree_line *line)
{
    if (line->kind == TREE_GAP) {
        append_format(&printer->label, "-- gap: %s --", event_name(line->gap));
        return event_name(line->gap);
    }
    bool switched = line->kind == TREE_STACK_SWITCH;
    append_text(&printer->label, switched ? "-- stack switch --" : "-- other stacks --");
    return switched ? "stack_switch" : "other_stacks";
}

static struct cell only_if(bool applies, struct cell cell)
{
    return applies ? cell : cell_absent();
}

static bool print_line(void *context, const struct tree_line *line, struct error *error)
{
    struct printer *printer = context;
    const struct call *call = &line->call;
    bool is_call = line->kind == TREE_CALL, lasts = is_call || line->kind == TREE_OTHER_STACKS;
    struct function_name function;
    if (!function_name(printer->store, call->function, &function, error))
        return false;
    start_label(printer, line->depth);
    const char *event = is_call ? NULL : label_event(printer, line);
    if (is_call) {
        append_text(&printer->label, function.name ? function.name : "?");
        add_remark(printer, call->kind == FRAME_TAIL || call->kind == FRAME_INTERRUPT,
                   frame_kind_name(call->kind));
        add_remark(printer, line->continued, "continued");
        add_remark(printer, !call->complete, "incomplete");
    }
    struct call_times times =
        call->ns ? call_times(printer->store, call) : (struct call_times){UNKNOWN, UNKNOWN};
    printer->stopped = !OUTPUT_ROW(
        printer->output, POSITION_CELLS(store_thread(printer->store, call->thread), call->index),
        only_if(lasts, cell_number(call_last_index(call))), cell_time(times.ns),
        only_if(lasts, cell_duration(times.duration_ns)),
        only_if(lasts, cell_number(call->instructions)), cell_text(buffer_string(&printer->label)),
        cell_number(line->depth), only_if(is_call, cell_text(function.name)),
        only_if(is_call, cell_text(function.module)),
        only_if(is_call, cell_text(frame_kind_name(call->kind))),
        only_if(is_call, cell_bool(call->complete)), only_if(is_call, cell_bool(line->continued)),
        only_if(!is_call, cell_text(event)));
    return !printer->stopped;
}

static bool print_timeline(struct printer *printer, const struct range *range,
                           const struct tree_request *request, struct error *error)
{
    OUTPUT_COLUMNS(printer->output, timeline_columns);
    return tree_walk(printer->store, range, request, error) || printer->stopped;
}

static const struct column merged_columns[] = {
    {"share", IN_TABLE},           {"total_ns", IF_KNOWN},
    {"self_ns", IF_KNOWN},         {"total_instructions", IN_ALL},
    {"self_instructions", IN_ALL}, {"calls", IN_ALL},
    {"function", IN_TABLE},        {"depth", IN_DATA},
    {"function", IN_DATA},         {"module", IN_DATA},
};

static bool print_node(struct printer *printer, const struct merged_tree *tree,
                       const struct merged_node *node, struct error *error)
{
    struct function_name function;
    if (!function_name(printer->store, node->function, &function, error))
        return false;
    start_label(printer, node->depth);
    append_text(&printer->label, function.name ? function.name : "?");
    struct cost all = tree->root->total;
    printer->stopped = !OUTPUT_ROW(
        printer->output,
        tree->by_time && all.ns ? cell_share(node->total.ns, all.ns)
                                : cell_share(node->total.instructions, all.instructions),
        cell_duration(tree->by_time ? node->total.ns : UNKNOWN),
        cell_duration(tree->by_time ? node->self.ns : UNKNOWN),
        cell_number(node->total.instructions), cell_number(node->self.instructions),
        cell_number(node->calls), cell_text(buffer_string(&printer->label)),
        cell_number(node->depth), cell_text(function.name), cell_text(function.module));
    return true;
}

static bool print_merged(struct printer *printer, const struct range *range,
                         const struct tree_request *request, bool timed, struct error *error)
{
    struct merged_tree tree = {
        .max_depth = request->max_depth, .fold_recursion = true, .by_time = timed};
    bool ok = request->only ? merged_of_call(&tree, printer->store, request->only, error)
                            : merged_of_range(&tree, printer->store, range, error);
    if (ok)
        OUTPUT_COLUMNS(printer->output, merged_columns);
    for (const struct merged_node *node = tree.root->first_child;
         ok && node && !printer->stopped;) {
        bool shown = node->total.ns >= request->least.ns &&
                     node->total.instructions >= request->least.instructions;
        ok = !shown || print_node(printer, &tree, node, error);
        node = merged_next(node, shown);
    }
    if (ok && tree.dropped_nodes)
        output_notice(printer->output,
                      "the tree has more than %s paths, so %s cheap ones count only in their "
                      "callers' totals; use --depth or a shorter range to see them",
                      count_text(MAX_MERGED_NODES).text, count_text(tree.dropped_nodes).text);
    merged_release(&tree);
    return ok;
}

static bool print_tree(struct invocation *invocation, const struct range *range,
                       const struct call *only, struct error *error)
{
    struct printer printer = {.store = invocation->store, .output = invocation->output};
    struct tree_request request = {only,
                                   option_number(invocation, "depth", UNKNOWN),
                                   {option_number(invocation, "min-instructions", 0),
                                    option_number(invocation, "min-duration", 0)},
                                   &printer,
                                   print_line};
    bool timed = false;
    vec_each (span, range)
        timed |= thread_has_ns(invocation->store, span->thread);
    if (!request.max_depth)
        return fail_usage(error, "--depth counts levels, and must be at least 1");
    if (request.least.ns && range->count && !timed)
        return fail(error, "--min-duration: the trace has no time; use --min-instructions");
    bool ok =
        declare_gaps(invocation, range, error) &&
        (option_given(invocation, "merge") ? print_merged(&printer, range, &request, timed, error)
                                           : print_timeline(&printer, range, &request, error));
    vec_free(&printer.label);
    return ok;
}

static bool run(struct invocation *invocation, struct error *error)
{
    const char *wanted = invocation->operands[1];
    if (!wanted)
        return print_tree(invocation, &invocation->range, NULL, error);
    struct range_text text = option_range(invocation);
    if (is_position(wanted) && (text.from || text.to))
        return fail_usage(error, "give a POSITION for one call, or --from and --to, not both");
    struct call call;
    if (!call_resolve(invocation->store, wanted, text.thread, &invocation->range, &call, error))
        return false;
    struct span span = call_span_with_gap(invocation->store, &call);
    return print_tree(invocation, &(struct range){&span, 1, 1}, &call, error);
}

const struct command tree_command = {
    .name = "tree",
    .operands = "STORE [POSITION|FUNCTION]",
    .summary = "show the call tree, in time order or merged",
    .description =
        "Show the calls of the range, each under its caller, a thread at a time. With a POSITION, "
        "show only the call that runs there; with a FUNCTION, its slowest call in the range. A "
        "call's figures include its callees, and any part outside the range. Gaps always show.\n"
        "With --merge, all calls along the same path are one line, costliest first, and only what "
        "lies in the range counts. A function that calls itself stays on its line.",
    .examples = "tracedb tree app.tracedb handle_request --depth 3\n"
                "tracedb tree app.tracedb --merge --min-duration 1ms",
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"merge", OPTION_FLAG, NULL, "merge calls by path, with self and total cost", 0},
            {"depth", OPTION_COUNT, "N", "show only the outermost N levels", 0},
            {"min-duration", OPTION_DURATION, "TIME", "leave out what is shorter, such as 10us", 0},
            {"min-instructions", OPTION_COUNT, "N", "leave out what has fewer instructions", 0},
            {0},
        },
    .run = run,
};
