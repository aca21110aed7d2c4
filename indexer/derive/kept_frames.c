#include "indexer/derive/kept_frames.h"

struct kept_frame {
    struct frame_row row;
    bool in_source;
    bool matched;                              /* with a frame that replay has pushed */
    bool left;                                 /* inside the span */
    uint64_t instructions, end_index, last_ns; /* as far as it has been followed */
};

struct followed_frame {
    struct frame frame;
    uint64_t since; /* on its stack's clock */
    struct kept_frame *kept;
};

struct followed_stack {
    vec(struct followed_frame) frames;
    uint64_t clock, end_index, last_ns;
    bool adopted;
};

static struct followed_stack *current_stack(const struct kept_frames *frames)
{
    return &frames->stacks.data[frames->current];
}

static void forget_stacks(struct kept_frames *frames)
{
    vec_each (stack, &frames->stacks)
        vec_free(&stack->frames);
    vec_free(&frames->stacks);
}

void kept_frames_load(struct kept_frames *frames)
{
    forget_stacks(frames);
    frames->index = replay_index(frames->replay);
    kept_frames_resume(frames);
}

void kept_frames_resume(struct kept_frames *frames)
{
    frames->current = replay_slot(frames->replay);
    if (frames->current < frames->stacks.count)
        return;
    vec_push(&frames->stacks, (struct followed_stack){0});
    struct call_stack stack = replay_stack(frames->replay);
    for (size_t i = 0; i < stack.depth; i++)
        vec_push(&current_stack(frames)->frames, (struct followed_frame){.frame = stack.frames[i]});
}

void kept_frames_advance(struct kept_frames *frames, uint64_t index)
{
    struct followed_stack *stack = current_stack(frames);
    uint64_t tsc = replay_tsc(frames->replay);
    stack->clock += index - frames->index;
    stack->end_index = frames->index = index;
    stack->last_ns = tsc == UNKNOWN ? 0 : clock_ns(&frames->code->derivation->source->clock, tsc);
}

void kept_frames_enter(struct kept_frames *frames, const struct frame *frame)
{
    struct followed_stack *stack = current_stack(frames);
    uint64_t clock = stack->clock + replay_index(frames->replay) - frames->index;
    vec_push(&stack->frames, (struct followed_frame){*frame, clock, NULL});
}

static void account(const struct followed_stack *stack, const struct followed_frame *followed)
{
    struct kept_frame *kept = followed->kept;
    kept->instructions += stack->clock - followed->since;
    kept->end_index = MAX_OF(kept->end_index, stack->end_index);
    kept->last_ns = MAX_OF(kept->last_ns, stack->last_ns);
}

void kept_frames_leave(struct kept_frames *frames, const struct call *call)
{
    struct followed_stack *stack = current_stack(frames);
    const struct followed_frame *followed = &stack->frames.data[--stack->frames.count];
    struct kept_frame *kept = followed->kept;
    if (!kept)
        return;
    kept_frames_advance(frames, replay_index(frames->replay));
    account(stack, followed);
    kept->left = true;
    if (call && !kept->in_source)
        kept->row.call = *call;
}

/* A row that is kept can still be a pushed frame's: a stack that is rejoined is loaded again. */
static bool is_taken(const struct kept_frame *kept)
{
    return kept && (kept->matched || (kept->left && !kept->row.call.instructions));
}

static bool is_row_of(struct kept_frames *frames, uint64_t id, const struct frame *frame,
                      uint64_t parent, struct error *error)
{
    struct frame_row row;
    return store_frame(frames->code->derivation->source, id, &row, error) && row.parent == parent &&
           row.call.thread == frames->span->thread->id && row.call.index == frame->entry_index &&
           row.frame.function == frame->function &&
           row.frame.return_address == frame->return_address &&
           frame_flags(&row.frame) == frame_flags(frame) && !is_taken(map_get(&frames->by_row, id));
}

/* Replay does not know the row of a frame that it has pushed itself. 0 if there is none. */
static uint64_t find_row(struct kept_frames *frames, const struct frame *frame, uint64_t parent)
{
    struct derivation *derivation = frames->code->derivation;
    struct error absent;
    if (parent >= FIRST_PAGED_FRAME && is_row_of(frames, parent + 1, frame, parent, &absent))
        return parent + 1;
    if (parent && !((const struct kept_frame *)map_get(&frames->by_row, parent))->in_source)
        return 0;
    struct frame_keys keys = {0};
    struct frame_filter filter = {.function = frame->function,
                                  .thread = frames->span->thread->id,
                                  .first = frame->entry_index,
                                  .end = frame->entry_index + 1};
    frames->code->failed |=
        !store_list_frames(derivation->source, filter, &keys, derivation->error);
    uint64_t row = 0;
    for (size_t i = 0; !row && i < keys.count; i++)
        row = is_row_of(frames, keys.data[i].id, frame, parent, &absent) ? keys.data[i].id : 0;
    vec_free(&keys);
    return row;
}

static struct kept_frame *keep_frame(struct kept_frames *frames, const struct frame *frame,
                                     uint64_t parent, size_t depth)
{
    struct derivation *derivation = frames->code->derivation;
    uint64_t row = frame->row ? frame->row : find_row(frames, frame, parent);
    struct kept_frame *kept = map_get(&frames->by_row, row);
    if (kept) {
        kept->matched |= !frame->row;
        return kept;
    }
    kept = arena_alloc(&frames->arena, sizeof *kept);
    kept->in_source = row;
    kept->matched = !frame->row;
    kept->row = (struct frame_row){
        *frame, parent,
        .call = {.index = frame->entry_index, .ns = frame->entry_ns, .function = frame->function}};
    if (!row)
        kept->row.frame.row = row = next_frame_id(&frames->ids, depth, frame);
    else if (!frames->code->failed)
        frames->code->failed = !store_frame(derivation->source, row, &kept->row, derivation->error);
    keep_function(frames->code, frame->function);
    map_put(&frames->by_row, row, kept);
    return kept;
}

static uint64_t give_rows(struct kept_frames *frames, struct followed_stack *stack)
{
    struct followed_frame *all = stack->frames.data;
    size_t depth = stack->frames.count;
    while (depth && !all[depth - 1].kept)
        depth--;
    uint64_t row = depth ? all[depth - 1].kept->row.frame.row : 0;
    for (; depth < stack->frames.count; depth++) {
        all[depth].kept = keep_frame(frames, &all[depth].frame, row, depth);
        row = all[depth].kept->row.frame.row;
        if (depth)
            keep_call_site(frames->code, frames->span->thread, all[depth - 1].frame.function,
                           all[depth].frame.return_address);
    }
    return row;
}

uint64_t kept_frames_adopt(struct kept_frames *frames)
{
    current_stack(frames)->adopted = true;
    return give_rows(frames, current_stack(frames));
}

void kept_frames_close(struct kept_frames *frames)
{
    vec_each (stack, &frames->stacks) {
        if (!stack->adopted)
            continue;
        give_rows(frames, stack);
        vec_each (followed, &stack->frames)
            account(stack, followed);
    }
    forget_stacks(frames);
}

void kept_frames_pass_chunk(struct kept_frames *frames, const struct chunk_row *chunk)
{
    struct followed_stack *stack = current_stack(frames);
    struct call_stack next = replay_stack(frames->replay);
    const struct clock *clock = &frames->code->derivation->source->clock;
    while (stack->frames.count > next.depth ||
           (stack->frames.count &&
            vec_last(&stack->frames)->frame.row != next.frames[stack->frames.count - 1].row)) {
        struct kept_frame *kept = stack->frames.data[--stack->frames.count].kept;
        const struct call *call = &kept->row.call;
        kept->instructions += MAX_OF(call->end_index, chunk->first_index) - chunk->first_index;
        kept->end_index = call->end_index;
        kept->last_ns = call->ns + call->duration_ns;
        kept->left = true;
    }
    while (stack->frames.count < next.depth) {
        const struct frame *frame = &next.frames[stack->frames.count];
        vec_push(&stack->frames,
                 (struct followed_frame){*frame, frame->entry_index - chunk->first_index, NULL});
    }
    stack->clock = chunk->instructions;
    stack->end_index = chunk->first_index + chunk->instructions;
    stack->last_ns = chunk->last_tsc == UNKNOWN ? 0 : clock_ns(clock, chunk->last_tsc);
    kept_frames_close(frames);
}

static bool ends_in_span(const struct kept_frame *kept, const struct span *span)
{
    const struct call *call = &kept->row.call;
    return kept->left || (kept->in_source && !call->complete && call->end_index <= span->end &&
                          (call->end_index < span->end || span->end == thread_end(span->thread)));
}

static void cut_at_end(struct kept_frame *kept)
{
    struct call *call = &kept->row.call;
    bool ran_throughout = kept->in_source && call->instructions == call->end_index - call->index;
    call->end_index = MAX_OF(kept->end_index, call->index);
    call->instructions = ran_throughout ? call->end_index - call->index : kept->instructions;
    call->duration_ns = call->ns ? MAX_OF(kept->last_ns, call->ns) - call->ns : 0;
    if (call->shortfall != SHORTFALL_TRACE_START)
        call->shortfall = SHORTFALL_TRACE_END;
    call->complete = call->moved = false;
}

static int compare_ids(const void *left, const void *right)
{
    const struct kept_frame *const *a = left, *const *b = right;
    return ORDER_OF((*a)->row.frame.row, (*b)->row.frame.row);
}

void kept_frames_write(struct kept_frames *frames, uint32_t thread)
{
    struct writer *writer = frames->code->derivation->writer;
    vec(struct kept_frame *) all = {0};
    map_each (entry, &frames->by_row)
        vec_push(&all, entry->value);
    vec_sort(&all, compare_ids); /* so that each page is written once */
    vec_each (item, &all) {
        struct kept_frame *kept = *item;
        struct call *call = &kept->row.call;
        if (call->moved || !ends_in_span(kept, frames->span))
            cut_at_end(kept);
        if (call->index < frames->span->first) {
            call->complete = false;
            call->shortfall = SHORTFALL_TRACE_START;
        }
        call->thread = thread;
        write_frame(writer, &kept->row);
    }
    write_pending_frames(writer);
    vec_free(&all);
    forget_stacks(frames);
    map_free(&frames->by_row);
    arena_free(&frames->arena);
}
