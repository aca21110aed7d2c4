#include "store/counts/function_tally.h"

static bool ranks_before(const struct call *a, const struct call *b)
{
    if (call_is_slower(a, b) || call_is_slower(b, a))
        return call_is_slower(a, b);
    return a->thread != b->thread ? a->thread < b->thread : a->index < b->index;
}

void slowest_calls_offer(struct slowest_calls *slowest, const struct call *call)
{
    struct call *calls = slowest->calls;
    if (slowest->count < SLOWEST_CALLS_KEPT)
        slowest->count++;
    else if (!ranks_before(call, &calls[SLOWEST_CALLS_KEPT - 1]))
        return;
    size_t at = slowest->count - 1;
    for (; at && ranks_before(call, &calls[at - 1]); at--)
        calls[at] = calls[at - 1];
    calls[at] = *call;
}

/* Charges what has passed to the innermost frame. */
HOT void charge_since(struct function_tally *tally, struct reading before)
{
    const struct reading *now = &tally->meter.now;
    if (!tally->stack.count)
        return;
    struct function_part *part = &(*vec_last(&tally->stack))->part;
    part->costs.self_instructions += now->index - before.index;
    part->costs.self_ns += now->ns - before.ns;
    part->stretch.running_mask |= now->index > before.index ? tally->chunk_bit : 0;
}

static void advance(struct function_tally *tally)
{
    struct reading before = tally->meter.now;
    meter_advance(&tally->meter, tally->replay, &tally->store->clock, UNKNOWN);
    charge_since(tally, before);
}

HOT void push(struct function_tally *tally, const struct frame *frame, bool is_call)
{
    struct function_account *account = map_get(&tally->accounts, frame->function);
    if (unlikely(!account))
        map_put(&tally->accounts, frame->function,
                account = arena_alloc(&tally->arena, sizeof *account));
    if (unlikely(!account->part.function)) {
        account->part.function = frame->function;
        vec_push(&tally->touched, account);
    }
    if (!account->frames++)
        account->since = tally->meter.now;
    vec_push(&tally->stack, account);
    if (!is_call || !frame->entered)
        return;
    struct stretch_row *row = &account->part.stretch.row;
    if (!row->entries++)
        row->first_index = frame->entry_index;
    row->last_index = frame->entry_index;
    row->chunk_mask |= tally->chunk_bit;
}

HOT struct function_account *pop(struct function_tally *tally)
{
    struct function_account *account = tally->stack.data[--tally->stack.count];
    if (!--account->frames) {
        account->part.costs.total_instructions += tally->meter.now.index - account->since.index;
        account->part.costs.total_ns += tally->meter.now.ns - account->since.ns;
    }
    return account;
}

static void see_enter(void *context, const struct frame *frame)
{
    advance(context);
    push(context, frame, true);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame;
    advance(context);
    struct function_account *account = pop(context);
    if (!call || !call->entered)
        return;
    struct stretch_row *row = &account->part.stretch.row;
    row->max_instructions = MAX_OF(row->max_instructions, call->instructions);
    row->max_ns = MAX_OF(row->max_ns, call->duration_ns);
    if (call->complete)
        slowest_calls_offer(&account->slowest, call);
}

/* No time in a batch is a gap's. */
HOT void advance_in_batch(struct function_tally *tally, uint64_t index, uint64_t ns)
{
    struct cost_meter *meter = &tally->meter;
    struct reading before = meter->now;
    meter->now = (struct reading){index, before.ns + (meter->ns ? ns - meter->ns : 0)};
    meter->ns = ns;
    charge_since(tally, before);
}

HOT void enter_in_batch(struct function_tally *tally, uint32_t function, uint64_t index,
                        uint64_t ns)
{
    advance_in_batch(tally, index, ns);
    push(tally, &(struct frame){.entry_index = index, .function = function, .entered = true}, true);
}

HOT void leave_in_batch(struct function_tally *tally, const struct replay_step *step)
{
    advance_in_batch(tally, step->index, step->ns);
    struct function_account *account = pop(tally);
    struct stretch_row *row = &account->part.stretch.row;
    const struct call *last = &account->slowest.calls[SLOWEST_CALLS_KEPT - 1];
    uint64_t instructions = step->index - step->entry_index;
    uint64_t duration = step->entry_ns ? step->ns - step->entry_ns : 0;
    row->max_instructions = MAX_OF(row->max_instructions, instructions);
    row->max_ns = MAX_OF(row->max_ns, duration);
    /* A worker meets calls in the order of their threads, so the earlier wins a tie. */
    if (likely(duration < last->duration_ns ||
               (duration == last->duration_ns && instructions <= last->instructions)))
        return;
    slowest_calls_offer(&account->slowest,
                        &(struct call){step->entry_index, step->index, instructions, step->entry_ns,
                                       duration, tally->piece->thread->id, step->function,
                                       (*vec_last(&tally->stack))->part.function, step->frame_kind,
                                       .entered = true, .complete = true});
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    struct function_tally *tally = context;
    struct cost_meter *meter = &tally->meter;
    uint64_t lost_ns = replay_lost_ns(tally->replay);
    if (meter->ns)
        meter->ns += lost_ns - meter->lost_ns;
    meter->lost_ns = lost_ns;
    for (const struct replay_step *step = batch->steps; step < batch->steps + batch->count;
         step++) {
        if (step->kind == BATCH_ENTER) {
            enter_in_batch(tally, step->function, step->index, step->ns);
        } else if (step->kind != BATCH_TIME) {
            if (step->kind == BATCH_STUB)
                enter_in_batch(tally, step->function, step->entry_index, step->entry_ns);
            leave_in_batch(tally, step);
        }
    }
    /* A stub that is still open has had no step. */
    struct call_stack stack = replay_stack(tally->replay);
    const struct frame *top = &stack.frames[stack.depth - 1];
    if (stack.depth > tally->stack.count)
        enter_in_batch(tally, top->function, top->entry_index, top->entry_ns);
}

static void see_suspend(void *context)
{
    struct function_tally *tally = context;
    advance(tally);
    while (tally->stack.count)
        pop(tally);
}

static void push_stack(struct function_tally *tally, size_t new_frames)
{
    struct call_stack stack = replay_stack(tally->replay);
    for (size_t i = 0; i < stack.depth; i++)
        push(tally, &stack.frames[i],
             stack.depth - i <= new_frames &&
                 stack.frames[i].entry_index == tally->meter.now.index);
}

static void see_resume(void *context)
{
    struct function_tally *tally = context;
    push_stack(tally, meter_new_frames(&tally->meter, tally->replay, tally->piece->thread));
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)tsc;
    struct function_tally *tally = context;
    if (index == tally->piece->thread->first_index)
        meter_skip(&tally->meter, tally->replay, &tally->store->clock);
}

static void see_wait(void *context, const struct wait *wait)
{
    struct function_tally *tally = context;
    if (tally->stack.count &&
        !(tally->opens && replay_index(tally->replay) == tally->piece->thread->first_index))
        waits_add(&(*vec_last(&tally->stack))->part.costs.waits, wait_within(wait, 0, UNKNOWN));
}

static void see_reach(void *context, const struct placed_block *at)
{
    struct function_tally *tally = context;
    if (map_get(&tally->reached, (uintptr_t)at->block))
        return;
    map_put(&tally->reached, (uintptr_t)at->block, tally);
    vec_push(&tally->piece->reached, (struct placed_block){at->ip, at->block, at->module, NULL});
}

static bool tally_chunk(struct function_tally *tally, const struct chunk_row *chunk,
                        struct error *error)
{
    const struct tally_piece *piece = tally->piece;
    tally->opens = opens_slice(tally->store, piece->thread, chunk);
    struct replay_observer observer = {tally,
                                       .enter = see_enter,
                                       .leave = see_leave,
                                       .suspend = see_suspend,
                                       .resume = see_resume,
                                       .time = tally->opens ? see_time : NULL,
                                       .reach = tally->lists_reached ? see_reach : NULL,
                                       .batch = see_batch,
                                       .wait = see_wait};
    bool counts = chunk->ordinal >= piece->from.ordinal;
    if (!replay_load(tally->replay, chunk, error))
        return false;
    if (chunk->ordinal == piece->first_replayed)
        tally->meter.lost_ns = replay_lost_ns(tally->replay);
    if (observer.time)
        see_time(tally, chunk->first_index, chunk->first_tsc);
    tally->meter.slots_seen = 1;
    tally->chunk_bit = UINT64_C(1) << chunk->ordinal % STRETCH_CHUNKS;
    if (counts)
        push_stack(tally, chunk->ordinal ? 0 : SIZE_MAX);
    advance(tally);
    bool ok = replay_run(tally->replay, UNKNOWN, counts ? &observer : NULL, error);
    see_suspend(tally);
    return ok;
}

bool tally_piece(struct function_tally *tally, struct replay *replay, struct tally_piece *piece,
                 struct error *error)
{
    tally->replay = replay;
    tally->piece = piece;
    tally->meter = (struct cost_meter){
        .now.index = piece->from.index,
        .ns = piece->tsc == UNKNOWN ? 0 : clock_ns(&tally->store->clock, piece->tsc)};
    for (uint64_t ordinal = piece->first_replayed; ordinal < piece->to.ordinal; ordinal++) {
        struct chunk_row chunk;
        int found = store_chunk(tally->store, piece->thread->id, ordinal, &chunk, error);
        if (found < 0 || (found && !tally_chunk(tally, &chunk, error)))
            return false;
    }
    vec_each (account, &tally->touched) {
        struct function_part *part = &(*account)->part;
        part->costs.entries = part->stretch.row.entries;
        vec_push(&piece->parts, *part);
        *part = (struct function_part){0};
    }
    tally->touched.count = 0;
    return true;
}

void function_tally_release(struct function_tally *tally)
{
    map_free(&tally->accounts);
    map_free(&tally->reached);
    arena_free(&tally->arena);
    vec_free(&tally->stack);
    vec_free(&tally->touched);
}
