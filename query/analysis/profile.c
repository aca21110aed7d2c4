#include "query/analysis/profile.h"

enum { MAX_NODES = 1 << 18 };

struct profiler {
    struct profile *profile;
    struct store *store;
    const struct call *call;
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

static void see_open(void *context, const struct call_part *part)
{
    struct profiler *profiler = context;
    struct profile_node *parent = part->depth ? *vec_last(&profiler->open) : NULL;
    struct profile_node *node = parent ? child_of(profiler->profile, parent, part->function)
                                       : *profiler->profile->nodes.data;
    vec_push(&profiler->open, node ? node : parent);
    if (!node)
        return;
    node->of[profiler->side].calls += part->begins;
    if (part->begins && part->kind == FRAME_INTERRUPT && parent && node != parent)
        node->entered_as = profiler->in_system_call ? ACTIVITY_KERNEL : ACTIVITY_INTERRUPT;
}

static void see_close(void *context, const struct call_part *part)
{
    struct profiler *profiler = context;
    struct profile_node *node = profiler->open.data[--profiler->open.count];
    if (profiler->side == SIDE_SLOW && part->total.instructions > node->longest_call_instructions) {
        node->longest_call_instructions = part->total.instructions;
        node->longest_call_index = part->entry_index;
    }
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

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct profiler *profiler = context;
    struct profile_node *node = *vec_last(&profiler->open);
    if (profiler->has_paused)
        charge_pause(profiler, node, index);
    node->of[profiler->side].instructions += count;
    profiler->last_node = node;
    profiler->last_index = index + count - 1;
    profiler->has_run = true;
    profiler->in_system_call = at->block->class == CLASS_FAR_CALL && count == at->block->count;
    profiler->interrupted = profiler->disabled = profiler->switched_out = profiler->in_gap = false;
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

bool profile_add(struct profile *profile, struct scan *scan, const struct call *call,
                 enum side side, struct error *error)
{
    if (!profile->nodes.count)
        add_node(profile, 0, call->function)->longest_call_index = call->index;
    profile->calls[side]++;
    struct profiler profiler = {profile,
                                scan->store,
                                call,
                                side,
                                .last_node = *profile->nodes.data,
                                .last_index = call->index,
                                .ns = call->ns};
    struct part_observer observer = {&profiler, see_open, see_close,
                                     see_event, see_time, .execute = see_execute};
    bool ok = parts_of_call(scan, call, &observer, error);
    charge_pause(&profiler, profiler.last_node, profiler.last_index);
    vec_free(&profiler.open);
    return ok;
}

void profile_release(struct profile *profile)
{
    vec_free(&profile->nodes);
    map_free(&profile->children);
    arena_free(&profile->arena);
}
