/* Follows what a thread does between two instructions, to tell which time is a wait. */
#include "store/replay/state.h"

static struct wait_place place_in(const struct replay_node *node, unsigned instruction)
{
    const struct block *block = node->placed.block;
    return (struct wait_place){block->offset, node->placed.module, block->function, block->isa,
                               (uint8_t)MIN_OF(instruction, block->count - 1U)};
}

void pause_at_cut(struct replay *replay, const struct replay_node *node, unsigned count)
{
    replay->pause = (struct pause_state){replay->index, .place = place_in(node, count)};
    wait_meter_run(&replay->pause.meter, count == node->count ? node->placed.block : NULL);
}

void pause_meets_event(struct replay *replay, enum event_kind kind)
{
    if (!event_concerns_wait(kind))
        return;
    pause_move(&replay->pause, replay->index);
    wait_meter_event(&replay->pause.meter, kind);
    if (replay->node)
        replay->pause.place = place_in(replay->node, 0);
}

void pause_set_waiting(struct replay *replay, uint64_t how)
{
    struct wait_meter *meter = &replay->pause.meter;
    pause_move(&replay->pause, replay->index);
    meter->switched_out = how == 2;
    meter->trapped |= how == 1;
    if (meter->trapped && !meter->switched_out)
        meter->disabled = how == 1;
}

static bool find_wait(const struct replay *replay, uint64_t from_ns, uint64_t to_ns,
                      struct wait *wait)
{
    const struct pause_state *pause = &replay->pause;
    if (pause->index != replay->index || !wait_meter_waits(&pause->meter) || replay->lost ||
        !from_ns || from_ns >= to_ns)
        return false;
    *wait = (struct wait){from_ns, to_ns, .switched_out = pause->meter.switched_out};
    if (replay->stack.frames.count &&
        vec_last(&replay->stack.frames)->function == pause->place.function)
        wait->place = pause->place;
    return true;
}

void report_wait(const struct replay *replay, uint64_t from_ns)
{
    struct wait wait;
    if (replay->observer->wait && find_wait(replay, from_ns, replay->ns, &wait))
        replay->observer->wait(replay->observer->context, &wait);
}

bool replay_wait_until(const struct replay *replay, uint64_t ns, struct wait *wait)
{
    return find_wait(replay, replay->ns, ns, wait);
}
