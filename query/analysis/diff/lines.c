#include "query/analysis/diff/lines.h"

#include <math.h>

/* Beyond this many pairs of lines, they are paired by their numbers. */
enum { MOST_PAIRS = 1 << 24 };

struct instruction {
    struct run_line line;
    uint64_t offset;
};

struct instructions {
    struct instruction *data;
    size_t count, capacity;
};

struct lines {
    struct run_line *data;
    size_t count, capacity;
};

/* In the function itself, for inlined code. */
static uint32_t outer_line(const struct source_location *location)
{
    while (location->inlined && location->caller)
        location = location->caller;
    return location->line;
}

static int compare_locations(const struct source_location *a, const struct source_location *b)
{
    int order = ORDER_OF(outer_line(a), outer_line(b));
    order = order ? order : ORDER_OF(a->line, b->line);
    return order ? order : strcmp(a->file, b->file);
}

static int compare_instructions(const void *left, const void *right)
{
    const struct instruction *a = left, *b = right;
    int order = compare_locations(a->line.location, b->line.location);
    order = order ? order : ORDER_OF(a->offset, b->offset);
    return order ? order : ORDER_OF(a->line.example.index, b->line.example.index);
}

/* Of a call site, only the last instruction counts. */
static bool add_blocks(struct store *store, const struct map *blocks, bool are_sites, double calls,
                       struct instructions *list, struct error *error)
{
    map_each (entry, blocks) {
        const struct block_runs *runs = entry->value;
        const struct block_detail *detail =
            store_block_detail(store, runs->module, runs->block, error);
        if (!detail)
            return false;
        double mean = (double)runs->runs / calls;
        for (unsigned i = 0, at = 0; detail->locations && i < runs->end; at += detail->sizes[i++]) {
            const struct source_location *location = detail->locations[i];
            if (i < (are_sites ? runs->end - 1U : runs->first) || !location || !location->file ||
                !location->line)
                continue;
            struct run_position example = {runs->example.thread,
                                           runs->example.index + i - runs->first};
            vec_push(list, (struct instruction){{location, example, are_sites ? 0 : mean,
                                                 are_sites ? mean : 0, map_hash(detail->sizes[i])},
                                                runs->block->offset + at});
        }
    }
    return true;
}

static bool list_lines(const struct mean_calls *means, enum run run, uint32_t node, uint32_t child,
                       struct lines *lines, struct error *error)
{
    struct store *store = means->keys->stores[run];
    struct instructions list = {0};
    uint64_t entries = means->profile.nodes.data[node]->of[side_of(run)].calls;
    double calls = (double)(entries ? entries : means->totals[run].calls);
    bool ok =
        add_blocks(store, &means->code.data[node].of[run].blocks, false, calls, &list, error) &&
        (!child ||
         add_blocks(store, &means->code.data[child].of[run].call_sites, true, calls, &list, error));
    vec_sort(&list, compare_instructions);
    vec_each (item, &list) {
        struct run_line *line = lines->count ? vec_last(lines) : NULL;
        if (!line || compare_locations(line->location, item->line.location)) {
            vec_push(lines, item->line);
            continue;
        }
        line->instructions += item->line.instructions;
        line->calls += item->line.calls;
        line->shape += item->offset != item[-1].offset ? item->line.shape : 0;
    }
    vec_free(&list);
    return ok;
}

static void add_change(struct line_changes *changes, const struct run_line *old,
                       const struct run_line *new)
{
    static const struct run_line none;
    vec_push(changes, (struct line_change){{old ? *old : none, new ? *new : none}});
}

static void pair_by_number(const struct lines *old, const struct lines *new,
                           struct line_changes *changes)
{
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        int order = i == old->count ? 1
                    : j == new->count
                        ? -1
                        : compare_locations(old->data[i].location, new->data[j].location);
        const struct run_line *before = order <= 0 ? &old->data[i++] : NULL;
        add_change(changes, before, order >= 0 ? &new->data[j++] : NULL);
    }
}

static int64_t shift_between(const struct run_line *old, const struct run_line *new)
{
    return (int64_t)outer_line(new->location) - outer_line(old->location);
}

/* The change that pairing two lines would claim, and more the less alike they are. A line that is
 * left alone claims all its instructions. */
static double cost_of_pair(const struct lines *old, size_t i, const struct lines *new, size_t j)
{
    const struct run_line *a = &old->data[i], *b = &new->data[j];
    int64_t shift = shift_between(a, b);
    bool moved_with_an_end = shift == shift_between(old->data, new->data) ||
                             shift == shift_between(vec_last(old), vec_last(new));
    double unlike = (a->shape == b->shape ? 0 : 1.0) + (moved_with_an_end ? 0 : 0.25);
    return fabs(a->instructions - b->instructions) +
           unlike * fmin(a->instructions, b->instructions);
}

/* Finds the pairing that claims the least change. */
static void pair_by_cost(const struct lines *old, const struct lines *new,
                         struct line_changes *changes)
{
    enum { TAKE_BOTH, TAKE_OLD, TAKE_NEW };
    size_t width = new->count + 1;
    uint8_t *moves = alloc_zeroed(old->count + 1, width);
    double *costs = alloc_zeroed(2 * width, sizeof *costs); /* of the lines from i and j on */
    for (size_t i = old->count + 1; i--;) {
        double *row = costs + i % 2 * width, *below = costs + (i + 1) % 2 * width;
        for (size_t j = width; j--;) {
            bool has_old = i < old->count, has_new = j < new->count;
            double ways[] = {has_old && has_new ? below[j + 1] + cost_of_pair(old, i, new, j)
                                                : INFINITY,
                             has_old ? below[j] + old->data[i].instructions : INFINITY,
                             has_new ? row[j + 1] + new->data[j].instructions : INFINITY};
            uint8_t best = ways[TAKE_OLD] < ways[TAKE_BOTH] ? TAKE_OLD : TAKE_BOTH;
            moves[i * width + j] = best = ways[TAKE_NEW] < ways[best] ? TAKE_NEW : best;
            row[j] = has_old || has_new ? ways[best] : 0;
        }
    }
    for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
        uint8_t move = moves[i * width + j];
        const struct run_line *before = move != TAKE_NEW ? &old->data[i++] : NULL;
        add_change(changes, before, move != TAKE_OLD ? &new->data[j++] : NULL);
    }
    alloc_free(costs);
    alloc_free(moves);
}

static bool is_same_build(const struct mean_calls *means, uint32_t node)
{
    const struct map_entry *any = map_next(&means->code.data[node].of[RUN_NEW].blocks, NULL);
    const struct paired_module *module =
        any ? paired_module(&means->keys->modules, RUN_NEW,
                            ((const struct block_runs *)any->value)->module)
            : NULL;
    return module && module->same_build;
}

bool lines_pair(const struct mean_calls *means, uint32_t node, uint32_t child,
                struct line_changes *changes, struct error *error)
{
    struct lines old = {0}, new = {0};
    bool ok = list_lines(means, RUN_OLD, node, child, &old, error) &&
              list_lines(means, RUN_NEW, node, child, &new, error);
    if (ok)
        (is_same_build(means, node) || old.count * new.count > MOST_PAIRS
             ? pair_by_number
             : pair_by_cost)(&old, &new, changes);
    vec_free(&old);
    vec_free(&new);
    return ok;
}
