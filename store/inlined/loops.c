/* Orders a host's graph, and tells for each loop whose it is: going round an inlined function's own
 * loop stays in one call, while going round its caller's makes another. */
#include "store/inlined/graph.h"

enum { UNSEEN, ON_PATH, DONE };

static void search_from(struct flow_graph *graph, struct flow_node *start, struct node_list *path)
{
    if (!start || start->visit != UNSEEN)
        return;
    start->visit = ON_PATH;
    start->unvisited = start->out;
    vec_push(path, start);
    while (path->count) {
        struct flow_node *node = *vec_last(path);
        struct flow_edge *edge = node->unvisited;
        if (!edge) {
            node->visit = DONE;
            node->rank = graph->count - ++graph->order.count;
            graph->order.data[node->rank] = node;
            path->count--;
            continue;
        }
        node->unvisited = edge->next_out;
        edge->goes_back = edge->to->visit == ON_PATH;
        if (edge->to->visit == UNSEEN) {
            edge->to->visit = ON_PATH;
            edge->to->unvisited = edge->to->out;
            vec_push(path, edge->to);
        }
    }
}

/* Other instructions may have been moved into the loop. */
static bool shows_ownership(const struct flow_node *node)
{
    return node->has_statement || (node->has_line && (node->branches || node->calls));
}

struct loop_search {
    size_t visit;
    struct node_list body;
};

static bool is_outside_control(const struct flow_node *node, const struct inlined_copy *copy)
{
    return (node->branches || node->calls) && !copy_holds(copy, node->copy);
}

/* Lists the loop that the edge closes, backwards, and no further than branches and calls outside
 * `within`. Returns whether that reaches the loop's head. */
static bool list_body(struct loop_search *search, const struct flow_edge *back,
                      const struct inlined_copy *within)
{
    search->body.count = 0;
    back->from->visit = ++search->visit;
    vec_push(&search->body, back->from);
    for (size_t i = 0; i < search->body.count; i++) {
        const struct flow_node *node = search->body.data[i];
        if (node == back->to || is_outside_control(node, within))
            continue;
        for (struct flow_edge *in = node->in; in; in = in->next_in) {
            if (in->from->visit != search->visit && in->from->rank >= back->to->rank) {
                in->from->visit = search->visit;
                vec_push(&search->body, in->from);
            }
        }
    }
    return back->to->visit == search->visit;
}

/* The innermost copy that holds all of the listed loop. */
static const struct inlined_copy *owner_of(const struct loop_search *search,
                                           const struct flow_edge *back)
{
    const struct inlined_copy *owner = common_copy(back->from->copy, back->to->copy);
    bool shown = false;
    vec_each (node, &search->body) {
        if (shows_ownership(*node)) {
            owner = shown ? common_copy(owner, (*node)->copy) : (*node)->copy;
            shown = true;
        }
    }
    return owner;
}

/* A loop is rotated if a copy runs on across its head, while the caller's own branch or call lies
 * on every way round. One call of the copy then ends there, and not at the head. */
static void find_rotation(struct loop_search *search, struct flow_edge *back)
{
    for (const struct inlined_copy *copy = common_copy(back->from->copy, back->to->copy);
         copy && !copy_holds(copy, back->owner) && !list_body(search, back, copy);
         copy = copy->parent) {
        back->rotated = copy;
        vec_each (node, &search->body)
            if (is_outside_control(*node, copy))
                (*node)->separates = copy;
    }
}

static void mark_loops_at(struct loop_search *search, const struct flow_node *head)
{
    const struct inlined_copy *owner = NULL, *rotated = NULL;
    bool is_head = false;
    for (struct flow_edge *in = head->in; in; in = in->next_in) {
        if (!in->goes_back)
            continue;
        list_body(search, in, NULL);
        vec_each (node, &search->body) {
            (*node)->loops += (*node)->last_head != head;
            (*node)->last_head = head;
        }
        in->has_owner = true;
        in->owner = owner_of(search, in);
        find_rotation(search, in);
        owner = is_head ? common_copy(owner, in->owner) : in->owner;
        rotated = rotated ? rotated : in->rotated;
        is_head = true;
    }
    for (struct flow_edge *in = head->in; is_head && in; in = in->next_in) {
        if (!in->goes_back) {
            in->has_owner = true;
            in->owner = owner;
            in->rotated = rotated;
        }
    }
}

void graph_find_loops(struct flow_graph *graph)
{
    struct node_list work = {0};
    vec_reserve(&graph->order, graph->count);
    search_from(graph, graph->entry, &work);
    for (size_t i = 0; i < graph->count; i++)
        search_from(graph, graph->nodes[i].in ? NULL : &graph->nodes[i], &work);
    for (size_t i = 0; i < graph->count; i++)
        search_from(graph, &graph->nodes[i], &work);
    vec_free(&work);
    struct loop_search search = {.visit = DONE};
    vec_each (node, &graph->order)
        mark_loops_at(&search, *node);
    vec_free(&search.body);
}
