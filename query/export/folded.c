#include "query/export/folded.h"

#include "query/engine/text.h"

bool folded_read(struct folded *folded, struct store *store, const struct range *range,
                 struct error *error)
{
    struct merged_tree *tree = &folded->tree;
    bool ok = code_names_start(&folded->names, store, error) &&
              merged_of_range(tree, store, range, error);
    for (size_t i = 1; ok && i < tree->count; i++)
        ok = code_names_take(&folded->names, store, &tree->root[i].function, error);
    return ok;
}

void folded_add(struct folded *total, struct folded *part)
{
    if (!total->is_sum) {
        total->tree = (struct merged_tree){part->tree.max_depth, .by_time = part->tree.by_time};
        total->is_sum = true;
        merged_begin(&total->tree);
    }
    uint32_t *numbers = code_names_add(&total->names, &part->names, true);
    for (struct merged_node *node = part->tree.root; node < part->tree.root + part->tree.count;
         node++) {
        node->function = numbers[node->function];
        node->first_child = NULL; /* as in a piece, which is not finished */
    }
    merged_add_piece(&total->tree, &part->tree);
    alloc_free(numbers);
}

/* By function; the caller frees the list, whose texts are the names'. */
static const char **frame_names(struct code_names *names)
{
    const char **texts = alloc_zeroed(names->functions.count + 1, sizeof *texts);
    struct buffer text = {0};
    texts[0] = "[other]";
    vec_each (function, &names->functions) {
        text.count = 0;
        append_exported_name(&text, (*function)->name);
        vec_each (character, &text)
            *character = *character == ';' ? ':' : *character;
        texts[(*function)->number] = code_names_text(names, buffer_string(&text));
    }
    vec_free(&text);
    return texts;
}

bool export_folded(struct folded *folded, struct sink *sink, struct error *error)
{
    struct merged_tree *tree = &folded->tree;
    if (folded->is_sum)
        merged_finish(tree);
    const char **names = frame_names(&folded->names);
    struct buffer path = {0};
    size_t *starts = alloc_zeroed(tree->max_depth + 1, sizeof *starts); /* in the path, by depth */
    bool ok = true;
    for (const struct merged_node *node = tree->root; ok && node; node = merged_next(node, true)) {
        path.count = starts[node->depth];
        append_text(&path, node->depth ? ";" : "");
        append_text(&path, names[node->function]);
        starts[node->depth + 1] = path.count;

        struct cost cost = merged_own_cost(node);
        folded->cut_by_depth |=
            node->depth + 1 == tree->max_depth && cost.instructions > node->self.instructions;
        uint64_t weight = tree->by_time ? cost.ns : cost.instructions;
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
    alloc_free(names);
    return ok;
}

void folded_release(struct folded *folded)
{
    merged_release(&folded->tree);
    code_names_release(&folded->names);
}
