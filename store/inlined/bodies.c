/* Finds the bodies of a host's inlined calls. A body is a connected piece of one copy's code, with
 * what the compiler has put in between. Each arrival at a body from outside is a call. */
#include "store/inlined/graph.h"

/* Of other instructions, in a row within a call. */
enum { MAX_INTERLEAVED = 48 };
enum { MAX_BODIES_COMPARED = 256 };

struct body {
    const struct inlined_copy *copy;
    struct node_list nodes; /* in the graph's order */
    size_t number;
    unsigned instructions, own_instructions;
    unsigned loops; /* that all of it is in */
    bool has_statement, has_control;
};

/* What is known of a node, for the copy at hand. */
struct node_state {
    const struct inlined_copy *open; /* that copy, if the node is its own or always follows it */
    bool own;
    bool started;      /* more has run than instructions that may have been moved ahead */
    unsigned distance; /* from the copy's last instruction */
    struct body *body;
    const struct inlined_copy *frame; /* that the call has had so far, in INLINE_WHOLE_CALLS */
};

/* The first and last node of a copy and those inside it. */
struct copy_extent {
    const struct inlined_copy *copy;
    size_t first, last;
};

struct search {
    struct flow_graph *graph;
    struct node_state *states; /* by rank */
    vec(struct body *) bodies;
};

static struct node_state *state_of(const struct search *search, const struct flow_node *node)
{
    return &search->states[node->rank];
}

static bool ends_call(const struct flow_edge *edge, const struct inlined_copy *copy)
{
    return edge->has_owner && !copy_holds(copy, edge->owner) &&
           !(edge->rotated && copy_holds(edge->rotated, copy));
}

/* Compilers move neither calls nor loops into the middle of another call. */
static bool may_be_interleaved(const struct flow_node *node, const struct inlined_copy *copy)
{
    for (const struct flow_edge *out = node->out; out; out = out->next_out)
        if (out->goes_back && ends_call(out, copy))
            return false;
    return !node->calls && !(node->separates && copy_holds(node->separates, copy));
}

static struct node_state follow(const struct search *search, const struct flow_node *node,
                                const struct inlined_copy *copy)
{
    struct node_state state = {.own = copy_holds(copy, node->copy)};
    bool some = false, all = node != search->graph->entry;
    for (const struct flow_edge *in = node->in; in; in = in->next_in) {
        const struct node_state *before = state_of(search, in->from);
        if (in->goes_back)
            continue;
        if (before->open != copy || ends_call(in, copy)) {
            all = false;
            continue;
        }
        some = true;
        state.started |= before->started;
        state.distance = MAX_OF(state.distance, before->distance);
    }
    state.started |= state.own && (node->has_statement || node->branches || node->calls);
    state.distance = state.own ? 0 : state.distance + node->instructions;
    if (state.own || (some && all && state.distance <= MAX_INTERLEAVED &&
                      (state.started || !node->branches) && may_be_interleaved(node, copy)))
        state.open = copy;
    return state;
}

/* Sets the states from extent->first on, and extends `last` to the last node that is open. */
static void mark_open(struct search *search, struct copy_extent *extent)
{
    struct flow_node **order = search->graph->order.data;
    for (size_t rank = extent->first; rank <= extent->last; rank++) {
        search->states[rank] = follow(search, order[rank], extent->copy);
        for (const struct flow_edge *out = order[rank]->out; out && search->states[rank].open;
             out = out->next_out)
            extent->last = MAX_OF(extent->last, out->to->rank);
    }
    /* What leads to no more of the copy comes after the call. */
    for (size_t rank = extent->last + 1; rank-- > extent->first;) {
        bool leads_on = search->states[rank].own;
        for (const struct flow_edge *out = order[rank]->out; out; out = out->next_out)
            leads_on |=
                state_of(search, out->to)->open == extent->copy && !ends_call(out, extent->copy);
        if (!leads_on)
            search->states[rank].open = NULL;
    }
}

static void add_to_body(struct search *search, struct body *body, struct flow_node *node)
{
    struct node_state *state = state_of(search, node);
    if (state->open != body->copy || state->body)
        return;
    state->body = body;
    vec_push(&body->nodes, node);
    body->instructions += node->instructions;
    if (state->own) {
        body->own_instructions += node->instructions;
        body->has_statement |= node->has_statement;
        body->has_control |= node->branches || node->calls;
    }
}

static int compare_ranks(const void *a, const void *b)
{
    return ORDER_OF((*(struct flow_node *const *)a)->rank, (*(struct flow_node *const *)b)->rank);
}

static void collect_body(struct search *search, const struct inlined_copy *copy,
                         struct flow_node *first)
{
    struct body *body = arena_alloc(&search->graph->scratch, sizeof *body);
    *body = (struct body){copy, .number = search->bodies.count, .loops = first->loops};
    vec_push(&search->bodies, body);
    add_to_body(search, body, first);
    for (size_t i = 0; i < body->nodes.count; i++) {
        for (const struct flow_edge *in = body->nodes.data[i]->in; in; in = in->next_in)
            if (!ends_call(in, copy))
                add_to_body(search, body, in->from);
        for (const struct flow_edge *out = body->nodes.data[i]->out; out; out = out->next_out)
            if (!ends_call(out, copy))
                add_to_body(search, body, out->to);
    }
    vec_sort(&body->nodes, compare_ranks);
}

/* Whether the body is only a few instructions of `other`, hoisted out of a loop or put off. */
static bool is_moved_from(const struct body *body, const struct body *other)
{
    if (body->has_control || body->loops > other->loops)
        return false;
    /* One that is no smaller may be a pass that was peeled off the loop. */
    bool is_outside =
        body->loops < other->loops &&
        (body->own_instructions < other->own_instructions || body->own_instructions == 1);
    bool is_small = 3 * (uint64_t)body->own_instructions <= 2 * (uint64_t)other->own_instructions;
    bool other_is_likelier = is_outside || other->has_statement || other->has_control;
    return body->has_statement ? is_small && other_is_likelier : is_small || other_is_likelier;
}

static void drop_moved_code(struct search *search, size_t first)
{
    struct body **bodies = search->bodies.data;
    size_t end = search->bodies.count, kept = first;
    for (size_t i = first; i < end; i++)
        for (size_t j = first; j < MIN_OF(end, first + MAX_BODIES_COMPARED); j++)
            if (is_moved_from(bodies[i], bodies[j]))
                vec_free(&bodies[i]->nodes);
    for (size_t i = first; i < end; i++)
        if (bodies[i]->nodes.count)
            bodies[kept++] = bodies[i];
    search->bodies.count = kept;
}

static bool continues_call(const struct search *search, const struct flow_edge *edge,
                           const struct body *body)
{
    return state_of(search, edge->from)->body == body && !ends_call(edge, body->copy);
}

static void mark_beginning(const struct flow_edge *edge, enum inline_style style,
                           const struct inlined_copy *frame)
{
    if (edge->slot >= 0)
        edge->from->segment->frames[style].begins[edge->slot] |= level_of(frame);
}

static void mark_entries(const struct search *search, const struct body *body)
{
    vec_each (node, &body->nodes) {
        if (!state_of(search, *node)->own)
            continue;
        (*node)->segment->frames[INLINE_BY_INSTRUCTION].in_call |= level_of(body->copy);
        for (const struct flow_edge *in = (*node)->in; in; in = in->next_in)
            if (!continues_call(search, in, body))
                mark_beginning(in, INLINE_BY_INSTRUCTION, body->copy);
    }
}

static void find_bodies(struct search *search, struct copy_extent extent)
{
    size_t first = search->bodies.count;
    mark_open(search, &extent);
    for (size_t rank = extent.first; rank <= extent.last; rank++)
        if (search->states[rank].own && !search->states[rank].body)
            collect_body(search, extent.copy, search->graph->order.data[rank]);
    drop_moved_code(search, first);
    for (size_t i = first; i < search->bodies.count; i++)
        mark_entries(search, search->bodies.data[i]);
}

static const struct inlined_copy **whole_frame(const struct flow_node *node)
{
    return &node->segment->frames[INLINE_WHOLE_CALLS].innermost;
}

/* Frames nest, but interleaved calls need not. This gives the frame for the body's to lie on, from
 * a node where it is entered: that at its first branch or call, or else the outermost. */
static const struct inlined_copy *frame_below(const struct search *search, const struct body *body,
                                              const struct flow_node *node)
{
    const struct inlined_copy *outermost = *whole_frame(node);
    for (; !node->branches && !node->calls; node = node->out->to) {
        if (copy_depth(*whole_frame(node)) <= copy_depth(outermost))
            outermost = *whole_frame(node);
        if (!node->out || node->out->goes_back || state_of(search, node->out->to)->body != body)
            return outermost;
    }
    return *whole_frame(node);
}

static void place_node(struct search *search, const struct body *body, const struct flow_node *node)
{
    const struct inlined_copy *below = *whole_frame(node), *frame = NULL;
    for (const struct flow_edge *in = node->in; in && !frame; in = in->next_in)
        if (!in->goes_back && continues_call(search, in, body))
            frame = state_of(search, in->from)->frame;
    if (!frame && copy_depth(below) < MAX_INLINE_LEVELS && below == frame_below(search, body, node))
        frame = graph_copy(search->graph, below, body->copy->function, body->copy->caller,
                           (uintptr_t)body->copy);
    state_of(search, node)->frame = frame;
    if (!frame || frame->parent != below)
        return;
    *whole_frame(node) = frame;
    node->segment->frames[INLINE_WHOLE_CALLS].in_call |= level_of(frame);
    for (const struct flow_edge *in = node->in; in; in = in->next_in)
        if (!continues_call(search, in, body) ||
            (!in->goes_back && !state_of(search, in->from)->frame))
            mark_beginning(in, INLINE_WHOLE_CALLS, frame);
}

static int outermost_first(const void *left, const void *right)
{
    const struct body *a = *(struct body *const *)left, *b = *(struct body *const *)right;
    if (a->instructions != b->instructions)
        return ORDER_OF(b->instructions, a->instructions);
    return a->copy->depth != b->copy->depth ? ORDER_OF(a->copy->depth, b->copy->depth)
                                            : ORDER_OF(a->number, b->number);
}

static void place_whole_calls(struct search *search)
{
    vec_sort(&search->bodies, outermost_first);
    memset(search->states, 0, search->graph->count * sizeof *search->states);
    vec_each (body, &search->bodies) {
        vec_each (node, &(*body)->nodes)
            *state_of(search, *node) = (struct node_state){.body = *body};
        vec_each (node, &(*body)->nodes)
            place_node(search, *body, *node);
        vec_free(&(*body)->nodes);
    }
}

void graph_find_calls(struct flow_graph *graph)
{
    struct search search = {
        graph, .states = arena_alloc(&graph->scratch, graph->count * sizeof *search.states)};
    vec(struct copy_extent *) extents = {0};
    struct map by_copy = {0};
    for (size_t rank = 0; rank < graph->count; rank++) {
        for (const struct inlined_copy *copy = graph->order.data[rank]->copy; copy;
             copy = copy->parent) {
            struct copy_extent *extent = map_get(&by_copy, (uintptr_t)copy);
            if (!extent) {
                extent = arena_copy(&graph->scratch, &(struct copy_extent){copy, rank, rank},
                                    sizeof *extent);
                map_put(&by_copy, (uintptr_t)copy, extent);
                vec_push(&extents, extent);
            }
            extent->last = rank;
        }
    }
    vec_each (extent, &extents)
        find_bodies(&search, **extent);
    place_whole_calls(&search);
    vec_free(&search.bodies);
    vec_free(&extents);
    map_free(&by_copy);
}
