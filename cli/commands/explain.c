#include "query/analysis/explain.h"

#include <inttypes.h>
#include <math.h>

#include "cli/explanation_text.h"
#include "cli/listing.h"
#include "query/analysis/frames.h"
#include "query/engine/cursor.h"

static const char *const cause_names[] = {"only_here", "more_often", "longer",       "slower",
                                          "kernel",    "interrupt",  "switched_out", "other_stacks",
                                          "untraced",  "rest"};

struct report {
    struct invocation *invocation;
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
    struct store *store = report->invocation->store;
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
    struct store *store = report->invocation->store;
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
        keyed("function", cell_text((described).function.name)),         \
        keyed("module", cell_text((described).function.module)),         \
        keyed("file", cell_text(location_file((described).location))),   \
        keyed("line", cell_number(location_line((described).location))), \
        keyed("detail", cell_text((described).detail))

static bool finding_cell(struct report *report, const struct finding *finding, struct cell *cell,
                         struct error *error)
{
    struct store *store = report->invocation->store;
    struct described described;
    struct function_name name;
    struct cell *path = arena_alloc(&report->arena, finding->path.count * sizeof *path);
    for (size_t i = 0; i < finding->path.count; i++) {
        if (!function_name(store, finding->path.data[i], &name, error))
            return false;
        path[i] = cell_text(name.name);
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
              keyed("mostly_in", cell_text(name.name)),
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
    *cell = cell_kept_object(&report->arena,
                             CELLS(keyed("ip", cell_address(divergence->ip)),
                                   keyed("taken", cell_bool(divergence->taken)),
                                   keyed("typical_times", cell_number(divergence->typical_most)),
                                   PLACE_CELLS(report, divergence->index, described)));
    return true;
}

static void print_json(const struct report *report, struct cell causes, struct cell branch)
{
    const struct explanation *explanation = &report->explanation;
    const struct call *call = &report->call;
    bool by_time = explanation->measure == MEASURE_TIME;
    output_record(
        report->invocation->output,
        CELLS(keyed("thread", cell_text(report->thread->label)),
              keyed("index", cell_number(call->index)),
              keyed("end_index", cell_number(call_last_index(call))),
              keyed("function", cell_text(report->function)),
              keyed("complete", cell_bool(call->complete)),
              keyed("duration_ns", cell_number(call_is_timed(call) ? call->duration_ns : UNKNOWN)),
              keyed("instructions", cell_number(call->instructions)),
              keyed("typical_ns",
                    cell_rounded(explanation->timed, explanation->typical[MEASURE_TIME])),
              keyed("typical_instructions",
                    cell_rounded(true, explanation->typical[MEASURE_INSTRUCTIONS])),
              keyed("other_calls", cell_number(explanation->other_calls)),
              keyed("compared_calls", cell_number(explanation->compared)),
              keyed("resolution_ns", cell_number(explanation->resolution_ns)),
              keyed("measure", cell_text(by_time ? "time" : "instructions")),
              keyed("causes", causes), keyed("first_branch", branch)));
}

static struct cell member(struct cell object, const char *key)
{
    for (size_t i = 0; i < object.number; i++)
        if (strcmp(object.items[i].key, key) == 0)
            return object.items[i];
    return cell_null();
}

/* A row for each cause, and one for the branch. */
static void print_csv(const struct report *report, struct cell causes, struct cell branch)
{
    static const struct column columns[] = {
        {"cause", IN_ALL},    {"extra_ns", IN_ALL}, {"extra_instructions", IN_ALL},
        {"share", IN_ALL},    {"calls", IN_ALL},    {"typical_calls", IN_ALL},
        {"position", IN_ALL}, {"function", IN_ALL}, {"mostly_in", IN_ALL},
        {"module", IN_ALL},   {"file", IN_ALL},     {"line", IN_ALL},
        {"detail", IN_ALL}};
    struct cell row[COUNT_OF(columns)];
    OUTPUT_COLUMNS(report->invocation->output, columns);
    for (size_t i = 0; i < causes.number + (branch.kind != CELL_NULL); i++) {
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            row[column] = member(i < causes.number ? causes.items[i] : branch, columns[column].key);
        if (i == causes.number)
            row[0] = cell_text("first_branch");
        output_row(report->invocation->output, row, COUNT_OF(row));
    }
}

static bool print_data(struct report *report, struct error *error)
{
    const struct finding_list *findings = &report->explanation.findings;
    struct cell *causes = arena_alloc(&report->arena, findings->count * sizeof *causes), branch;
    for (size_t i = 0; i < findings->count; i++)
        if (!finding_cell(report, &findings->data[i], &causes[i], error))
            return false;
    if (!branch_cell(report, &branch, error))
        return false;
    (report->invocation->format == FORMAT_JSON ? print_json : print_csv)(
        report, cell_list(causes, findings->count), branch);
    return true;
}

static void print_comparison(const struct report *report)
{
    static const struct column columns[] = {
        {"", IN_ALL}, {"duration", IF_KNOWN}, {"instructions", IN_ALL}, {"", IN_ALL}};
    const struct explanation *explanation = &report->explanation;
    const struct call *call = &report->call;
    struct output *output = report->invocation->output;
    output_line(output, "%s at %s:%" PRIu64, report->function, report->thread->label, call->index);
    output_line(output, "%s", "");
    struct short_text others = count_text(explanation->other_calls);
    char *basis = explanation->other_calls == 1 ? text_copy("the only other call")
                  : explanation->other_calls == explanation->compared
                      ? text_format("mean of the other %s", others.text)
                      : text_format("mean of %s from the middle of the other %s",
                                    count_text(explanation->compared).text, others.text);
    OUTPUT_COLUMNS(output, columns);
    OUTPUT_ROW(output, cell_text("this call"),
               cell_duration(call_is_timed(call) ? call->duration_ns : UNKNOWN),
               cell_number(call->instructions),
               cell_text(call->complete ? "" : "incomplete: a gap or an end of the trace cuts it"));
    OUTPUT_ROW(output, cell_text("typical"),
               cell_duration(explanation->timed
                                 ? (uint64_t)llround(explanation->typical[MEASURE_TIME])
                                 : UNKNOWN),
               cell_rounded(true, explanation->typical[MEASURE_INSTRUCTIONS]), cell_text(basis));
    free(basis);
}

static void print_verdict(const struct report *report)
{
    const struct explanation *explanation = &report->explanation;
    struct output *output = report->invocation->output;
    output_line(output, "%s", "");
    bool by_time = explanation->measure == MEASURE_TIME;
    bool too_coarse = !by_time && !option_given(report->invocation, "measure");
    if (explanation->timed)
        output_line(output, "The trace's time resolution is %s%s.",
                    duration_text(explanation->resolution_ns).text,
                    too_coarse ? ": too coarse here, so instructions are compared" : "");
    else
        output_line(output, "These calls have no time, so they are compared in instructions.");
    if (explanation->extra > 0)
        output_line(output, "Where the extra %s%s went:",
                    amount_text(explanation->extra, explanation->measure).text,
                    by_time ? "" : " instructions");
    else
        output_line(output, by_time ? "This call is not measurably slower than a typical one."
                                    : "This call runs no more instructions than a typical one.");
    output_line(output, "%s", "");
}

static bool print_findings(struct report *report, struct error *error)
{
    static const struct column columns[] = {{"extra", IN_ALL},    {"share", IN_ALL},
                                            {"cause", IN_ALL},    {"position", IN_ALL},
                                            {"source", IF_KNOWN}, {"", IN_ALL}};
    struct output *output = report->invocation->output;
    OUTPUT_COLUMNS(output, columns);
    vec_each (finding, &report->explanation.findings) {
        if (finding->cause == CAUSE_REST && fabs(finding->extra) < report->explanation.extra / 200)
            continue;
        struct described described;
        const char *callers =
            callers_text(report->invocation->store, finding, &report->arena, error);
        if (!callers || !describe_finding(report, finding, &described, error))
            return false;
        struct buffer source = {0};
        bool placed = finding->path.count;
        struct cell extra = cell_rounded(true, finding->extra);
        if (report->explanation.measure == MEASURE_TIME)
            extra.kind = CELL_DURATION_CHANGE;
        OUTPUT_ROW(output, extra, cell_fraction(report, finding),
                   cell_text(cause_names[finding->cause]),
                   placed ? cell_position(report->thread, finding->index) : cell_absent(),
                   placed ? cell_source(&source, location_file(described.location),
                                        location_line(described.location))
                          : cell_absent(),
                   cell_text(described.detail));
        if (*callers)
            OUTPUT_ROW(output, cell_absent(), cell_absent(), cell_absent(), cell_absent(),
                       cell_absent(), cell_text(callers));
        vec_free(&source);
    }
    if (report->explanation.findings.count)
        output_line(output, "%s", "");
    return true;
}

static bool print_branch(struct report *report, struct error *error)
{
    const struct divergence *divergence = &report->explanation.divergence;
    struct output *output = report->invocation->output;
    struct described described;
    if (!divergence->found) {
        output_line(output, "No branch went another way than in the typical calls.");
        return true;
    }
    if (!describe_branch(report, &described, error))
        return false;
    struct buffer place = {0};
    append_location(&place, described.location, described.function.name);
    output_line(output, "The first branch that went another way is at %s:%" PRIu64 ", %s:",
                report->thread->label, divergence->index, buffer_string(&place));
    output_line(output, "%s.", described.detail);
    vec_free(&place);
    return true;
}

static bool print_table(struct report *report, struct error *error)
{
    print_comparison(report);
    print_verdict(report);
    return print_findings(report, error) && print_branch(report, error);
}

static bool explain(struct report *report, struct error *error)
{
    struct invocation *invocation = report->invocation;
    struct store *store = invocation->store;
    struct function_name function;
    if (!call_resolve(store, invocation->operands[1], option_text(invocation, "thread"),
                      &invocation->range, &report->call, error) ||
        !function_name(store, report->call.function, &function, error))
        return false;
    report->function = function.name;
    report->thread = store_thread(store, report->call.thread);
    if (report->call.moved)
        output_notice(invocation->output,
                      "this call went on elsewhere after %s:%" PRIu64
                      "; causes are sought only up to there",
                      report->thread->label, call_last_index(&report->call));
    enum measure measure = (enum measure)option_number(invocation, "measure", MEASURE_TIME);
    if (!explain_call(store, &report->call, &invocation->range,
                      option_given(invocation, "measure") ? &measure : NULL, &report->explanation,
                      error))
        return false;
    return report->explanation.compared ||
           fail(error,
                "%s has no other complete call%s to compare with; to see where this one spent its "
                "time, give %s:%" PRIu64 " to `tracedb tree --merge`",
                function.name, range_is_whole(store, &invocation->range) ? "" : " in the range",
                report->thread->label, report->call.index);
}

/* The answer depends on the range, and on the call, which may lie outside it. */
static bool declare_all_gaps(const struct report *report, struct error *error)
{
    struct invocation *invocation = report->invocation;
    struct span own = call_span_with_gap(invocation->store, &report->call);
    struct range range = {0};
    vec_each (span, &invocation->range) {
        if (span->thread != own.thread || span->end < own.first || own.end < span->first) {
            vec_push(&range, *span);
        } else {
            own.first = MIN_OF(own.first, span->first);
            own.to_tsc = span->end > own.end ? span->to_tsc : own.to_tsc;
            own.end = MAX_OF(own.end, span->end);
        }
    }
    vec_push(&range, own);
    bool ok = declare_gaps(invocation, &range, error);
    vec_free(&range);
    return ok;
}

static bool run(struct invocation *invocation, struct error *error)
{
    struct report report = {invocation, .cursor.scan.store = invocation->store};
    bool ok = explain(&report, error) && declare_all_gaps(&report, error) &&
              (invocation->format == FORMAT_TABLE ? print_table : print_data)(&report, error);
    explanation_release(&report.explanation);
    cursor_release(&report.cursor);
    arena_free(&report.arena);
    return ok;
}

const struct command explain_command = {
    .name = "explain",
    .operands = "STORE POSITION|FUNCTION",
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
    .traits = READS_STORE | TAKES_RANGE | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"measure", OPTION_CHOICE, "time|instructions",
             "what to compare (default: time, if the trace's clock is fine enough)", 0},
            {0},
        },
    .run = run,
};
