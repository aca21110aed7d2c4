/* Loads a chunk, and runs it from mark to mark. */
#include <inttypes.h>

#include "store/inlined/layer.h"
#include "store/replay/state.h"

enum { MAX_GRAPH_BYTES = 64 << 20 };

struct replay *replay_create(struct store *store)
{
    struct replay *replay = alloc_zeroed(1, sizeof *replay);
    replay->store = store_base(store);
    replay->layer = store->view ? layer_create(store->view, replay) : NULL;
    replay->finished = true;
    return replay;
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    layer_destroy(replay->layer);
    graph_clear(replay);
    stacks_clear(replay);
    compressor_release(&replay->compressor);
    streams_free(&replay->streams);
    vec_free(&replay->op_bytes);
    vec_free(&replay->packed);
    vec_free(&replay->targets);
    vec_free(&replay->regions);
    alloc_free(replay->steps);
    alloc_free(replay->passages);
    alloc_free(replay);
}

void replay_watch(struct replay *replay, const struct map *blocks)
{
    if (replay->watched != blocks)
        graph_clear(replay);
    replay->watched = blocks;
}

void replay_number_modules(struct replay *replay, module_numbering *number, const void *context)
{
    replay->number_module = number;
    replay->numbering_context = context;
}

bool replay_corrupt(struct replay *replay, const char *problem)
{
    return store_damaged(replay->store, replay->error, "chunk %" PRIu64 " %s", replay->chunk.id,
                         problem);
}

static bool fetch_chunk(struct replay *replay, size_t *payload_size)
{
    int found = store_chunk_data(replay->store, replay->chunk.id, &replay->packed, payload_size,
                                 replay->error);
    return found == 1 || (!found && replay_corrupt(replay, "has no data"));
}

/* Unpacks the streams from `first` on. */
static bool unpack_chunk(struct replay *replay, enum stream first)
{
    size_t payload_size = 0;
    if (!fetch_chunk(replay, &payload_size))
        return false;
    struct bytes ops = bytes_of(replay->packed.data, replay->packed.count);
    struct bytes payload = bytes_slice(&ops, payload_size);
    return (chunk_checksum(&replay->chunk, payload, ops) == replay->chunk.checksum &&
            unpack_streams(&replay->compressor, payload, first, &replay->streams) &&
            unpack(&replay->compressor, &ops, &replay->op_bytes)) ||
           replay_corrupt(replay, "fails its check");
}

static struct bytes stream_bytes(const struct replay *replay, enum stream stream)
{
    return bytes_of(replay->streams.of[stream].data, replay->streams.of[stream].count);
}

static bool load_streams(struct replay *replay, const struct chunk_row *chunk, enum stream first,
                         struct error *error)
{
    if (chunk->thread != replay->chunk.thread || chunk->ordinal != replay->chunk.ordinal + 1) {
        replay->lost = false;
        replay->lost_ns = 0;
        replay->pause = (struct pause_state){0};
    }
    replay->ns_before_load = replay->ns;
    replay->chunk = *chunk;
    replay->error = error;
    replay->finished = true;
    replay->node = NULL;
    replay->targets.count = replay->regions.count = 0;
    stacks_start_over(replay);
    if (replay->nodes.total > MAX_GRAPH_BYTES)
        graph_clear(replay);
    if (!unpack_chunk(replay, first))
        return false;

    replay->flow = replay->streams.of[STREAM_FLOW].data;
    replay->flow_bit = 0;
    replay->flow_bits = replay->streams.of[STREAM_FLOW].count * 8;
    replay->places = stream_bytes(replay, STREAM_PLACES);
    replay->marks = stream_bytes(replay, STREAM_MARKS);
    replay->time_places = stream_bytes(replay, STREAM_TIME_PLACES);
    replay->time_steps = stream_bytes(replay, STREAM_TIME_STEPS);
    replay->ops = bytes_of(replay->op_bytes.data, replay->op_bytes.count);
    replay->index = replay->mark_index = chunk->first_index;
    time_move(replay, chunk->first_tsc);
    replay->section_tsc = replay->time_index = replay->cpu = UNKNOWN;
    return true;
}

bool replay_load(struct replay *replay, const struct chunk_row *chunk, struct error *error)
{
    path_start_over(replay);
    replay->finished =
        !(progress_advance(&replay->store->progress, chunk->instructions, error) &&
          load_streams(replay, chunk, STREAM_FLOW, error) && stack_load(replay, chunk->frame) &&
          marks_next(replay) && (!replay->layer || layer_load(replay->layer, error)));
    return !replay->finished;
}

bool replay_times(struct replay *replay, const struct chunk_row *chunk,
                  const struct replay_observer *observer, struct error *error)
{
    replay->observer = observer;
    return progress_advance(&replay->store->progress, 0, error) &&
           load_streams(replay, chunk, STREAM_MARKS, error) && marks_apply_without_path(replay);
}

static bool run(struct replay *replay, uint64_t stop)
{
    const struct replay_observer *observer = replay->observer;
    for (;;) {
        if (replay->mark_index == replay->index && !marks_apply(replay))
            return false;
        if (replay->finished)
            return true;
        if (!replay->node)
            return replay_corrupt(replay, "executes at no place");
        if ((!observer->execute || observer->batch) && !path_run(replay, stop))
            return false;

        const struct replay_node *node = replay->node;
        uint64_t end = MIN_OF(replay->index + node->count, replay->mark_index);
        if (end > stop || replay->paused)
            return true;
        bool cut = end == replay->mark_index && replay->mark == MARK_CUT;
        if (!cut && end - replay->index < node->count)
            return replay_corrupt(replay, "has a mark inside a block");
        unsigned count = (unsigned)(end - replay->index);
        if (observer->execute)
            observer->execute(observer->context, &node->placed, replay->index, count);
        if (node->is_watched && observer->watched)
            observer->watched(observer->context, &node->placed, replay->index, count);
        if (observer->digest && count == node->count)
            digest_add(observer->digest, node, end);
        replay->index = end;
        if (cut)
            pause_at_cut(replay, node, count);
        if (replay->time_index <= end)
            times_apply(replay);
        if (!cut && !path_transfer(replay))
            return false;
    }
}

bool replay_run(struct replay *replay, uint64_t index, const struct replay_observer *observer,
                struct error *error)
{
    static const struct replay_observer nobody;
    replay->observer = observer ? observer : &nobody;
    replay->error = error;
    replay->paused = false;
    if (replay->layer)
        replay->observer = layer_observe(replay->layer, replay->observer);
    report_wait(replay, replay->ns_before_load);
    replay->ns_before_load = 0;
    if (!run(replay, index)) {
        replay->finished = true;
        return false;
    }
    if (replay->layer)
        layer_reach(replay->layer, index);
    return true;
}

void replay_pause(struct replay *replay)
{
    replay->paused = true;
}

bool replay_finished(const struct replay *replay)
{
    return replay->finished;
}

uint64_t replay_index(const struct replay *replay)
{
    return replay->layer ? MAX_OF(replay->index, replay->layer->index) : replay->index;
}

uint64_t replay_execution_index(const struct replay *replay)
{
    return replay->index;
}

uint64_t replay_tsc(const struct replay *replay)
{
    return replay->tsc;
}

bool replay_in_gap(const struct replay *replay)
{
    return replay->lost;
}

uint64_t replay_lost_ns(const struct replay *replay)
{
    return replay->lost_ns;
}

uint64_t replay_cpu(const struct replay *replay)
{
    return replay->cpu;
}

struct call_stack replay_stack(const struct replay *replay)
{
    if (replay->layer)
        return call_stack_of(replay->layer->frames.data, replay->layer->frames.count);
    return call_stack_of(replay->stack.frames.data, replay->stack.frames.count);
}

size_t replay_slot(const struct replay *replay)
{
    return replay->slot;
}

struct replay_exit replay_exit(const struct replay *replay)
{
    const struct replay_node *node = replay->node;
    bool marked = replay->mark_index <= replay->index + node->count;
    return (struct replay_exit){marked, marked && replay->mark == MARK_CUT,
                                node->outcomes ? peek_outcomes(replay, replay->flow_bit) & 1
                                               : node->flow != FLOW_NEXT};
}

const struct placed_block *replay_next_block(const struct replay *replay)
{
    return replay->node ? &replay->node->placed : NULL;
}
