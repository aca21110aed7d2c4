#include "indexer/derive/recoder.h"

#include "store/compress.h"

/* The index in the section. */
static uint64_t here(const struct recoder *recoder)
{
    return recoder->chunk.first_index + recoder->chunk.instructions - recoder->section_index;
}

static void begin_section(struct recoder *recoder)
{
    recoder->section_index = recoder->chunk.first_index + recoder->chunk.instructions;
    recoder->cpu = replay_cpu(recoder->replay);
    map_free(&recoder->targets);
    encoder_begin(&recoder->encoder, recoder->chunk.last_tsc, recoder->cpu);
}

void recoder_begin(struct recoder *recoder, const struct replay *replay, uint64_t index,
                   uint64_t tsc, size_t depth)
{
    *recoder = (struct recoder){.replay = replay,
                                .chunk = {.first_index = index, .first_tsc = tsc, .last_tsc = tsc},
                                .outer_frames = depth,
                                .in_gap = replay_in_gap(replay)};
    begin_section(recoder);
}

static void end_ops(struct recoder *recoder)
{
    buffer_varint(&recoder->ops, OP_END);
    encoder_mark(&recoder->encoder, here(recoder), MARK_LEAVE);
}

/* The copy lacks the gap that follows a slice, and arrivals at which nothing ran. */
static void follow_gap(struct recoder *recoder)
{
    if (recoder->from || recoder->in_gap == replay_in_gap(recoder->replay))
        return;
    recoder->in_gap = !recoder->in_gap;
    buffer_varint(&recoder->ops, OP_IN_GAP);
    buffer_varint(&recoder->ops, recoder->in_gap);
    end_ops(recoder);
}

void recoder_follow_wait(struct recoder *recoder)
{
    struct wait wait;
    bool waits = replay_wait_until(recoder->replay, UNKNOWN, &wait);
    if (recoder->from)
        return;
    buffer_varint(&recoder->ops, OP_WAITING);
    buffer_varint(&recoder->ops, waits ? 1U + wait.switched_out : 0);
    end_ops(recoder);
}

void recoder_end(struct recoder *recoder)
{
    follow_gap(recoder);
    streams_append(&recoder->streams, encoder_end(&recoder->encoder, here(recoder)));
}

void recoder_release(struct recoder *recoder)
{
    encoder_release(&recoder->encoder);
    streams_free(&recoder->streams);
    vec_free(&recoder->ops);
    map_free(&recoder->targets);
}

static void follow_cpu(struct recoder *recoder)
{
    if (recoder->cpu == replay_cpu(recoder->replay))
        return;
    recoder_end(recoder);
    begin_section(recoder);
}

static void write_target(struct recoder *recoder, const struct placed_block *at, bool lasts)
{
    size_t number = lasts ? map_get_number(&recoder->targets, (uintptr_t)at) : 0;
    if (number) {
        flow_write_target(&recoder->encoder.writer, (uint32_t)number);
        return;
    }
    number = encoder_new_target(&recoder->encoder, at->region, at->ip, at->block->isa);
    if (lasts)
        map_put_number(&recoder->targets, (uintptr_t)at, number);
}

static void arrive(struct recoder *recoder, const struct placed_block *at, bool lasts)
{
    const struct placed_block *from = recoder->from;
    struct flow_writer *writer = &recoder->encoder.writer;
    follow_cpu(recoder);
    encoder_reserve(&recoder->encoder, 2);
    recoder->from = NULL;
    if (!from) {
        recoder->in_gap = false;
        encoder_mark(&recoder->encoder, here(recoder), MARK_RESUME);
        write_target(recoder, at, lasts);
        return;
    }
    if (from->block->conditional) {
        flow_write_outcome(writer, recoder->taken);
        flow_flush(writer);
    }
    if (recoder->taken && from->block->flow == FLOW_RETURN)
        flow_align(writer);
    else if (recoder->taken && block_needs_target(from->block, from->ip, from->region))
        write_target(recoder, at, lasts);
}

static void cut(struct recoder *recoder)
{
    encoder_mark(&recoder->encoder, here(recoder), MARK_CUT);
}

void recoder_execute(struct recoder *recoder, const struct placed_block *at, unsigned count)
{
    arrive(recoder, at, true);
    recoder->chunk.instructions += count;
    struct replay_exit exit = replay_exit(recoder->replay);
    struct call_stack stack = replay_stack(recoder->replay);
    struct frame_shape top = stack.frames[stack.depth - 1].shape;
    recoder->outer_frames = MIN_OF(recoder->outer_frames, stack.depth);
    bool may_pop = (exit.taken && at->block->flow == FLOW_RETURN) || jump_replaces(top);
    if (exit.marked || (may_pop && stack.depth <= recoder->outer_frames + top.tails)) {
        cut(recoder);
        return;
    }
    recoder->from = at;
    recoder->taken = exit.taken;
}

void recoder_execute_part(struct recoder *recoder, const struct placed_block *at, unsigned count)
{
    arrive(recoder, at, false);
    recoder->chunk.instructions += count;
    cut(recoder);
}

void recoder_time(struct recoder *recoder, uint64_t tsc)
{
    if (tsc == recoder->chunk.last_tsc)
        return;
    follow_gap(recoder);
    recoder->chunk.last_tsc = tsc;
    if (recoder->from)
        time_write_step(&recoder->encoder.time, here(recoder), tsc);
    else
        encoder_mark_time(&recoder->encoder, here(recoder), tsc);
}

void recoder_event(struct recoder *recoder, const struct event *event)
{
    recoder_time(recoder, event->tsc);
    follow_cpu(recoder);
    struct event placed = *event;
    placed.index = here(recoder);
    encoder_event(&recoder->encoder, &placed);
    recoder->chunk.events++;
    recoder->in_gap |= event_loses_path(event->kind);
}

void recoder_enter(struct recoder *recoder, const struct frame *frame)
{
    if (recoder->from)
        return;
    buffer_push_op(&recoder->ops, frame);
    end_ops(recoder);
    recoder->outer_frames = replay_stack(recoder->replay).depth;
}

void recoder_leave(struct recoder *recoder, const struct call *call)
{
    if (recoder->from)
        return;
    if (call && call->entered && !call->complete)
        buffer_varint(&recoder->ops, OP_DOUBT);
    buffer_varint(&recoder->ops, OP_POP);
    buffer_varint(&recoder->ops, 1);
    end_ops(recoder);
}

void recoder_switch(struct recoder *recoder, uint64_t slot, uint64_t row)
{
    buffer_varint(&recoder->ops, OP_SWITCH);
    buffer_varint(&recoder->ops, slot);
    if (row != UNKNOWN)
        buffer_varint(&recoder->ops, row);
    end_ops(recoder);
    recoder->outer_frames = replay_stack(recoder->replay).depth;
}
