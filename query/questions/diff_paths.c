/* The branches at which two runs went different ways. */
#include <inttypes.h>

#include "query/analysis/diff/paths.h"
#include "query/analysis/frames.h"
#include "query/engine/stack.h"
#include "query/questions/diff.h"

/* Two threads, or two calls, to compare. */
struct pair {
    struct span spans[RUNS];
    size_t bases[RUNS];
};

struct parting {
    const struct thread_row *threads[RUNS];
    struct path_difference difference;
    uint64_t meeting[RUNS];
    uint64_t tsc; /* in the old run */
    size_t number;
};

struct search {
    struct compared_runs *runs;
    struct path_scope scope;
    vec(struct pair) pairs;
    vec(struct parting) partings;
    bool agreed;
    bool is_cut_short; /* some pair was not compared to both its ends */
    struct cursor cursors[RUNS];
    struct shown_stack stacks[RUNS];
    struct arena arena;
};

/* Thread IDs are given out in the order of creation. */
static int by_creation(const void *left, const void *right)
{
    const struct thread_row *a = ((const struct span *)left)->thread,
                            *b = ((const struct span *)right)->thread;
    return a->tid != b->tid ? ORDER_OF(a->tid, b->tid) : ORDER_OF(a->id, b->id);
}

static void pair_threads(struct search *search)
{
    struct range running[RUNS] = {0};
    for (enum run run = 0; run < RUNS; run++) {
        vec_each (span, &search->runs->ranges[run])
            if (span->first < span->end)
                vec_push(&running[run], *span);
        vec_sort(&running[run], by_creation);
    }
    size_t old = running[RUN_OLD].count, new = running[RUN_NEW].count;
    for (size_t i = 0; i < MIN_OF(old, new); i++)
        vec_push(&search->pairs,
                 (struct pair){{running[RUN_OLD].data[i], running[RUN_NEW].data[i]}, {0}});
    if (old != new)
        answer_notice(search->runs->inquiry,
                      "the old run has %zu thread%s and the new one %zu; they are paired in the "
                      "order of their creation",
                      old, plural(old), new);
    vec_free(&running[RUN_OLD]);
    vec_free(&running[RUN_NEW]);
}

static bool find_first_call(struct search *search, enum run run, struct store *store,
                            const struct function_set *set, const char *name, struct pair *pair,
                            struct error *error)
{
    struct call_reader *reader =
        calls_open(store, &search->runs->ranges[run], set, ANY_CALL, error);
    const struct call *call = NULL;
    bool ok = reader;
    while (ok && (ok = calls_next(reader, &call, error)) && call &&
           (!call->entered || call->index == call->end_index))
        continue;
    ok = ok && (call || fail(error, "%s shows the start of no call of %s",
                             run_path(search->runs, run), name));
    if (ok) {
        struct scan *scan = &search->cursors[run].scan;
        pair->spans[run] = call_span_with_gap(store, call);
        ok = scan_seek(scan, pair->spans[run].thread, call->index, error) &&
             stack_find_call(scan->store, replay_stack(scan->replay), call, &pair->bases[run],
                             error);
        pair->bases[run]++;
    }
    calls_close(reader);
    return ok;
}

static bool pair_calls(struct search *search, const char *function, struct error *error)
{
    struct store *stores[RUNS];
    struct function_set sets[RUNS] = {0};
    struct pair pair;
    bool ok = find_in_both_runs(search->runs, function, stores, sets, error);
    for (enum run run = 0; run < RUNS; run++) {
        ok = ok && find_first_call(search, run, stores[run], &sets[run], function, &pair, error);
        vec_free(&sets[run]);
    }
    if (ok)
        vec_push(&search->pairs, pair);
    return ok;
}

/* For a comparison that ended at no branch. */
static bool state_end(struct search *search, const struct pair *pair,
                      const struct path_difference *difference, struct error *error)
{
    struct inquiry *inquiry = search->runs->inquiry;
    const char *old = pair->spans[RUN_OLD].thread->label, *new = pair->spans[RUN_NEW].thread->label;
    const char *which = difference->run == RUN_OLD ? "old" : "new";
    bool has_started = difference->last[RUN_OLD] != UNKNOWN && difference->last[RUN_NEW] != UNKNOWN;
    uint64_t old_index = has_started ? difference->last[RUN_OLD] : pair->spans[RUN_OLD].first;
    uint64_t new_index = has_started ? difference->last[RUN_NEW] : pair->spans[RUN_NEW].first;
    search->is_cut_short |= difference->outcome != PATHS_EQUAL;
    switch (difference->outcome) {
    case PATHS_OTHER_BUILD:
        return fail(error,
                    "the runs have different builds of %s, whose paths cannot be compared; compare "
                    "their costs without %s, or choose other binaries with %s",
                    difference->module, OPTION_NAME(inquiry, "path"),
                    OPTION_NAME(inquiry, "module"));
    case PATHS_START_APART:
        answer_notice(inquiry,
                      "%s:%" PRIu64 " and %s:%" PRIu64
                      " start in different code, so they are not compared; name a function to "
                      "compare its first calls",
                      old, old_index, new, new_index);
        break;
    case PATHS_END:
        answer_notice(inquiry,
                      "the paths agree up to %s:%" PRIu64 " (old) and %s:%" PRIu64
                      " (new), where the %s one ends and the other goes on",
                      old, old_index, new, new_index, which);
        break;
    case PATHS_GAP:
        answer_notice(inquiry,
                      "the paths agree up to %s:%" PRIu64 " (old) and %s:%" PRIu64
                      " (new), where the %s one has a gap; what follows is not compared",
                      old, old_index, new, new_index, which);
        break;
    default:
        break;
    }
    return true;
}

static bool add_parting(struct search *search, const struct pair *pair,
                        const struct path_difference *difference, struct error *error)
{
    struct parting parting = {.difference = *difference, .number = search->partings.count};
    struct span onward[RUNS];
    for (enum run run = 0; run < RUNS; run++) {
        parting.threads[run] = pair->spans[run].thread;
        onward[run] = span_of(parting.threads[run], difference->last[run], UNKNOWN);
    }
    struct scan *scan = &search->cursors[RUN_OLD].scan;
    if (!paths_meet(&search->scope, onward, parting.meeting, error) ||
        !scan_seek(scan, parting.threads[RUN_OLD], difference->last[RUN_OLD], error))
        return false;
    parting.tsc = replay_tsc(scan->replay) == UNKNOWN ? 0 : replay_tsc(scan->replay);
    vec_push(&search->partings, parting);
    return true;
}

static bool compare_pair(struct search *search, struct pair pair, struct error *error)
{
    uint64_t wanted = option_number(search->runs->inquiry, "count", 1);
    for (uint64_t found = 0; found < wanted; found++) {
        struct path_difference difference;
        if (!paths_compare(&search->scope, pair.spans, pair.bases, found, &difference, error))
            return false;
        search->agreed |= difference.agreed;
        if (difference.outcome != PATHS_BRANCH && difference.outcome != PATHS_BRANCH_OUTSIDE)
            return state_end(search, &pair, &difference, error);
        if (!add_parting(search, &pair, &difference, error))
            return false;
        for (enum run run = 0; run < RUNS; run++)
            if ((pair.spans[run].first = vec_last(&search->partings)->meeting[run]) >=
                pair.spans[run].end)
                return true;
    }
    return true;
}

#define PLACE_CELLS(instruction)                                          \
    keyed("function", cell_function((instruction)->function.name)),       \
        keyed("module", cell_text((instruction)->function.module)),       \
        keyed("file", cell_text(location_file((instruction)->location))), \
        keyed("line", cell_number(location_line((instruction)->location)))

static const struct traced_instruction *seek_instruction(struct cursor *cursor,
                                                         const struct thread_row *thread,
                                                         uint64_t index, struct error *error)
{
    return cursor_seek(cursor, thread, index, false, error) ? cursor_instruction(cursor, error)
                                                            : NULL;
}

static bool describe_way(struct search *search, const struct parting *parting, enum run run,
                         struct cell *went, struct cell *stack, struct error *error)
{
    struct cursor *cursor = &search->cursors[run];
    struct shown_stack *shown = &search->stacks[run];
    const struct thread_row *thread = parting->threads[run];
    const struct traced_instruction *next;
    if (!cursor_seek(cursor, thread, parting->difference.last[run], false, error) ||
        !stack_show(cursor, shown, error) ||
        !(next = seek_instruction(cursor, thread, parting->difference.next[run], error)))
        return false;
    *went = cell_kept_object(&search->arena,
                             CELLS(keyed("position", cell_position(thread, next->index)),
                                   keyed("ip", cell_address(next->ip)), PLACE_CELLS(next)));
    struct cell *frames = arena_alloc(&search->arena, shown->frames.count * sizeof *frames);
    for (size_t i = 0; i < shown->frames.count; i++) {
        const struct shown_frame *frame = &shown->frames.data[i];
        frames[i] = cell_kept_object(&search->arena,
                                     CELLS(keyed("function", cell_function(frame->function.name)),
                                           keyed("module", cell_text(frame->function.module)),
                                           keyed("file", cell_text(frame->file)),
                                           keyed("line", cell_number(frame->line)),
                                           keyed("kind", cell_text(frame->kind))));
    }
    *stack = cell_list(frames, shown->frames.count);
    return true;
}

static bool describe_meeting(struct search *search, const struct parting *parting,
                             struct cell *cell, struct error *error)
{
    const uint64_t *meeting = parting->meeting, *branch = parting->difference.last;
    *cell = cell_null();
    if (meeting[RUN_NEW] == UNKNOWN)
        return true;
    const struct traced_instruction *at = seek_instruction(
        &search->cursors[RUN_NEW], parting->threads[RUN_NEW], meeting[RUN_NEW], error);
    if (at)
        *cell = cell_kept_object(
            &search->arena,
            CELLS(keyed("old_position", cell_position(parting->threads[RUN_OLD], meeting[RUN_OLD])),
                  keyed("new_position", cell_position(parting->threads[RUN_NEW], meeting[RUN_NEW])),
                  PLACE_CELLS(at),
                  keyed("old_instructions", cell_number(meeting[RUN_OLD] - branch[RUN_OLD] - 1)),
                  keyed("new_instructions", cell_number(meeting[RUN_NEW] - branch[RUN_NEW] - 1))));
    return at;
}

static bool give_parting(struct search *search, const struct parting *parting, struct error *error)
{
    const struct path_difference *difference = &parting->difference;
    struct cell went[RUNS], stacks[RUNS], meeting;
    const struct traced_instruction *branch;
    if (!describe_way(search, parting, RUN_OLD, &went[RUN_OLD], &stacks[RUN_OLD], error) ||
        !describe_way(search, parting, RUN_NEW, &went[RUN_NEW], &stacks[RUN_NEW], error) ||
        !describe_meeting(search, parting, &meeting, error) ||
        !(branch = seek_instruction(&search->cursors[RUN_NEW], parting->threads[RUN_NEW],
                                    difference->last[RUN_NEW], error)))
        return false;
    ANSWER_ROW(
        search->runs->inquiry, cell_position(parting->threads[RUN_OLD], difference->last[RUN_OLD]),
        cell_position(parting->threads[RUN_NEW], difference->last[RUN_NEW]), PLACE_CELLS(branch),
        cell_bool(difference->outcome == PATHS_BRANCH_OUTSIDE), went[RUN_OLD], went[RUN_NEW],
        stacks[RUN_OLD], stacks[RUN_NEW], meeting, RUN_GAPS_CELLS(search->runs));
    arena_free(&search->arena);
    return true;
}

/* A thread that waits for another differs only because that one did, and later. */
static int earliest_first(const void *left, const void *right)
{
    const struct parting *a = left, *b = right;
    return a->tsc != b->tsc ? ORDER_OF(a->tsc, b->tsc) : ORDER_OF(a->number, b->number);
}

bool diff_paths(struct compared_runs *runs, const bool *chosen, const char *function,
                struct error *error)
{
    struct store *const *stores = runs->keys.stores;
    struct search search = {runs,
                            {stores, &runs->keys.modules, chosen},
                            .cursors = {{.scan.store = stores[RUN_OLD], .with_stacks = true},
                                        {.scan.store = stores[RUN_NEW], .with_stacks = true}}};
    progress_expect(&stores[RUN_NEW]->progress, range_instructions(&runs->ranges[RUN_NEW]));
    bool ok = !function || pair_calls(&search, function, error);
    if (!function)
        pair_threads(&search);
    vec_each (pair, &search.pairs)
        ok = ok && compare_pair(&search, *pair, error);
    vec_sort(&search.partings, earliest_first);
    if (ok)
        answer_begin(runs->inquiry, &diff_shapes[DIFF_PATHS]);
    vec_each (parting, &search.partings)
        ok = ok && (runs->inquiry->stopped || give_parting(&search, parting, error));
    if (ok && !search.partings.count && !search.is_cut_short)
        answer_notice(runs->inquiry, search.agreed ? "the runs took the same path"
                                                   : "none of the code that is compared ran");
    for (enum run run = 0; run < RUNS; run++) {
        cursor_release(&search.cursors[run]);
        shown_stack_release(&search.stacks[run]);
    }
    vec_free(&search.pairs);
    vec_free(&search.partings);
    arena_free(&search.arena);
    return ok;
}
