#include "query/questions/diff.h"

#include <math.h>

#include "query/engine/inlining.h"

static const struct column ranking_columns[] = {
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_ALL},
    {"status", COLUMN_TEXT, IN_ALL},
    {"old_entries", COLUMN_INTEGER, IN_ALL},
    {"new_entries", COLUMN_INTEGER, IN_ALL},
    {"old_self_instructions", COLUMN_INTEGER, IN_ALL},
    {"new_self_instructions", COLUMN_INTEGER, IN_ALL},
    {"old_total_instructions", COLUMN_INTEGER, IN_ALL},
    {"new_total_instructions", COLUMN_INTEGER, IN_ALL},
    {"old_self_ns", COLUMN_INTEGER, IN_ALL},
    {"new_self_ns", COLUMN_INTEGER, IN_ALL},
    {"old_total_ns", COLUMN_INTEGER, IN_ALL},
    {"new_total_ns", COLUMN_INTEGER, IN_ALL},
    {"old_symbols", COLUMN_INTEGER, IN_ALL},
    {"new_symbols", COLUMN_INTEGER, IN_ALL},
    {"old_gaps", COLUMN_INTEGER, IN_ALL},
    {"new_gaps", COLUMN_INTEGER, IN_ALL},
};

static const struct column totals_columns[] = {
    {"old_instructions", COLUMN_INTEGER, IN_TABLE}, {"new_instructions", COLUMN_INTEGER, IN_TABLE},
    {"old_ns", COLUMN_INTEGER, IN_TABLE},           {"new_ns", COLUMN_INTEGER, IN_TABLE},
    {"changed", COLUMN_INTEGER, IN_TABLE},          {"functions", COLUMN_INTEGER, IN_TABLE},
};

static const struct column call_columns[] = {
    {"function", COLUMN_TEXT, IN_ALL},
    {"old_calls", COLUMN_INTEGER, IN_ALL},
    {"new_calls", COLUMN_INTEGER, IN_ALL},
    {"old_instructions", COLUMN_INTEGER, IN_ALL},
    {"new_instructions", COLUMN_INTEGER, IN_ALL},
    {"old_ns", COLUMN_INTEGER, IN_ALL},
    {"new_ns", COLUMN_INTEGER, IN_ALL},
    {"measure", COLUMN_TEXT, IN_ALL},
    {"causes", COLUMN_JSON, IN_ALL},
    {"old_gaps", COLUMN_INTEGER, IN_ALL},
    {"new_gaps", COLUMN_INTEGER, IN_ALL},
};

static const struct column path_columns[] = {
    {"old_position", COLUMN_TEXT, IN_ALL},
    {"new_position", COLUMN_TEXT, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_ALL},
    {"file", COLUMN_TEXT, IN_ALL},
    {"line", COLUMN_INTEGER, IN_ALL},
    {"decided_outside", COLUMN_BOOL, IN_ALL},

    {"old_went", COLUMN_JSON, IN_ALL},
    {"new_went", COLUMN_JSON, IN_ALL},
    {"old_stack", COLUMN_JSON, IN_ALL},
    {"new_stack", COLUMN_JSON, IN_ALL},
    {"meeting", COLUMN_JSON, IN_ALL},
    {"old_gaps", COLUMN_INTEGER, IN_ALL},
    {"new_gaps", COLUMN_INTEGER, IN_ALL},
};

const struct shape diff_shapes[] = {SHAPE_OF(ranking_columns),
                                    SHAPE_OF(totals_columns),
                                    SHAPE_OF(call_columns),
                                    SHAPE_OF(path_columns),
                                    {0}};

static bool check_options(const struct inquiry *inquiry, enum diff_shape shape, struct error *error)
{
    static const struct {
        const char *name;
        int shapes;
    } uses[] = {{"sort", 1 << DIFF_RANKING},
                {"count", 1 << DIFF_RANKING | 1 << DIFF_PATHS},
                {"module", 1 << DIFF_RANKING | 1 << DIFF_PATHS},
                {"fail-above", 1 << DIFF_RANKING | 1 << DIFF_CALLS},
                {"measure", 1 << DIFF_CALLS}};
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        if (option_given(inquiry, uses[i].name) && !(uses[i].shapes >> shape & 1))
            return fail_usage(error, "%s does not apply to a comparison of %s",
                              OPTION_NAME(inquiry, uses[i].name),
                              shape == DIFF_PATHS   ? "paths"
                              : shape == DIFF_CALLS ? "one function's calls"
                                                    : "all functions");
    return true;
}

/* Such as 5, 0.5 or 5%. It does not depend on the locale of the library's host. */
static bool parse_percent(const char *text, double *percent)
{
    double digits = 0, unit = 1;
    size_t count = 0;
    for (bool has_point = false; (*text >= '0' && *text <= '9') || (*text == '.' && !has_point);
         text++) {
        if (*text == '.') {
            has_point = true;
            continue;
        }
        digits = 10 * digits + (*text - '0');
        unit *= has_point ? 10 : 1;
        count++;
    }
    *percent = digits / unit;
    return count && (!*text || !strcmp(text, "%"));
}

struct request {
    enum diff_shape shape;
    double limit; /* in percent; infinite if there is none */
};

static void check_growth(struct inquiry *inquiry, const double instructions[RUNS], double limit)
{
    double old = instructions[RUN_OLD], new = instructions[RUN_NEW];
    inquiry->is_over_limit = isfinite(limit) && 100 * (new - old) > limit * old;
    if (inquiry->is_over_limit)
        answer_notice(
            inquiry,
            "instructions%s grew from %s to %s, by %.2f%%, which is above the limit of %g%%",
            option_given(inquiry, "function") ? " for a call" : "",
            count_text((uint64_t)llround(old)).text, count_text((uint64_t)llround(new)).text,
            old > 0 ? 100 * (new - old) / old : INFINITY, limit);
}

static bool compare(struct compared_runs *runs, void *context, struct error *error)
{
    const struct request *request = context;
    const char *function = option_text(runs->inquiry, "function");
    const char *const *modules = option_list(runs->inquiry, "module");
    bool *chosen = modules ? alloc_zeroed(runs->keys.modules.binaries + 1, sizeof *chosen) : NULL;
    bool ok = true;
    for (; ok && modules && *modules; modules++)
        ok = modules_choose(&runs->keys.modules, *modules, chosen, error);
    double instructions[RUNS] = {0};
    ok = ok && (request->shape == DIFF_PATHS ? diff_paths(runs, chosen, function, error)
                : function                   ? diff_calls(runs, function, instructions, error)
                                             : diff_functions(runs, chosen, instructions, error));
    if (ok)
        check_growth(runs->inquiry, instructions, request->limit);
    alloc_free(chosen);
    return ok;
}

static const char *text_or(const struct inquiry *inquiry, const char *name, const char *otherwise)
{
    return option_text(inquiry, option_given(inquiry, name) ? name : otherwise);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct request request = {option_given(inquiry, "path")       ? DIFF_PATHS
                              : option_given(inquiry, "function") ? DIFF_CALLS
                                                                  : DIFF_RANKING,
                              INFINITY};
    const char *limit = option_text(inquiry, "fail-above");
    if (limit && !parse_percent(limit, &request.limit))
        return fail_usage(error, "%s takes a percentage such as 5 or 0.5, not '%s'",
                          OPTION_NAME(inquiry, "fail-above"), limit);
    struct second_run second = {RUN_NEW,
                                option_text(inquiry, "new"),
                                {text_or(inquiry, "new-thread", "thread"),
                                 text_or(inquiry, "new-from", "from"),
                                 text_or(inquiry, "new-to", "to")}};
    return check_options(inquiry, request.shape, error) &&
           compare_runs(inquiry, second, compare, &request, error);
}

const struct question diff_question = {
    .name = "diff",
    .table = "diff",
    .summary = "compare two runs: their functions, one function's calls, or their paths",
    .description = "List what each function costs in two runs, the largest change first. Functions "
                   "are matched across "
                   "rebuilds, load addresses, versions of a library and a compiler's suffixes.\n"
                   "With FUNCTION, say why its mean call costs more or less: by cause as in "
                   "`explain`, by call path, and down to the line.\n"
                   "With --path, find the first branch at which two runs of one binary, or their "
                   "first calls of FUNCTION, went different ways, "
                   "and where they meet again. Interrupts, signals, lazy binding and the dynamic "
                   "loader are no differences.\n"
                   "A range applies to both runs, unless the new one is given its own.",
    .examples = "tracedb diff monday.tracedb tuesday.tracedb --count 20 --fail-above 2\n"
                "tracedb diff monday.tracedb tuesday.tracedb handle_request\n"
                "tracedb diff passes.tracedb fails.tracedb --path --module app",
    .traits = TAKES_RANGE | COUNTS_GAPS,
    .shapes = diff_shapes,
    .store_name = "OLD",
    .options =
        (const struct option_spec[]){
            {"new", OPTION_TEXT, "NEW", "the store of the new run", OPERAND},
            {"function", OPTION_TEXT, "FUNCTION", "compare its calls", OPTIONAL_OPERAND},
            {"path", OPTION_FLAG, NULL, "find the first branch that went two ways", 0},
            {"module", OPTION_LIST, "NAME",
             "only this binary, by its path or name; may be repeated", 0},
            {"count", OPTION_COUNT, "N",
             "only the first N functions; with --path, up to N branches a thread (default: 1)",
             'n'},
            {"sort", OPTION_CHOICE, "self|total|self-time|total-time|entries",
             "the cost whose change ranks functions (default: self, in instructions)", 0},
            {"measure", OPTION_CHOICE, "time|instructions",
             "of FUNCTION's causes (default: instructions, unless they leave a change in time "
             "unexplained)",
             0},
            {"fail-above", OPTION_TEXT, "PERCENT",
             "exit with status 3 if instructions grew by more; with FUNCTION, those of a call", 0},
            INLINE_OPTION("take inlined copies of a function as that function"),
            {"new-thread", OPTION_TEXT, "THREAD", "the new run's thread", 0},
            {"new-from", OPTION_TEXT, "POSITION", "where the new run starts", 0},
            {"new-to", OPTION_TEXT, "POSITION", "where the new run ends", 0},
            {0},
        },
    .run = run,
};
