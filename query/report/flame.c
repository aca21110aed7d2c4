/* The merged call tree, without its lightest branches if it is too large. */
#include "query/report/parts.h"

enum {
    MAX_FLAME_BYTES = 2000000,
    MAX_DATA_BYTES = 4500000,
    LEAST_NODE_BYTES = sizeof "[0,1,0,0,0,0,0]" - 1
};

/* The next node that has more than 1 / `parts` of the instructions or of the time. */
static const struct merged_node *next_shown(const struct merged_tree *tree,
                                            const struct merged_node *node, uint64_t parts)
{
    struct cost all = tree->root->total;
    node = merged_next(node, true);
    while (node && node->total.instructions <= all.instructions / parts &&
           node->total.ns <= all.ns / parts)
        node = merged_next(node, false);
    return node;
}

/* A function is spelled out once; later nodes have its ID. */
static bool write_node(struct report *report, const struct merged_node *node, struct map *named,
                       struct error *error)
{
    json_open(report, NULL, '[');
    json_number(report, NULL, node->depth);
    if (map_get(&report->listed, node->function) || map_get(named, node->function))
        json_number(report, NULL, node->function);
    else if (!json_function(report, NULL, node->function, error))
        return false;
    map_put(named, node->function, named);
    json_number(report, NULL, node->calls);
    json_number(report, NULL, node->total.instructions);
    json_number(report, NULL, node->self.instructions);
    json_number(report, NULL, node->total.ns);
    json_number(report, NULL, node->self.ns);
    json_close(report, ']');
    return true;
}

/* Stops once the JSON is longer than `limit`. */
static bool write_nodes(struct report *report, const struct merged_tree *tree, uint64_t parts,
                        size_t limit, uint64_t *shown, struct error *error)
{
    struct map named = {0};
    bool ok = true;
    *shown = 0;
    for (const struct merged_node *node = tree->root;
         ok && report->json.count <= limit && (node = next_shown(tree, node, parts)); ++*shown)
        ok = write_node(report, node, &named, error);
    map_free(&named);
    return ok;
}

static bool may_fit(const struct merged_tree *tree, uint64_t parts, size_t room)
{
    size_t nodes = 0;
    for (const struct merged_node *node = tree->root;
         nodes * LEAST_NODE_BYTES <= room && (node = next_shown(tree, node, parts));)
        nodes++;
    return nodes * LEAST_NODE_BYTES <= room;
}

bool flame_write(struct report *report, const struct merged_tree *tree, struct error *error)
{
    json_open(report, "flame", '{');
    json_open(report, "nodes", '[');
    size_t start = report->json.count, limit = MIN_OF(start + MAX_FLAME_BYTES, MAX_DATA_BYTES);
    uint64_t parts = MAX_OF((tree->root->total.instructions | tree->root->total.ns) + 1, 1), shown;
    while (parts > 1 && !may_fit(tree, parts, MAX_FLAME_BYTES))
        parts /= 2;
    bool ok;
    do {
        report->json.count = start;
        ok = write_nodes(report, tree, parts, limit, &shown, error);
    } while (ok && report->json.count > limit && (parts /= 2));
    json_close(report, ']');
    json_number(report, "left_out", tree->count - 1 - shown + tree->dropped_nodes);
    json_number(report, "max_depth", MAX_FLAME_DEPTH);
    json_close(report, '}');
    return ok;
}
