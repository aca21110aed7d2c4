/* The merged call tree, without its lightest branches if it is too large. */
#include "query/analysis/merged.h"
#include "query/export/sink.h"
#include "query/report/parts.h"

enum { MAX_FLAME_DEPTH = 250, MAX_FLAME_BYTES = 2000000, NODE_BYTES = 40, FUNCTION_BYTES = 50 };

/* Whether the node has at least 1 / `parts` of the instructions or of the time. */
static bool is_shown(const struct merged_tree *tree, const struct merged_node *node, uint64_t parts)
{
    struct cost all = tree->root->total;
    return node->total.instructions > all.instructions / parts || node->total.ns > all.ns / parts;
}

static const struct merged_node *next_shown(const struct merged_tree *tree,
                                            const struct merged_node *node, uint64_t parts)
{
    node = merged_next(node, true);
    while (node && !is_shown(tree, node, parts))
        node = merged_next(node, false);
    return node;
}

/* 1 if the nodes and their names fit the budget, 0 if not, -1 on failure. */
static int fits(struct store *store, const struct merged_tree *tree, uint64_t parts,
                struct error *error)
{
    struct map named = {0};
    size_t bytes = 0;
    int result = 1;
    for (const struct merged_node *node = tree->root;
         result > 0 && (node = next_shown(tree, node, parts));) {
        const struct function_row *function = store_function(store, node->function, error);
        if (function && !map_get(&named, node->function)) {
            map_put(&named, node->function, &named);
            bytes += FUNCTION_BYTES + strnlen(function->name, MAX_EXPORTED_NAME_BYTES);
        }
        bytes += NODE_BYTES;
        result = function ? bytes <= MAX_FLAME_BYTES : -1;
    }
    map_free(&named);
    return result;
}

static bool write_nodes(struct report *report, const struct merged_tree *tree, struct error *error)
{
    uint64_t parts = UINT64_C(1) << 63, shown = 0;
    int fit;
    while (!(fit = fits(report->store, tree, parts, error)))
        parts /= 2;
    if (fit < 0)
        return false;
    json_open(report, "flame", '{');
    json_open(report, "nodes", '[');
    for (const struct merged_node *node = tree->root; (node = next_shown(tree, node, parts));
         shown++) {
        json_open(report, NULL, '[');
        json_number(report, NULL, node->depth);
        if (!json_function(report, NULL, node->function, error))
            return false;
        json_number(report, NULL, node->calls);
        json_number(report, NULL, node->total.instructions);
        json_number(report, NULL, node->self.instructions);
        json_number(report, NULL, node->total.ns);
        json_number(report, NULL, node->self.ns);
        json_close(report, ']');
    }
    json_close(report, ']');
    json_number(report, "left_out", tree->count - 1 - shown + tree->dropped_nodes);
    json_number(report, "max_depth", MAX_FLAME_DEPTH);
    json_close(report, '}');
    return true;
}

bool report_flame(struct report *report, struct error *error)
{
    struct merged_tree tree = {.max_depth = MAX_FLAME_DEPTH};
    bool ok = merged_of_range(&tree, report->store, report->range, error) &&
              write_nodes(report, &tree, error);
    merged_release(&tree);
    return ok;
}
