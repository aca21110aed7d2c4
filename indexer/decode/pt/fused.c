/* Intel PT's common packets, over the steps of fast_walk.h. */
#include "indexer/decode/pt/fused.h"

#include "indexer/decode/fast_walk.h"

enum { BATCH_BYTES = 1 << 14, OVF_PACKET = OPCODE_OVF << 8 | OPCODE_EXTENDED };

HOT void push_call(struct pt_path *path, const struct fast_walk *walk)
{
    path->calls[path->call_count++ % RETURN_STACK_SIZE] = walk->node;
}

HOT void pop_call(struct pt_path *path)
{
    path->calls[--path->call_count % RETURN_STACK_SIZE] = NULL;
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
HOT bool reach_branch(struct pt_path *path, struct walker *walker, struct fast_walk *walk)
{
    while (walk->node->exit < EXIT_CONDITIONAL) {
        struct node *node = walk->node, *to = node->next[1];
        if (node->exit == EXIT_CALL) {
            if (unlikely(!to || !fast_can_call(walker, walk)))
                return false;
            push_call(path, walk);
            fast_count(walk, WAY_PLAIN);
            fast_call(walker, walk, to);
            continue;
        }
        to = to ? to : node->next[0];
        if (unlikely(node->exit == EXIT_SLOW || !to || !fast_can_jump(walker, walk, to)))
            return false;
        if (unlikely(node->exit == EXIT_DEVICE_CALL))
            push_call(path, walk);
        else
            shorten(node, to);
        fast_count(walk, WAY_PLAIN);
        fast_jump(walker, walk, to);
    }
    return true;
}

/* The time of the packets before a branch takes effect after it. */
HOT bool apply_time(struct pt_path *path, struct walker *walker, struct fast_walk *walk)
{
    struct packet_reader *reader = &path->context.reader;
    uint64_t tsc = pt_clock_now(&reader->clock);
    if (unlikely(!reach_branch(path, walker, walk)) ||
        unlikely(tsc != walker->tsc && !fast_can_set_time(walker, tsc)))
        return false;
    fast_set_time(walker, walk, tsc);
    reader->timed = false;
    return true;
}

/* A packet's outcomes are written all at once, as if they were all conditional branches'. */
HOT void write_ahead(struct flow_writer *writer, uint64_t outcomes)
{
    unsigned count = outcome_count(outcomes);
    writer->outcomes |= (outcomes ^ UINT64_C(1) << count) << writer->outcome_count;
    writer->outcome_count += count;
}

HOT void take_back(struct flow_writer *writer, uint64_t outcomes)
{
    writer->outcome_count -= outcome_count(outcomes);
    writer->outcomes &= (UINT64_C(1) << writer->outcome_count) - 1;
}

HOT bool take_outcome_slowly(struct pt_path *path, struct walker *walker, struct fast_walk *walk,
                             uint64_t outcomes)
{
    if (unlikely(!reach_branch(path, walker, walk)))
        return false;
    struct node *node = walk->node, *to;
    bool taken = outcomes & 1;
    if (node->exit == EXIT_RETURN) {
        if (unlikely(!taken || !(to = fast_return_site(walk)) ||
                     path->calls[(path->call_count - 1) % RETURN_STACK_SIZE] != walk->top->call))
            return false;
        pop_call(path);
        take_back(&walk->writer, outcomes);
        fast_count(walk, WAY_PLAIN);
        fast_return(walker, walk, to);
        write_ahead(&walk->writer, outcomes >> 1);
        return true;
    }
    if (unlikely(node->exit != EXIT_CONDITIONAL || !(to = node->next[taken]) ||
                 !fast_can_jump(walker, walk, to)))
        return false;
    fast_count(walk, taken);
    fast_jump(walker, walk, to);
    return true;
}

/* Returns the outcomes that it could not take. */
HOT uint64_t take_outcomes(struct pt_path *path, struct walker *walker, struct fast_walk *walk,
                           uint64_t outcomes)
{
    write_ahead(&walk->writer, outcomes);
    do {
        struct node *to = walk->node->quick[outcomes & 1];
        if (likely(to)) {
            fast_count(walk, outcomes & 1);
            walk->index += walk->node->quick_count;
            walk->node = to;
        } else if (unlikely(!take_outcome_slowly(path, walker, walk, outcomes))) {
            take_back(&walk->writer, outcomes);
            break;
        }
    } while ((outcomes >>= 1) != NO_OUTCOMES);
    if (unlikely(walk->writer.outcome_count > MAX_UNSPILLED_OUTCOMES))
        flow_flush(&walk->writer);
    return outcomes;
}

HOT void write_indirect_jump(struct walker *walker, struct fast_walk *walk, struct node *to,
                             uint64_t ip)
{
    fast_write_target(walker, walk, to);
    fast_count(walk, WAY_PLAIN);
    count_indirect_jump(&walker->graph, walk->node, to, ip);
}

HOT bool take_target(struct pt_path *path, struct walker *walker, struct fast_walk *walk,
                     uint64_t ip, uint64_t salt)
{
    struct node *to = fast_find(walker, ip, salt);
    if (unlikely(!to || !reach_branch(path, walker, walk)))
        return false;
    enum exit exit = walk->node->exit;
    if (exit == EXIT_INDIRECT_JUMP && to->counter == walk->node->counter) {
        write_indirect_jump(walker, walk, to, ip);
        fast_move(walk, to);
    } else if (exit == EXIT_INDIRECT_JUMP && fast_can_pass_stub(walker, walk, to)) {
        write_indirect_jump(walker, walk, to, ip);
        fast_pass_stub(walker, walk, to);
    } else if (exit == EXIT_INDIRECT_CALL && fast_can_call(walker, walk)) {
        push_call(path, walk);
        fast_write_target(walker, walk, to);
        fast_count(walk, WAY_PLAIN);
        fast_call(walker, walk, to);
    } else if (exit == EXIT_RETURN && to == fast_return_site(walk)) {
        pop_call(path);
        fast_count(walk, WAY_PLAIN);
        fast_return(walker, walk, to);
    } else if ((exit == EXIT_INDIRECT_JUMP || exit == EXIT_RETPOLINE) &&
               fast_can_jump(walker, walk, to)) {
        if (exit == EXIT_RETPOLINE)
            pop_call(path);
        write_indirect_jump(walker, walk, to, ip);
        fast_jump(walker, walk, to);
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

static bool is_short_tnt(uint8_t opcode)
{
    return !(opcode & 1) && opcode > OPCODE_EXTENDED;
}

static bool is_tip(uint8_t opcode)
{
    return (opcode & 0x1f) == OPCODE_TIP && ip_packet_size(opcode);
}

HOT enum stop take_packets(struct pt_path *path, struct walker *walker, struct fast_walk *walk,
                           const uint8_t **place, const uint8_t *end)
{
    struct packet_reader *reader = &path->context.reader;
    uint64_t salt = graph_salt(&walker->graph, path->context.isa);
    while (likely(*place < end)) {
        const uint8_t *at = *place;
        if (unlikely(walk->index >= SECTION_INSTRUCTIONS))
            return STOP_BEFORE_PACKET;
        uint8_t opcode = *at;
        if (unlikely(reader->timed) && (is_short_tnt(opcode) || is_tip(opcode)) &&
            unlikely(!apply_time(path, walker, walk)))
            return STOP_IN_PACKET;
        if (is_short_tnt(opcode)) {
            ++*place;
            uint64_t rest = take_outcomes(path, walker, walk, short_tnt_outcomes[opcode >> 1]);
            if (unlikely(rest != NO_OUTCOMES)) {
                path->outcomes = rest;
                return STOP_IN_PACKET;
            }
        } else if (is_tip(opcode)) {
            uint64_t ip = ip_packet_address(at, reader->last_ip);
            if (unlikely(!take_target(path, walker, walk, ip, salt)))
                return STOP_IN_PACKET;
            reader->last_ip = ip;
            *place += ip_packet_size(opcode);
        } else {
            size_t size = opcode ? take_timing(reader, at) : 1;
            if (unlikely(!size))
                return STOP_IN_PACKET;
            *place += size;
        }
    }
    return STOP_AT_END;
}

FUSED_LOOP enum stop run_batch(struct pt_path *path, struct walker *walker, size_t bytes)
{
    struct fast_walk walk = fast_begin(walker, bytes + MAX_UNSPILLED_OUTCOMES);
    const uint8_t *at = path->context.reader.at;
    if (path->outcomes != NO_OUTCOMES)
        path->outcomes = take_outcomes(path, walker, &walk, path->outcomes);
    enum stop stop = path->outcomes == NO_OUTCOMES
                         ? take_packets(path, walker, &walk, &at, at + bytes)
                         : STOP_IN_PACKET;
    flow_flush(&walk.writer);
    fast_end(walker, &walk);
    path->context.reader.at = at;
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
