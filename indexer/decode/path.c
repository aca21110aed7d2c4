/* The walker's moves from block to block. A move is regular if a reader can repeat it from the
 * graph, an outcome and a target. Any other move cuts the path and starts it again, and unless
 * execution simply resumes, the stitcher decides what happened to the stack. */
#include <inttypes.h>

#include "indexer/decode/walker_state.h"

enum outcome { NOT_TAKEN, TAKEN, UNDECIDED };

static void write_target(struct walker *walker, struct node *target)
{
    if (target->number > walker->numbers_before)
        flow_write_target(&walker->encoder.writer, target->number - walker->numbers_before);
    else
        section_number_target(walker, target);
}

/* Events that wait for a transfer come after it. */
static uint64_t time_of_transfer(const struct walker *walker)
{
    return walker->held.count ? walker->held.data->tsc : walker->tsc;
}

static void cut(struct walker *walker, enum outcome outcome)
{
    const struct node *node = walker->node;
    if (!node)
        return;
    const struct block *block = node_block(node);
    walker->departure = (struct departure){.next_ip = walker_ip(walker), .known = true};
    if (walker->done == block->count && outcome != NOT_TAKEN) {
        walker->departure.effect = block->effect;
        walker->departure.indirect = block->flow >= FLOW_INDIRECT;
        walker->departure.maybe_not_taken = outcome == UNDECIDED && block->conditional;
    }
    walker->departed_from = walker->code_changed ? NULL : node->counter;
    count_cut(walker);
    pause_note_cut(walker);
    walker->index += walker->done;
    if (walker->done) {
        section_stamp_time(walker, time_of_transfer(walker));
        encoder_mark(&walker->encoder, walker->index, MARK_CUT);
    }
    walker->node = NULL;
    walker->done = 0;
    section_write_held_events(walker);
}

void walker_stop(struct walker *walker)
{
    cut(walker, UNDECIDED);
}

/* Once a chain of tail calls is full, the worker knows the top frame's shape. The first jump may
 * have added no frame, if it was the lazy binder's. */
static bool fills_tail_chain(struct walker *walker, const struct node *to)
{
    const struct function_counter *from = walker->departed_from;
    const struct departure *departure = &walker->departure;
    bool jumps = from && from != to->counter && from->role <= ROLE_STUB && to->takes_jumps &&
                 departure->effect == EFFECT_NONE && !departure->interrupted &&
                 !departure->untraced && walker->tracker.top == walker->tracker.frames;
    if (!jumps)
        walker->tail_calls = 0;
    else if (from->role == ROLE_PLAIN)
        walker->tail_calls++;
    return walker->tail_calls > MAX_TAIL_CHAIN + 1 && to->counter->role == ROLE_PLAIN;
}

static void start(struct walker *walker, struct node *to)
{
    const struct departure *departure = &walker->departure;
    const struct node_place *place = node_place(to);
    section_open(walker);
    counts_start_path(walker);
    section_write_time(walker);
    if (walker->departed_from == to->counter && departure->next_ip == place->ip &&
        (departure->effect == EFFECT_NONE || departure->effect == EFFECT_TRAP)) {
        walker->departure = (struct departure){0};
        walker->departed_from = NULL;
        encoder_mark(&walker->encoder, walker->index, MARK_RESUME);
    } else {
        bool adopted = fills_tail_chain(walker, to);
        section_step(walker, STEP_ARRIVE)->arrival =
            (struct arrival){.function = place->code->function,
                             .ip = place->ip,
                             .offset = place->code->block.offset,
                             .epoch = walker->graph.view.epoch,
                             .at_entry = node_is_entry(to),
                             .adopted = adopted};
        if (adopted)
            tracker_adopt(&walker->tracker, to->counter, walker->index, walker->ns);
        encoder_mark(&walker->encoder, walker->index, MARK_START);
    }
    encoder_reserve(&walker->encoder, 1);
    write_target(walker, to);
    walker->started = walker->node = to;
    walker->started_index = walker->index;
    walker->code_changed = false;
    walker->section.incidental = false;
    walker->last_gap = 0;
}

/* A direct jump into the middle of a function is a tail call too, unless it comes back to one
 * that has jumped away, as from a cold part that has no name. */
static bool is_regular_jump(const struct tracker *tracker, const struct node *to, bool direct)
{
    const struct local_frame *top = tracker->top;
    if (to->counter->role == ROLE_RETURN_THUNK)
        return true;
    if (!tracker_can_jump(tracker, top))
        return false;
    if (to->takes_jumps)
        return true;
    if (!direct || !top->form.pops || to->counter->role == ROLE_LAZY_BINDER)
        return false;
    for (const struct local_frame *frame = top - top->form.shape.tails; frame < top; frame++)
        if (frame->counter == to->counter)
            return false;
    return true;
}

static bool is_coded_as_target(const struct node *from)
{
    return block_needs_target(node_block(from), node_place(from)->ip,
                              &node_place(from)->area->region);
}

static bool is_regular(struct walker *walker, struct node *to, bool taken)
{
    const struct tracker *tracker = &walker->tracker;
    struct node *from = walker->node;
    const struct block *block = node_block(from);
    if (walker->done < block->count || walker->code_changed || node_enters_scheduler(to) ||
        (!taken && !block->conditional && block->flow != FLOW_NEXT))
        return false;
    if (taken && block->flow == FLOW_RETURN) {
        const struct local_frame *top = tracker->top;
        return block->effect == EFFECT_RETURN && top->form.pops &&
               top->call->counter == to->counter && node_link(top->call, false, to);
    }
    if (!(taken && is_coded_as_target(from)) && !node_link(from, taken, to))
        return false;
    if (taken && block->effect != EFFECT_NONE)
        return block->effect == EFFECT_CALL && !calls_for_another(block) &&
               tracker_has_room(tracker, tracker->top);
    return to->counter == from->counter ||
           is_regular_jump(tracker, to, !taken || block->flow == FLOW_DIRECT);
}

static void move_regularly(struct walker *walker, struct node *to, bool taken)
{
    struct encoder *encoder = &walker->encoder;
    struct tracker *tracker = &walker->tracker;
    struct node *from = walker->node;
    const struct block *block = node_block(from);
    uint32_t index = walker->index += from->count;
    section_stamp_time(walker, time_of_transfer(walker));
    uint64_t ns = likely(encoder->time.tsc == walker->tsc)
                      ? walker->ns
                      : walker_ns_at(walker, encoder->time.tsc);
    unsigned way = way_between(from, to);
    walker->last_move = count_move(from, way);
    if (way && block_jumps_indirectly(block))
        count_indirect_jump(&walker->graph, from, to, node_place(to)->ip);

    if (block->conditional) {
        flow_write_outcome(&encoder->writer, taken);
        flow_flush(&encoder->writer);
    }
    if (taken && block->flow == FLOW_RETURN) {
        flow_align(&encoder->writer);
        tracker->top = tracker_return(tracker, tracker->top, index, ns);
    } else {
        if (taken && is_coded_as_target(from))
            write_target(walker, to);
        if (taken && block->effect == EFFECT_CALL)
            tracker->top = tracker_call(tracker, tracker->top, from, to->counter, index, ns);
        else if (to->counter != from->counter)
            tracker->top = tracker_jump(tracker, tracker->top, to->counter, index, ns);
    }
    walker->node = to;
    walker->done = 0;
    if (walker->held.count)
        section_write_held_events(walker);
}

void walker_follow(struct walker *walker, struct node *to, bool taken)
{
    if (walker->node) {
        taken &= node_block(walker->node)->flow != FLOW_NEXT;
        if (is_regular(walker, to, taken)) {
            move_regularly(walker, to, taken);
            return;
        }
        const struct block *from = node_block(walker->node);
        cut(walker, taken ? TAKEN : NOT_TAKEN);
        /* Sections are joined in the order of their starts, and the task that goes on here may have
         * been set aside on another CPU only just now. */
        if (from->role == ROLE_RESUME && from->flow == FLOW_INDIRECT &&
            walker->recording->buffers.count > 1)
            section_break(walker);
    }
    start(walker, to);
}

void path_leave_if_returned(struct walker *walker)
{
    const struct departure *departure = &walker->departure;
    if (departure->maybe_not_taken || departure->interrupted ||
        (departure->effect != EFFECT_RETURN && departure->effect != EFFECT_TRAP_RETURN))
        return;
    section_step(walker, STEP_LEAVE);
    encoder_mark(&walker->encoder, walker->index, MARK_LEAVE);
}

void walker_miss(struct walker *walker, uint64_t ip, bool taken)
{
    cut(walker, taken ? TAKEN : NOT_TAKEN);
    path_leave_if_returned(walker);
    const struct area *area = graph_area(&walker->graph, ip);
    if (!area)
        walker_gap(walker, EVENT_MISSING_CODE, ip, UNKNOWN, "nothing is mapped at 0x%" PRIx64, ip);
    else
        walker_gap(walker, EVENT_MISSING_CODE, ip, UNKNOWN, "no code at 0x%" PRIx64 " in %s: %s",
                   ip, area->module->path,
                   area->module->problem ? area->module->problem
                                         : "the file has no valid instruction there");
}

struct node *walker_continuation(struct walker *walker)
{
    if (!walker->node || walker_at_branch(walker))
        return NULL;
    return graph_find(&walker->graph, walker_ip(walker), node_block(walker->node)->isa);
}

void walker_split(struct walker *walker)
{
    struct node *continuation = walker_continuation(walker);
    walker_stop(walker);
    section_break(walker);
    if (continuation)
        start(walker, continuation);
}

bool walker_arrive(struct walker *walker, uint64_t ip, enum isa isa, bool taken)
{
    const struct node *from = walker->node;
    if (from && walker->done < from->count && walker_ip(walker) == ip &&
        node_block(from)->isa == isa)
        return true;
    struct node *to = graph_find(&walker->graph, ip, isa);
    if (!to) {
        walker_miss(walker, ip, taken);
        return false;
    }
    walker_follow(walker, to, taken);
    if (walker->index >= SECTION_INSTRUCTIONS)
        walker_split(walker);
    return true;
}

bool walker_execute(struct walker *walker, uint64_t count)
{
    while (count) {
        if (!walker->node ||
            (walker_at_branch(walker) &&
             !walker_arrive(walker, walker_ip(walker), node_block(walker->node)->isa, false)))
            return false;
        if (!walker->done)
            section_write_time(walker);
        unsigned step = (unsigned)MIN_OF(count, walker->node->count - walker->done);
        walker->done += step;
        count -= step;
    }
    return true;
}
