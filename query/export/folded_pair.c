#include "query/export/folded_pair.h"

#include "query/analysis/merged.h"
#include "query/engine/text.h"

/* A path of keys. */
struct stack {
    struct stack *first_child, *next_sibling;
    uint32_t number, key;
    uint64_t weights[RUNS];
};

struct stacks {
    struct stack root;
    struct map children; /* by parent and key */
    struct arena arena;
};

static struct stack *child_of(struct stacks *stacks, struct stack *parent, uint32_t key)
{
    uint64_t label = (uint64_t)parent->number << 32 | key;
    struct stack *child = map_get(&stacks->children, label);
    if (!child) {
        struct stack added = {NULL, parent->first_child, (uint32_t)stacks->children.count + 1,
                              .key = key};
        parent->first_child = child = arena_copy(&stacks->arena, &added, sizeof added);
        map_put(&stacks->children, label, child);
    }
    return child;
}

static bool add_run(struct stacks *stacks, struct function_keys *keys, enum run run,
                    struct store *store, const struct range *range, struct folded *folded,
                    struct error *error)
{
    struct merged_tree tree = {folded->tree.max_depth, .by_time = folded->tree.by_time};
    vec(struct stack *) path = {0};
    bool ok = merged_of_range(&tree, store, range, error);
    vec_push(&path, &stacks->root);
    for (const struct merged_node *node = tree.root; ok && node; node = merged_next(node, true)) {
        uint32_t key = 0;
        if (node->parent && (ok = function_key(keys, run, node->function, &key, error))) {
            path.count = node->depth + 1;
            vec_push(&path, child_of(stacks, *vec_last(&path), key));
        }
        struct cost cost = merged_own_cost(node);
        folded->cut_by_depth |=
            node->depth + 1 == tree.max_depth && cost.instructions > node->self.instructions;
        (*vec_last(&path))->weights[run] += folded->tree.by_time ? cost.ns : cost.instructions;
    }
    folded->tree.dropped_nodes += tree.dropped_nodes;
    vec_free(&path);
    merged_release(&tree);
    return ok;
}

static void append_frame(struct buffer *path, const char *name)
{
    append_text(path, path->count ? ";" : "");
    size_t start = path->count;
    append_exported_name(path, name ? name : "[other]");
    for (; start < path->count; start++)
        path->data[start] = path->data[start] == ';' ? ':' : path->data[start];
}

static bool write_stacks(const struct stack *root, const struct function_keys *keys,
                         struct sink *sink, struct error *error)
{
    struct pending {
        const struct stack *stack;
        size_t start; /* of its name in the path */
    };
    vec(struct pending) pending = {0};
    struct buffer path = {0};
    bool ok = true;
    vec_push(&pending, (struct pending){root, 0});
    while (ok && pending.count) {
        const struct stack *stack = vec_last(&pending)->stack;
        path.count = pending.data[--pending.count].start;
        append_frame(&path, keys->functions.data[stack->key].name);
        for (const struct stack *child = stack->first_child; child; child = child->next_sibling)
            vec_push(&pending, (struct pending){child, stack == root ? 0 : path.count});
        if (!stack->weights[RUN_OLD] && !stack->weights[RUN_NEW])
            continue;
        buffer_append(&sink->text, path.data, path.count);
        for (enum run run = 0; run < RUNS; run++) {
            vec_push(&sink->text, ' ');
            append_decimal(&sink->text, stack->weights[run]);
        }
        vec_push(&sink->text, '\n');
        ok = sink_drain(sink, error);
    }
    vec_free(&path);
    vec_free(&pending);
    return ok;
}

bool export_folded_pair(struct function_keys *keys, struct store *const stores[RUNS],
                        const struct range *ranges, struct folded *folded, struct sink *sink,
                        struct error *error)
{
    struct stacks stacks = {0};
    bool ok = true;
    for (enum run run = 0; run < RUNS; run++) {
        progress_expect_stage(&keys->stores[run]->progress, range_instructions(&ranges[run]), run,
                              RUNS);
        ok = ok && add_run(&stacks, keys, run, stores[run], &ranges[run], folded, error);
    }
    ok = ok && write_stacks(&stacks.root, keys, sink, error);
    map_free(&stacks.children);
    arena_free(&stacks.arena);
    return ok;
}
