#include "indexer/derive/cut.h"

#include <inttypes.h>

#include "indexer/derive/recoder.h"

/* The stacks are followed until the first change that belongs to what comes after the span. Events
 * can still be the span's after that. */
enum phase { BEFORE, INSIDE, AFTER };

struct cutter {
    struct slice *slice;
    const struct span *span;
    struct thread_row thread; /* as far as it is written */
    uint64_t ordinal;
    uint64_t chunks_before; /* the source's, that give the slice none */
    enum phase phase;

    bool copies, recodes; /* the current chunk; neither until it has something for the slice */
    uint64_t opening_frame;
    struct recoder recoder;
    vec(uint64_t) slots; /* for each of the replay's, the new chunk's + 1, or 0 */
    uint64_t slot_count;
    bool has_stack; /* the new chunk's current stack is the replay's */
};

/* The new chunk's slot + 1 for the replay's current stack. */
static uint64_t *slot_of(struct cutter *cutter)
{
    size_t slot = replay_slot(cutter->slice->replay);
    while (cutter->slots.count <= slot)
        vec_push(&cutter->slots, 0);
    return &cutter->slots.data[slot];
}

static void open_slots(struct cutter *cutter)
{
    cutter->slots.count = 0;
    *slot_of(cutter) = cutter->slot_count = 1;
}

static void start_recoding(struct cutter *cutter, uint64_t tsc)
{
    if (cutter->recodes)
        return;
    struct slice *slice = cutter->slice;
    cutter->recodes = true;
    cutter->phase = cutter->phase == BEFORE ? INSIDE : cutter->phase;
    cutter->has_stack = cutter->phase == INSIDE;
    cutter->opening_frame = cutter->has_stack ? kept_frames_adopt(&slice->frames) : 0;
    open_slots(cutter);
    recoder_begin(&cutter->recoder, slice->replay, thread_end(&cutter->thread), tsc,
                  replay_stack(slice->replay).depth);
}

static void close_stacks(struct cutter *cutter, uint64_t index)
{
    if (cutter->phase != INSIDE)
        return;
    kept_frames_advance(&cutter->slice->frames, index);
    kept_frames_close(&cutter->slice->frames);
}

/* False from the first entry or switch at the span's end on. */
static bool goes_on(struct cutter *cutter)
{
    if (cutter->phase != AFTER && !cutter->copies &&
        replay_index(cutter->slice->replay) >= cutter->span->end) {
        close_stacks(cutter, cutter->span->end);
        cutter->phase = AFTER;
    }
    return cutter->phase != AFTER;
}

/* Instructions `skip` to `count` of a block. */
static void execute_part(struct cutter *cutter, const struct placed_block *at, unsigned skip,
                         unsigned count)
{
    while (skip < count) {
        struct placed_block part = *at;
        if (!(part.block = keep_rest_of_block(&cutter->slice->code, at->module, at->block, skip)))
            return;
        part.ip += part.block->offset - at->block->offset;
        unsigned step = MIN_OF(count - skip, part.block->count);
        recoder_execute_part(&cutter->recoder, &part, step);
        skip += step;
    }
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct cutter *cutter = context;
    const struct span *span = cutter->span;

    if (index + count <= span->first)
        return;
    start_recoding(cutter, replay_tsc(cutter->slice->replay));
    if (index < span->first || index + count >= span->end) {
        execute_part(cutter, at, (unsigned)(MAX_OF(index, span->first) - index), count);
        return;
    }
    keep_block(&cutter->slice->code, at->module, at->block);
    recoder_execute(&cutter->recoder, at, count);
}

static bool recodes_stack(const struct cutter *cutter)
{
    return cutter->recodes && cutter->phase == INSIDE;
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct cutter *cutter = context;
    if (!recodes_stack(cutter))
        return;
    if (index == cutter->span->end)
        recoder_follow_wait(&cutter->recoder);
    recoder_time(&cutter->recoder, tsc);
}

static void see_event(void *context, const struct event *event)
{
    struct cutter *cutter = context;
    if (cutter->copies || !span_has_event(cutter->span, event))
        return;
    start_recoding(cutter, event->tsc);
    if (cutter->phase == AFTER && cutter->has_stack) { /* later time is no function's */
        recoder_switch(&cutter->recoder, cutter->slot_count, 0);
        cutter->has_stack = false;
    }
    recoder_event(&cutter->recoder, event);
}

/* A call that starts with the span can come before the span's first event or instruction. */
static void adopt_early_call(struct cutter *cutter)
{
    struct call_stack stack = replay_stack(cutter->slice->replay);
    if (stack.depth && stack.frames[stack.depth - 1].entry_index >= cutter->span->first)
        kept_frames_adopt(&cutter->slice->frames);
}

static void see_enter(void *context, const struct frame *frame)
{
    struct cutter *cutter = context;
    if (!goes_on(cutter))
        return;
    kept_frames_enter(&cutter->slice->frames, frame);
    if (cutter->phase == BEFORE) {
        adopt_early_call(cutter);
        return;
    }
    keep_function(&cutter->slice->code, frame->function);
    if (cutter->recodes)
        recoder_enter(&cutter->recoder, frame);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame;
    struct cutter *cutter = context;
    if (cutter->phase != AFTER)
        kept_frames_leave(&cutter->slice->frames, call);
    if (recodes_stack(cutter))
        recoder_leave(&cutter->recoder, call);
}

static void see_suspend(void *context)
{
    struct cutter *cutter = context;
    if (goes_on(cutter))
        kept_frames_advance(&cutter->slice->frames, replay_index(cutter->slice->replay));
}

static void see_resume(void *context)
{
    struct cutter *cutter = context;
    struct kept_frames *frames = &cutter->slice->frames;
    if (cutter->phase == AFTER)
        return;
    kept_frames_resume(frames);
    if (cutter->phase == BEFORE) {
        adopt_early_call(cutter);
        return;
    }
    uint64_t *slot = slot_of(cutter), row = UNKNOWN;
    if (!*slot) {
        *slot = ++cutter->slot_count;
        row = kept_frames_adopt(frames);
    }
    if (cutter->recodes)
        recoder_switch(&cutter->recoder, *slot - 1, row);
}

static void add_chunk(struct cutter *cutter, struct chunk_row chunk, const struct buffer *payload,
                      const struct buffer *ops)
{
    struct thread_row *thread = &cutter->thread;
    chunk.id = ++cutter->slice->chunks;
    chunk.thread = thread->id;
    chunk.ordinal = cutter->ordinal++;
    write_chunk(cutter->slice->derivation->writer, &chunk, payload, ops);
    thread->instructions += chunk.instructions;
    thread->first_tsc = MIN_OF(thread->first_tsc, chunk.first_tsc);
    thread->last_tsc = chunk.last_tsc;
}

static bool write_copy(struct cutter *cutter, const struct chunk_row *chunk)
{
    struct derivation *derivation = cutter->slice->derivation;
    struct buffer packed = {0};
    size_t size;
    int found = store_chunk_data(derivation->source, chunk->id, &packed, &size, derivation->error);
    if (found == 1)
        add_chunk(cutter, *chunk, &(struct buffer){packed.data, size, 0},
                  &(struct buffer){packed.data + size, packed.count - size, 0});
    vec_free(&packed);
    return found == 1 ||
           (!found && store_damaged(derivation->source, derivation->error, "a chunk has no data"));
}

static void write_recoded(struct cutter *cutter)
{
    struct recoder *recoder = &cutter->recoder;
    struct buffer payload = {0}, ops = {0};
    recoder_end(recoder);
    pack_streams(&cutter->slice->compressor, &recoder->streams, &payload);
    pack(&cutter->slice->compressor, &recoder->ops, &ops);
    recoder->chunk.frame = cutter->opening_frame;
    add_chunk(cutter, recoder->chunk, &payload, &ops);
    vec_free(&payload);
    vec_free(&ops);
}

static bool lies_inside(const struct span *span, const struct chunk_row *chunk)
{
    const struct thread_row *thread = span->thread;
    bool from_start = span->first == thread->first_index &&
                      (span->from_tsc == UNKNOWN || span->from_tsc <= thread->first_tsc);
    bool to_end = span_is_whole(span) && from_start && span->to_tsc >= thread->last_tsc;
    return (from_start || chunk->first_index > span->first) &&
           (to_end || chunk->first_index + chunk->instructions < span->end);
}

static void open_chunk(struct cutter *cutter, const struct chunk_row *chunk)
{
    cutter->copies = lies_inside(cutter->span, chunk);
    cutter->recodes = false;
    kept_frames_load(&cutter->slice->frames);
    if (cutter->copies) {
        cutter->phase = INSIDE;
        open_slots(cutter);
        kept_frames_adopt(&cutter->slice->frames);
    } else if (cutter->phase == INSIDE) {
        start_recoding(cutter, chunk->first_tsc);
    }
}

/* If a chunk has one stack, the next chunk's opening stack shows what it did to the frames that
 * have rows. Returns 1 if so, 0 if it has to be replayed, or -1. */
static int skip_replay(struct cutter *cutter, const struct chunk_row *chunk)
{
    struct slice *slice = cutter->slice;
    struct derivation *derivation = slice->derivation;
    struct chunk_row next;
    int found = replay_switches_stacks(slice->replay)
                    ? 0
                    : store_chunk(derivation->source, chunk->thread, chunk->ordinal + 1, &next,
                                  derivation->error);
    if (found <= 0)
        return found;
    if (!replay_load(slice->replay, &next, derivation->error))
        return -1;
    kept_frames_pass_chunk(&slice->frames, chunk);
    return 1;
}

static bool cut_chunk(struct cutter *cutter, const struct chunk_row *chunk)
{
    struct slice *slice = cutter->slice;
    const struct span *span = cutter->span;
    struct error *error = slice->derivation->error;
    if (!replay_load(slice->replay, chunk, error))
        return false;
    open_chunk(cutter, chunk);
    if (!cutter->ordinal)
        cutter->chunks_before = chunk->ordinal;
    int skipped = cutter->copies ? skip_replay(cutter, chunk) : 0;
    if (skipped)
        return skipped > 0 && !slice->code.failed && write_copy(cutter, chunk) &&
               derivation_advance(slice->derivation, 0);

    struct replay_observer observer = {
        cutter,
        .execute = span->first < span->end && !cutter->copies ? see_execute : NULL,
        .event = see_event,
        .enter = see_enter,
        .leave = see_leave,
        .suspend = see_suspend,
        .resume = see_resume,
        .time = see_time};

    bool ok = replay_run(slice->replay, span->end, &observer, error);
    uint64_t index = replay_index(slice->replay);
    if (ok && !replay_finished(slice->replay) && index < span->end && observer.execute) {
        see_execute(cutter, replay_next_block(slice->replay), index, (unsigned)(span->end - index));
        index = span->end;
    }
    if (cutter->phase == BEFORE) /* for the calls that are adopted already */
        kept_frames_advance(&slice->frames, index);
    close_stacks(cutter, index);
    kept_frames_close(&slice->frames);
    ok = ok && !slice->code.failed && (!cutter->copies || write_copy(cutter, chunk));
    if (cutter->recodes) {
        if (replay_index(slice->replay) == span->end)
            recoder_follow_wait(&cutter->recoder);
        write_recoded(cutter);
        recoder_release(&cutter->recoder);
    }
    return ok && derivation_advance(slice->derivation, 0);
}

static bool cut_chunks(struct cutter *cutter)
{
    const struct span *span = cutter->span;
    struct store *source = cutter->slice->derivation->source;
    struct error *error = cutter->slice->derivation->error;
    uint32_t id = span->thread->id;
    struct chunk_row chunk;
    int found = span->first > span->thread->first_index
                    ? store_chunk_at(source, id, span->first - 1, &chunk, error)
                    : store_chunk(source, id, 0, &chunk, error);
    for (; found > 0 && chunk.first_index <= span->end;
         found = store_chunk(source, id, chunk.ordinal + 1, &chunk, error))
        if (!cut_chunk(cutter, &chunk))
            return false;
    return found >= 0 && (thread_end(&cutter->thread) == span->end ||
                          store_damaged(source, error, "no chunk holds instruction %s:%" PRIu64,
                                        span->thread->label, thread_end(&cutter->thread)));
}

bool cut_span(struct slice *slice, const struct span *span)
{
    struct cutter cutter = {slice, span, *span->thread,
                            .phase = span->first < span->end ? BEFORE : AFTER};
    struct thread_row *thread = &cutter.thread;
    thread->id = slice->threads + 1;
    thread->first_index = span->first;
    thread->instructions = 0;
    thread->first_tsc = thread->last_tsc = UNKNOWN;
    thread->life.recorded &= span->end == thread_end(span->thread); /* or it seems to block */
    slice->frames.span = span;
    bool ok = cut_chunks(&cutter);
    kept_frames_write(&slice->frames, thread->id);
    vec_free(&cutter.slots);
    if (ok && cutter.ordinal) {
        write_thread(slice->derivation->writer, thread);
        slice->threads++;
        vec_push(&slice->origins, (struct thread_origin){span->thread, cutter.chunks_before});
    }
    return ok;
}
