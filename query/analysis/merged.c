/* The nodes are one array that starts with the root, and a parent comes before its children.
 * While the tree grows, first_child is the child that was called last, which saves most lookups. */
#include "query/analysis/merged.h"

#include "query/engine/parallel_scan.h"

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
    for (size_t i = 0; i < tree->count; i++)
        tree->root[i].first_child = NULL;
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

static struct merged_node *node_for(struct merged_tree *tree, uint32_t function)
{
    struct merged_node *parent = innermost(tree);
    if (!parent || (tree->fold_recursion && parent->function == function))
        return parent;
    struct merged_node *node = parent->first_child;
    if (!node || node->function != function)
        parent->first_child = node = map_get(&tree->children, child_key(tree, parent, function));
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

static void open_node(void *context, const struct call_part *part)
{
    struct merged_tree *tree = context;
    struct merged_node *node = node_for(tree, part->function);
    vec_push(&tree->open, node);
    if (node)
        node->calls += part->begins;
}

static void close_node(void *context, const struct call_part *part)
{
    struct merged_tree *tree = context;
    struct merged_node *node = tree->open.data[--tree->open.count];
    if (!tree->open.count)
        cost_add(&tree->root->total, part->total);
    if (node)
        cost_add(&node->self, cost_less(part->total, part->callees));
    if (node && node != innermost(tree))
        cost_add(&node->total, part->total);
}

struct part_observer merged_begin(struct merged_tree *tree)
{
    /* Open nodes are never dropped, so they must leave room. */
    if (!tree->max_depth || tree->max_depth > MAX_MERGED_NODES / 4)
        tree->max_depth = MAX_MERGED_NODES / 4;
    tree->root = alloc_zeroed(MAX_MERGED_NODES, sizeof *tree->root);
    tree->count = 1;
    return (struct part_observer){tree, .open = open_node, .close = close_node};
}

void merged_finish(struct merged_tree *tree)
{
    forget_children(tree);
    struct merged_node **ordered = cheapest_first(tree);
    for (size_t i = 0; i + 1 < tree->count; i++) {
        ordered[i]->next_sibling = ordered[i]->parent->first_child;
        ordered[i]->parent->first_child = ordered[i];
    }
    alloc_free(ordered);
}

static bool scan_part(const void *context, void *part, struct scan *scan, const struct span *span,
                      struct error *error)
{
    const struct merged_tree *whole = context;
    struct merged_tree *tree = part;
    if (!tree->root) {
        *tree = (struct merged_tree){whole->max_depth, whole->fold_recursion,
                                     .by_time = whole->by_time};
        merged_begin(tree);
    }
    struct part_observer observer = {tree, .open = open_node, .close = close_node};
    return parts_of_span(scan, span, &observer, error);
}

/* Brings the open nodes to the path of the part's `node`, and returns the last of them. */
static struct merged_node *open_path(struct merged_tree *tree, const struct merged_node *node)
{
    tree->open.count = node->depth;
    struct merged_node *same = node_for(tree, node->function);
    vec_push(&tree->open, same);
    return same;
}

static void merge_part(void *context, void *result)
{
    struct merged_tree *tree = context, *part = result;
    forget_children(part);
    for (struct merged_node *node = part->root + part->count; --node > part->root;) {
        node->next_sibling = node->parent->first_child;
        node->parent->first_child = node;
    }
    for (const struct merged_node *node = part->root; (node = merged_next(node, true));) {
        struct merged_node *same = open_path(tree, node);
        if (same) {
            cost_add(&same->self, node->self);
            cost_add(&same->total, node->total);
            same->calls += node->calls;
        }
    }
    tree->open.count = 0;
    cost_add(&tree->root->total, part->root->total);
    tree->dropped_nodes += part->dropped_nodes;
    merged_release(part);
}

bool merged_of_range(struct merged_tree *tree, struct store *store, const struct range *range,
                     struct error *error)
{
    merged_begin(tree);
    bool ok = parallel_scan_run(
        store, range, &(struct parallel_scan){tree, sizeof *tree, scan_part, merge_part}, error);
    merged_finish(tree);
    return ok;
}

bool merged_of_call(struct merged_tree *tree, struct store *store, const struct call *call,
                    struct error *error)
{
    struct part_observer observer = merged_begin(tree);
    struct scan scan = {.store = store};
    bool ok = parts_of_call(&scan, call, &observer, error);
    scan_release(&scan);
    merged_finish(tree);
    return ok;
}

void merged_release(struct merged_tree *tree)
{
    alloc_free(tree->root);
    tree->root = NULL;
    vec_free(&tree->open);
}
