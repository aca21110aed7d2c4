/* Parses packets, walks the graph, codes the path and counts calls in one loop, with its state in
 * registers. As separate passes, each would pay for the same mispredicted branches again. */
#include "indexer/decode/pt/fused.h"

enum { BATCH_BYTES = 1 << 14, OVF_PACKET = OPCODE_OVF << 8 | OPCODE_EXTENDED };

struct stride {
    struct node *node;
    struct local_frame *top;
    struct pen pen;
    uint32_t index;
    unsigned call_count;
};

HOT void call(struct pt_path *path, struct walker *walker, struct stride *s, struct node *to)
{
    s->index += s->node->count;
    path->calls[s->call_count++ % RETURN_STACK_SIZE] = s->node;
    s->top = tracker_call(&walker->tracker, s->top, s->node, to->tally, s->index, walker->ns);
    s->node = to;
}

HOT bool can_jump(struct walker *walker, const struct stride *s, const struct node *to)
{
    return likely(to->tally == s->node->tally) ||
           (to->takes_jumps && tracker_can_jump(&walker->tracker, s->top));
}

HOT void jump(struct walker *walker, struct stride *s, struct node *to)
{
    s->index += s->node->count;
    if (to->tally != s->node->tally)
        s->top = tracker_jump(&walker->tracker, s->top, to->tally, s->index, walker->ns);
    s->node = to;
}

/* Where the top frame returns to, or NULL. */
HOT struct node *return_site(const struct stride *s)
{
    if (unlikely(!s->top->pops))
        return NULL;
    struct node *to = s->top->call->next[0];
    return likely(to && to->tally == s->top->call->tally) ? to : NULL;
}

HOT void return_to(struct pt_path *path, struct walker *walker, struct stride *s, struct node *to)
{
    s->index += s->node->count;
    path->calls[--s->call_count % RETURN_STACK_SIZE] = NULL;
    pen_align(&s->pen);
    s->top = tracker_return(&walker->tracker, s->top, s->index, walker->ns);
    s->node = to;
}

/* Lets the next outcome skip this jump. */
HOT void shorten(struct node *from, const struct node *to)
{
    unsigned count = from->count + to->quick_count;
    if (to->tally != from->tally || count > UINT16_MAX)
        return;
    from->quick[0] = to->quick[0];
    from->quick[1] = to->quick[1];
    from->quick_count = (uint16_t)count;
}

/* Follows direct jumps and calls to the next branch that needs trace. */
HOT bool reach_branch(struct pt_path *path, struct walker *walker, struct stride *s)
{
    while (s->node->exit < EXIT_CONDITIONAL) {
        struct node *node = s->node, *to = node->next[1];
        if (node->exit == EXIT_CALL) {
            if (unlikely(!to || !tracker_has_room(&walker->tracker, s->top)))
                return false;
            call(path, walker, s, to);
            continue;
        }
        to = to ? to : node->next[0];
        if (unlikely(node->exit == EXIT_SLOW || !to || !can_jump(walker, s, to)))
            return false;
        if (unlikely(node->exit == EXIT_DEVICE_CALL))
            path->calls[s->call_count++ % RETURN_STACK_SIZE] = node;
        else
            shorten(node, to);
        jump(walker, s, to);
    }
    return true;
}

/* The time of the packets before a branch takes effect after it. */
HOT bool apply_time(struct pt_path *path, struct walker *walker, struct stride *s)
{
    struct packet_reader *reader = &path->context.reader;
    uint64_t tsc = pt_clock_now(&reader->clock);
    if (unlikely(!reach_branch(path, walker, s)))
        return false;
    if (likely(tsc != walker->tsc)) {
        if (unlikely(tsc < walker->tsc || tsc >= walker->graph.view.until))
            return false;
        pen_time(&walker->encoder.time, s->index + s->node->count, tsc);
        walker->tsc = tsc;
        walker->ns = clock_ns(&walker->recording->clock, tsc);
    }
    reader->timed = false;
    return true;
}

HOT bool take_outcome_slowly(struct pt_path *path, struct walker *walker, struct stride *s,
                             bool taken)
{
    if (unlikely(!reach_branch(path, walker, s)))
        return false;
    struct node *node = s->node, *to;
    if (node->exit == EXIT_RETURN) {
        if (unlikely(!taken || !(to = return_site(s)) ||
                     path->calls[(s->call_count - 1) % RETURN_STACK_SIZE] != s->top->call))
            return false;
        return_to(path, walker, s, to);
        return true;
    }
    if (unlikely(node->exit != EXIT_CONDITIONAL || !(to = node->next[taken]) ||
                 !can_jump(walker, s, to)))
        return false;
    pen_outcome(&s->pen, taken);
    jump(walker, s, to);
    return true;
}

/* Returns the outcomes that it could not take. */
HOT uint64_t take_outcomes(struct pt_path *path, struct walker *walker, struct stride *s,
                           uint64_t outcomes)
{
    do {
        bool taken = outcomes >> 63;
        struct node *to = s->node->quick[taken];
        if (likely(to)) {
            s->index += s->node->quick_count;
            s->node = to;
            pen_outcome(&s->pen, taken);
        } else if (!take_outcome_slowly(path, walker, s, taken)) {
            break;
        }
    } while ((outcomes <<= 1) != NO_OUTCOMES);
    pen_spill(&s->pen);
    return outcomes;
}

HOT void write_target(struct walker *walker, struct stride *s, struct node *to)
{
    if (likely(to->number > walker->numbers_before)) {
        pen_target(&s->pen, to->number - walker->numbers_before);
        return;
    }
    walker->encoder.pen = s->pen;
    section_number_target(walker, to);
    s->pen = walker->encoder.pen;
}

HOT bool take_target(struct pt_path *path, struct walker *walker, struct stride *s, uint64_t ip,
                     uint64_t salt)
{
    const struct cached_address *cached = graph_cache_slot(&walker->graph, ip);
    struct node *to = cached->node;
    if (unlikely(cached->key != ip + salt || !reach_branch(path, walker, s)))
        return false;
    if (s->node->exit == EXIT_INDIRECT_JUMP && can_jump(walker, s, to)) {
        write_target(walker, s, to);
        jump(walker, s, to);
    } else if (s->node->exit == EXIT_INDIRECT_CALL && tracker_has_room(&walker->tracker, s->top)) {
        write_target(walker, s, to);
        call(path, walker, s, to);
    } else if (s->node->exit == EXIT_RETURN && to == return_site(s)) {
        return_to(path, walker, s, to);
    } else if (s->node->exit == EXIT_RETPOLINE && can_jump(walker, s, to)) {
        path->calls[--s->call_count % RETURN_STACK_SIZE] = NULL;
        write_target(walker, s, to);
        jump(walker, s, to);
    } else {
        return false;
    }
    return true;
}

/* Returns the packet's size, or 0 if it is not one of the common timing packets. */
HOT size_t take_timing(struct packet_reader *reader, const uint8_t *at)
{
    size_t size = 2;
    if ((*at & 3) == 3) {
        /* A CYC of one byte or two, which is as good as random, so no branch asks which. */
        unsigned more = *at >> 2 & 1, second = at[1] & -more;
        if (unlikely((second & 1) | ((second | (unsigned)at[2] << 8) == OVF_PACKET)))
            return 0;
        pt_clock_cyc(&reader->clock, *at >> 3 | second << 4);
        size = 1 + more;
    } else if (*at == OPCODE_MTC) {
        pt_clock_mtc(&reader->clock, at[1]);
    } else {
        return 0;
    }
    reader->timed = true;
    return size;
}

enum stop { STOP_AT_END, STOP_BEFORE_PACKET, STOP_IN_PACKET };

static enum stop run_batch(struct pt_path *path, struct walker *walker, const uint8_t *end)
{
    struct packet_reader *reader = &path->context.reader;
    struct stride s = {walker->node, walker->tracker.top, walker->encoder.pen, walker->index,
                       path->call_count};
    const uint8_t *at = reader->at;
    uint64_t salt = graph_salt(&walker->graph, path->context.isa), outcomes = path->outcomes;
    enum stop stop = STOP_IN_PACKET;
    for (;;) {
        if (outcomes != NO_OUTCOMES &&
            unlikely((outcomes = take_outcomes(path, walker, &s, outcomes)) != NO_OUTCOMES))
            break;
        if (unlikely(at >= end || s.index >= SECTION_INSTRUCTIONS)) {
            stop = at >= end ? STOP_AT_END : STOP_BEFORE_PACKET;
            break;
        }
        uint8_t opcode = *at;
        size_t size = 1;
        if (!(opcode & 1)) {
            if (opcode > OPCODE_EXTENDED) {
                if (reader->timed && unlikely(!apply_time(path, walker, &s)))
                    break;
                outcomes = short_tnt_outcomes(opcode);
            } else if (opcode) {
                break;
            }
        } else if ((opcode & 0x1f) == OPCODE_TIP) {
            uint64_t ip = ip_packet_address(at, reader->last_ip);
            if (unlikely(!(size = ip_packet_size(opcode)) ||
                         (reader->timed && !apply_time(path, walker, &s)) ||
                         !take_target(path, walker, &s, ip, salt)))
                break;
            reader->last_ip = ip;
        } else if (unlikely(!(size = take_timing(reader, at)))) {
            break;
        }
        at += size;
    }
    walker->node = s.node;
    walker->tracker.top = s.top;
    walker->encoder.pen = s.pen;
    walker->index = s.index;
    path->call_count = s.call_count;
    path->outcomes = outcomes;
    reader->at = at;
    return stop;
}

bool pt_run_fused(struct pt_path *path)
{
    enum { LONGEST_PACKET = 9 };
    struct walker *walker = path->context.walker;
    const struct packet_reader *reader = &path->context.reader;
    section_write_time(walker);
    while (reader->next_psb - reader->at > LONGEST_PACKET) {
        size_t size = MIN_OF((size_t)(reader->next_psb - reader->at) - LONGEST_PACKET, BATCH_BYTES);
        encoder_reserve(&walker->encoder, size + MAX_UNSPILLED_OUTCOMES);
        enum stop stop = run_batch(path, walker, reader->at + size);
        if (stop != STOP_AT_END)
            return stop == STOP_IN_PACKET;
    }
    return false;
}
