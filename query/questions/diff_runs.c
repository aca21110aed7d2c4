#include "query/questions/diff_runs.h"

#include "query/engine/inlining.h"
#include "store/notes.h"

static void close_store(void *store)
{
    store_close(store);
}

static bool state_gaps(struct compared_runs *runs, enum run run, struct error *error)
{
    struct inquiry *inquiry = runs->inquiry;
    struct gap_summary gaps;
    if (!range_gap_summary(runs->keys.stores[run], &runs->ranges[run], &gaps, error))
        return false;
    inquiry->gaps.count += runs->gaps[run] = gaps.count;
    for (size_t kind = 0; kind < COUNT_OF(gaps.by_kind); kind++)
        inquiry->gaps.by_kind[kind] += gaps.by_kind[kind];
    struct buffer text = {0};
    append_gap_summary(&text, &gaps);
    if (gaps.count)
        answer_notice(inquiry, "the %s run, %s, has %s", run == RUN_OLD ? "old" : "new",
                      run_path(runs, run), buffer_string(&text));
    vec_free(&text);
    return true;
}

static bool compare_open_runs(struct inquiry *inquiry, struct second_run second,
                              struct store *store, runs_comparer *compare, void *context,
                              struct error *error)
{
    struct store *first = store_base(inquiry->store);
    struct compared_runs runs = {.inquiry = inquiry};
    store->jobs = first->jobs;
    progress_follow(&store->progress, &first->progress);
    if (!store->finished)
        answer_notice(inquiry, "%s is partial: answers cover only what is indexed so far",
                      second.path);
    inquiry->counts_gaps = true;
    inquiry->gaps = (struct gap_summary){0};
    runs.ranges[!second.run] = inquiry->range;
    struct range *range = &runs.ranges[second.run];
    bool ok = range_resolve(store, second.range, range, error) ||
              fail_within(error, "in %s", second.path);
    if (ok && !range_instructions(range))
        answer_notice(inquiry, "no instruction of %s ran in the range", second.path);
    ok = ok &&
         function_keys_make(second.run == RUN_OLD ? store : first,
                            second.run == RUN_OLD ? first : store, &runs.keys, error) &&
         state_gaps(&runs, RUN_OLD, error) && state_gaps(&runs, RUN_NEW, error) &&
         compare(&runs, context, error);
    function_keys_release(&runs.keys);
    vec_free(range);
    return ok;
}

bool compare_runs(struct inquiry *inquiry, struct second_run second, runs_comparer *compare,
                  void *context, struct error *error)
{
    struct store *store = store_open(second.path, error);
    if (!store)
        return false;
    UNDO_IF_OUT_OF_MEMORY(close_store, store);
    bool ok = store_allow_new_notes(store, error) &&
              compare_open_runs(inquiry, second, store, compare, context, error);
    store_close(store);
    return ok;
}

void turn_to_run(struct compared_runs *runs, enum run run)
{
    progress_expect_stage(&runs->keys.stores[run]->progress, range_instructions(&runs->ranges[run]),
                          run, RUNS);
}

/* Adds the run's real functions that have one of the keys. */
static void add_with_keys(const struct function_keys *keys, enum run run,
                          const struct function_set *wanted, struct function_set *set)
{
    map_each (entry, &keys->by_id[run])
        if (function_set_has(wanted, (uint32_t)(uintptr_t)entry->value) &&
            !function_is_inlined((uint32_t)entry->key))
            function_set_add(set, (uint32_t)entry->key);
}

bool find_in_both_runs(struct compared_runs *runs, const char *name, struct store *stores[RUNS],
                       struct function_set sets[RUNS], struct error *error)
{
    struct function_keys *keys = &runs->keys;
    struct function_set wanted = {0};
    for (uint32_t key = 1; key < keys->functions.count; key++)
        if (!strcmp(keys->functions.data[key].name, name))
            function_set_add(&wanted, key);
    struct error failures[RUNS];
    bool ok = true;
    for (enum run run = 0; ok && run < RUNS; run++) {
        struct inquiry own = *runs->inquiry;
        own.store = keys->stores[run];
        ok = inquiry_find_functions(&own, name, &sets[run], &failures[run]) ||
             failures[run].code == ERROR_FAILED;
        if (!ok)
            *error = failures[run];
        stores[run] = own.store;
        vec_each (function, &sets[run]) {
            uint32_t key = 0;
            ok = ok && function_key(keys, run, *function, &key, error);
            function_set_add(&wanted, key);
        }
    }
    for (enum run run = 0; ok && run < RUNS; run++)
        add_with_keys(keys, run, &wanted, &sets[run]);
    for (enum run run = 0; ok && run < RUNS; run++)
        if (!sets[run].count) {
            *error = failures[run];
            ok = fail_within(error, "in %s", run_path(runs, run));
        }
    vec_free(&wanted);
    return ok;
}
