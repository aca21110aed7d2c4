/* A call's line comes before its callees, and shows what is known only after them. So the lines of
 * a chunk are held until its end: by then each call has either returned, or has a row. */
#include "query/analysis/tree.h"

#include "query/analysis/chunk_skipper.h"
#include "query/analysis/frames.h"
#include "query/engine/chunks.h"
#include "query/engine/gaps.h"
#include "query/engine/thread_state.h"

struct held_line {
    struct tree_line line;
    struct frame frame;
    uint64_t at;  /* the index where it arose; ascending */
    bool entry;   /* it arose when its frame was pushed */
    bool known;   /* line.call is filled in */
    bool visible; /* otherwise it is held only for a later line of the same frame */
};

struct tree {
    struct store *store;
    const struct span *span;
    const struct tree_request *request;
    struct replay *replay;
    struct error *error;
    bool failed; /* in a callback */
    bool waits;  /* only the stack counts, after the span's one instruction */
    vec(struct held_line) held;
    bool started;      /* the replay has reached the span */
    bool on_own_stack; /* always, without request->only */
    size_t base;       /* the frames below depth 0 */
    struct gaps_seen gaps;
    struct call departure; /* where the stack of request->only stopped running */
    /* The lines that introduce a resumed stack, [intro, intro_end). They go again if no other
     * follows them, or a filtered tree would consist of little else. */
    size_t intro, intro_end;
    bool intro_due;
};

static bool in_span(const struct tree *tree)
{
    return tree->started && replay_index(tree->replay) < tree->span->end;
}

static bool is_long_enough(const struct tree *tree, const struct call *call)
{
    return call->duration_ns >= tree->request->least.ns &&
           call->instructions >= tree->request->least.instructions;
}

static bool is_shown_depth(const struct tree *tree, size_t depth)
{
    return depth - tree->base < tree->request->max_depth;
}

static struct call here(const struct tree *tree)
{
    uint64_t ns = store_ns(tree->store, replay_tsc(tree->replay));
    return (struct call){.index = replay_index(tree->replay),
                         .ns = ns == UNKNOWN ? 0 : ns,
                         .thread = tree->span->thread->id};
}

static struct held_line *hold(struct tree *tree, enum tree_line_kind kind, size_t depth)
{
    struct held_line *held = vec_add(&tree->held);
    *held = (struct held_line){.line = {kind, .depth = (uint32_t)(depth - tree->base)},
                               .at = replay_index(tree->replay),
                               .known = kind != TREE_CALL,
                               .visible = tree->started};
    return held;
}

/* Returns whether all of its calls began earlier. */
static bool hold_stack(struct tree *tree)
{
    bool continued = true;
    struct call_stack stack = replay_stack(tree->replay);
    for (size_t depth = tree->base; depth < stack.depth && is_shown_depth(tree, depth); depth++) {
        struct held_line *held = hold(tree, TREE_CALL, depth);
        held->frame = stack.frames[depth];
        held->line.continued =
            tree->waits || held->frame.entry_index < MAX_OF(held->at, tree->span->first);
        continued &= held->line.continued;
    }
    return continued;
}

static void introduce_stack(struct tree *tree, bool switched)
{
    tree->intro = tree->held.count;
    if (switched)
        hold(tree, TREE_STACK_SWITCH, tree->base)->line.call = here(tree);
    tree->intro_end = hold_stack(tree) ? tree->held.count : tree->intro;
}

/* Returns whether there was one to drop. */
static bool drop_bare_introduction(struct tree *tree)
{
    bool bare = tree->intro < tree->intro_end && tree->intro_end == tree->held.count;
    if (bare)
        tree->held.count = tree->intro;
    tree->intro = tree->intro_end = 0;
    return bare;
}

static void find_base(struct tree *tree)
{
    struct call_stack stack = replay_stack(tree->replay);
    const struct call *only = tree->request->only;
    size_t base = 0;
    tree->failed |= only && !stack_find_call(tree->store, stack, only, &base, tree->error);
    tree->on_own_stack = !only || base < stack.depth;
    if (tree->on_own_stack)
        tree->base = base;
}

static void see_enter(void *context, const struct frame *frame)
{
    struct tree *tree = context;
    size_t depth = replay_stack(tree->replay).depth - 1;
    if (tree->started && !(in_span(tree) && tree->on_own_stack && is_shown_depth(tree, depth)))
        return;
    struct held_line *held = hold(tree, TREE_CALL, depth);
    held->frame = *frame;
    held->entry = true;
}

static bool is_entry_of(const struct held_line *held, const struct frame *frame)
{
    return held->entry && held->at == frame->entry_index &&
           held->frame.function == frame->function && held->frame.shape.kind == frame->shape.kind;
}

/* NULL if no line is held for the frame's entry. */
static struct held_line *entry_of(const struct tree *tree, const struct frame *frame)
{
    size_t low = tree->held.count;
    if (low && vec_last(&tree->held)->at > frame->entry_index)
        low = vec_count_while(held, &tree->held, held->at <= frame->entry_index);
    while (low && tree->held.data[--low].at == frame->entry_index)
        if (is_entry_of(&tree->held.data[low], frame))
            return &tree->held.data[low];
    return NULL;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct tree *tree = context;
    struct held_line *held = call ? entry_of(tree, frame) : NULL;
    if (!held)
        return;
    held->line.call = *call;
    held->known = true;
    if (held == vec_last(&tree->held) && !(held->visible && is_long_enough(tree, call)))
        tree->held.count--;
}

static void see_event(void *context, const struct event *event)
{
    struct tree *tree = context;
    if (tree->waits || !event_is_gap(event->kind) || !span_has_event(tree->span, event) ||
        !gap_is_new(&tree->gaps, event))
        return;
    size_t depth = in_span(tree) && tree->on_own_stack ? replay_stack(tree->replay).depth : 0;
    depth = MIN_OF(depth - MIN_OF(depth, tree->base), tree->request->max_depth);
    struct held_line *held = hold(tree, TREE_GAP, tree->base + depth);
    held->line.call = here(tree);
    held->line.gap = event->kind;
    held->visible = true;
}

static void see_suspend(void *context)
{
    struct tree *tree = context;
    drop_bare_introduction(tree);
    if (tree->on_own_stack)
        tree->departure = here(tree);
}

static void hold_absence(struct tree *tree)
{
    struct call absence = tree->departure, now = here(tree);
    absence.end_index = now.index;
    absence.instructions = now.index - absence.index;
    absence.duration_ns = absence.ns ? now.ns - absence.ns : 0;
    size_t depth = replay_stack(tree->replay).depth;
    if (absence.instructions && is_shown_depth(tree, depth) && is_long_enough(tree, &absence))
        hold(tree, TREE_OTHER_STACKS, depth)->line.call = absence;
}

static void see_resume(void *context)
{
    struct tree *tree = context;
    if (!in_span(tree))
        return;
    find_base(tree);
    if (!tree->request->only)
        introduce_stack(tree, tree->gaps.index != replay_index(tree->replay));
    else if (tree->on_own_stack)
        hold_absence(tree);
}

static bool complete_line(struct tree *tree, struct held_line *held, struct error *error)
{
    if (held->known)
        return true;
    const struct held_line *entry = held->frame.row ? NULL : entry_of(tree, &held->frame);
    held->known = true;
    if (entry && entry != held && entry->known)
        held->line.call = entry->line.call;
    else if (entry || held->frame.row)
        return call_of_lasting_frame(tree->store, tree->span->thread, &held->frame,
                                     &held->line.call, error);
    else
        held->visible = false;
    return true;
}

static bool pass_on(struct tree *tree, struct held_line *held, struct error *error)
{
    if (held->visible && !complete_line(tree, held, error))
        return false;
    if (!held->visible)
        return true;
    if (held->line.kind == TREE_CALL) {
        bool is_leaf = held == vec_last(&tree->held) || held[1].line.depth <= held->line.depth;
        int stub =
            is_leaf && held->line.depth ? frame_is_stub(tree->store, &held->frame, error) : 0;
        if (stub || !is_long_enough(tree, &held->line.call))
            return stub >= 0;
    }
    return tree->request->visit(tree->request->context, &held->line, error);
}

static bool walk_chunk(struct tree *tree, const struct chunk_row *chunk, struct error *error)
{
    struct replay_observer observer = {tree,
                                       .event = see_event,
                                       .enter = see_enter,
                                       .leave = see_leave,
                                       .suspend = see_suspend,
                                       .resume = see_resume};
    const struct span *span = tree->span;
    tree->held.count = 0;
    if (!replay_load(tree->replay, chunk, error))
        return false;
    if (tree->intro_due && in_span(tree))
        introduce_stack(tree, true);
    if (!tree->started &&
        span->first < MIN_OF(span->end, chunk->first_index + chunk->instructions)) {
        if (!replay_run(tree->replay, span->first, &observer, error))
            return false;
        tree->started = true;
        find_base(tree);
        hold_stack(tree);
    }
    if (!replay_run(tree->replay, UNKNOWN, &observer, error) || tree->failed)
        return false;
    tree->intro_due = drop_bare_introduction(tree);
    vec_each (held, &tree->held)
        if (!pass_on(tree, held, error))
            return false;
    return true;
}

static bool walk_span(struct tree *tree, struct chunk_skipper *skipper, struct error *error)
{
    const struct span *span = tree->span;
    struct ordinals ordinals;
    bool ok = span_ordinals(tree->store, span, &ordinals, error);
    for (uint64_t ordinal = ordinals.first; ok && ordinal < ordinals.end; ordinal++) {
        struct chunk_row chunk;
        bool skip = false;
        ok = chunk_by_ordinal(tree->store, span->thread, ordinal, &chunk, error) &&
             (!tree->started || skipper_may_skip(skipper, &chunk, &skip, error)) &&
             (skip || walk_chunk(tree, &chunk, error));
    }
    return ok;
}

/* Whether the span is a window of time in which the thread lives, and stays on its last stack. */
static bool waits_throughout(struct cursor *cursor, const struct span *span, bool *waits,
                             struct error *error)
{
    struct instant moment = {.kind = INSTANT_TIME, .first_tsc = span->from_tsc, span->from_tsc};
    struct thread_state state;
    *waits = false;
    if (span->first < span->end || span->from_tsc == UNKNOWN ||
        span->first == span->thread->first_index)
        return true;
    if (!thread_state_at(cursor, span->thread, &moment, &state, error))
        return false;
    *waits = state.activity == THREAD_IN_KERNEL || state.activity == THREAD_SWITCHED_OUT ||
             (state.activity != THREAD_IN_GAP && span->end < thread_end(span->thread));
    return true;
}

bool tree_walk(struct store *store, const struct range *range, const struct tree_request *request,
               struct error *error)
{
    struct chunk_skipper skipper = {.store = store, .least = request->least};
    struct cursor cursor = {.scan.store = store};
    struct replay *replay = replay_create(store);
    bool ok = true;
    vec_each (span, range) {
        struct span last = span_of(span->thread, span->first - 1, span->first);
        struct tree tree = {store, span, request, replay, error, .gaps.index = UNKNOWN};
        struct tree stack = tree;
        stack.span = &last;
        ok = ok && waits_throughout(&cursor, span, &stack.waits, error) &&
             (!stack.waits || walk_span(&stack, &skipper, error)) &&
             walk_span(&tree, &skipper, error);
        vec_free(&stack.held);
        vec_free(&tree.held);
    }
    replay_destroy(replay);
    cursor_release(&cursor);
    skipper_release(&skipper);
    return ok;
}
