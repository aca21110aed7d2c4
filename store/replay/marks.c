/* What a chunk holds beside its path: sections, times, events and changes of place. */
#include "store/replay/state.h"

void time_move(struct replay *replay, uint64_t tsc)
{
    uint64_t ns = tsc == UNKNOWN ? 0 : clock_ns(&replay->store->clock, tsc);
    if (replay->lost && replay->ns && ns > replay->ns)
        replay->lost_ns += ns - replay->ns;
    replay->tsc = tsc;
    replay->ns = ns;
}

static bool set_time_silently(struct replay *replay, uint64_t tsc)
{
    replay->section_tsc = tsc;
    /* A section can start before the last one ended, as the clocks of two CPUs differ. */
    if (tsc == UNKNOWN || (replay->tsc != UNKNOWN && tsc <= replay->tsc))
        return false;
    time_move(replay, tsc);
    return true;
}

static void set_time(struct replay *replay, uint64_t tsc)
{
    uint64_t before = replay->ns;
    if (!set_time_silently(replay, tsc))
        return;
    if (unlikely(replay->pause.index == replay->index))
        report_wait(replay, before);
    if (replay->observer->time)
        replay->observer->time(replay->observer->context, replay->index, tsc);
}

static void next_time(struct replay *replay, uint64_t after)
{
    uint64_t distance = bytes_varint(&replay->time_places);
    replay->time_index = distance - 1 < MAX_CHUNK_INSTRUCTIONS ? after + distance : UNKNOWN;
}

void times_apply(struct replay *replay)
{
    while (replay->time_index <= replay->index) {
        set_time(replay, replay->section_tsc + bytes_varint(&replay->time_steps));
        next_time(replay, replay->time_index);
    }
}

bool times_apply_silently(struct replay *replay)
{
    bool changed = false;
    while (replay->time_index <= replay->index) {
        changed |=
            set_time_silently(replay, replay->section_tsc + bytes_varint(&replay->time_steps));
        next_time(replay, replay->time_index);
    }
    return changed;
}

bool marks_next(struct replay *replay)
{
    uint64_t end = replay->chunk.first_index + replay->chunk.instructions;
    uint64_t header = bytes_varint(&replay->marks);
    replay->mark = header & ((1 << MARK_BITS) - 1);
    replay->mark_index += header >> MARK_BITS;
    return (!replay->marks.overrun && replay->mark_index <= end) ||
           replay_corrupt(replay, "has a mark past its end");
}

static bool apply_event(struct replay *replay)
{
    uint64_t kind = bytes_varint(&replay->marks);
    struct event event = {.index = replay->index, .tsc = replay->tsc, .kind = kind & 0xff};
    event.ip = bytes_varint(&replay->marks) - 1;
    event.value = bytes_varint(&replay->marks) - 1;
    if (kind >= EVENT_KIND_END || !event_name(event.kind))
        return replay_corrupt(replay, "has an unknown event");
    if (event.kind == EVENT_INTERRUPT && event.value != UNKNOWN) {
        event.numbering = (uint8_t)(event.value >> 32);
        event.value = (uint32_t)event.value;
    }
    if (event_is_gap(event.kind)) {
        replay->gaps++;
        replay->lost |= event_loses_path(event.kind);
        replay->stack.doubtful = replay->stack.gapped = replay->stack.frames.count;
    }
    pause_meets_event(replay, event.kind);
    if (replay->observer->event)
        replay->observer->event(replay->observer->context, &event);
    return true;
}

static bool end_section(struct replay *replay)
{
    replay->node = NULL;
    replay->flow_bit = (replay->flow_bit + 7) & ~UINT64_C(7);
    replay->finished = !bytes_left(&replay->marks);
    bool whole = replay->index == replay->chunk.first_index + replay->chunk.instructions &&
                 replay->flow_bit == replay->flow_bits && !replay->time_steps.overrun &&
                 !bytes_left(&replay->time_steps) && !bytes_left(&replay->places) &&
                 !bytes_left(&replay->ops);
    return !replay->finished || whole || replay_corrupt(replay, "has streams of unequal length");
}

static void report_reach(const struct replay *replay)
{
    if (replay->observer->reach && replay->node && replay->mark_index == replay->index &&
        replay->mark != MARK_CUT)
        replay->observer->reach(replay->observer->context, &replay->node->placed);
}

static bool go_to_target(struct replay *replay)
{
    const struct replay_stack *stack = &replay->stack;
    if (!(replay->node = read_target(replay)))
        return false;
    return (stack->frames.count && (vec_last(&stack->frames)->function == replay->node->function ||
                                    replay->node->role == ROLE_RETURN_THUNK)) ||
           replay_corrupt(replay, "has a stack that does not fit its code");
}

static bool apply_mark(struct replay *replay)
{
    switch (replay->mark) {
    case MARK_SECTION:
        replay->targets.count = replay->regions.count = 0;
        passages_forget(replay);
        set_time(replay, bytes_varint(&replay->marks) - 1);
        replay->cpu = bytes_varint(&replay->marks) - 1;
        next_time(replay, replay->index);
        return true;
    case MARK_END:
        return end_section(replay);
    case MARK_CUT:
        replay->node = NULL;
        return true;
    case MARK_RESUME:
        return go_to_target(replay);
    case MARK_START:
        return stack_apply_ops(replay) && go_to_target(replay);
    case MARK_LEAVE:
        replay->node = NULL;
        return stack_apply_ops(replay);
    case MARK_EVENT:
        return apply_event(replay);
    default: {
        uint64_t before = replay->section_tsc == UNKNOWN ? 0 : replay->section_tsc;
        set_time(replay, before + bytes_varint(&replay->marks));
        return true;
    }
    }
}

bool marks_apply(struct replay *replay)
{
    report_reach(replay);
    while (!replay->finished && replay->mark_index == replay->index) {
        bool arrives = replay->mark == MARK_RESUME || replay->mark == MARK_START;
        replay->lost &= !arrives;
        if (!apply_mark(replay) || (!replay->finished && !marks_next(replay)))
            return false;
        if (arrives)
            report_reach(replay);
    }
    return true;
}

bool marks_apply_without_path(struct replay *replay)
{
    while (bytes_left(&replay->marks)) {
        if (!marks_next(replay))
            return false;
        while (replay->time_index <= replay->mark_index) {
            replay->index = replay->time_index;
            times_apply(replay);
        }
        replay->index = replay->mark_index;
        enum mark mark = replay->mark;
        replay->lost &= mark != MARK_RESUME && mark != MARK_START;
        if ((mark == MARK_SECTION || mark == MARK_EVENT || mark == MARK_TIME) &&
            !apply_mark(replay))
            return false;
    }
    return true;
}
