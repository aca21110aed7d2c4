/* The common packets of ETMv4 and ETE, over the steps of fast_walk.h.
 *
 * What follows a branch's atom decides about its step: an address, a time, or an exception that
 * strikes first. So a step is made only once the next atom is in sight. */
#include "indexer/decode/etm/path.h"
#include "indexer/decode/fast_walk.h"

enum { MOST_ATOMS_IN_A_BYTE = 24, MAX_TIMING_PACKETS = 2 };

/* The packets between two atoms. */
struct interlude {
    struct etm_parser parser; /* at the second atom */
    uint64_t address;
    struct event events[MAX_TIMING_PACKETS];
    unsigned event_count;
};

/* The walker ends a full section, at the step that fills it. */
HOT bool has_room(const struct fast_walk *walk)
{
    return likely(walk->index + walk->node->count < SECTION_INSTRUCTIONS);
}

HOT bool reach_atom(struct walker *walker, struct fast_walk *walk)
{
    while (unlikely(walk->node->exit == EXIT_NEXT)) {
        struct node *to = walk->node->next[0];
        if (!to || !fast_can_jump(walker, walk, to) || !has_room(walk))
            return false;
        fast_count(walk, WAY_PLAIN);
        fast_jump(walker, walk, to);
    }
    return has_room(walk);
}

HOT struct node *find(const struct etm_path *path, struct walker *walker, uint64_t address)
{
    return fast_find(walker, etm_ip_at(path, address),
                     graph_salt(&walker->graph, etm_isa_at(path, address)));
}

/* Where the step leads if this loop can make it, else NULL. `address` may be UNKNOWN. */
HOT struct node *plan_step(const struct etm_path *path, struct walker *walker,
                           struct fast_walk *walk, bool taken, uint64_t address)
{
    if (unlikely(!reach_atom(walker, walk)))
        return NULL;
    const struct node *node = walk->node;
    enum exit exit = node->exit;
    struct node *to;
    if (taken && exit >= EXIT_RETURN) {
        if (address == UNKNOWN && unlikely(exit == EXIT_INDIRECT_CALL ||
                                           (address = etm_top_return(&path->returns)) == UNKNOWN))
            return NULL;
        to = find(path, walker, address);
        if (exit == EXIT_RETURN)
            return likely(to == fast_return_site(walk)) ? to : NULL;
    } else {
        to = node->next[taken];
        if (unlikely(exit == EXIT_SLOW || !(taken || node->outcomes) ||
                     (address != UNKNOWN && to != find(path, walker, address))))
            return NULL;
    }
    bool calls = taken && (exit == EXIT_CALL || exit == EXIT_INDIRECT_CALL);
    return likely(to && (calls ? fast_can_call(walker, walk) : fast_can_jump(walker, walk, to)))
               ? to
               : NULL;
}

HOT void make_step(struct etm_path *path, struct walker *walker, struct fast_walk *walk, bool taken,
                   uint64_t address, struct node *to)
{
    enum exit exit = taken ? walk->node->exit : EXIT_JUMP;
    fast_write_outcome(walk, taken);
    unsigned way = exit >= EXIT_RETURN ? way_between(walk->node, to) : taken;
    fast_count(walk, way);
    if (exit >= EXIT_RETURN)
        path->returns.top -= address == UNKNOWN;
    if (exit == EXIT_RETURN) {
        fast_return(walker, walk, to);
        return;
    }
    if (exit > EXIT_RETURN)
        fast_write_target(walker, walk, to);
    if (exit > EXIT_RETURN && exit != EXIT_INDIRECT_CALL && way)
        count_indirect_jump(&walker->graph, walk->node, to, etm_ip_at(path, address));
    bool calls = exit == EXIT_CALL || exit == EXIT_INDIRECT_CALL;
    if (path->has_return_stack && (calls || exit == EXIT_DEVICE_CALL))
        etm_push_return(&path->returns, walk->node);
    if (calls)
        fast_call(walker, walk, to);
    else
        fast_jump(walker, walk, to);
}

HOT bool step(struct etm_path *path, struct walker *walker, struct fast_walk *walk, bool taken,
              uint64_t address)
{
    struct node *to = plan_step(path, walker, walk, taken, address);
    if (likely(to))
        make_step(path, walker, walk, taken, address, to);
    return to;
}

/* Takes all atoms but the last. False if it cannot. */
HOT bool take_atoms(struct etm_path *path, struct walker *walker, struct fast_walk *walk,
                    uint32_t *atoms)
{
    for (; *atoms >> 1 != ETM_NO_ATOMS; *atoms >>= 1) {
        bool taken = *atoms & 1;
        struct node *to = walk->node->quick[taken];
        if (likely(to && has_room(walk))) {
            fast_write_outcome(walk, taken);
            fast_count(walk, taken);
            walk->index += walk->node->count;
            walk->node = to;
        } else if (unlikely(!step(path, walker, walk, taken, UNKNOWN))) {
            return false;
        }
    }
    return true;
}

/* False unless there are just an address and timing packets, and the time goes on plainly. */
static bool read_interlude(const struct walker *walker, struct interlude *interlude)
{
    interlude->address = UNKNOWN;
    interlude->event_count = 0;
    uint64_t tsc = walker->tsc;
    for (struct etm_packet packet; *interlude->parser.at < ETM_FIRST_ATOMS_HEADER;) {
        if (!etm_parse(&interlude->parser, &packet) || packet.has_context || packet.commit)
            return false;
        if (packet.kind == ETM_ADDRESS) {
            interlude->address = packet.address;
            continue;
        }
        if (packet.kind == ETM_NOTHING)
            continue;
        bool is_time = packet.kind == ETM_TIMESTAMP;
        if ((!is_time && packet.kind != ETM_CYCLES) || !packet.value ||
            interlude->event_count == MAX_TIMING_PACKETS ||
            (is_time && (packet.value < tsc || !fast_can_set_time(walker, packet.value))))
            return false;
        tsc = is_time ? packet.value : tsc;
        interlude->events[interlude->event_count++] = (struct event){
            .kind = is_time ? EVENT_TIMESTAMP : EVENT_CYCLES,
            .tsc = tsc,
            .ip = UNKNOWN,
            .value = packet.value,
        };
    }
    return true;
}

/* The step has the time of the first event after it. This works on the walker itself, to leave the
 * loop's state in registers. */
static __attribute__((noinline)) bool step_over_interlude(struct etm_path *path, bool taken)
{
    struct walker *walker = path->flow->walker;
    struct interlude interlude;
    interlude.parser = path->packets.parser;
    if (!read_interlude(walker, &interlude))
        return false;
    struct fast_walk walk = fast_resume(walker);
    struct node *to = plan_step(path, walker, &walk, taken, interlude.address);
    if (to && interlude.event_count)
        fast_set_time(walker, &walk, interlude.events->tsc);
    if (to)
        make_step(path, walker, &walk, taken, interlude.address, to);
    fast_end(walker, &walk);
    if (!to)
        return false;
    for (const struct event *event = interlude.events;
         event < interlude.events + interlude.event_count; event++) {
        walker_set_time(walker, event->tsc);
        section_write_event(walker, *event);
        if (event->kind == EVENT_TIMESTAMP)
            path->flow->tsc = event->tsc;
    }
    path->packets.parser = interlude.parser;
    return true;
}

/* The zeros after the data are neither atoms nor addresses, so the loop needs no other end. */
void etm_run_fused(struct etm_path *path)
{
    struct walker *walker = path->flow->walker;
    struct etm_parser *parser = &path->packets.parser;
    const uint8_t *at = parser->at;
    uint32_t atoms = path->atoms;
    struct fast_walk walk =
        fast_begin(walker, (size_t)(parser->end - at + 1) * MOST_ATOMS_IN_A_BYTE);
    while (take_atoms(path, walker, &walk, &atoms)) {
        flow_flush(&walk.writer);
        bool taken = atoms & 1;
        if (*at >= ETM_FIRST_ATOMS_HEADER) {
            atoms = etm_atoms(*at++) << 1 | taken;
            continue;
        }
        uint64_t address;
        const uint8_t *after =
            etm_read_address(parser, at + 1, (unsigned)(*at - ETM_ADDRESS_HEADER), &address);
        if (likely(after && *after >= ETM_FIRST_ATOMS_HEADER)) {
            if (unlikely(address == UNKNOWN || !step(path, walker, &walk, taken, address)))
                break;
            etm_remember_address(parser, address);
            at = after;
        } else {
            parser->at = at;
            fast_end(walker, &walk);
            bool stepped = step_over_interlude(path, taken);
            walk = fast_resume(walker);
            if (!stepped)
                break;
            at = parser->at;
        }
        atoms = etm_atoms(*at++);
    }
    flow_flush(&walk.writer);
    fast_end(walker, &walk);
    parser->at = at;
    path->atoms = atoms;
}
