#include "indexer/calls/tracker.h"

#include <stdatomic.h>

#include "indexer/graph/graph.h"

void tracker_begin(struct tracker *tracker, struct call_log *log)
{
    tracker->log = log;
    tracker->top = tracker->frames;
    tracker->frames[0].tally = &tracker->base;
    tracker->handed = (struct handover){0};
    tracker->piece++;
}

void tracker_release(struct tracker *tracker)
{
    vec_free(&tracker->touched);
    map_free(&tracker->tallies);
    arena_free(&tracker->arena);
}

char *stub_target_name(const struct function *function)
{
    if (function->role != ROLE_STUB)
        return NULL;
    char *name = function_display_name(function), *suffix = strrchr(name, '@');
    if (suffix && !strcmp(suffix, "@plt")) {
        *suffix = '\0';
        return name;
    }
    free(name);
    return NULL;
}

struct tally *tracker_tally(struct tracker *tracker, struct function *function)
{
    struct tally *tally = map_get(&tracker->tallies, (uintptr_t)function);
    if (tally)
        return tally;
    char *target = stub_target_name(function);
    tally = arena_alloc(&tracker->arena, sizeof *tally);
    tally->function = function;
    tally->role = (uint8_t)function->role;
    tally->forwards = role_forwards(function->role);
    tally->returns_plainly = function->role != ROLE_STACK_SWITCH && function->role != ROLE_SETJMP &&
                             function->role != ROLE_TASK_SWITCH;
    tally->is_plt_stub = target;
    free(target);
    map_put(&tracker->tallies, (uintptr_t)function, tally);
    return tally;
}

void tracker_touch(struct tracker *tracker, struct tally *tally, uint32_t index)
{
    vec_push(&tracker->touched, tally);
    tally->first_entry = index;
    /* Calls of another piece may be committed later than this one's, and so lose ties to them. */
    if (tally->piece != tracker->piece) {
        tally->piece = tracker->piece;
        tally->stub_target = NULL;
        memset(tally->slowest, 0, sizeof tally->slowest);
    }
    uint64_t committed =
        atomic_load_explicit(&tally->function->slowness_to_beat, memory_order_relaxed);
    tally->slowness_to_beat = MAX_OF(committed, tally->slowest[SLOWEST_CALLS_KEPT - 1]);
}

void tracker_pass_thunk(struct tracker *tracker, struct tally *thunk)
{
    thunk->passed = true;
    vec_push(&tracker->touched, thunk);
}

void tracker_note_slow_call(struct tracker *tracker, const struct local_frame *frame,
                            uint32_t index, uint64_t ns)
{
    struct tally *tally = frame->tally;
    struct slow_call call = {.function = tally->function,
                             .caller = frame[-1].tally->function,
                             .ns = frame->ns,
                             .duration_ns = ns - frame->ns,
                             .index = frame->index,
                             .instructions = index - frame->index,
                             .kind = frame->shape.kind};
    vec_push(&tracker->log->calls, call);
    uint64_t rank = slowness_to_beat(call.duration_ns, call.instructions);
    size_t at = SLOWEST_CALLS_KEPT - 1;
    for (; at && tally->slowest[at - 1] < rank; at--)
        tally->slowest[at] = tally->slowest[at - 1];
    tally->slowest[at] = rank;
    tally->slowness_to_beat =
        MAX_OF(tally->slowness_to_beat, tally->slowest[SLOWEST_CALLS_KEPT - 1]);
}

void tracker_note_stub_target(struct tracker *tracker, struct tally *stub, struct tally *target)
{
    stub->stub_target = target;
    vec_push(&tracker->log->stubs, (struct stub_target){stub->function, target->function});
}

void tracker_adopt(struct tracker *tracker, struct tally *tally, uint32_t index, uint64_t ns)
{
    struct local_frame *frame = ++tracker->top;
    *frame = (struct local_frame){.shape = {FRAME_TAIL, MAX_TAIL_CHAIN, false}};
    tracker_enter(tracker, frame, tally, index, ns);
}

static void hand_over_frames(struct tracker *tracker, uint32_t index, uint64_t ns)
{
    for (const struct local_frame *frame = tracker->frames + 1; frame <= tracker->top; frame++) {
        uint64_t return_address = frame->shape.tails ? UNKNOWN : node_end(frame->call);
        tracker_charge(frame, index - frame->index, ns - frame->ns);
        vec_push(&tracker->log->frames,
                 (struct handed_frame){frame->tally->function, return_address, frame->ns,
                                       frame->index, frame->shape});
    }
    tracker->top = tracker->frames;
}

static void hand_over_costs(struct tracker *tracker)
{
    vec_each (touched, &tracker->touched) {
        struct tally *tally = *touched;
        vec_push(&tracker->log->costs,
                 (struct function_cost){tally->function, tally->entries, tally->first_entry,
                                        tally->last_entry, tally->self, tally->total,
                                        tally->longest, tally->self_ns, tally->total_ns,
                                        tally->longest_ns});
        memset(tally, 0, offsetof(struct tally, slowness_to_beat));
        tally->passed = false;
    }
    tracker->touched.count = 0;
}

static struct list_part part_after(struct list_part before, size_t count)
{
    return (struct list_part){before.end, (uint32_t)count};
}

void tracker_hand_over(struct tracker *tracker, uint32_t index, uint64_t ns)
{
    if (!tracker->touched.count)
        return;
    struct call_log *log = tracker->log;
    struct handover *handed = &tracker->handed;
    hand_over_frames(tracker, index, ns);
    hand_over_costs(tracker);
    *handed = (struct handover){.costs = part_after(handed->costs, log->costs.count),
                                .frames = part_after(handed->frames, log->frames.count),
                                .calls = part_after(handed->calls, log->calls.count),
                                .stubs = part_after(handed->stubs, log->stubs.count),
                                .covered = 0 - tracker->base.self,
                                .covered_ns = 0 - tracker->base.self_ns};
    tracker->base = (struct tally){0};
    vec_push(&log->steps, (struct step){STEP_HANDOVER, index, ns, .handover = *handed});
}

struct step *tracker_step(struct tracker *tracker, enum step_kind kind, uint32_t index, uint64_t ns)
{
    tracker_hand_over(tracker, index, ns);
    vec_push(&tracker->log->steps, (struct step){.kind = kind, .index = index, .ns = ns});
    return vec_last(&tracker->log->steps);
}
