#include "query/analysis/explain.h"

#include <inttypes.h>
#include <math.h>

#include "query/analysis/frames.h"
#include "query/engine/cursor.h"
#include "query/questions/explanation_text.h"
#include "query/questions/listing.h"

static const char *const cause_names[] = {"only_here", "more_often", "longer",       "slower",
                                          "kernel",    "interrupt",  "switched_out", "other_stacks",
                                          "untraced",  "rest"};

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

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

struct report {
    struct inquiry *inquiry;
    struct cursor cursor;
    const struct thread_row *thread;
    struct call call;
    const char *function;
    struct explanation explanation;
    struct arena arena; /* for cells and their texts */
};

/* A finding or the divergence, with the names and the line that the store has for it. */
struct described {
    struct function_name function;
    const struct source_location *location;
    const char *detail;
};

static bool describe_finding(struct report *report, const struct finding *finding,
                             struct described *described, struct error *error)
{
    struct store *store = report->inquiry->store;
    *described = (struct described){0};
    if (finding->path.count) {
        const struct traced_instruction *instruction;
        if (!function_name(store, *vec_last(&finding->path), &described->function, error) ||
            !cursor_seek(&report->cursor, report->thread, finding->index, false, error) ||
            !(instruction = cursor_instruction(&report->cursor, error)))
            return false;
        described->location = instruction->location;
    }
    described->detail =
        finding_text(store, finding, report->explanation.measure, &report->arena, error);
    return described->detail;
}

static bool describe_branch(struct report *report, struct described *described, struct error *error)
{
    struct store *store = report->inquiry->store;
    const struct divergence *divergence = &report->explanation.divergence;
    return function_name(store, divergence->branch.block->function, &described->function, error) &&
           place_location(store, &divergence->branch, &described->location, error) &&
           (described->detail = divergence_text(store, divergence, &report->arena, error));
}

static struct cell cell_rounded(bool known, double value)
{
    return known ? cell_signed(llround(value)) : cell_null();
}

static struct cell cell_fraction(const struct report *report, const struct finding *finding)
{
    return (struct cell){CELL_SHARE, .real = finding->extra / report->explanation.extra};
}

#define PLACE_CELLS(report, index, described)                            \
    keyed("position", cell_position((report)->thread, index)),           \
        keyed("function", cell_function((described).function.name)),     \
        keyed("module", cell_text((described).function.module)),         \
        keyed("file", cell_text(location_file((described).location))),   \
        keyed("line", cell_number(location_line((described).location))), \
        keyed("detail", cell_text((described).detail))

static bool finding_cell(struct report *report, const struct finding *finding, struct cell *cell,
                         struct error *error)
{
    struct store *store = report->inquiry->store;
    struct described described;
    struct function_name name;
    struct cell *path = arena_alloc(&report->arena, finding->path.count * sizeof *path);
    for (size_t i = 0; i < finding->path.count; i++) {
        if (!function_name(store, finding->path.data[i], &name, error))
            return false;
        path[i] = cell_function(name.name);
    }
    if (!function_name(store, finding->mostly_in, &name, error) ||
        !describe_finding(report, finding, &described, error))
        return false;
    bool placed = finding->path.count;
    *cell = cell_kept_object(
        &report->arena,
        CELLS(keyed("cause", cell_text(cause_names[finding->cause])),
              keyed("extra_ns",
                    cell_rounded(report->explanation.measure == MEASURE_TIME, finding->extra)),
              keyed("extra_instructions", cell_rounded(true, finding_extra_instructions(finding))),
              keyed("share", cell_fraction(report, finding)),
              keyed("calls", cell_number(placed ? finding->calls : UNKNOWN)),
              keyed("typical_calls", placed ? cell_real(finding->typical_calls) : cell_null()),
              keyed("path", cell_list(path, finding->path.count)),
              keyed("mostly_in", cell_function(name.name)),
              PLACE_CELLS(report, finding->index, described)));
    return true;
}

static bool branch_cell(struct report *report, struct cell *cell, struct error *error)
{
    const struct divergence *divergence = &report->explanation.divergence;
    struct described described;
    *cell = cell_null();
    if (!divergence->found)
        return true;
    if (!describe_branch(report, &described, error))
        return false;
    *cell = cell_kept_object(
        &report->arena,
        CELLS(keyed("ip", cell_address(divergence->ip)),
              keyed("taken", cell_bool(divergence->taken)),
              keyed("typical_times", cell_number(divergence->typical_most)),
              PLACE_CELLS(report, divergence->index, described),
              keyed("inlined_function",
                    cell_function(described.location ? described.location->inlined : NULL))));
    return true;
}

static bool give_explanation(struct report *report, struct error *error)
{
    const struct explanation *explanation = &report->explanation;
    const struct finding_list *findings = &explanation->findings;
    struct cell *causes = arena_alloc(&report->arena, findings->count * sizeof *causes), branch;
    for (size_t i = 0; i < findings->count; i++)
        if (!finding_cell(report, &findings->data[i], &causes[i], error))
            return false;
    if (!branch_cell(report, &branch, error))
        return false;
    const struct call *call = &report->call;
    answer_begin(report->inquiry, shapes);
    ANSWER_ROW(
        report->inquiry, cell_text(report->thread->label), cell_number(call->index),
        cell_number(call_last_index(call)), cell_function(report->function),
        cell_bool(call->complete), cell_duration(call_is_timed(call) ? call->duration_ns : UNKNOWN),
        cell_number(call->instructions),
        cell_rounded(explanation->timed, explanation->typical[MEASURE_TIME]),
        cell_rounded(true, explanation->typical[MEASURE_INSTRUCTIONS]),
        cell_number(explanation->other_calls), cell_number(explanation->compared),
        cell_duration(explanation->resolution_ns), cell_text(measure_name(explanation->measure)),
        cell_list(causes, findings->count), branch, cell_real(explanation->extra));
    return true;
}

static bool explain(struct report *report, struct error *error)
{
    struct inquiry *inquiry = report->inquiry;
    struct store *store = inquiry->store;
    struct function_name function;
    if (!call_resolve(store, option_text(inquiry, "call"), option_text(inquiry, "thread"),
                      &inquiry->range, &report->call, error) ||
        !function_name(store, report->call.function, &function, error))
        return false;
    report->function = function.name;
    report->thread = store_thread(store, report->call.thread);
    if (report->call.moved)
        answer_notice(inquiry,
                      "this call went on elsewhere after %s:%" PRIu64
                      "; causes are sought only up to there",
                      report->thread->label, call_last_index(&report->call));
    enum measure measure = (enum measure)option_number(inquiry, "measure", MEASURE_TIME);
    if (!explain_call(store, &report->call, &inquiry->range,
                      option_given(inquiry, "measure") ? &measure : NULL, &report->explanation,
                      error))
        return false;
    return report->explanation.compared ||
           fail(error,
                "%s has no other complete call%s to compare with; to see where this one spent its "
                "time, give %s:%" PRIu64 " to a merged `tracedb tree`",
                function.name, range_is_whole(store, &inquiry->range) ? "" : " in the range",
                report->thread->label, report->call.index);
}

/* The answer depends on the range, and on the call, which may lie outside it. */
static bool declare_all_gaps(const struct report *report, struct error *error)
{
    struct inquiry *inquiry = report->inquiry;
    struct span own = call_span_with_gap(inquiry->store, &report->call);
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

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct report report = {inquiry, .cursor.scan.store = inquiry->store};
    bool ok = explain(&report, error) && declare_all_gaps(&report, error) &&
              give_explanation(&report, error);
    explanation_release(&report.explanation);
    cursor_release(&report.cursor);
    arena_free(&report.arena);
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
                "tracedb explain app.tracedb 4711:250000",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"call", OPTION_TEXT, "POSITION|FUNCTION",
             "the call that runs there, or the slowest of the function", OPERAND},
            {"measure", OPTION_CHOICE, "time|instructions",
             "what to compare (default: time, if the trace's clock is fine enough)", 0},
            {0},
        },
    .run = run,
};
