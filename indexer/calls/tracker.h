/* A worker's local call stack, and the costs of the calls made on it. The inline functions run
 * for every call, so they take and return the top frame for a hot loop to keep in a register. */
#ifndef INDEXER_CALLS_TRACKER_H
#define INDEXER_CALLS_TRACKER_H

#include "indexer/calls/steps.h"
#include "indexer/graph/graph.h"

struct local_frame {
    struct function_counter *counter;
    struct node *call; /* that the frame, or the call under its tail frames, returns to */
    uint64_t ns;
    uint32_t index;
    struct frame_form form;
};

struct tracker {
    struct call_log *log;
    struct local_frame *top;
    struct function_counter base; /* stands for the stitcher's innermost frame */
    vec(struct function_counter *) touched;
    struct handover handed; /* the last one */
    uint32_t piece;
    struct pair_counts sites; /* of calls that have ended */
    bool has_adopted; /* then some of those are the base's, whose function changes at a handover */
    struct local_frame frames[MAX_LOCAL_FRAMES + 1]; /* the first is the base's */
};

void tracker_begin(struct tracker *tracker, struct call_log *log);
void tracker_release(struct tracker *tracker);

/* Logs a step, after a handover if there is anything to hand over. */
struct step *tracker_step(struct tracker *tracker, enum step_kind kind, uint32_t index,
                          uint64_t ns);
void tracker_hand_over(struct tracker *tracker, uint32_t index, uint64_t ns);

/* These move sums to the log: those that a node keeps, and those in the table. */
void tracker_log_calls_of(struct tracker *tracker, struct node *call);
void tracker_log_sites(struct tracker *tracker);

void tracker_touch(struct tracker *tracker, struct function_counter *counter, uint32_t index);
/* It has no frame and no costs, but needs an ID. */
void tracker_pass_thunk(struct tracker *tracker, struct function_counter *thunk);
void tracker_note_slow_call(struct tracker *tracker, const struct local_frame *frame,
                            uint32_t index, uint64_t ns);
void tracker_note_stub_target(struct tracker *tracker, struct function_counter *stub,
                              struct function_counter *target);

static inline bool tracker_has_room(const struct tracker *tracker, const struct local_frame *top)
{
    return top < tracker->frames + MAX_LOCAL_FRAMES;
}

/* Whether the worker itself can make a tail call from here. */
static inline bool tracker_can_jump(const struct tracker *tracker, const struct local_frame *top)
{
    return top > tracker->frames && tracker_has_room(tracker, top) &&
           top->counter->role != ROLE_STACK_SWITCH && top->counter->role != ROLE_RESUME;
}

HOT void tracker_enter(struct tracker *tracker, struct local_frame *frame,
                       struct function_counter *counter, uint32_t index, uint64_t ns)
{
    frame->counter = counter;
    frame->index = index;
    frame->ns = ns;
    if (unlikely(!counter->entries++))
        tracker_touch(tracker, counter, index);
    counter->last_entry = index;
    counter->active++;
}

/* A frame's cost is its own, less what its callees take off. */
HOT void tracker_charge(const struct local_frame *frame, uint32_t instructions)
{
    frame->counter->self += instructions;
    frame[-1].counter->self -= instructions;
}

HOT void tracker_charge_time(const struct local_frame *frame, uint64_t duration)
{
    frame->counter->self_ns += duration;
    frame[-1].counter->self_ns -= duration;
}

/* Ends a frame, whose call counts in `site`. */
HOT void tracker_leave_at(struct tracker *tracker, const struct local_frame *frame,
                          struct pair_sums *site, uint32_t index, uint64_t ns)
{
    struct function_counter *counter = frame->counter;
    uint32_t instructions = index - frame->index;
    uint64_t rank = instructions;
    tracker_charge(frame, instructions);
    site->count++;
    site->instructions += instructions;
    bool is_outermost = !--counter->active;
    counter->total += instructions & -(uint32_t)is_outermost;
    counter->longest = MAX_OF(counter->longest, instructions);
    if (ns != frame->ns) {
        uint64_t duration = ns - frame->ns;
        tracker_charge_time(frame, duration);
        site->ns += duration;
        counter->total_ns += duration & -(uint64_t)is_outermost;
        counter->longest_ns = MAX_OF(counter->longest_ns, duration);
        rank = slowness(duration, instructions);
    }
    if (unlikely(rank > counter->slowness_to_beat))
        tracker_note_slow_call(tracker, frame, index, ns);
}

HOT struct pair_sums *tracker_call_site(struct tracker *tracker, const struct local_frame *frame,
                                        bool of_stub)
{
    return pair_sums_of(&tracker->sites, frame->call, &node_calls(frame->call)[of_stub],
                        frame->counter, false);
}

HOT void tracker_leave(struct tracker *tracker, const struct local_frame *frame, uint32_t index,
                       uint64_t ns)
{
    struct function_counter *counter = frame->counter;
    struct pair_sums *site =
        frame->form.shape.tails
            ? pair_sums_of(&tracker->sites, counter, &counter->tail_calls, frame[-1].counter, true)
            : tracker_call_site(tracker, frame, counter->when_called.shape.forwards);
    tracker_leave_at(tracker, frame, site, index, ns);
}

HOT struct local_frame *tracker_call(struct tracker *tracker, struct local_frame *top,
                                     struct node *call, struct function_counter *callee,
                                     uint32_t index, uint64_t ns)
{
    top++;
    top->call = call;
    __builtin_prefetch(node_calls(call), 1); /* for the return */
    top->form = callee->when_called;
    tracker_enter(tracker, top, callee, index, ns);
    return top;
}

/* Whether it has a call's frame with no tail frames over it, whose return the worker makes. */
HOT bool is_simple_call(struct frame_form form, bool of_stub)
{
    return !memcmp(&form, &(struct frame_form){{FRAME_CALL, 0, of_stub}, 1}, sizeof form);
}

HOT struct local_frame *tracker_return(struct tracker *tracker, struct local_frame *top,
                                       uint32_t index, uint64_t ns)
{
    for (unsigned tails = top->form.shape.tails; unlikely(tails); tails--)
        tracker_leave(tracker, top--, index, ns);
    tracker_leave_at(tracker, top, tracker_call_site(tracker, top, top->form.shape.forwards), index,
                     ns);
    return top - 1;
}

/* Every call of another module's function goes through a PLT stub, and on to where it went before.
 * That needs none of tracker_jump()'s cases. */
HOT bool tracker_is_at_known_stub(const struct tracker *tracker, const struct local_frame *top,
                                  const struct function_counter *target)
{
    return top->counter->stub_target == target && is_simple_call(top->form, true) &&
           target->role == ROLE_PLAIN && tracker_has_room(tracker, top);
}

HOT void tracker_pass_stub(struct tracker *tracker, struct local_frame *top,
                           struct function_counter *target, uint32_t index, uint64_t ns)
{
    tracker_leave_at(tracker, top, tracker_call_site(tracker, top, true), index, ns);
    top->form = target->when_called;
    tracker_enter(tracker, top, target, index, ns);
}

HOT struct local_frame *tracker_jump(struct tracker *tracker, struct local_frame *top,
                                     struct function_counter *target, uint32_t index, uint64_t ns)
{
    if (unlikely(target->role == ROLE_RETURN_THUNK)) {
        if (unlikely(!target->passed))
            tracker_pass_thunk(tracker, target);
        return top;
    }
    struct function_counter *from = top->counter;
    struct frame_shape shape = shape_after_jump(top->form.shape, from->role, target->role);
    bool returns_plainly = top->form.pops && target->when_called.pops;
    if (jump_replaces(top->form.shape)) {
        if (unlikely(from->stub_target != target) && from->is_plt_stub)
            tracker_note_stub_target(tracker, from, target);
        tracker_leave(tracker, top, index, ns);
    } else {
        top[1].call = top->call;
        top++;
    }
    top->form = (struct frame_form){shape, returns_plainly ? (uint8_t)(shape.tails + 1) : 0};
    tracker_enter(tracker, top, target, index, ns);
    return top;
}

/* Takes over the last frame of a full chain of tail calls from the stitcher. */
void tracker_adopt(struct tracker *tracker, struct function_counter *counter, uint32_t index,
                   uint64_t ns);

#endif
