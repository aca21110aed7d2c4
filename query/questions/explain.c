#include "query/analysis/explain.h"

#include <inttypes.h>

#include "query/analysis/frames.h"
#include "query/analysis/tail.h"
#include "query/questions/explanation_cells.h"
#include "query/questions/selection.h"

static const struct column columns[] = {
    {"thread", COLUMN_TEXT, IN_ALL},
    {"index", COLUMN_INTEGER, IN_ALL},
    {"end_index", COLUMN_INTEGER, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"complete", COLUMN_BOOL, IN_ALL},
    {"duration_ns", COLUMN_INTEGER, IN_ALL},
    {"instructions", COLUMN_INTEGER, IN_ALL},
    {"typical_ns", COLUMN_INTEGER, IN_ALL},
    {"typical_instructions", COLUMN_INTEGER, IN_ALL},
    {"other_calls", COLUMN_INTEGER, IN_ALL},
    {"compared_calls", COLUMN_INTEGER, IN_ALL},
    {"resolution_ns", COLUMN_INTEGER, IN_ALL},
    {"measure", COLUMN_TEXT, IN_ALL},
    {"causes", COLUMN_JSON, IN_ALL},
    {"first_branch", COLUMN_JSON, IN_ALL},
    {"extra", COLUMN_REAL, IN_TABLE},
};

static const struct column tail_columns[] = {
    {"calls", COLUMN_INTEGER, IN_ALL},
    {"share", COLUMN_REAL, IN_ALL},
    {"extra_ns", COLUMN_INTEGER, IF_KNOWN},
    {"extra_instructions", COLUMN_INTEGER, IN_ALL},
    {"cause", COLUMN_TEXT, IN_ALL},
    {"position", COLUMN_TEXT, IN_ALL},
    {"function", COLUMN_TEXT, IN_DATA},
    {"module", COLUMN_TEXT, IN_DATA},
    {"file", COLUMN_TEXT, IN_DATA},
    {"line", COLUMN_INTEGER, IN_DATA},
    {"detail", COLUMN_TEXT, IN_ALL},
    {"tail_calls", COLUMN_INTEGER, IN_DATA},
    {"explained_calls", COLUMN_INTEGER, IN_DATA},
    {"slowest", COLUMN_JSON, IN_DATA},
};

static const struct shape shapes[] = {SHAPE_OF(columns), SHAPE_OF(tail_columns), {0}};

struct explainer {
    struct inquiry *inquiry;
    struct selection selection;
    struct call call;
    bool is_selected; /* the call is one of the selection's */
    struct baseline baseline;
    struct describer describer;
};

static bool give_explanation(struct explainer *explainer, const struct explanation *explanation,
                             struct error *error)
{
    struct describer *describer = &explainer->describer;
    const struct finding_list *findings = &explanation->findings;
    const struct call *call = &explainer->call;
    describer->thread = store_thread(explainer->inquiry->store, call->thread);
    describer->explanation = explanation;
    struct cell *causes = arena_alloc(&describer->arena, findings->count * sizeof *causes), branch;
    for (size_t i = 0; i < findings->count; i++)
        if (!finding_cell(describer, &findings->data[i], &causes[i], error))
            return false;
    if (!branch_cell(describer, &branch, error))
        return false;
    answer_begin(explainer->inquiry, shapes);
    ANSWER_ROW(explainer->inquiry, cell_text(describer->thread->label), cell_number(call->index),
               cell_number(call_last_index(call)), cell_function(explainer->selection.name),
               cell_bool(call->complete),
               cell_duration(call_is_timed(call) ? call->duration_ns : UNKNOWN),
               cell_number(call->instructions),
               cell_rounded(explanation->timed, explanation->typical[MEASURE_TIME]),
               cell_rounded(true, explanation->typical[MEASURE_INSTRUCTIONS]),
               cell_number(explainer->baseline.calls - explainer->is_selected),
               cell_number(explanation->compared), cell_duration(explanation->resolution_ns),
               cell_text(measure_name(explanation->measure)), cell_list(causes, findings->count),
               branch, cell_real(explanation->extra));
    return true;
}

static bool give_group(struct explainer *explainer, const struct tail *tail,
                       const struct tail_group *group, struct error *error)
{
    struct describer *describer = &explainer->describer;
    const struct explanation *explanation = describer->explanation = &group->explanation;
    describer->thread = store_thread(explainer->inquiry->store, group->slowest.thread);
    struct cell cause = cell_null();
    if (explanation->findings.count &&
        !finding_cell(describer, explanation->findings.data, &cause, error))
        return false;
    struct cell extra =
        cell_rounded(explanation->timed, group->extra[MEASURE_TIME] / (double)group->calls);
    extra.kind = explanation->timed ? CELL_DURATION_CHANGE : extra.kind;
    bool known = cell_is_known(cause);
    ANSWER_ROW(
        explainer->inquiry, cell_number(group->calls), cell_share(group->calls, tail->explained),
        extra, cell_rounded(true, group->extra[MEASURE_INSTRUCTIONS] / (double)group->calls),
        known ? cell_member(cause, "cause") : cell_text("none"),
        cell_position(describer->thread, group->slowest.index), cell_member(cause, "function"),
        cell_member(cause, "module"), cell_member(cause, "file"), cell_member(cause, "line"),
        known ? cell_member(cause, "detail")
              : cell_text("not measurably slower than a typical one"),
        cell_number(tail->calls), cell_number(tail->explained), cause);
    return true;
}

static bool give_tail(struct explainer *explainer, struct error *error)
{
    struct tail tail;
    bool ok = tail_explain(&explainer->baseline, option_given(explainer->inquiry, "measure"), &tail,
                           error) &&
              answer_gaps(explainer->inquiry, &explainer->inquiry->range, error);
    if (ok)
        answer_begin(explainer->inquiry, &shapes[1]);
    vec_each (group, &tail.groups)
        ok = ok && give_group(explainer, &tail, group, error);
    if (ok && tail.explained < tail.calls)
        answer_notice(explainer->inquiry,
                      "the slowest 1%% are %s calls, for which an even sample of %s stands",
                      count_text(tail.calls).text, count_text(tail.explained).text);
    tail_release(&tail);
    return ok;
}

struct span_search {
    struct span at;
    struct call *found;
};

/* Of the spans that hold the position, the one that starts last. */
static void see_span(void *context, const struct call *span)
{
    struct span_search *search = context;
    if (span->thread == search->at.thread->id &&
        search->at.first - span->index < span->instructions)
        *search->found = *span;
}

static bool find_span_at(struct explainer *explainer, const char *position, struct error *error)
{
    struct inquiry *inquiry = explainer->inquiry;
    const struct latency_request *request = &explainer->selection.request;
    struct range at;
    if (!position_resolve(inquiry->store, position, option_text(inquiry, "thread"), &at, error))
        return false;
    struct span_search search = {*at.data, &explainer->call};
    bool ok = (at.count == 1 || fail_usage(error, "name a thread, as in %s:%s",
                                           search.at.thread->label, position)) &&
              marked_spans_each(request->markers, request->range, request->under, see_span, &search,
                                error) &&
              (explainer->call.thread ||
               fail(error, "%s is in no span from %s", position, explainer->selection.name));
    vec_free(&at);
    explainer->is_selected = explainer->call.complete;
    return ok;
}

static bool find_call_at(struct explainer *explainer, const char *position, struct error *error)
{
    struct inquiry *inquiry = explainer->inquiry;
    struct call *call = &explainer->call;
    struct function_name function;
    if (!inquiry_show_inlined(inquiry, INLINE_WHOLE_CALLS, error) ||
        !call_resolve(inquiry->store, position, option_text(inquiry, "thread"), &inquiry->range,
                      call, error) ||
        !function_name(inquiry->store, call->function, &function, error))
        return false;
    explainer->selection.name = text_copy(function.name);
    vec_each (span, &inquiry->range)
        explainer->is_selected |=
            span->thread->id == call->thread && call->complete && span_has(span, call->index);
    return true;
}

static bool find_slowest(struct explainer *explainer, struct error *error)
{
    struct store *store = explainer->inquiry->store;
    struct latency_request request = explainer->selection.request;
    struct latency latency = {0};
    struct call_list *slowest = &latency.all.slowest;
    request.slowest = 1;
    bool ok = (request.markers ? latency_measure(store, &request, &latency, error)
                               : calls_slowest(store, request.range, request.functions,
                                               (struct call_filter){.under = request.under}, 1,
                                               slowest, error)) &&
              (slowest->count ||
               fail(error, "%s has no complete %s%s; `tracedb %s` %s the incomplete ones",
                    explainer->selection.name, request.markers ? "span" : "call",
                    range_is_whole(store, request.range) && !request.under ? "" : " in the range",
                    request.markers ? "latency" : "calls", request.markers ? "counts" : "lists"));
    if (ok)
        explainer->call = *slowest->data;
    explainer->is_selected = true;
    latency_release(&latency);
    return ok;
}

/* One call is compared with those of its own function, whatever others have that name. */
static bool choose_call(struct explainer *explainer, struct error *error)
{
    struct inquiry *inquiry = explainer->inquiry;
    struct selection *selection = &explainer->selection;
    const char *wanted = option_text(inquiry, "call"),
               *position = wanted && is_position(wanted) ? wanted : NULL;
    if (!selection_read(inquiry, position ? NULL : wanted, selection, error))
        return false;

    if (!(!position ? find_slowest(explainer, error)
                    : (selection->request.markers ? find_span_at : find_call_at)(explainer,
                                                                                 position, error)))
        return false;
    if (selection->request.markers || (!position && option_given(inquiry, "tail")))
        return true;
    struct function_name function;
    if (!function_name(inquiry->store, explainer->call.function, &function, error))
        return false;
    char *name = text_copy(function.name);
    alloc_free(selection->name);
    selection->name = name;
    selection->functions.count = 0;
    vec_push(&selection->functions, explainer->call.function);
    return true;
}

/* The answer depends on the range, and on the call, which may lie outside it. */
static bool declare_all_gaps(const struct explainer *explainer, struct error *error)
{
    struct inquiry *inquiry = explainer->inquiry;
    struct span own = call_span_with_gap(inquiry->store, &explainer->call);
    struct range range = {0};
    vec_each (span, &inquiry->range) {
        if (span->thread != own.thread || span->end < own.first || own.end < span->first) {
            vec_push(&range, *span);
        } else {
            own.first = MIN_OF(own.first, span->first);
            own.to_tsc = span->end > own.end ? span->to_tsc : own.to_tsc;
            own.end = MAX_OF(own.end, span->end);
        }
    }
    vec_push(&range, own);
    bool ok = answer_gaps(inquiry, &range, error);
    vec_free(&range);
    return ok;
}

static bool give_call(struct explainer *explainer, struct error *error)
{
    struct inquiry *inquiry = explainer->inquiry;
    struct baseline *baseline = &explainer->baseline;
    const struct call *call = &explainer->call;
    const char *thread = store_thread(inquiry->store, call->thread)->label;
    if (call->moved)
        answer_notice(inquiry,
                      "this call went on elsewhere after %s:%" PRIu64
                      "; causes are sought only up to there",
                      thread, call_last_index(call));
    if (!baseline->typical.count)
        return fail(error,
                    "%s has no other complete call%s to compare with; to see where this one spent "
                    "its time, give %s:%" PRIu64 " to a merged `tracedb tree`",
                    explainer->selection.name,
                    range_is_whole(inquiry->store, &inquiry->range) ? "" : " in the range", thread,
                    call->index);
    struct explanation explanation;
    bool ok = explain_call(baseline, call, option_given(inquiry, "measure"), &explanation, error) &&
              divergence_find(&baseline->scan, call, &baseline->typical, &explanation.divergence,
                              error) &&
              declare_all_gaps(explainer, error) &&
              give_explanation(explainer, &explanation, error);
    explanation_release(&explanation);
    return ok;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct explainer explainer = {.inquiry = inquiry};
    bool tail = option_given(inquiry, "tail");
    bool ok = choose_call(&explainer, error) &&
              baseline_find(inquiry->store, &explainer.selection.request,
                            tail ? NULL : &explainer.call, &explainer.baseline, error);
    explainer.describer.cursor.scan.store = inquiry->store;
    ok = ok && (tail ? give_tail : give_call)(&explainer, error);
    describer_release(&explainer.describer);
    baseline_release(&explainer.baseline);
    selection_release(&explainer.selection);
    return ok;
}

const struct question explain_question = {
    .name = "explain",
    .table = "explanation",
    .summary = "say why a call was slower than usual",
    .description =
        "Compare the call that runs at POSITION, or the slowest call of FUNCTION in the range, "
        "with "
        "typical calls of the same function in the range.\n"
        "The extra time is ranked by cause: callees that ran only here, more often or longer; the "
        "same instructions running slower; and time in the kernel, in interrupts, switched out or "
        "on other stacks. Then comes the first branch that went another way.",
    .examples = "tracedb explain app.tracedb handle_request\n"
                "tracedb explain app.tracedb 4711:250000\n"
                "tracedb explain app.tracedb --start accept --stop close --tail",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"call", OPTION_TEXT, "POSITION|FUNCTION",
             "the call that runs there, or the slowest of the function", OPTIONAL_OPERAND},
            {"tail", OPTION_FLAG, NULL, "explain the slowest 1% together, grouped by cause", 0},
            UNDER_OPTION,
            MARKER_OPTIONS,
            INLINE_OPTION("take inlined calls too"),
            {"measure", OPTION_CHOICE, "time|instructions",
             "what to compare (default: time, if the trace's clock is fine enough)", 0},
            {0},
        },
    .run = run,
    .instead_of_operand = "start",
};
