#include "query/analysis/profile.h"

#include "query/analysis/frames.h"
#include "query/engine/parallel_scan.h"

enum { MAX_NODES = 1 << 18, LEAST_PARALLEL_INSTRUCTIONS = 1 << 25 };

/* A part that an end of a piece may have cut. */
struct cut_part {
    uint64_t entry_index, instructions;
    uint32_t node, depth;
    bool began_earlier, goes_on;
};

struct piece {
    struct profile profile;
    vec(struct cut_part) cut_parts; /* in the order of their closing */
};

struct profiler {
    struct profile *profile;
    struct store *store;
    const struct call *call;
    const struct span *span;
    struct piece *piece; /* NULL if the span is all of the call */
    enum side side;
    vec(struct profile_node *) open;

    struct profile_node *last_node;
    uint64_t last_index, ns;
    /* These tell what time is being spent on. */
    bool has_run, in_system_call, interrupted, disabled, switched_out, in_gap;
    uint64_t paused_ns[ACTIVITY_COUNT]; /* since the last instruction */
    bool has_paused;
};

static struct profile_node *add_node(struct profile *profile, uint32_t parent, uint32_t function)
{
    struct profile_node *node = arena_alloc(&profile->arena, sizeof *node);
    *node = (struct profile_node){(uint32_t)profile->nodes.count, parent, .function = function};
    vec_push(&profile->nodes, node);
    return node;
}

struct profile_node *profile_child(struct profile *profile, struct profile_node *parent,
                                   uint32_t function)
{
    uint64_t key = (uint64_t)parent->number << 32 | function;
    struct profile_node *node =
        parent->function == function ? parent : map_get(&profile->children, key);
    if (!node && profile->nodes.count < MAX_NODES) {
        node = add_node(profile, parent->number, function);
        map_put(&profile->children, key, node);
    }
    return node;
}

/* NULL if it has no node of its own, and stays in its caller's. */
static struct profile_node *open_callee(struct profiler *profiler, uint32_t function)
{
    struct profile_node *parent = *vec_last(&profiler->open);
    struct profile_node *node = profile_child(profiler->profile, parent, function);
    vec_push(&profiler->open, node ? node : parent);
    return node;
}

static void see_open(void *context, const struct call_part *part)
{
    struct profiler *profiler = context;
    if (part->index == profiler->span->first && part->index > profiler->call->index)
        profiler->ns = MAX_OF(profiler->ns, part->ns);
    struct profile_node *parent = profiler->open.count ? *vec_last(&profiler->open) : NULL;
    struct profile_node *node = *profiler->profile->nodes.data;
    if (!parent)
        vec_push(&profiler->open, node);
    else if (!(node = open_callee(profiler, part->function)))
        return;
    node->of[profiler->side].calls += part->begins;
    if (part->begins && part->kind == FRAME_INTERRUPT && parent && node != parent)
        node->entered_as = profiler->in_system_call ? ACTIVITY_KERNEL : ACTIVITY_INTERRUPT;
}

static inline void offer_longest(struct profile_node *node, uint64_t instructions, uint64_t index)
{
    if (unlikely(instructions >= node->longest_call_instructions) &&
        (instructions > node->longest_call_instructions || index < node->longest_call_index)) {
        node->longest_call_instructions = instructions;
        node->longest_call_index = index;
    }
}

static void see_close(void *context, const struct call_part *part)
{
    struct profiler *profiler = context;
    struct profile_node *node = profiler->open.data[--profiler->open.count];
    const struct span *span = profiler->span;
    uint64_t instructions = part->total.instructions;
    bool began_earlier = part->index == span->first && span->first > profiler->call->index;
    bool goes_on = part->index + instructions == span->end && span->end < profiler->call->end_index;
    if (profiler->piece && (began_earlier || goes_on))
        vec_push(&profiler->piece->cut_parts,
                 (struct cut_part){part->entry_index, instructions, node->number, part->depth,
                                   began_earlier, goes_on});
    else if (profiler->side == SIDE_SLOW)
        offer_longest(node, instructions, part->entry_index);
}

/* An interrupt is charged to the instruction that it held up, which for a page fault is the cause.
 * All else goes to the instruction before the pause. */
static void charge_pause(struct profiler *profiler, struct profile_node *next, uint64_t next_index)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        bool held_up = activity == ACTIVITY_INTERRUPT || (activity == ACTIVITY_SWITCHED_OUT &&
                                                          profiler->paused_ns[ACTIVITY_INTERRUPT]);
        struct profile_node *node = held_up ? next : profiler->last_node;
        struct pause pause = {held_up ? next_index : profiler->last_index,
                              profiler->paused_ns[activity]};
        node->of[profiler->side].ns[activity] += pause.ns;
        if (profiler->side == SIDE_SLOW && pause.ns > node->longest_pause[activity].ns)
            node->longest_pause[activity] = pause;
    }
    memset(profiler->paused_ns, 0, sizeof profiler->paused_ns);
    profiler->has_paused = false;
}

/* Instructions from `index` on run in the innermost part. */
static struct profile_node *start_running(struct profiler *profiler, uint64_t index)
{
    struct profile_node *node = *vec_last(&profiler->open);
    if (profiler->has_paused)
        charge_pause(profiler, node, index);
    profiler->has_run = true;
    profiler->in_system_call = profiler->interrupted = profiler->disabled = false;
    profiler->switched_out = profiler->in_gap = false;
    return node;
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct profiler *profiler = context;
    struct profile_node *node = start_running(profiler, index);
    node->of[profiler->side].instructions += count - span_skip(profiler->span, index);
    profiler->last_node = node;
    profiler->last_index = index + count - 1;
    profiler->in_system_call = at->block->class == CLASS_FAR_CALL && count == at->block->count;
}

static enum activity activity_of(const struct profiler *profiler)
{
    if (profiler->in_gap)
        return ACTIVITY_UNTRACED;
    if (profiler->has_run && !profiler->open.count)
        return ACTIVITY_OTHER_STACKS;
    if (profiler->switched_out)
        return ACTIVITY_SWITCHED_OUT;
    if (profiler->in_system_call && (profiler->disabled || profiler->interrupted))
        return ACTIVITY_KERNEL;
    if (profiler->interrupted)
        return ACTIVITY_INTERRUPT;
    return profiler->disabled ? ACTIVITY_UNTRACED : ACTIVITY_RUNNING;
}

static void see_time(void *context, uint64_t index, uint64_t ns)
{
    (void)index;
    struct profiler *profiler = context;
    ns = MIN_OF(ns, profiler->call->ns + profiler->call->duration_ns);
    if (ns <= profiler->ns)
        return;
    profiler->paused_ns[activity_of(profiler)] += ns - profiler->ns;
    profiler->has_paused = true;
    profiler->ns = ns;
}

static void see_event(void *context, const struct event *event)
{
    struct profiler *profiler = context;
    /* Before the call's first instruction, only events tell the time. */
    if (!profiler->has_run && event->tsc != UNKNOWN)
        see_time(profiler, event->index, store_ns(profiler->store, event->tsc));
    if (event_is_gap(event->kind))
        profiler->in_gap = true;
    else if (event->kind == EVENT_INTERRUPT)
        profiler->interrupted = true;
    else if (event->kind == EVENT_DISABLED)
        profiler->disabled = true;
    else if (event->kind == EVENT_ENABLED)
        profiler->disabled = profiler->interrupted = profiler->in_system_call = false;
    else if (event->kind == EVENT_SWITCH_OUT || event->kind == EVENT_SWITCH_IN)
        profiler->switched_out = event->kind == EVENT_SWITCH_OUT;
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    struct profiler *profiler = context;
    enum side side = profiler->side;
    struct profile_node *node = start_running(profiler, batch->first), *ran = node;
    uint64_t index = batch->first;
    for (const struct replay_step *step = batch->steps, *end = step + batch->count; step < end;
         step++) {
        ran = step->index > index ? node : ran;
        node->of[side].instructions += step->index - index;
        index = step->index;
        if (step->kind == BATCH_ENTER) {
            if ((node = open_callee(profiler, step->function)))
                node->of[side].calls++;
            node = *vec_last(&profiler->open);
        } else if (step->kind == BATCH_LEAVE) {
            if (side == SIDE_SLOW)
                offer_longest(node, index - step->entry_index, step->entry_index);
            node = profiler->open.data[--profiler->open.count - 1];
        } else if (step->kind == BATCH_TIME) {
            profiler->last_node = ran;
            profiler->last_index = index - 1;
            see_time(profiler, index, step->ns);
            charge_pause(profiler, node, index);
        }
    }
    node->of[side].instructions += batch->end - index;
    profiler->last_node = batch->end > index ? node : ran;
    profiler->last_index = batch->end - 1;
}

void profile_add_root(struct profile *profile, const struct call *call, enum side side)
{
    if (!profile->nodes.count)
        add_node(profile, 0, call->function);
    if (side == SIDE_SLOW && !profile->nodes.data[0]->longest_call_instructions)
        profile->nodes.data[0]->longest_call_index = call->index;
}

/* Takes the members up to `side`. */
static struct part_observer begin_span(struct profiler *profiler)
{
    profile_add_root(profiler->profile, profiler->call, profiler->side);
    profiler->last_node = *profiler->profile->nodes.data;
    profiler->last_index = profiler->span->first;
    profiler->ns = profiler->call->ns;
    if (!profiler->call->function) /* no frame stands for a marked span */
        vec_push(&profiler->open, profiler->last_node);
    return (struct part_observer){profiler, see_open,    see_close,         see_event,
                                  see_time, see_execute, .batch = see_batch};
}

static bool add_span(struct profiler profiler, struct scan *scan, struct error *error)
{
    struct part_observer observer = begin_span(&profiler);
    bool ok = parts_of_call_in(scan, profiler.call, profiler.span, &observer, error);
    if (!profiler.call->function && profiler.span->end == profiler.call->end_index)
        see_time(&profiler, profiler.span->end, UNKNOWN);
    charge_pause(&profiler, profiler.last_node, profiler.last_index);
    vec_free(&profiler.open);
    return ok;
}

struct profiler *profiler_create(struct profile *profile, struct store *store)
{
    struct profiler *profiler = alloc_zeroed(1, sizeof *profiler);
    *profiler = (struct profiler){profile, .store = store};
    return profiler;
}

struct part_observer profiler_begin(struct profiler *profiler, const struct call *call,
                                    const struct span *span)
{
    if (profiler->has_paused)
        charge_pause(profiler, profiler->last_node, profiler->last_index);
    *profiler =
        (struct profiler){profiler->profile, profiler->store, call, span, .open = profiler->open};
    profiler->open.count = 0;
    return begin_span(profiler);
}

const struct profile_node *profiler_node(const struct profiler *profiler)
{
    return profiler->open.count ? *vec_last(&profiler->open) : NULL;
}

void profiler_finish(struct profiler *profiler)
{
    if (profiler->has_paused)
        charge_pause(profiler, profiler->last_node, profiler->last_index);
    vec_free(&profiler->open);
    alloc_free(profiler);
}

struct long_call {
    struct profile *profile;
    const struct call *call;
    enum side side;
    vec(uint64_t) carried; /* by depth, the instructions of the parts that the last cut cut */
};

static bool scan_piece(const void *context, void *result, struct scan *scan,
                       const struct span *span, struct error *error)
{
    const struct long_call *whole = context;
    struct piece *piece = result;
    return add_span((struct profiler){&piece->profile, scan->store, whole->call, span, piece,
                                      .side = whole->side},
                    scan, error);
}

static void add_spending(struct profile_node *sum, const struct profile_node *more, enum side side)
{
    sum->of[side].instructions += more->of[side].instructions;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        sum->of[side].ns[activity] += more->of[side].ns[activity];
        if (more->longest_pause[activity].ns > sum->longest_pause[activity].ns)
            sum->longest_pause[activity] = more->longest_pause[activity];
    }
    if (more->longest_call_instructions)
        offer_longest(sum, more->longest_call_instructions, more->longest_call_index);
}

static void merge_piece(void *context, void *result)
{
    struct long_call *whole = context;
    struct piece *piece = result;
    struct profile_node **same = alloc_zeroed(piece->profile.nodes.count + 1, sizeof *same);
    same[0] = *whole->profile->nodes.data;
    vec_each (item, &piece->profile.nodes) {
        const struct profile_node *node = *item;
        struct profile_node *parent = same[node->parent];
        struct profile_node *own = profile_child(whole->profile, parent, node->function);
        add_spending(same[node->number] = own ? own : parent, node, whole->side);
        if (own)
            own->of[whole->side].calls += node->of[whole->side].calls;
        if (own && own != parent && node->entered_as)
            own->entered_as = node->entered_as;
    }
    /* A part that goes on closes after the one that had its depth when the piece began. */
    vec_each (part, &piece->cut_parts) {
        while (whole->carried.count <= part->depth)
            vec_push(&whole->carried, 0);
        uint64_t *carried = &whole->carried.data[part->depth];
        *carried = (part->began_earlier ? *carried : 0) + part->instructions;
        if (!part->goes_on && whole->side == SIDE_SLOW)
            offer_longest(same[part->node], *carried, part->entry_index);
    }
    alloc_free(same);
    vec_free(&piece->cut_parts);
    profile_release(&piece->profile);
}

bool profile_add(struct profile *profile, struct scan *scan, const struct call *call,
                 enum side side, struct error *error)
{
    struct span span = call_span(scan->store, call);
    if (!call->function) /* for the events before its stop */
        span.to_tsc = UNKNOWN - 1;
    profile->calls[side]++;
    /* A piece that starts on another stack would not know whom to charge for that. */
    if (call->instructions < LEAST_PARALLEL_INSTRUCTIONS ||
        call->instructions != span.end - span.first)
        return add_span((struct profiler){profile, scan->store, call, &span, .side = side}, scan,
                        error);

    struct long_call whole = {profile, call, .side = side};
    struct parallel_scan question = {&whole, sizeof(struct piece), scan_piece, merge_piece};
    profile_add_root(profile, call, side);
    bool ok = parallel_scan_run(scan->store, &(struct range){&span, 1, 1}, &question, error);
    vec_free(&whole.carried);
    return ok;
}

void profile_forget_slow(struct profile *profile)
{
    profile->calls[SIDE_SLOW] = 0;
    vec_each (item, &profile->nodes) {
        struct profile_node *node = *item;
        *node = (struct profile_node){node->number, node->parent, node->function, node->entered_as,
                                      .of[SIDE_TYPICAL] = node->of[SIDE_TYPICAL]};
    }
}

void profile_release(struct profile *profile)
{
    vec_free(&profile->nodes);
    map_free(&profile->children);
    arena_free(&profile->arena);
}
