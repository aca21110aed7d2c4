/* The functions of two runs, by how much their cost changed. */
#include "query/analysis/diff/functions.h"
#include "query/questions/diff.h"
#include "store/summaries.h"

/* In the order of --sort's choices. */
enum sort_key { BY_SELF, BY_TOTAL, BY_SELF_TIME, BY_TOTAL_TIME, BY_ENTRIES };

static uint64_t cost_by(const struct costs *costs, enum sort_key key)
{
    uint64_t all[] = {costs->self_instructions, costs->total_instructions, costs->self_ns,
                      costs->total_ns, costs->entries};
    return all[key] == UNKNOWN ? 0 : all[key];
}

static uint64_t change_by(const struct function_change *change, enum sort_key key)
{
    uint64_t old = cost_by(&change->of[RUN_OLD], key), new = cost_by(&change->of[RUN_NEW], key);
    return MAX_OF(old, new) - MIN_OF(old, new);
}

/* What is sorted, since a change is large to move. */
struct rank {
    uint64_t change, total_change, cost;
    uint32_t key;
};

struct ranks {
    struct rank *data;
    size_t count, capacity;
};

static int largest_change_first(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    if (a->change != b->change)
        return ORDER_OF(b->change, a->change);
    if (a->total_change != b->total_change)
        return ORDER_OF(b->total_change, a->total_change);
    return a->cost != b->cost ? ORDER_OF(b->cost, a->cost) : ORDER_OF(a->key, b->key);
}

/* Time is never the same. */
static bool is_same(const struct function_change *change)
{
    return !change_by(change, BY_SELF) && !change_by(change, BY_TOTAL) &&
           !change_by(change, BY_ENTRIES);
}

static const char *status_of(const struct function_change *change,
                             const struct keyed_function *function)
{
    if (function->unmatchable)
        return "unmatched";
    return !change->symbols[RUN_OLD]   ? "new"
           : !change->symbols[RUN_NEW] ? "gone"
           : is_same(change)           ? "same"
                                       : "changed";
}

struct sums {
    struct costs all[RUNS], unmatched[RUNS];
    uint64_t functions, changed, unmatched_functions;
    const struct function_change *largest_unmatched;
};

static uint64_t both_selves(const struct function_change *change)
{
    return change->of[RUN_OLD].self_instructions + change->of[RUN_NEW].self_instructions;
}

static void add_to_sums(struct sums *sums, const struct function_change *change, bool unmatched)
{
    for (enum run run = 0; run < RUNS; run++) {
        struct costs own = {.self_instructions = change->of[run].self_instructions,
                            .self_ns = cost_by(&change->of[run], BY_SELF_TIME)};
        costs_add(&sums->all[run], &own, 1);
        costs_add(&sums->unmatched[run], &own, unmatched);
    }
    sums->functions++;
    sums->changed += !is_same(change);
    sums->unmatched_functions += unmatched;
    if (unmatched &&
        (!sums->largest_unmatched || both_selves(change) > both_selves(sums->largest_unmatched)))
        sums->largest_unmatched = change;
}

static void state_unmatched(struct compared_runs *runs, const struct sums *sums)
{
    double percent[RUNS];
    for (enum run run = 0; run < RUNS; run++)
        percent[run] = 100 * (double)sums->unmatched[run].self_instructions /
                       (double)MAX_OF(sums->all[run].self_instructions, 1);
    if (sums->unmatched_functions)
        answer_notice(runs->inquiry,
                      "%s function%s could not be matched, with %.1f%% of the old run's "
                      "instructions and %.1f%% of the new one's: "
                      "they have no names, in binaries that were rebuilt, such as %s",
                      count_text(sums->unmatched_functions).text, plural(sums->unmatched_functions),
                      percent[RUN_OLD], percent[RUN_NEW],
                      runs->keys.functions.data[sums->largest_unmatched->key].module);
}

static struct cell time_cell(const struct compared_runs *runs, enum run run, uint64_t ns)
{
    return cell_duration(runs->keys.stores[run]->clock.mult ? ns : UNKNOWN);
}

static void give_change(struct compared_runs *runs, const struct function_change *change)
{
    const struct keyed_function *function = &runs->keys.functions.data[change->key];
    const struct costs *old = &change->of[RUN_OLD], *new = &change->of[RUN_NEW];
    ANSWER_ROW(runs->inquiry, cell_function(function->name), cell_text(function->module),
               cell_text(status_of(change, function)), cell_number(old->entries),
               cell_number(new->entries), cell_number(old->self_instructions),
               cell_number(new->self_instructions), cell_number(old->total_instructions),
               cell_number(new->total_instructions), time_cell(runs, RUN_OLD, old->self_ns),
               time_cell(runs, RUN_NEW, new->self_ns), time_cell(runs, RUN_OLD, old->total_ns),
               time_cell(runs, RUN_NEW, new->total_ns), cell_number(change->symbols[RUN_OLD]),
               cell_number(change->symbols[RUN_NEW]), RUN_GAPS_CELLS(runs));
}

static void give_ranking(struct compared_runs *runs, const struct function_changes *changes,
                         const bool *chosen, enum sort_key key, struct sums *sums)
{
    struct inquiry *inquiry = runs->inquiry;
    bool hides_same = inquiry->reader.is_person && key != BY_SELF_TIME && key != BY_TOTAL_TIME;
    struct ranks ranks = {0};
    vec_each (change, changes) {
        const struct keyed_function *function = &runs->keys.functions.data[change->key];
        if ((!change->symbols[RUN_OLD] && !change->symbols[RUN_NEW]) ||
            (chosen && !chosen[function->binary]))
            continue;
        add_to_sums(sums, change, function->unmatchable);
        if (!hides_same || !is_same(change))
            vec_push(&ranks, (struct rank){change_by(change, key), change_by(change, BY_TOTAL),
                                           cost_by(&change->of[RUN_NEW], key), change->key});
    }
    vec_sort(&ranks, largest_change_first);
    if (inquiry->reader.is_person) {
        answer_begin(inquiry, &diff_shapes[DIFF_TOTALS]);
        ANSWER_ROW(inquiry, cell_number(sums->all[RUN_OLD].self_instructions),
                   cell_number(sums->all[RUN_NEW].self_instructions),
                   time_cell(runs, RUN_OLD, sums->all[RUN_OLD].self_ns),
                   time_cell(runs, RUN_NEW, sums->all[RUN_NEW].self_ns), cell_number(sums->changed),
                   cell_number(sums->functions));
    }
    answer_begin(inquiry, &diff_shapes[DIFF_RANKING]);
    uint64_t count = option_number(inquiry, "count", UNKNOWN);
    for (size_t i = 0; i < MIN_OF(ranks.count, count) && !inquiry->stopped; i++)
        give_change(runs, &changes->data[ranks.data[i].key]);
    vec_free(&ranks);
}

bool diff_functions(struct compared_runs *runs, const bool *chosen, double instructions[RUNS],
                    struct error *error)
{
    struct inquiry *inquiry = runs->inquiry;
    enum sort_key key = (enum sort_key)option_number(inquiry, "sort", BY_SELF);
    struct function_changes changes = {0};
    bool ok = true;
    for (enum run run = 0; ok && run < RUNS; run++) {
        turn_to_run(runs, run);
        ok = ((key != BY_SELF_TIME && key != BY_TOTAL_TIME) || runs->keys.stores[run]->clock.mult ||
              fail(error, "%s has no times in seconds; use %s self or total", run_path(runs, run),
                   OPTION_NAME(inquiry, "sort"))) &&
             function_changes_add(&changes, &runs->keys, run, &runs->ranges[run],
                                  option_given(inquiry, "inline"), error);
    }
    struct sums sums = {0};
    if (ok) {
        give_ranking(runs, &changes, chosen, key, &sums);
        state_unmatched(runs, &sums);
    }
    for (enum run run = 0; run < RUNS; run++)
        instructions[run] = (double)sums.all[run].self_instructions;
    vec_free(&changes);
    return ok;
}
