#include "query/analysis/profile.h"

enum { MAX_NODES = 1 << 18 };

struct profiler {
    struct profile *profile;
    struct store *store;
    const struct call *call;
    enum side side;
    vec(struct profile_node *) open;

    /* Time that passes goes to the last instruction, in the activity that these imply. */
    struct profile_node *last_node;
    uint64_t last_index, ns;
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

/* NULL if the profile has no room. */
static struct profile_node *child_of(struct profile *profile, struct profile_node *parent,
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

static void see_open(void *context, const struct slice *slice)
{
    struct profiler *profiler = context;
    struct profile_node *parent = slice->depth ? *vec_last(&profiler->open) : NULL;
    struct profile_node *node = parent ? child_of(profiler->profile, parent, slice->function)
                                       : *profiler->profile->nodes.data;
    vec_push(&profiler->open, node ? node : parent);
    if (!node)
        return;
    node->of[profiler->side].calls += slice->begins;
    if (slice->begins && slice->kind == FRAME_INTERRUPT && parent && node != parent)
        node->entered_as = profiler->in_system_call ? ACTIVITY_KERNEL : ACTIVITY_INTERRUPT;
}

static void see_close(void *context, const struct slice *slice)
{
    struct profiler *profiler = context;
    struct profile_node *node = profiler->open.data[--profiler->open.count];
    if (profiler->side == SIDE_SLOW &&
        slice->total.instructions > node->longest_call_instructions) {
        node->longest_call_instructions = slice->total.instructions;
        node->longest_call_index = slice->entry_index;
    }
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct profiler *profiler = context;
    profiler->last_node = *vec_last(&profiler->open);
    profiler->last_node->of[profiler->side].instructions += count;
    profiler->last_index = index + count - 1;
    profiler->has_run = true;
    profiler->in_system_call = at->block->class == CLASS_FAR_CALL && count == at->block->count;
    profiler->interrupted = profiler->disabled = profiler->switched_out = profiler->in_gap = false;
    if (profiler->has_paused)
        memset(profiler->paused_ns, 0, sizeof profiler->paused_ns);
    profiler->has_paused = false;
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
    enum activity activity = activity_of(profiler);
    struct profile_node *node = profiler->last_node;
    node->of[profiler->side].ns[activity] += ns - profiler->ns;
    profiler->paused_ns[activity] += ns - profiler->ns;
    profiler->has_paused = true;
    profiler->ns = ns;
    if (profiler->side == SIDE_SLOW &&
        profiler->paused_ns[activity] > node->longest_pause[activity].ns)
        node->longest_pause[activity] =
            (struct pause){profiler->last_index, profiler->paused_ns[activity]};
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

bool profile_add(struct profile *profile, struct scan *scan, const struct call *call,
                 enum side side, struct error *error)
{
    if (!profile->nodes.count)
        add_node(profile, 0, call->function);
    profile->calls[side]++;
    struct profiler profiler = {profile,
                                scan->store,
                                call,
                                side,
                                .last_node = *profile->nodes.data,
                                .last_index = call->index,
                                .ns = call->ns};
    struct slice_observer observer = {&profiler, see_open, see_close,
                                      see_event, see_time, see_execute};
    bool ok = slices_of_call(scan, call, &observer, error);
    vec_free(&profiler.open);
    return ok;
}

void profile_release(struct profile *profile)
{
    vec_free(&profile->nodes);
    map_free(&profile->children);
    arena_free(&profile->arena);
}
