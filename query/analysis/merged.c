/* The nodes are one array that starts with the root, and a parent comes before its children. */
#include "query/analysis/merged.h"

#include "query/analysis/frames.h"
#include "query/engine/parallel_scan.h"

enum { RECENT_BITS = 12 };

static uint64_t child_key(const struct merged_tree *tree, const struct merged_node *parent,
                          uint32_t function)
{
    return (uint64_t)(parent - tree->root) << 32 | function;
}

static uint64_t weight_of(const struct merged_tree *tree, const struct merged_node *node)
{
    return tree->by_time ? node->total.ns : node->total.instructions;
}

static int compare_totals(const void *left, const void *right, void *tree)
{
    const struct merged_node *a = *(struct merged_node *const *)left;
    const struct merged_node *b = *(struct merged_node *const *)right;
    if (weight_of(tree, a) != weight_of(tree, b))
        return ORDER_OF(weight_of(tree, a), weight_of(tree, b));
    if (a->total.instructions != b->total.instructions)
        return ORDER_OF(a->total.instructions, b->total.instructions);
    return ORDER_OF(b, a);
}

/* All but the root; of equals, a child comes before its parent. The caller frees the list. */
static struct merged_node **cheapest_first(struct merged_tree *tree)
{
    struct merged_node **nodes = alloc_zeroed(tree->count, sizeof *nodes);
    for (size_t i = 1; i < tree->count; i++)
        nodes[i - 1] = &tree->root[i];
    qsort_r(nodes, tree->count - 1, sizeof *nodes, compare_totals, tree);
    return nodes;
}

static void forget_children(struct merged_tree *tree)
{
    map_free(&tree->children);
    for (size_t i = 0; i < 1 << RECENT_BITS; i++)
        tree->recent[i] = tree->root;
}

static void drop_cheaper_half(struct merged_tree *tree)
{
    /* Not NULL for the nodes that stay; later, where each has moved. */
    struct merged_node **moved = alloc_zeroed(tree->count, sizeof *moved);
    struct merged_node **ordered = cheapest_first(tree), *root = tree->root;
    for (size_t i = tree->count / 2; i + 1 < tree->count; i++)
        moved[ordered[i] - root] = root;
    alloc_free(ordered);
    vec_each (open, &tree->open)
        if (*open)
            moved[*open - root] = root;

    forget_children(tree);
    moved[0] = root;
    size_t kept = 1;
    for (size_t i = 1; i < tree->count; i++) {
        struct merged_node *parent = moved[root[i].parent - root];
        moved[i] = moved[i] && parent ? &root[kept++] : NULL;
        if (!moved[i])
            continue;
        *moved[i] = root[i];
        moved[i]->parent = parent;
        map_put(&tree->children, child_key(tree, parent, moved[i]->function), moved[i]);
    }
    vec_each (open, &tree->open)
        if (*open)
            *open = moved[*open - root];
    tree->dropped_nodes += tree->count - kept;
    tree->count = kept;
    alloc_free(moved);
}

static struct merged_node *innermost(const struct merged_tree *tree)
{
    return tree->open.count ? *vec_last(&tree->open) : tree->root;
}

/* Adding a node can move all of them. */
static struct merged_node *find_or_add(struct merged_tree *tree, uint32_t function)
{
    struct merged_node *parent = innermost(tree);
    if (!parent || (tree->fold_recursion && parent->function == function))
        return parent;
    struct merged_node *node = map_get(&tree->children, child_key(tree, parent, function));
    uint32_t depth = parent == tree->root ? 0 : parent->depth + 1;
    if (node || depth >= tree->max_depth)
        return node;
    if (tree->count == MAX_MERGED_NODES) {
        drop_cheaper_half(tree);
        parent = innermost(tree);
    }
    node = &tree->root[tree->count++];
    *node = (struct merged_node){.parent = parent, .function = function, .depth = depth};
    map_put(&tree->children, child_key(tree, parent, function), node);
    return node;
}

static struct merged_node *push_node(struct merged_tree *tree, uint32_t function)
{
    struct merged_node *node = find_or_add(tree, function);
    vec_push(&tree->open, node);
    return node;
}

static void open_node(void *context, const struct call_part *part)
{
    struct merged_node *node = push_node(context, part->function);
    if (node)
        node->calls += part->begins;
}

/* A caller's own cost is complete only once it has closed too. Either node may be NULL. */
static inline void charge(struct merged_node *node, struct merged_node *caller, struct cost cost)
{
    if (unlikely(node == caller))
        return;
    if (likely(caller))
        caller->self = cost_less(caller->self, cost);
    if (likely(node)) {
        cost_add(&node->self, cost);
        cost_add(&node->total, cost);
    }
}

static void close_node(void *context, const struct call_part *part)
{
    struct merged_tree *tree = context;
    struct merged_node *node = tree->open.data[--tree->open.count];
    struct merged_node *caller = tree->open.count ? *vec_last(&tree->open) : NULL;
    charge(node, caller, part->total);
    if (node && node != caller)
        waits_add(&node->waits, part->waits);
    if (!tree->open.count) {
        cost_add(&tree->root->total, part->total);
        waits_add(&tree->root->waits, part->waits);
    }
}

/* `top` is the innermost of the open nodes, whose count is not kept up. */
HOT struct merged_node *enter_node(struct merged_tree *tree, struct merged_node **top,
                                   uint32_t function)
{
    size_t slot =
        ((uint32_t)(uintptr_t)*top + function * 0x10001U) * 0x9e3779b1U >> (32 - RECENT_BITS);
    struct merged_node *node = tree->recent[slot];
    if (unlikely(node->parent != *top || node->function != function)) {
        tree->open.count = (size_t)(top - tree->open.data) + 1;
        node = find_or_add(tree, function);
        tree->recent[slot] = node ? node : tree->root;
    }
    if (likely(node))
        node->calls++;
    return node;
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    struct merged_tree *tree = context;
    vec_reserve(&tree->open, batch->count);
    struct merged_node **top = vec_last(&tree->open);
    for (const struct replay_step *step = batch->steps, *end = step + batch->count; step < end;
         step++) {
        if (step->kind == BATCH_ENTER) {
            top[1] = enter_node(tree, top, step->function);
            top++;
        } else if (step->kind == BATCH_LEAVE || (step->kind == BATCH_STUB && tree->with_stubs)) {
            struct merged_node *callee =
                step->kind == BATCH_LEAVE ? *top-- : enter_node(tree, top, step->function);
            charge(callee, *top,
                   (struct cost){step->index - step->entry_index, step->ns - step->entry_ns});
        }
    }
    tree->open.count = (size_t)(top - tree->open.data) + 1;
}

void merged_begin(struct merged_tree *tree)
{
    /* Open nodes are never dropped, so they must leave room. */
    if (!tree->max_depth || tree->max_depth > MAX_MERGED_NODES / 4)
        tree->max_depth = MAX_MERGED_NODES / 4;
    tree->root = alloc_resize(NULL, MAX_MERGED_NODES, sizeof *tree->root);
    *tree->root = (struct merged_node){0};
    tree->count = 1;
    tree->recent = alloc_resize(NULL, 1 << RECENT_BITS, sizeof *tree->recent);
    forget_children(tree);
}

struct part_observer merged_piece_observer(const struct merged_tree *tree,
                                           struct merged_tree *piece)
{
    if (!piece->root) {
        *piece = (struct merged_tree){tree->max_depth, tree->fold_recursion, tree->by_time,
                                      .with_stubs = tree->with_stubs};
        merged_begin(piece);
    }
    return (struct part_observer){piece, open_node, close_node, .batch = see_batch,
                                  .with_stubs = piece->with_stubs};
}

/* In the order in which they were added. */
static void link_children(struct merged_tree *tree)
{
    for (struct merged_node *node = tree->root + tree->count; --node > tree->root;) {
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
}

void merged_finish(struct merged_tree *tree)
{
    forget_children(tree);
    link_children(tree);
    vec(struct merged_node *) children = {0};
    for (struct merged_node *parent = tree->root; parent < tree->root + tree->count; parent++) {
        children.count = 0;
        for (struct merged_node *child = parent->first_child; child; child = child->next_sibling)
            vec_push(&children, child);
        if (children.count < 2)
            continue;
        qsort_r(children.data, children.count, sizeof *children.data, compare_totals, tree);
        parent->first_child = NULL;
        vec_each (child, &children) {
            (*child)->next_sibling = parent->first_child;
            parent->first_child = *child;
        }
    }
    vec_free(&children);
}

void merged_add_piece(struct merged_tree *tree, struct merged_tree *piece)
{
    if (!piece->root)
        return;
    link_children(piece);
    for (const struct merged_node *node = merged_next(piece->root, true); node;) {
        bool counts = node->total.instructions || node->total.ns;
        tree->open.count = node->depth;
        struct merged_node *same = counts ? push_node(tree, node->function) : NULL;
        if (same) {
            cost_add(&same->self, node->self);
            cost_add(&same->total, node->total);
            waits_add(&same->waits, node->waits);
            same->calls += node->calls;
        }
        node = merged_next(node, counts);
    }
    tree->open.count = 0;
    cost_add(&tree->root->total, piece->root->total);
    waits_add(&tree->root->waits, piece->root->waits);
    tree->dropped_nodes += piece->dropped_nodes;
    merged_release(piece);
}

struct waits_piece {
    struct merged_tree *tree, piece;
};

static bool add_wait(void *context, struct scan *scan, const struct window_wait *wait,
                     struct error *error)
{
    struct waits_piece *waits = context;
    struct part_observer observer = merged_piece_observer(waits->tree, &waits->piece);
    return parts_of_wait(scan, wait, &observer, error);
}

bool merged_add_waits(struct merged_tree *tree, struct store *store, const struct range *range,
                      struct error *error)
{
    struct waits_piece waits = {.tree = tree};
    bool ok = range_each_window_wait(store, range, add_wait, &waits, error);
    merged_add_piece(tree, &waits.piece);
    return ok;
}

struct request {
    struct merged_tree *tree;
    const struct call *only; /* may be NULL */
};

static bool scan_piece(const void *context, void *piece, struct scan *scan, const struct span *span,
                       struct error *error)
{
    const struct request *request = context;
    struct part_observer observer = merged_piece_observer(request->tree, piece);
    return parts_of_call_in(scan, request->only, span, &observer, error);
}

static void merge_piece(void *context, void *piece)
{
    merged_add_piece(((struct request *)context)->tree, piece);
}

static bool build(struct request request, struct store *store, const struct range *range,
                  struct error *error)
{
    struct parallel_scan question = {&request, sizeof *request.tree, scan_piece,
                                     .merge = merge_piece};
    merged_begin(request.tree);
    bool ok = parallel_scan_run(store, range, &question, error) &&
              merged_add_waits(request.tree, store, range, error);
    merged_finish(request.tree);
    return ok;
}

bool merged_of_range(struct merged_tree *tree, struct store *store, const struct range *range,
                     struct error *error)
{
    return build((struct request){tree, NULL}, store, range, error);
}

bool merged_of_call(struct merged_tree *tree, struct store *store, const struct call *call,
                    struct error *error)
{
    struct span span = call_span(store, call);
    return build((struct request){tree, call}, store, &(struct range){&span, 1, 1}, error);
}

/* The node's cost, less its children's. */
static struct merged_node own_share(const struct merged_node *node)
{
    struct merged_node own = {.total = node->total, .waits = node->waits, .calls = node->calls};
    for (const struct merged_node *child = node->first_child; child; child = child->next_sibling) {
        own.total = cost_less(own.total, child->total);
        own.waits = waits_less(own.waits, child->waits);
    }
    return own;
}

void merged_invert(const struct merged_tree *tree, struct merged_tree *inverted)
{
    merged_begin(inverted);
    for (const struct merged_node *node = tree->root + 1;
         node < tree->root + tree->count && !inverted->dropped_nodes; node++) {
        struct merged_node own = own_share(node), *same = NULL;
        inverted->open.count = 0;
        const struct merged_node *outer = node;
        for (; outer != tree->root && inverted->open.count < inverted->max_depth;
             outer = outer->parent) {
            same = push_node(inverted, outer->function);
            cost_add(&same->total, own.total);
            waits_add(&same->waits, own.waits);
            same->calls += own.calls;
        }
        if (same && outer == tree->root)
            cost_add(&same->self, own.total);
    }
    inverted->open.count = 0;
    inverted->root->total = tree->root->total;
    inverted->root->waits = tree->root->waits;
    inverted->dropped_nodes += tree->dropped_nodes;
    merged_finish(inverted);
}

void merged_release(struct merged_tree *tree)
{
    alloc_free(tree->root);
    alloc_free(tree->recent);
    tree->root = NULL;
    tree->recent = NULL;
    map_free(&tree->children);
    vec_free(&tree->open);
}
