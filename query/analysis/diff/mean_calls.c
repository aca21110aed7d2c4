/* Calls are taken in batches, each from one thread. One parallel scan runs over a whole batch, so
 * that a chunk is replayed once however many calls it holds. */
#include "query/analysis/diff/mean_calls.h"

#include <assert.h>

#include "query/analysis/frames.h"
#include "query/analysis/latency.h"
#include "query/engine/parallel_scan.h"

enum {
    CALLS_IN_A_BATCH = 1 << 19,
    /* Between calls that are further apart, it pays to start the replay anew. */
    NEAR_INSTRUCTIONS = 1 << 19,
};

struct batch {
    struct mean_calls *means;
    enum run run;
    struct store *store;
    const struct thread_row *thread;
    struct call_list calls; /* in order, and none overlaps the next */
    bool ok;
    struct error *error;
};

/* What a piece of a batch found, with the store's own IDs. */
struct piece {
    struct profile profile;
    vec(struct node_code) code;
    struct arena arena;
};

struct follower {
    struct piece *piece;
    const struct span *span;
    const struct call *call, *next, *end;
    struct span own; /* of `call`, within `span` */
    struct profiler *profiler;
    struct part_observer observer;
    struct node_code *code; /* of the innermost open part; NULL outside the calls */
    /* In a view, parts open and close inside an execution after it is seen, so it counts late. */
    bool counts_late;
    struct placed_block at;
    uint64_t index, counted, end_index;
    vec(struct block_runs *) last; /* what each open part ran last; may be NULL */
};

static struct block_runs *runs_like(struct map *map, struct arena *arena,
                                    const struct block_runs *like)
{
    uint64_t key = (uintptr_t)like->block ^ (uint64_t)like->first << 48 ^ (uint64_t)like->end << 56;
    struct block_runs *runs = map_get(map, key);
    if (unlikely(!runs)) {
        map_put(map, key, runs = arena_copy(arena, like, sizeof *like));
        runs->runs = 0;
    }
    return runs;
}

/* Goes on to the call that is at `index`. Time and events at a call's end are still its own. */
static void reach(struct follower *follower, uint64_t index)
{
    while (!follower->code && follower->next < follower->end && follower->next->index <= index) {
        const struct call *call = follower->call = follower->next++;
        follower->own = span_of(follower->span->thread, MAX_OF(call->index, follower->span->first),
                                MIN_OF(call->end_index, follower->span->end));
        follower->observer = profiler_begin(follower->profiler, call, &follower->own);
    }
}

static void find_code(struct follower *follower)
{
    struct piece *piece = follower->piece;
    const struct profile_node *node = profiler_node(follower->profiler);
    while (piece->code.count < piece->profile.nodes.count)
        vec_push(&piece->code, (struct node_code){0});
    follower->code = node ? &piece->code.data[node->number] : NULL;
}

/* The instructions [first, end) of the execution that starts at `index`. */
static inline void count_instructions(struct follower *follower, const struct placed_block *at,
                                      uint64_t index, unsigned first, unsigned end)
{
    if (!follower->code)
        return;
    struct block rest;
    struct placed_block shown = *at;
    if (unlikely(first)) { /* so that the profiler sees whether it runs to its end */
        rest = *at->block;
        rest.count = (uint8_t)(rest.count - first);
        shown.block = &rest;
    }
    follower->observer.execute(follower->observer.context, &shown, index + first, end - first);
    if (role_forwards(at->block->role)) /* it has no line, and is not where the call is made */
        return;
    struct block_runs like = {at->block, at->module, (uint8_t)first, (uint8_t)end,
                              .example = {follower->span->thread, index + first}};
    struct block_runs *runs = runs_like(&follower->code->blocks, &follower->piece->arena, &like);
    runs->runs++;
    *vec_last(&follower->last) = runs;
}

static void count_until(struct follower *follower, uint64_t index)
{
    index = MIN_OF(index, follower->end_index);
    if (index <= follower->counted)
        return;
    count_instructions(follower, &follower->at, follower->index,
                       (unsigned)(follower->counted - follower->index),
                       (unsigned)(index - follower->index));
    follower->counted = index;
}

static void see_open(void *context, const struct call_part *part)
{
    struct follower *follower = context;
    count_until(follower, part->index);
    reach(follower, part->index);
    const struct call *call = follower->call;
    if (!follower->code &&
        !(call && part->entry_index == call->index && part->function == call->function))
        return;
    const struct profile_node *caller = profiler_node(follower->profiler);
    follower->observer.open(follower->observer.context, part);
    find_code(follower);
    assert(follower->code);
    const struct block_runs *site = caller ? *vec_last(&follower->last) : NULL;
    if (site && part->begins && profiler_node(follower->profiler) != caller)
        runs_like(&follower->code->call_sites, &follower->piece->arena, site)->runs++;
    if (!follower->code->start.thread)
        follower->code->start = (struct run_position){follower->span->thread, part->index};
    vec_push(&follower->last, NULL);
}

static void see_close(void *context, const struct call_part *part)
{
    struct follower *follower = context;
    count_until(follower, part->index + part->total.instructions);
    if (!follower->code)
        return;
    follower->observer.close(follower->observer.context, part);
    follower->last.count--;
    find_code(follower);
}

static void see_event(void *context, const struct event *event)
{
    struct follower *follower = context;
    count_until(follower, event->index);
    reach(follower, event->index);
    if (follower->call && event->index <= follower->call->end_index)
        follower->observer.event(follower->observer.context, event);
}

static void see_time(void *context, uint64_t index, uint64_t ns)
{
    struct follower *follower = context;
    count_until(follower, index);
    reach(follower, index);
    if (follower->call)
        follower->observer.time(follower->observer.context, index, ns);
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct follower *follower = context;
    unsigned skip = span_skip(follower->span, index);
    if (!follower->counts_late) {
        count_instructions(follower, at, index, skip, count);
        return;
    }
    count_until(follower, UNKNOWN);
    follower->at = *at;
    follower->index = index;
    follower->counted = index + skip;
    follower->end_index = index + count;
}

static const struct call *first_ending_after(const struct call_list *calls, uint64_t index)
{
    return calls->data + vec_count_while(call, calls, call->end_index <= index);
}

static bool scan_piece(const void *context, void *part, struct scan *scan, const struct span *span,
                       struct error *error)
{
    const struct call_list *calls = &((const struct batch *)context)->calls;
    struct piece *piece = part;
    struct follower follower = {piece,
                                span,
                                .next = first_ending_after(calls, span->first),
                                .end = calls->data + calls->count,
                                .profiler = profiler_create(&piece->profile, scan->store),
                                .counts_late = scan->store->view};
    struct part_observer observer = {&follower, see_open, see_close,
                                     see_event, see_time, .execute = see_execute};
    bool ok =
        parts_of_call_in(scan, calls->count == 1 ? calls->data : NULL, span, &observer, error);
    profiler_finish(follower.profiler);
    vec_free(&follower.last);
    return ok;
}

static void add_runs(struct map *sums, struct arena *arena, struct map *more)
{
    map_each (entry, more) {
        const struct block_runs *runs = entry->value;
        runs_like(sums, arena, runs)->runs += runs->runs;
    }
}

static uint64_t keep_position(struct batch *batch, uint64_t index)
{
    vec_push(&batch->means->positions, (struct run_position){batch->thread, index});
    return batch->means->positions.count - 1;
}

static void add_node(struct batch *batch, struct profile_node *sum, const struct profile_node *node,
                     struct node_code *code)
{
    struct mean_calls *means = batch->means;
    const struct spending *more = &node->of[SIDE_SLOW];
    struct spending *spending = &sum->of[side_of(batch->run)];
    spending->calls += more->calls;
    spending->instructions += more->instructions;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        struct pause pause = node->longest_pause[activity];
        spending->ns[activity] += more->ns[activity];
        if (batch->run == RUN_NEW && pause.ns > sum->longest_pause[activity].ns)
            sum->longest_pause[activity] =
                (struct pause){keep_position(batch, pause.index), pause.ns};
    }
    while (means->code.count < means->profile.nodes.count)
        vec_push(&means->code, (struct node_codes){0});
    struct node_code *all = &means->code.data[sum->number].of[batch->run];
    add_runs(&all->blocks, &means->arena, &code->blocks);
    add_runs(&all->call_sites, &means->arena, &code->call_sites);
    all->start = all->start.thread ? all->start : code->start;
}

/* The node of a function that is on the path already, or NULL. A recursion through other functions
 * would otherwise spread one change over many paths. */
static struct profile_node *outer_node(const struct profile *profile, struct profile_node *node,
                                       uint32_t key)
{
    while (node->function != key && node->number && !node->entered_as)
        node = profile->nodes.data[node->parent];
    return node->function == key ? node : NULL;
}

/* Functions with one key come to share a node. */
static void merge_piece(void *context, void *part)
{
    struct batch *batch = context;
    struct piece *piece = part;
    struct profile *profile = &batch->means->profile;
    struct profile_node **same = alloc_zeroed(piece->code.count + 1, sizeof *same);
    same[0] = *profile->nodes.data;
    for (size_t i = 0; i < piece->code.count; i++) {
        struct profile_node node = *piece->profile.nodes.data[i], *parent = same[node.parent];
        uint32_t key = 0;
        batch->ok = batch->ok &&
                    function_key(batch->means->keys, batch->run, node.function, &key, batch->error);
        struct profile_node *own = i && !node.entered_as ? outer_node(profile, parent, key) : NULL;
        if (own) /* those are not in its parent */
            map_free(&piece->code.data[i].call_sites);
        else if (i && key)
            own = profile_child(profile, parent, key);
        if (own && own != parent && node.entered_as)
            own->entered_as = node.entered_as;
        if (i && (!own || own == parent))
            node.of[SIDE_SLOW].calls = 0;
        add_node(batch, same[i] = own ? own : parent, &node, &piece->code.data[i]);
        map_free(&piece->code.data[i].blocks);
        map_free(&piece->code.data[i].call_sites);
    }
    alloc_free(same);
    profile_release(&piece->profile);
    vec_free(&piece->code);
    arena_free(&piece->arena);
}

/* Whether only the call and its callees ran between its ends. */
static bool is_unbroken(const struct call *call)
{
    return call->complete && call->instructions == call->end_index - call->index;
}

static bool run_batch(struct batch *batch)
{
    struct range spans = {0};
    vec_each (call, &batch->calls)
        if (spans.count && call->index - vec_last(&spans)->end < NEAR_INSTRUCTIONS)
            vec_last(&spans)->end = call_span(batch->store, call).end;
        else
            vec_push(&spans, call_span(batch->store, call));
    struct error failure;
    struct parallel_scan question = {batch, sizeof(struct piece), scan_piece, merge_piece};
    if (spans.count && !parallel_scan_run(batch->store, &spans, &question, &failure)) {
        *batch->error = failure;
        batch->ok = false;
    }
    vec_free(&spans);
    batch->calls.count = 0;
    return batch->ok;
}

static bool add_call(struct batch *batch, const struct call *call)
{
    struct mean_calls *means = batch->means;
    struct call_totals *totals = &means->totals[batch->run];
    if (!means->profile.nodes.count) {
        struct call root = {.index = keep_position(batch, UNKNOWN)};
        if (!function_key(means->keys, batch->run, call->function, &root.function, batch->error))
            return false;
        profile_add_root(&means->profile, &root, SIDE_SLOW);
        vec_push(&means->code, (struct node_codes){0});
    }
    means->profile.calls[side_of(batch->run)] = ++totals->calls;
    totals->instructions += call->instructions;
    totals->ns += call->duration_ns;
    totals->untimed += !call_is_timed(call);
    totals->incomplete += !call->complete;
    /* One that is broken can overlap others, and so is a batch of its own. */
    if ((!is_unbroken(call) || batch->calls.count == CALLS_IN_A_BATCH) && !run_batch(batch))
        return false;
    vec_push(&batch->calls, *call);
    return is_unbroken(call) || run_batch(batch);
}

static bool is_inside(const struct call *call, const struct call *outer)
{
    return call->index < outer->end_index &&
           (is_unbroken(outer) ||
            (call->end_index <= outer->end_index && call->depth > outer->depth));
}

static bool add_thread(struct batch *batch, const struct span *span,
                       const struct function_set *functions, bool complete)
{
    struct range range = {&(struct span){0}, 1, 1};
    *range.data = *span;
    batch->thread = span->thread;
    struct call_reader *reader =
        calls_open(batch->store, &range, functions, ANY_CALL, batch->error);
    const struct call *call;
    struct call outer = {0};
    bool ok = reader;
    while (ok && (ok = calls_next(reader, &call, batch->error)) && call) {
        if (is_inside(call, &outer) || call->index == call->end_index)
            continue;
        if (call->complete == complete) {
            outer = *call;
            ok = add_call(batch, call);
        } else {
            batch->means->totals[batch->run].left_out++;
        }
    }
    calls_close(reader);
    return ok && run_batch(batch);
}

bool mean_calls_add(struct mean_calls *means, enum run run, struct store *store,
                    const struct range *range, const struct function_set *functions,
                    struct error *error)
{
    struct batch batch = {means, run, store, .ok = true, .error = error};
    struct call_totals *totals = &means->totals[run];
    bool ok = true;
    vec_each (span, range)
        ok = ok && add_thread(&batch, span, functions, true);
    if (!totals->calls && totals->left_out) {
        totals->left_out = 0;
        vec_each (span, range)
            ok = ok && add_thread(&batch, span, functions, false);
    }
    vec_free(&batch.calls);
    return ok;
}

void mean_calls_release(struct mean_calls *means)
{
    vec_each (code, &means->code)
        for (enum run run = 0; run < RUNS; run++) {
            map_free(&code->of[run].blocks);
            map_free(&code->of[run].call_sites);
        }
    vec_free(&means->code);
    vec_free(&means->positions);
    profile_release(&means->profile);
    arena_free(&means->arena);
}
