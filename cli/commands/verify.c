#include "store/verify.h"

#include "cli/command.h"
#include "query/analysis/verify_summaries.h"

struct findings {
    struct output *output;
    char *first;
};

static void print_problem(void *context, const char *part, const char *problem)
{
    static const struct column columns[] = {{"ok", IN_DATA}, {"part", IN_ALL}, {"problem", IN_ALL}};
    struct findings *findings = context;
    if (!findings->first) {
        findings->first = text_copy(problem);
        OUTPUT_COLUMNS(findings->output, columns);
    }
    OUTPUT_ROW(findings->output, cell_bool(false), cell_text(part), cell_text(problem));
}

static bool run(struct invocation *invocation, struct error *error)
{
    struct findings findings = {invocation->output, NULL};
    struct verification result = {print_problem, &findings,
                                  .check_costs =
                                      option_given(invocation, "deep") ? verify_costs : NULL};
    if (result.check_costs && !invocation->store->finished)
        return fail(error, "--deep needs a finished store");
    verify_store(invocation->store, &result);
    if (result.problems) {
        error_set(error, ERROR_FAILED, "%s is damaged: %s (%s problem%s in all)",
                  invocation->operands[0], findings.first, count_text(result.problems).text,
                  plural(result.problems));
        free(findings.first);
        return false;
    }
    output_record(invocation->output,
                  CELLS(keyed("ok", cell_bool(true)),
                        keyed("finished", cell_bool(invocation->store->finished)),
                        keyed("chunks", cell_number(result.chunks)),
                        keyed("pages", cell_number(result.pages)),
                        keyed("frames", cell_number(result.frames)),
                        keyed("functions", cell_number(result.functions))));
    return true;
}

const struct command verify_command = {
    .name = "verify",
    .operands = "STORE",
    .summary = "check a store for damage",
    .description = "Check the file, replay every chunk, and compare every table with the digest "
                   "that it got when the store was finished. Damage is listed, and the exit status "
                   "is then 1; the other chunks can still be queried.",
    .examples = "tracedb verify app.tracedb",
    .traits = READS_STORE | KEEPS_LOCK | PRINTS_ROWS,
    .options =
        (const struct option_spec[]){
            {"deep", OPTION_FLAG, NULL, "also recompute each function's costs by replay", 0},
            {0},
        },
    .run = run,
};
