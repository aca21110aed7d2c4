/* Intel PT's common packets, over the steps of fast_walk.h. */
#include "indexer/decode/pt/fused.h"

#include "indexer/decode/fast_walk.h"

enum { BATCH_BYTES = 1 << 14, OVF_PACKET = OPCODE_OVF << 8 | OPCODE_EXTENDED };

struct loop {
    struct fast_walk walk;
    unsigned call_count;
};

HOT void push_call(struct pt_path *path, struct loop *loop)
{
    path->calls[loop->call_count++ % RETURN_STACK_SIZE] = loop->walk.node;
}

HOT void pop_call(struct pt_path *path, struct loop *loop)
{
    path->calls[--loop->call_count % RETURN_STACK_SIZE] = NULL;
}

/* Lets the next outcome skip this jump. */
HOT void shorten(struct node *from, const struct node *to)
{
    unsigned count = from->count + to->quick_count;
    if (to->counter != from->counter || count > UINT16_MAX)
        return;
    from->quick[0] = to->quick[0];
    from->quick[1] = to->quick[1];
    from->quick_count = (uint16_t)count;
}

/* Follows direct jumps and calls to the next branch that needs trace. */
HOT bool reach_branch(struct pt_path *path, struct walker *walker, struct loop *loop)
{
    struct fast_walk *walk = &loop->walk;
    while (walk->node->exit < EXIT_CONDITIONAL) {
        struct node *node = walk->node, *to = node->next[1];
        if (node->exit == EXIT_CALL) {
            if (unlikely(!to || !fast_can_call(walker, walk)))
                return false;
            push_call(path, loop);
            fast_count(walk, WAY_PLAIN);
            fast_call(walker, walk, to);
            continue;
        }
        to = to ? to : node->next[0];
        if (unlikely(node->exit == EXIT_SLOW || !to || !fast_can_jump(walker, walk, to)))
            return false;
        if (unlikely(node->exit == EXIT_DEVICE_CALL))
            push_call(path, loop);
        else
            shorten(node, to);
        fast_count(walk, WAY_PLAIN);
        fast_jump(walker, walk, to);
    }
    return true;
}

/* The time of the packets before a branch takes effect after it. */
HOT bool apply_time(struct pt_path *path, struct walker *walker, struct loop *loop)
{
    struct packet_reader *reader = &path->context.reader;
    uint64_t tsc = pt_clock_now(&reader->clock);
    if (unlikely(!reach_branch(path, walker, loop)) ||
        unlikely(tsc != walker->tsc && !fast_can_set_time(walker, tsc)))
        return false;
    fast_set_time(walker, &loop->walk, tsc);
    reader->timed = false;
    return true;
}

HOT bool take_outcome_slowly(struct pt_path *path, struct walker *walker, struct loop *loop,
                             bool taken)
{
    if (unlikely(!reach_branch(path, walker, loop)))
        return false;
    struct fast_walk *walk = &loop->walk;
    struct node *node = walk->node, *to;
    if (node->exit == EXIT_RETURN) {
        if (unlikely(!taken || !(to = fast_return_site(walk)) ||
                     path->calls[(loop->call_count - 1) % RETURN_STACK_SIZE] != walk->top->call))
            return false;
        pop_call(path, loop);
        fast_count(walk, WAY_PLAIN);
        fast_return(walker, walk, to);
        return true;
    }
    if (unlikely(node->exit != EXIT_CONDITIONAL || !(to = node->next[taken]) ||
                 !fast_can_jump(walker, walk, to)))
        return false;
    flow_write_outcome(&walk->writer, taken);
    fast_count(walk, taken);
    fast_jump(walker, walk, to);
    return true;
}

/* Returns the outcomes that it could not take. */
HOT uint64_t take_outcomes(struct pt_path *path, struct walker *walker, struct loop *loop,
                           uint64_t outcomes)
{
    struct fast_walk *walk = &loop->walk;
    do {
        bool taken = outcomes >> 63;
        struct node *to = walk->node->quick[taken];
        if (likely(to)) {
            fast_count(walk, taken);
            walk->index += walk->node->quick_count;
            walk->node = to;
            flow_write_outcome(&walk->writer, taken);
        } else if (!take_outcome_slowly(path, walker, loop, taken)) {
            break;
        }
    } while ((outcomes <<= 1) != NO_OUTCOMES);
    flow_flush(&walk->writer);
    return outcomes;
}

HOT void take_indirect_jump(struct walker *walker, struct fast_walk *walk, struct node *to,
                            uint64_t ip)
{
    fast_write_target(walker, walk, to);
    fast_count(walk, WAY_PLAIN);
    count_indirect_jump(&walker->graph, walk->node, to, ip);
    fast_jump(walker, walk, to);
}

HOT bool take_target(struct pt_path *path, struct walker *walker, struct loop *loop, uint64_t ip,
                     uint64_t salt)
{
    struct fast_walk *walk = &loop->walk;
    struct node *to = fast_find(walker, ip, salt);
    if (unlikely(!to || !reach_branch(path, walker, loop)))
        return false;
    enum exit exit = walk->node->exit;
    if (exit == EXIT_INDIRECT_JUMP && fast_can_jump(walker, walk, to)) {
        take_indirect_jump(walker, walk, to, ip);
    } else if (exit == EXIT_INDIRECT_CALL && fast_can_call(walker, walk)) {
        push_call(path, loop);
        fast_write_target(walker, walk, to);
        fast_count(walk, WAY_PLAIN);
        fast_call(walker, walk, to);
    } else if (exit == EXIT_RETURN && to == fast_return_site(walk)) {
        pop_call(path, loop);
        fast_count(walk, WAY_PLAIN);
        fast_return(walker, walk, to);
    } else if (exit == EXIT_RETPOLINE && fast_can_jump(walker, walk, to)) {
        pop_call(path, loop);
        take_indirect_jump(walker, walk, to, ip);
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

static enum stop run_batch(struct pt_path *path, struct walker *walker, size_t bytes)
{
    struct packet_reader *reader = &path->context.reader;
    struct loop loop = {fast_begin(walker, bytes + MAX_UNSPILLED_OUTCOMES), path->call_count};
    const uint8_t *at = reader->at, *end = at + bytes;
    uint64_t salt = graph_salt(&walker->graph, path->context.isa), outcomes = path->outcomes;
    enum stop stop = STOP_IN_PACKET;
    for (;;) {
        if (outcomes != NO_OUTCOMES &&
            unlikely((outcomes = take_outcomes(path, walker, &loop, outcomes)) != NO_OUTCOMES))
            break;
        if (unlikely(at >= end || loop.walk.index >= SECTION_INSTRUCTIONS)) {
            stop = at >= end ? STOP_AT_END : STOP_BEFORE_PACKET;
            break;
        }
        uint8_t opcode = *at;
        size_t size = 1;
        if (!(opcode & 1)) {
            if (opcode > OPCODE_EXTENDED) {
                if (reader->timed && unlikely(!apply_time(path, walker, &loop)))
                    break;
                outcomes = short_tnt_outcomes(opcode);
            } else if (opcode) {
                break;
            }
        } else if ((opcode & 0x1f) == OPCODE_TIP) {
            uint64_t ip = ip_packet_address(at, reader->last_ip);
            if (unlikely(!(size = ip_packet_size(opcode)) ||
                         (reader->timed && !apply_time(path, walker, &loop)) ||
                         !take_target(path, walker, &loop, ip, salt)))
                break;
            reader->last_ip = ip;
        } else if (unlikely(!(size = take_timing(reader, at)))) {
            break;
        }
        at += size;
    }
    fast_end(walker, &loop.walk);
    path->call_count = loop.call_count;
    path->outcomes = outcomes;
    reader->at = at;
    return stop;
}

bool pt_run_fused(struct pt_path *path)
{
    enum { LONGEST_PACKET = 9 };
    struct walker *walker = path->context.walker;
    const struct packet_reader *reader = &path->context.reader;
    while (reader->next_psb - reader->at > LONGEST_PACKET) {
        size_t size = MIN_OF((size_t)(reader->next_psb - reader->at) - LONGEST_PACKET, BATCH_BYTES);
        enum stop stop = run_batch(path, walker, size);
        if (stop != STOP_AT_END)
            return stop == STOP_IN_PACKET;
    }
    return false;
}
