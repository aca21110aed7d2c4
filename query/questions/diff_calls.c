/* Why the mean call of a function costs more or less in the new run. */
#include <math.h>

#include "query/analysis/resolution.h"
#include "query/questions/diff.h"
#include "query/questions/diff_causes.h"
#include "query/questions/explanation_cells.h"
#include "store/inlined/view.h"

/* Time is compared if its change is so many times the noise, and if the time of an instruction
 * changed by this factor. Otherwise instructions tell the same, and exactly. */
static const double CLEAR_OF_NOISE = 4, OTHER_PACE = 1.25;

static double mean_of(uint64_t sum, const struct call_totals *totals)
{
    return (double)sum / (double)totals->calls;
}

static double extra_of(const struct call_totals totals[RUNS], enum measure measure)
{
    const struct call_totals *old = &totals[RUN_OLD], *new = &totals[RUN_NEW];
    return measure == MEASURE_TIME
               ? mean_of(new->ns, new) - mean_of(old->ns, old)
               : mean_of(new->instructions, new) - mean_of(old->instructions, old);
}

/* A clock's steps average out over many calls. */
static bool find_noise(struct compared_runs *runs, const struct call_totals totals[RUNS],
                       double *noise, struct error *error)
{
    *noise = 0.5;
    for (enum run run = 0; run < RUNS; run++) {
        uint64_t step;
        if (!time_resolution(runs->keys.stores[run], &step, error))
            return false;
        *noise = fmax(*noise, (double)step / sqrt((double)totals[run].calls));
    }
    return true;
}

static bool needs_time(const struct call_totals totals[RUNS], double noise)
{
    const struct call_totals *old = &totals[RUN_OLD], *new = &totals[RUN_NEW];
    double extra = extra_of(totals, MEASURE_TIME);
    double old_pace = (double)old->ns / (double)old->instructions,
           new_pace = (double)new->ns / (double)new->instructions;
    return fabs(extra) > CLEAR_OF_NOISE * noise &&
           (extra > 0 ? new_pace > OTHER_PACE * old_pace : old_pace > OTHER_PACE * new_pace);
}

static bool choose_measure(struct compared_runs *runs, const struct call_totals totals[RUNS],
                           enum measure *measure, double *noise, struct error *error)
{
    struct inquiry *inquiry = runs->inquiry;
    bool timed = !totals[RUN_OLD].untimed && !totals[RUN_NEW].untimed,
         is_fixed = option_given(inquiry, "measure");
    *measure = (enum measure)option_number(inquiry, "measure",
                                           timed ? MEASURE_TIME : MEASURE_INSTRUCTIONS);
    if (*measure == MEASURE_TIME && !timed)
        return fail(error, "calls in %s have no times in seconds",
                    run_path(runs, totals[RUN_OLD].untimed ? RUN_OLD : RUN_NEW));
    if (*measure == MEASURE_TIME && !find_noise(runs, totals, noise, error))
        return false;
    if (*measure == MEASURE_INSTRUCTIONS || (!is_fixed && !needs_time(totals, *noise))) {
        *measure = MEASURE_INSTRUCTIONS;
        *noise = 0.5;
    }
    return true;
}

static bool add_run(struct compared_runs *runs, struct mean_calls *means, enum run run,
                    struct store *store, const struct function_set *set, const char *name,
                    struct error *error)
{
    const struct call_totals *totals = &means->totals[run];
    turn_to_run(runs, run);
    if (!mean_calls_add(means, run, store, &runs->ranges[run], set, error))
        return false;
    if (totals->incomplete)
        answer_notice(runs->inquiry,
                      "%s has no complete call in %s, so what the trace shows of the incomplete "
                      "ones is compared",
                      name, run_path(runs, run));
    if (totals->left_out)
        answer_notice(runs->inquiry, "left out %s incomplete call%s in %s",
                      count_text(totals->left_out).text, plural(totals->left_out),
                      run_path(runs, run));
    return totals->calls || fail(error, "%s has no call of %s%s", run_path(runs, run), name,
                                 range_is_whole(store, &runs->ranges[run]) ? "" : " in the range");
}

static bool give_causes(struct compared_runs *runs, const struct mean_calls *means,
                        struct error *error)
{
    const struct call_totals *old = &means->totals[RUN_OLD], *new = &means->totals[RUN_NEW];
    struct change_describer describer = {.means = means};
    struct finding_list findings = {0};
    double noise = 0;
    if (!choose_measure(runs, means->totals, &describer.measure, &noise, error))
        return false;
    describer.extra = extra_of(means->totals, describer.measure);
    causes_rank_both_ways(&means->profile, describer.measure, describer.extra,
                          extra_of(means->totals, MEASURE_INSTRUCTIONS), noise, &findings);
    struct cell *causes = arena_alloc(&describer.arena, findings.count * sizeof *causes);
    bool ok = true;
    for (size_t i = 0; i < findings.count; i++) {
        ok = ok && change_cell(&describer, &findings.data[i], &causes[i], error);
        vec_free(&findings.data[i].path);
    }
    if (ok) {
        answer_begin(runs->inquiry, &diff_shapes[DIFF_CALLS]);
        ANSWER_ROW(
            runs->inquiry,
            cell_function(runs->keys.functions.data[means->profile.nodes.data[0]->function].name),
            cell_number(old->calls), cell_number(new->calls),
            cell_rounded(true, mean_of(old->instructions, old)),
            cell_rounded(true, mean_of(new->instructions, new)),
            cell_rounded(!old->untimed, mean_of(old->ns, old)),
            cell_rounded(!new->untimed, mean_of(new->ns, new)),
            cell_text(measure_name(describer.measure)), cell_list(causes, findings.count),
            RUN_GAPS_CELLS(runs));
    }
    vec_free(&findings);
    arena_free(&describer.arena);
    return ok;
}

bool diff_calls(struct compared_runs *runs, const char *function, double instructions[RUNS],
                struct error *error)
{
    struct store *stores[RUNS];
    struct function_set sets[RUNS] = {0};
    struct mean_calls means = {.keys = &runs->keys};
    bool ok = find_in_both_runs(runs, function, stores, sets, error);
    for (enum run run = 0; run < RUNS; run++) {
        /* A callee that only one build inlined is then the same callee. */
        if (ok && option_given(runs->inquiry, "inline"))
            ok = (stores[run] = store_view_inlined(runs->keys.stores[run], INLINE_WHOLE_CALLS, NULL,
                                                   0, error));
        ok = ok && add_run(runs, &means, run, stores[run], &sets[run], function, error);
        instructions[run] = ok ? mean_of(means.totals[run].instructions, &means.totals[run]) : 0;
        vec_free(&sets[run]);
    }
    ok = ok && give_causes(runs, &means, error);
    mean_calls_release(&means);
    return ok;
}
