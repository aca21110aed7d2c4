/* Ranks the distinct blocks or patterns of a range by the instructions spent in them. */
#include "query/analysis/outline/outline.h"
#include "query/analysis/outline/walk.h"

struct ranking {
    struct walk walk;
    vec(struct unit *) units;
};

static void count_unit(void *context, const struct part *part, uint64_t index)
{
    struct ranking *ranking = context;
    struct unit *unit = part->unit;
    if (!unit->executions++) {
        unit->first = (struct position){ranking->walk.scan.span.thread, index};
        unit->ns = UNKNOWN;
        vec_push(&ranking->units, unit);
    }
    if (part_duration(part) != UNKNOWN)
        unit->ns = (unit->ns == UNKNOWN ? 0 : unit->ns) + part_duration(part);
}

static int compare_costs(const void *left, const void *right)
{
    const struct unit *a = *(struct unit *const *)left, *b = *(struct unit *const *)right;
    int order = ORDER_OF(b->executions * b->instructions, a->executions * a->instructions);
    if (!order)
        order = ORDER_OF(a->first.thread->id, b->first.thread->id);
    return order ? order : ORDER_OF(a->first.index, b->first.index);
}

bool outline_hot(struct store *store, const struct range *range, enum outline_layer layer,
                 struct outline_reader reader, struct error *error)
{
    struct ranking ranking = {0};
    struct walk_visitor visitor = {&ranking, .unit = count_unit};
    bool ok = walk_prepare(&ranking.walk, store, range, error) &&
              walk_run(&ranking.walk, range, layer == LAYER_BLOCKS ? UNIT_BLOCK : UNIT_PATTERN,
                       &visitor, error);
    vec_sort(&ranking.units, compare_costs);
    for (size_t i = 0; ok && i < ranking.units.count; i++) {
        struct unit *unit = ranking.units.data[i];
        struct outline_line line = {LINE_ITEM,
                                    unit->first,
                                    .function = unit->function,
                                    .instructions = unit->executions * unit->instructions,
                                    .ns = UNKNOWN,
                                    .duration_ns = unit->ns,
                                    .unit = unit,
                                    .repeat = unit->executions};
        if (!reader.line(reader.context, &line))
            break;
    }
    vec_free(&ranking.units);
    walk_release(&ranking.walk);
    return ok;
}
