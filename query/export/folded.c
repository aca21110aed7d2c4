#include "query/export/folded.h"

#include "query/analysis/merged.h"
#include "query/engine/text.h"

/* What no child accounts for. */
static struct cost own_cost(const struct merged_node *node)
{
    struct cost cost = node->total;
    for (const struct merged_node *child = node->first_child; child; child = child->next_sibling)
        cost = cost_less(cost, child->total);
    return cost;
}

static bool write_stacks(const struct merged_tree *tree, struct exported_names *names,
                         struct folded *folded, struct sink *sink, struct error *error)
{
    struct buffer path = {0};
    size_t *starts = alloc_zeroed(tree->max_depth + 1, sizeof *starts); /* in the path, by depth */
    bool ok = true;
    for (const struct merged_node *node = tree->root; ok && node; node = merged_next(node, true)) {
        const char *name = node->parent ? exported_name(names, node->function, error) : "[other]";
        if (!(ok = name))
            break;
        path.count = starts[node->depth];
        append_text(&path, node->depth ? ";" : "");
        append_text(&path, name);
        starts[node->depth + 1] = path.count;

        struct cost cost = own_cost(node);
        folded->cut_by_depth |=
            node->depth + 1 == tree->max_depth && cost.instructions > node->self.instructions;
        uint64_t weight = folded->by_time ? cost.ns : cost.instructions;
        if (weight) {
            buffer_append(&sink->text, path.data, path.count);
            vec_push(&sink->text, ' ');
            append_decimal(&sink->text, weight);
            vec_push(&sink->text, '\n');
            ok = sink_drain(sink, error);
        }
    }
    vec_free(&path);
    alloc_free(starts);
    return ok;
}

bool export_folded(struct store *store, const struct range *range, struct folded *folded,
                   struct sink *sink, struct error *error)
{
    struct merged_tree tree = {folded->max_depth, .by_time = folded->by_time};
    struct exported_names names = {store, ";", .to = ":"};
    bool ok = merged_of_range(&tree, store, range, error) &&
              write_stacks(&tree, &names, folded, sink, error);
    folded->dropped_stacks = tree.dropped_nodes;
    exported_names_release(&names);
    merged_release(&tree);
    return ok;
}
