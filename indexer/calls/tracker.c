#include "indexer/calls/tracker.h"

#include <stdatomic.h>

void tracker_begin(struct tracker *tracker, struct call_log *log)
{
    tracker->log = log;
    tracker->top = tracker->frames;
    tracker->frames[0].counter = &tracker->base;
    tracker->handed = (struct handover){0};
    tracker->piece++;
    pair_counts_start(&tracker->sites);
}

void tracker_release(struct tracker *tracker)
{
    vec_free(&tracker->touched);
    pair_counts_release(&tracker->sites);
}

void tracker_touch(struct tracker *tracker, struct function_counter *counter, uint32_t index)
{
    vec_push(&tracker->touched, counter);
    counter->first_entry = index;
    /* Calls of another piece may be committed later than this one's, and so lose ties to them. */
    if (counter->piece != tracker->piece) {
        counter->piece = tracker->piece;
        counter->stub_target = NULL;
        counter->slowness_to_beat = counter->committed_slowness;
        counter->has_slowest = false;
    }
}

void tracker_pass_thunk(struct tracker *tracker, struct function_counter *thunk)
{
    thunk->passed = true;
    vec_push(&tracker->touched, thunk);
}

void tracker_note_slow_call(struct tracker *tracker, const struct local_frame *frame,
                            uint32_t index, uint64_t ns)
{
    struct function_counter *counter = frame->counter;
    counter->committed_slowness =
        atomic_load_explicit(&counter->function->slowness_to_beat, memory_order_relaxed);
    counter->slowness_to_beat = MAX_OF(counter->slowness_to_beat, counter->committed_slowness);
    if (slowness(ns - frame->ns, index - frame->index) <= counter->slowness_to_beat)
        return;
    if (!counter->has_slowest)
        memset(counter->slowest, 0, sizeof counter->slowest);
    counter->has_slowest = true;
    struct slow_call call = {.function = counter->function,
                             .caller = frame[-1].counter->function,
                             .ns = frame->ns,
                             .duration_ns = ns - frame->ns,
                             .index = frame->index,
                             .instructions = index - frame->index,
                             .kind = frame->form.shape.kind};
    vec_push(&tracker->log->calls, call);
    uint64_t rank = slowness_to_beat(call.duration_ns, call.instructions);
    size_t at = SLOWEST_CALLS_KEPT - 1;
    for (; at && counter->slowest[at - 1] < rank; at--)
        counter->slowest[at] = counter->slowest[at - 1];
    counter->slowest[at] = rank;
    counter->slowness_to_beat =
        MAX_OF(counter->slowness_to_beat, counter->slowest[SLOWEST_CALLS_KEPT - 1]);
}

void tracker_note_stub_target(struct tracker *tracker, struct function_counter *stub,
                              struct function_counter *target)
{
    stub->stub_target = target;
    vec_push(&tracker->log->stubs, (struct stub_target){stub->function, target->function});
}

void tracker_adopt(struct tracker *tracker, struct function_counter *counter, uint32_t index,
                   uint64_t ns)
{
    struct local_frame *frame = ++tracker->top;
    tracker->has_adopted = true;
    *frame = (struct local_frame){.form.shape = {FRAME_TAIL, MAX_TAIL_CHAIN, false}};
    tracker_enter(tracker, frame, counter, index, ns);
}

static void hand_over_frames(struct tracker *tracker, uint32_t index, uint64_t ns)
{
    for (const struct local_frame *frame = tracker->frames + 1; frame <= tracker->top; frame++) {
        uint64_t return_address = frame->form.shape.tails ? UNKNOWN : node_end(frame->call);
        tracker_charge(frame, index - frame->index);
        tracker_charge_time(frame, ns - frame->ns);
        vec_push(&tracker->log->frames,
                 (struct handed_frame){frame->counter->function, return_address, frame->ns,
                                       frame->index, frame->form.shape});
    }
    tracker->top = tracker->frames;
}

static void log_site(struct tracker *tracker, const struct function_counter *caller,
                     const struct function_counter *callee, uint64_t return_address,
                     struct pair_sums *sums)
{
    if (!sums->count)
        return;
    vec_push(&tracker->log->sites,
             (struct site_cost){caller->function, callee->function, return_address,
                                sums->instructions, sums->ns, (uint32_t)sums->count});
    *sums = (struct pair_sums){.partner = sums->partner};
}

static void log_calls(struct tracker *tracker, const struct node *call, struct pair_sums *sums)
{
    const struct node_place *place = node_place(call);
    log_site(tracker, call->counter, sums->partner, place->ip + place->size, sums);
}

void tracker_log_calls_of(struct tracker *tracker, struct node *call)
{
    log_calls(tracker, call, &node_calls(call)[0]);
    log_calls(tracker, call, &node_calls(call)[1]);
}

void tracker_log_sites(struct tracker *tracker)
{
    vec_each (used, &tracker->sites.used) {
        struct pair_count *pair = &tracker->sites.pairs[*used];
        if (pair->is_tail_call)
            log_site(tracker, pair->sums.partner, pair->owner, UNKNOWN, &pair->sums);
        else
            log_calls(tracker, pair->owner, &pair->sums);
    }
    pair_counts_clear(&tracker->sites);
    tracker->has_adopted = false;
}

static void hand_over_costs(struct tracker *tracker)
{
    vec_each (touched, &tracker->touched) {
        struct function_counter *counter = *touched;
        vec_push(&tracker->log->costs,
                 (struct function_cost){counter->function, counter->entries, counter->first_entry,
                                        counter->last_entry, counter->self, counter->total,
                                        counter->longest, counter->self_ns, counter->total_ns,
                                        counter->longest_ns});
        log_site(tracker, counter->tail_calls.partner, counter, UNKNOWN, &counter->tail_calls);
        memset(counter, 0, offsetof(struct function_counter, piece));
        counter->self_ns = counter->total_ns = counter->longest_ns = 0;
        counter->passed = false;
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
    uint32_t first_site = (uint32_t)log->sites.count;
    hand_over_frames(tracker, index, ns);
    hand_over_costs(tracker);
    if (tracker->has_adopted)
        tracker_log_sites(tracker);
    *handed = (struct handover){.costs = part_after(handed->costs, log->costs.count),
                                .frames = part_after(handed->frames, log->frames.count),
                                .calls = part_after(handed->calls, log->calls.count),
                                .stubs = part_after(handed->stubs, log->stubs.count),
                                .sites = {first_site, (uint32_t)log->sites.count},
                                .covered = 0 - tracker->base.self,
                                .covered_ns = 0 - tracker->base.self_ns};
    tracker->base = (struct function_counter){0};
    vec_push(&log->steps, (struct step){STEP_HANDOVER, index, ns, .handover = *handed});
}

struct step *tracker_step(struct tracker *tracker, enum step_kind kind, uint32_t index, uint64_t ns)
{
    tracker_hand_over(tracker, index, ns);
    vec_push(&tracker->log->steps, (struct step){.kind = kind, .index = index, .ns = ns});
    return vec_last(&tracker->log->steps);
}
