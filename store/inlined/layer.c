#include "store/inlined/layer.h"

#include "store/inlined/history.h"
#include "store/replay/state.h"
#include "store/span.h"

struct inline_layer *layer_create(struct inline_view *view, struct replay *replay)
{
    struct inline_layer *layer = alloc_zeroed(1, sizeof *layer);
    layer->view = view;
    layer->replay = replay;
    return layer;
}

void layer_destroy(struct inline_layer *layer)
{
    if (!layer)
        return;
    vec_free(&layer->frames);
    vec_free(&layer->real);
    map_free_all(&layer->set_aside);
    alloc_free(layer);
}

static bool is_reported(const struct inline_layer *layer, const struct frame *frame)
{
    return !layer->outer->only_function || layer->outer->only_function == frame->function;
}

static void report_enter(const struct inline_layer *layer)
{
    if (layer->outer->enter && is_reported(layer, vec_last(&layer->frames)))
        layer->outer->enter(layer->outer->context, vec_last(&layer->frames));
}

static void pop(struct inline_layer *layer, const struct call *call)
{
    if (layer->outer->leave && is_reported(layer, vec_last(&layer->frames)))
        layer->outer->leave(layer->outer->context, vec_last(&layer->frames), call);
    layer->frames.count--;
}

struct call inlined_call(const struct inline_layer *layer, const struct frame *frame, size_t depth,
                         const struct host_state *end)
{
    const struct inlined_copy *copy = end->last->frames[layer->view->style].innermost;
    while (copy->depth > depth)
        copy = copy->parent;
    bool has_gap = layer->gap_index && frame->entry_index < layer->gap_index + !frame->entered;
    return (struct call){.index = frame->entry_index,
                         .end_index = end->index,
                         .instructions = end->clock - frame->entry_clock,
                         .ns = frame->entry_ns,
                         .duration_ns = frame->entry_ns ? end->ns - frame->entry_ns : 0,
                         .thread = layer->replay->chunk.thread,
                         .function = frame->function,
                         .caller = copy->caller ? copy->caller : end->function,
                         .kind = FRAME_INLINE,
                         .entered = frame->entered,
                         .complete = frame->entered && !has_gap,
                         .shortfall = has_gap ? SHORTFALL_GAP : SHORTFALL_TRACE_START,
                         .continued = frame->continued};
}

static struct host_state state_now(const struct inline_layer *layer, const struct real_frame *host)
{
    uint64_t index = replay_index(layer->replay);
    return (struct host_state){.last = host->last,
                               .after_gap = host->after_gap,
                               .changed = host->changed,
                               .clock = index - host->elsewhere,
                               .index = index,
                               .ns = layer->replay->ns,
                               .function = layer->frames.data[host->place].function};
}

/* `cut_short` is why the call is not complete, if its host's end tells. */
static void pop_inlined(struct inline_layer *layer, const struct real_frame *host,
                        enum shortfall cut_short)
{
    const struct frame *frame = vec_last(&layer->frames);
    if (layer->records ? !frame->row : !layer->outer->leave || !is_reported(layer, frame)) {
        layer->frames.count--;
        return;
    }
    struct host_state end = state_now(layer, host);
    struct call call = inlined_call(layer, frame, layer->frames.count - 1 - host->place, &end);
    if (call.complete && cut_short) {
        call.complete = false;
        call.shortfall = (uint8_t)cut_short;
    }
    if (layer->records)
        history_end_row(layer->history, frame->row, &call);
    pop(layer, frame->row ? NULL : &call);
}

/* Where it is not known how execution came, neither is whether a call begins. */
static bool knows_way(const struct inline_layer *layer, const struct real_frame *host,
                      const struct code_segment *to, uint64_t index)
{
    const struct frame *frame = &layer->frames.data[host->place];
    if (!host->last)
        return frame->entered && !host->after_gap &&
               (frame->entry_index == index || to->offset == host->plan->host->function->offset);
    return !host->after_gap || to == host->last->next[0] || to == host->last->next[1];
}

static void push_inlined(struct inline_layer *layer, const struct real_frame *host,
                         const struct inlined_copy *copy, unsigned kept, level_mask begun,
                         level_mask continued)
{
    if (copy_depth(copy) <= kept)
        return;
    push_inlined(layer, host, copy->parent, kept, begun, continued);
    *vec_add(&layer->frames) = (struct frame){.return_address = UNKNOWN,
                                              .entry_index = layer->index,
                                              .entry_ns = layer->replay->ns,
                                              .entry_clock = layer->index - host->elsewhere,
                                              .function = copy->function,
                                              .shape.kind = FRAME_INLINE,
                                              .entered = begun & level_of(copy),
                                              .continued = continued & level_of(copy)};
    report_enter(layer);
}

static void go_to(struct inline_layer *layer, struct real_frame *host,
                  const struct code_segment *to, uint64_t index)
{
    enum inline_style style = layer->view->style;
    const struct inlined_copy *from = host->last ? host->last->frames[style].innermost : NULL;
    const struct segment_frames *frames = &to->frames[style];
    bool known = knows_way(layer, host, to, index);
    level_mask begun = known && frames->in_call ? calls_begun(host->last, to, style) : 0;
    if (begun || from != frames->innermost) {
        unsigned kept = copy_depth(common_copy(from, frames->innermost));
        kept = begun ? MIN_OF(kept, (unsigned)__builtin_ctzll(begun)) : kept;
        layer->index = index;
        while (layer->frames.count > host->place + 1 + kept)
            pop_inlined(layer, host, SHORTFALL_UNKNOWN);
        push_inlined(layer, host, frames->innermost, kept, begun,
                     known ? ~begun : ~frames->in_call);
    }
    host->last = to;
    host->changed = true;
    host->after_gap = false;
}

/* Takes the segments of the execution at `index` that start before `end`. */
static void run_segments(struct inline_layer *layer, const struct block *block, uint64_t index,
                         uint64_t end)
{
    struct real_frame *host = layer->real.count ? vec_last(&layer->real) : NULL;
    if (!host || !host->plan || host->plan->host->function->id != block->function)
        return;
    __auto_type recent = &layer->recent_blocks[(uintptr_t)block / sizeof *block % RECENT_SLOTS];
    if (recent->block != block) {
        recent->block = block;
        recent->segments = plan_block(host->plan, block);
    }
    for (const struct block_segment *part = recent->segments;
         part && part->segment && index + part->first < end; part++)
        if (index + part->first >= layer->done_until)
            go_to(layer, host, part->segment, index + part->first);
    layer->done_until = MAX_OF(layer->done_until, end);
}

void layer_reach(struct inline_layer *layer, uint64_t index)
{
    const struct replay *replay = layer->replay;
    if (!replay->finished && !replay->paused)
        run_segments(layer, replay->node->placed.block, replay->index, index + 1);
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct inline_layer *layer = context;
    if (layer->outer->execute) {
        run_segments(layer, at->block, index, index + 1);
        layer->outer->execute(layer->outer->context, at, index, count);
    }
    run_segments(layer, at->block, index, index + count);
}

static struct real_frame *push_real(struct inline_layer *layer, const struct frame *frame)
{
    __auto_type recent = &layer->recent_plans[frame->function % RECENT_SLOTS];
    if (recent->function != frame->function) {
        recent->plan = view_plan(layer->view, frame->function);
        recent->function = frame->function;
    }
    *vec_add(&layer->real) = (struct real_frame){layer->frames.count, .plan = recent->plan};
    *vec_add(&layer->frames) = *frame;
    return vec_last(&layer->real);
}

/* A replay is much faster without `execute`, which only hosts need. */
static void follow_top(struct inline_layer *layer)
{
    bool in_host = layer->real.count && vec_last(&layer->real)->plan;
    layer->inner.execute = in_host || layer->outer->execute ? see_execute : NULL;
}

static void see_enter(void *context, const struct frame *frame)
{
    push_real(context, frame);
    follow_top(context);
    report_enter(context);
}

static enum shortfall why_host_ends(const struct inline_layer *layer, const struct frame *frame,
                                    const struct call *call)
{
    struct frame_row row = {.call.complete = true};
    struct error unused; /* the replay has read this row before */
    if (!call)
        (void)store_frame(layer->replay->store, frame->row, &row, &unused);
    call = call ? call : &row.call;
    if (call->moved || (!call->complete && call->shortfall == SHORTFALL_LOST_STACK))
        return SHORTFALL_LOST_STACK;
    return !call->complete &&
                   call->end_index ==
                       thread_end(store_thread(layer->replay->store, layer->replay->chunk.thread))
               ? SHORTFALL_TRACE_END
               : SHORTFALL_UNKNOWN;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct inline_layer *layer = context;
    const struct real_frame *host = vec_last(&layer->real);
    while (layer->frames.count > host->place + 1)
        pop_inlined(layer, host, why_host_ends(layer, frame, call));
    pop(layer, call);
    layer->real.count--;
    follow_top(layer);
}

/* A frame gets its row only after the chunk that enters it. */
static uint64_t key_of(const struct frame *frame)
{
    return map_hash(map_hash(frame->entry_index + 1) + frame->function) +
           (frame->entered || frame->continued ? 0 : frame->row);
}

void layer_set_aside(struct inline_layer *layer)
{
    vec_each (host, &layer->real) {
        if (!host->last)
            continue;
        const struct frame *frame = &layer->frames.data[host->place];
        size_t count = copy_depth(host->last->frames[layer->view->style].innermost);
        struct host_state *state = alloc_zeroed(1, sizeof *state + count * sizeof *frame);
        *state = state_now(layer, host);

        state->count = count;
        memcpy(state->frames, frame + 1, count * sizeof *frame);
        struct host_state *older = map_get(&layer->set_aside, key_of(frame));
        map_put(&layer->set_aside, key_of(frame), state);
        alloc_free(older);
    }
    layer->real.count = layer->frames.count = 0;
}

static void take_up_stack(struct inline_layer *layer)
{
    layer->real.count = layer->frames.count = 0;
    vec_each (frame, &layer->replay->stack.frames) {
        struct real_frame *host = push_real(layer, frame);
        if (!host->plan)
            continue;
        struct host_state *own = map_get(&layer->set_aside, key_of(frame));
        const struct host_state *state =
            own || layer->records
                ? own
                : history_state(layer->history, key_of(frame), layer->replay->chunk.ordinal);
        if (!state || state->function != frame->function)
            continue;
        if (own)
            own->resumed = true;
        *host = (struct real_frame){host->place,    host->plan,
                                    state->last,    state->after_gap,
                                    state->changed, layer->replay->index - state->clock};
        for (size_t i = 0; i < state->count; i++)
            *vec_add(&layer->frames) = state->frames[i];
    }
}

static void see_suspend(void *context)
{
    struct inline_layer *layer = context;
    if (layer->outer->suspend)
        layer->outer->suspend(layer->outer->context);
    layer_set_aside(layer);
}

static void see_resume(void *context)
{
    struct inline_layer *layer = context;
    take_up_stack(layer);
    follow_top(layer);
    if (layer->outer->resume)
        layer->outer->resume(layer->outer->context);
}

static void see_event(void *context, const struct event *event)
{
    struct inline_layer *layer = context;
    if (event_is_gap(event->kind))
        layer->gap_index = event->index;
    if (event_loses_path(event->kind) && layer->real.count)
        vec_last(&layer->real)->after_gap = vec_last(&layer->real)->changed = true;
    if (layer->outer->event)
        layer->outer->event(layer->outer->context, event);
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    const struct inline_layer *layer = context;
    layer->outer->time(layer->outer->context, index, tsc);
}

static void see_reach(void *context, const struct placed_block *at)
{
    const struct inline_layer *layer = context;
    layer->outer->reach(layer->outer->context, at);
}

static void see_wait(void *context, const struct wait *wait)
{
    const struct inline_layer *layer = context;
    layer->outer->wait(layer->outer->context, wait);
}

const struct replay_observer *layer_observe(struct inline_layer *layer,
                                            const struct replay_observer *observer)
{
    layer->outer = observer;
    layer->inner = (struct replay_observer){.context = layer,

                                            .event = see_event,
                                            .enter = see_enter,
                                            .leave = see_leave,
                                            .suspend = see_suspend,
                                            .resume = see_resume,
                                            .time = observer->time ? see_time : NULL,
                                            .reach = observer->reach ? see_reach : NULL,
                                            .wait = observer->wait ? see_wait : NULL};
    follow_top(layer);
    return &layer->inner;
}

bool layer_load(struct inline_layer *layer, struct error *error)
{
    const struct chunk_row *chunk = &layer->replay->chunk;
    layer->index = layer->done_until = 0;
    if (!layer->records) {
        layer->gap_index = 0;
        map_free_all(&layer->set_aside);
        if (!(layer->history = history_until(layer->view, chunk->thread, chunk->ordinal, error)))
            return false;
    }
    take_up_stack(layer);
    return true;
}
