#include "indexer/calls/stacks.h"

#include "indexer/calls/row_spacing.h"
#include "indexer/calls/stack_costs.h"
#include "store/counts/running.h"
#include "store/encoder.h"

static void stack_destroy(struct stack *stack)
{
    if (!stack)
        return;
    vec_free(&stack->frames);
    vec_free(&stack->moved);
    vec_free(&stack->ended_roots);
    map_free_all(&stack->presences);
    free(stack);
}

void stacks_release(struct stacks *stacks)
{
    stack_destroy(stacks->current);
    vec_each (stack, &stacks->suspended)
        stack_destroy(*stack);
    vec_free(&stacks->suspended);
    vec_free(&stacks->ops);
    vec_free(&stacks->opening);
    counts_release(&stacks->counts.sums);
}

void stacks_give_rows(struct stacks *stacks, struct stack *stack)
{
    size_t depth = stack->frames.count;
    while (depth && !stack->frames.data[depth - 1].frame.row)
        depth--;
    for (; depth < stack->frames.count; depth++) {
        struct frame *frame = &stack->frames.data[depth].frame;
        frame->row = next_frame_id(&stacks->summary->frame_ids, depth, frame);
    }
}

static bool has_slot(const struct stacks *stacks, const struct stack *stack)
{
    return stack->state.slot_ordinal == stacks->thread.ordinal + 1;
}

static void give_slot(struct stacks *stacks, struct stack *stack)
{
    stack->state.slot = stacks->thread.slots++;
    stack->state.slot_ordinal = stacks->thread.ordinal + 1;
}

static uint64_t innermost_row(const struct stack *stack)
{
    return stack->frames.count ? vec_last(&stack->frames)->frame.row : 0;
}

uint64_t stacks_open_chunk(struct stacks *stacks, uint64_t ordinal)
{
    stacks->thread.ordinal = ordinal;
    stacks->thread.slots = !stacks->current;
    if (!stacks->current)
        return 0;
    give_slot(stacks, stacks->current);
    return innermost_row(stacks->current);
}

static void close_stack(struct stacks *stacks, struct stack *stack, bool settles)
{
    stacks_give_rows(stacks, stack);
    for (size_t i = 0; settles && i < stack->frames.count; i++)
        presence_settle(stack, stack_presence(stacks, stack, stack->frames.data[i].frame.function));
}

void stacks_close_chunk(struct stacks *stacks)
{
    struct thread_state *thread = &stacks->thread;
    bool is_summary_point =
        summary_row_is_due(thread->index - thread->point, stacks->summary->functions.count);
    if (stacks->current)
        close_stack(stacks, stacks->current, is_summary_point);
    vec_each (stack, &stacks->suspended)
        close_stack(stacks, *stack, is_summary_point);
    if (!is_summary_point)
        return;
    thread->point = thread->index;
    summary_write_running_costs(stacks->summary, thread->id,
                                (struct summary_point){thread->index, thread->ordinal + 1});
}

static struct open_frame *add_frame(struct stacks *stacks, struct stack *stack, struct frame frame,
                                    struct stack_clock entered_at)
{
    struct presence *presence = stack_presence(stacks, stack, frame.function);
    if (!presence->frames++)
        presence->since = entered_at;
    struct open_frame below =
        stack->frames.count ? *vec_last(&stack->frames) : (struct open_frame){0};
    frame.entry_clock = entered_at.instructions;
    vec_push(&stack->frames,
             (struct open_frame){
                 .frame = frame,
                 .entry_clock_ns = entered_at.ns,
                 .resume_ip = UNKNOWN,
                 .setjmp_ip = UNKNOWN,
                 .stretch = stacks->thread.ordinal / STRETCH_CHUNKS,
                 .path = map_hash(map_hash(below.path + frame.function) + frame.return_address),
                 .interrupts = frame.shape.kind == FRAME_INTERRUPT
                                   ? (uint32_t)stack->frames.count + 1
                                   : below.interrupts});
    return vec_last(&stack->frames);
}

static void take_frame(struct stacks *stacks, const struct handed_frame *handed,
                       uint64_t first_index, uint64_t worker_ns)
{
    struct stack *stack = stacks->current;
    struct stack_clock age = {stacks->thread.index - first_index - handed->index,
                              worker_ns - handed->ns};
    add_frame(stacks, stack,
              (struct frame){.return_address = handed->return_address,
                             .entry_index = first_index + handed->index,
                             .entry_ns = stacks->thread.ns - age.ns,
                             .function = handed->function->id,
                             .shape = handed->shape,
                             .entered = true},
              clock_less(stack->state.clock, age));
}

void stacks_take_over(struct stacks *stacks, const struct call_log *log, const struct step *step,
                      uint64_t first_index)
{
    const struct handover *handover = &step->handover;
    stacks_take_costs(stacks, log, handover, first_index);
    for (uint32_t i = handover->frames.first; i < handover->frames.end; i++)
        take_frame(stacks, &log->frames.data[i], first_index, step->ns);
}

static struct open_frame *enter(struct stacks *stacks, struct frame frame)
{
    const struct thread_state *thread = &stacks->thread;
    struct stack *stack = stacks->current;
    struct usage *usage = stack_presence(stacks, stack, frame.function)->usage;
    summary_touch(stacks->summary, usage, thread->ordinal);
    if (frame.entered)
        usage_add_entries(usage, 1, thread->index, thread->index);
    frame.entry_index = thread->index;
    frame.entry_ns = thread->ns;
    frame.row = 0;
    return add_frame(stacks, stack, frame, stack->state.clock);
}

struct open_frame *stacks_push(struct stacks *stacks, struct frame frame)
{
    buffer_push_op(&stacks->ops, &frame);
    return enter(stacks, frame);
}

/* Unless the frame turns out to be complete. */
static enum shortfall shortfall_of(const struct stacks *stacks, const struct stack *stack,
                                   const struct open_frame *open)
{
    const struct stack_state *state = &stack->state;
    size_t depth = (size_t)(open - stack->frames.data);
    if (!open->frame.entered && !open->frame.continued &&
        open->frame.entry_index == state->first_index)
        return state->unseen_start;
    if (depth < state->gapped ||
        (stack != stacks->current && state->gaps_seen != stacks->thread.gaps))
        return SHORTFALL_GAP;
    if (depth < state->doubtful || !(open->frame.entered || open->frame.continued))
        return SHORTFALL_LOST_STACK;
    return state->unseen_end ? state->unseen_end : SHORTFALL_TRACE_END;
}

struct frame_row stack_describe(const struct stacks *stacks, const struct stack *stack,
                                const struct open_frame *open)
{
    const struct frame *frame = &open->frame;
    const struct frame *parent = open > stack->frames.data ? &open[-1].frame : NULL;
    bool running = stack == stacks->current;
    uint64_t ns = running ? stacks->thread.ns : stack->state.last_ns;
    return (struct frame_row){
        .frame = *frame,
        .parent = parent ? parent->row : 0,
        .call = {.index = frame->entry_index,
                 .end_index = running ? stacks->thread.index : stack->state.last_index,
                 .instructions = stack->state.clock.instructions - frame->entry_clock,
                 .ns = frame->entry_ns,
                 .duration_ns = frame->entry_ns ? ns - frame->entry_ns : 0,
                 .thread = stacks->thread.id,
                 .function = frame->function,
                 .caller = parent ? parent->function : 0,
                 .kind = frame->shape.kind,
                 .entered = frame->entered,
                 .shortfall = (uint8_t)shortfall_of(stacks, stack, open)}};
}

void stacks_end_moved_call(struct stacks *stacks, struct moved_call *moved, const struct call *part,
                           bool unbroken)
{
    struct call *call = &moved->row.call;
    if (!call->entered)
        return;
    call->instructions += part->instructions;
    call->duration_ns =
        MAX_OF(call->duration_ns,
               part->ns + part->duration_ns - MIN_OF(call->ns, part->ns + part->duration_ns));
    call->complete = unbroken;
    call->shortfall = part->shortfall;
    call->moved = true;
    write_frame(stacks->summary->writer, &moved->row);
    summary_end_call(stacks->summary, summary_usage(stacks->summary, call->thread, call->function),
                     call, moved->stretch);
}

static void end_frame(struct stacks *stacks, struct stack *stack, struct frame_row *row, bool cut)
{
    const struct open_frame *open = vec_last(&stack->frames);
    struct presence *presence = stack_presence(stacks, stack, open->frame.function);
    bool unbroken = !cut && stack->frames.count > stack->state.doubtful;
    row->call.complete = unbroken && open->frame.entered;
    if (stack->frames.count == stack->moved.count)
        stacks_end_moved_call(stacks, &stack->moved.data[--stack->moved.count], &row->call,
                              unbroken);
    if (open->frame.row)
        write_frame(stacks->summary->writer, row);
    if (open->frame.entered && open->frame.entry_index >= stacks->thread.first_index)
        summary_end_call(stacks->summary, presence->usage, &row->call, open->stretch);
    struct count site = frame_site_count(stacks, stack, open, row->call.caller);
    thread_counts_add(&stacks->counts, COUNT_SITES, &site, 1);
    if (!--presence->frames)
        presence_settle(stack, presence);
    stack->frames.count--;
    stack->state.doubtful = MIN_OF(stack->state.doubtful, stack->frames.count);
    stack->state.gapped = MIN_OF(stack->state.gapped, stack->frames.count);
}

static void end_frames(struct stacks *stacks, struct stack *stack, size_t depth, bool cut)
{
    while (stack->frames.count > depth) {
        struct frame_row row = stack_describe(stacks, stack, vec_last(&stack->frames));
        end_frame(stacks, stack, &row, cut);
    }
}

/* Readers see no end of these frames, so each needs a row. */
static void cut_frames(struct stacks *stacks, struct stack *stack, size_t depth)
{
    stacks_give_rows(stacks, stack);
    end_frames(stacks, stack, depth, true);
}

static void write_pop(struct stacks *stacks, size_t count)
{
    buffer_varint(&stacks->ops, OP_POP);
    buffer_varint(&stacks->ops, count);
}

void stacks_pop_to(struct stacks *stacks, size_t depth)
{
    if (stacks->current->frames.count <= depth)
        return;
    write_pop(stacks, stacks->current->frames.count - depth);
    end_frames(stacks, stacks->current, depth, false);
}

void stacks_doubt(struct stacks *stacks)
{
    buffer_varint(&stacks->ops, OP_DOUBT);
    stacks->current->state.doubtful = stacks->current->frames.count;
}

void stacks_note_unmatched_return(struct stacks *stacks, uint64_t ip)
{
    buffer_varint(&stacks->ops, OP_UNMATCHED);
    buffer_varint(&stacks->ops, ip);
    stacks->thread.events++;
    stacks->summary->unmatched_returns++;
}

static void give_up(struct stacks *stacks, struct stack *stack)
{
    cut_frames(stacks, stack, 0);
    stack_destroy(stack);
}

static void unlist(struct stacks *stacks, const struct stack *stack)
{
    struct stack **item = vec_last(&stacks->suspended), **last = item;
    while (*item != stack)
        item--;
    memmove(item, item + 1, (size_t)(last - item) * sizeof *item);
    stacks->suspended.count--;
}

void stacks_hand_away(struct stacks *stacks, struct stack *stack)
{
    stack->moved.count = 0;
    unlist(stacks, stack);
    give_up(stacks, stack);
}

/* Gives up the oldest stack of this kind if there are too many. */
static void limit_suspended(struct stacks *stacks, enum suspension why)
{
    size_t limit = why == SUSPENDED_BY_GAP ? MAX_STACKS_BEFORE_GAPS : MAX_SUSPENDED_STACKS;
    size_t count = 0;
    struct stack *oldest = NULL;
    if (stacks->suspended.count <= limit)
        return;
    vec_each (stack, &stacks->suspended)
        if ((*stack)->state.suspension == why && !count++)
            oldest = *stack;
    if (count <= limit)
        return;
    unlist(stacks, oldest);
    oldest->state.unseen_end = SHORTFALL_LOST_STACK;
    give_up(stacks, oldest);
}

static void suspend(struct stacks *stacks, enum suspension why)
{
    struct stack *stack = stacks->current;
    stacks->current = NULL;
    if (!stack || !stack->frames.count) {
        stack_destroy(stack);
        return;
    }
    stack->state.suspension = why;
    stack->state.last_index = stacks->thread.index;
    stack->state.last_ns = stacks->thread.ns;
    stack->state.last_turn = stacks->thread.turn;
    stack->state.gaps_seen = stacks->thread.gaps;
    if (why == SUSPENDED_BY_GAP && !stack->state.unseen_end)
        stack->state.unseen_end = SHORTFALL_LOST_STACK;
    if (why == SUSPENDED_FOR_GOOD || stack->frames.count > MAX_STACK_DEPTH) {
        give_up(stacks, stack);
        return;
    }
    vec_push(&stacks->suspended, stack);
    limit_suspended(stacks, why);
}

void stacks_switch(struct stacks *stacks, enum suspension why, struct stack *stack,
                   const struct frame *root)
{
    const struct thread_state *thread = &stacks->thread;
    enum shortfall unseen_start = thread->lost      ? SHORTFALL_GAP
                                  : stacks->current ? SHORTFALL_LOST_STACK
                                                    : SHORTFALL_TRACE_START;
    if (stack)
        unlist(stacks, stack);
    stacks->thread.turn++;
    suspend(stacks, why);
    if (stack) {
        stacks->current = stack;
        stack->state.unseen_end = SHORTFALL_UNKNOWN;
        if (stack->state.gaps_seen != thread->gaps)
            stack->state.doubtful = stack->state.gapped = stack->frames.count;
    } else {
        stack = stacks->current = alloc_zeroed(1, sizeof *stack);
        stack->state.first_index = thread->index;
        stack->state.first_ns = thread->ns;
        stack->state.first_turn = thread->turn;
        stack->state.unseen_start = (uint8_t)unseen_start;
        enter(stacks, *root);
        stacks_give_rows(stacks, stack); /* so that a caller can be put under it later */
    }
    bool known = has_slot(stacks, stack);
    if (!known)
        give_slot(stacks, stack);
    buffer_varint(&stacks->ops, OP_SWITCH);
    buffer_varint(&stacks->ops, stack->state.slot);
    if (!known)
        buffer_varint(&stacks->ops, innermost_row(stack));
    if (stack->state.owes_doubt)
        stacks_doubt(stacks);
    stack->state.owes_doubt = stack->state.parked = false;
}

void stacks_open(struct stacks *stacks)
{
    struct stack *stack = stacks->current = alloc_zeroed(1, sizeof *stack);
    stack->state = (struct stack_state){.first_index = stacks->opening.data->entry_index,
                                        .first_ns = stacks->opening.data->entry_ns,
                                        .gaps_seen = stacks->thread.gaps,
                                        .unseen_start = SHORTFALL_TRACE_START};
    vec_each (frame, &stacks->opening) {
        frame->row = 0;
        if (frame->entry_index == stacks->thread.index) {
            enter(stacks, *frame);
        } else {
            add_frame(stacks, stack, *frame, stack->state.clock);
            stack->state.doubtful = stack->frames.count;
        }
    }
    vec_free(&stacks->opening);
    stacks_give_rows(stacks, stack);
    stacks->current = NULL;
    vec_push(&stacks->suspended, stack);
    stacks_switch(stacks, SUSPENDED_BY_GAP, stack, NULL);
}

/* Readers load the parent with the root, so they have it already. */
static void end_root(struct stacks *stacks, const struct frame *parent, uint64_t return_address)
{
    struct stack *stack = stacks->current;
    if (stacks->thread.point && stack->state.first_index <= stacks->thread.point)
        erase_running_costs(stacks->summary->writer, stacks->thread.id, stack->state.first_index);
    if (stacks->counts.written_index > stacks->thread.first_index &&
        stack->state.first_index <= stacks->counts.written_index)
        erase_running_sites(stacks->summary->writer, stacks->thread.id, stack->state.first_index);
    struct frame *root = &stack->frames.data->frame;
    root->return_address = return_address;
    root->shape.kind = return_address == UNKNOWN ? FRAME_INTERRUPT : FRAME_CALL;
    struct frame_row row = stack_describe(stacks, stack, stack->frames.data);
    row.parent = parent->row;
    row.call.caller = parent->function;
    struct ambiguity *ambiguity = &stack->state.ambiguity;
    ambiguity->in_doubt |= stack->state.doubtful > 0;
    write_pop(stacks, 1);
    end_frame(stacks, stack, &row, false);
    stacks->last_root =
        (struct ended_root){row, row.call.instructions + ambiguity->instructions_elsewhere};
}

void stacks_put_under(struct stacks *stacks, const struct frame *frames, size_t count,
                      uint64_t return_address)
{
    struct stack *stack = stacks->current;
    end_root(stacks, &frames[count - 1], return_address);
    for (size_t i = 0; i < count; i++) {
        /* It has been there all along, which covers whatever calls of it have been counted. */
        presence_take_back(stack_presence(stacks, stack, frames[i].function));
        add_frame(stacks, stack, frames[i], (struct stack_clock){0});
    }
    stack->state.revealed += count;
}

void stacks_reveal(struct stacks *stacks, uint32_t caller, uint64_t return_address)
{
    struct stack *stack = stacks->current;
    struct frame frame = {.return_address = UNKNOWN,
                          .entry_index = stack->state.first_index,
                          .entry_ns = stack->state.first_ns,
                          .function = caller,
                          .shape.kind = FRAME_ROOT};
    frame.row = next_frame_id(&stacks->summary->frame_ids, stack->state.revealed, &frame);
    stacks_put_under(stacks, &frame, 1, return_address);
    if (stack->state.origin == ORIGIN_AMBIGUOUS && stack->ended_roots.count < MAX_KNOWN_RETURNS)
        vec_push(&stack->ended_roots, stacks->last_root);
}

void stacks_rejoin(struct stacks *stacks, struct stack *stack, size_t depth,
                   uint64_t return_address, bool unbroken)
{
    struct stack *part = stacks->current;
    stack->state.unseen_end = SHORTFALL_LOST_STACK;
    cut_frames(stacks, stack, depth);
    end_root(stacks, &vec_last(&stack->frames)->frame, return_address);
    map_each (entry, &part->presences) {
        struct presence *in_part = entry->value;
        struct presence *presence = stack_presence(stacks, stack, (uint32_t)entry->key);
        if (presence->frames)
            presence_take_back(in_part);
        else
            presence->total = clock_sum(presence->total, in_part->total);
    }
    struct stack_state *state = &stack->state;
    state->clock = clock_sum(state->clock, part->state.clock);
    state->revealed = MAX_OF(state->revealed, part->state.revealed + depth);
    if (!unbroken)
        state->doubtful = depth;
    if (state->gaps_seen != stacks->thread.gaps)
        state->gapped = depth;
    state->unseen_end = SHORTFALL_UNKNOWN;
    state->owes_doubt = state->parked = false;
    state->slot = part->state.slot;
    state->slot_ordinal = part->state.slot_ordinal;
    unlist(stacks, stack);
    stack_destroy(part);
    stacks->current = stack;
}

static void write_open_frames(struct stacks *stacks, struct stack *stack, bool final)
{
    if (final) {
        cut_frames(stacks, stack, 0);
        return;
    }
    vec_each (open, &stack->frames) {
        presence_settle(stack, stack_presence(stacks, stack, open->frame.function));
        struct frame_row row = stack_describe(stacks, stack, open);
        if (open->frame.row)
            write_frame(stacks->summary->writer, &row);
    }
}

void stacks_write_open_frames(struct stacks *stacks, bool final)
{
    vec_each (stack, &stacks->suspended)
        write_open_frames(stacks, *stack, final);
    if (stacks->current)
        write_open_frames(stacks, stacks->current, final);
}
