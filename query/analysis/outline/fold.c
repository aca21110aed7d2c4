#include "query/analysis/outline/fold.h"

enum {
    MAX_PENDING_ITEMS = 1 << 16,
    MAX_PENDING_CALLS = 256, /* also bounds the recursion of whoever spells a unit out */
    MAX_UNIT_BYTES = 192 << 20,
    MAX_CANDIDATES = 32, /* earlier ends of an iteration that are tried */
};

struct fold_item {
    uint64_t index;
    uint64_t previous; /* the number of the last item before it with the same leaf */
};

static size_t first_of_frame(const struct fold *fold)
{
    return fold->calls.count ? vec_last(&fold->calls)->first_item : 0;
}

static void push(struct fold *fold, struct part part, uint64_t index)
{
    struct unit *leaf = part.unit->leaf;
    vec_push(&fold->parts, part);
    vec_push(&fold->items, (struct fold_item){index, leaf->latest});
    leaf->latest = fold->passed + fold->items.count;
}

static void truncate_items(struct fold *fold, size_t count)
{
    for (size_t i = fold->items.count; i-- > count;)
        fold->parts.data[i].unit->leaf->latest = fold->items.data[i].previous;
    fold->items.count = fold->parts.count = count;
}

/* Any rotation of an iteration repeats. The one that starts lowest is the source's, as a rule, and
 * it is the same each time that the loop is met. */
static bool starts_lowest(const struct part *parts, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (parts[i].unit->rank < parts->unit->rank)
            return false;
    return true;
}

/* Tries the items after `before` as one more iteration of whatever ends there. */
static bool fold_after(struct fold *fold, size_t before, size_t first)
{
    struct part *earlier = &fold->parts.data[before], *tail = earlier + 1;
    size_t length = fold->parts.count - before - 1;
    const struct part *last = vec_last(&fold->parts);
    /* Comparing sizes first spares long comparisons that fail late. */
    uint64_t middle = fold->items.data[before + 1].index, end_ns = last->end_ns;
    uint64_t instructions = vec_last(&fold->items)->index + part_instructions(last) - middle;
    if (earlier->unit->kind == UNIT_LOOP && earlier->unit->instructions == instructions &&
        earlier->unit->part_count == length && parts_equal(earlier->unit->parts, tail, length)) {
        earlier->repeat++;
        earlier->end_ns = end_ns;
        truncate_items(fold, before + 1);
        return true;
    }
    if (before + 1 < first + length)
        return false;
    size_t start = before + 1 - length;
    const struct part *body = tail - length;
    if (middle - fold->items.data[start].index != instructions || body->unit != tail->unit ||
        !starts_lowest(tail, length) || !parts_equal(body, tail, length))
        return false;
    struct position place = {fold->thread, fold->items.data[start].index};
    struct part loop = {unit_of(&fold->units, UNIT_LOOP, body->unit->function, body, length, place),
                        2, body->ns, end_ns};
    truncate_items(fold, start);
    push(fold, loop, place.index);
    return true;
}

/* An iteration ends with the same leaf as the one before, so only those places are tried. */
static bool fold_tail(struct fold *fold)
{
    size_t first = first_of_frame(fold);
    uint64_t number = vec_last(&fold->items)->previous;
    for (int tried = 0; tried < MAX_CANDIDATES && number > fold->passed + first; tried++) {
        size_t before = number - fold->passed - 1;
        if (fold_after(fold, before, first))
            return true;
        number = fold->items.data[before].previous;
    }
    return false;
}

static void pass_items(struct fold *fold, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        fold->sink.item(fold->sink.context, &fold->parts.data[i], fold->items.data[i].index,
                        fold->depth);
}

#define drop_first(v, n) \
    ((v)->count -= (n),  \
     (v)->count ? memmove((v)->data, (v)->data + (n), (v)->count * sizeof *(v)->data) : NULL)

/* Passes on the first `items`, and the first `calls`, which start no later. */
static void spill(struct fold *fold, size_t items, size_t calls)
{
    size_t done = 0;
    for (size_t i = 0; i < calls; i++) {
        const struct open_call *call = &fold->calls.data[i];
        pass_items(fold, done, call->first_item);
        fold->sink.open(fold->sink.context, call);
        done = call->first_item;
        fold->depth = call->depth;
    }
    pass_items(fold, done, items);
    drop_first(&fold->parts, items);
    drop_first(&fold->items, items);
    drop_first(&fold->calls, calls);
    fold->passed += items;
    vec_each (call, &fold->calls)
        call->first_item -= items;
}

void fold_flush(struct fold *fold)
{
    spill(fold, fold->items.count, fold->calls.count);
}

static void keep_to_budget(struct fold *fold)
{
    if (fold->units.memory.total > MAX_UNIT_BYTES) {
        fold_flush(fold);
        unit_table_clear(&fold->units);
        fold->clearings++;
    } else if (fold->items.count >= MAX_PENDING_ITEMS) {
        size_t items = MAX_PENDING_ITEMS / 2, calls = 0;
        while (calls < fold->calls.count && fold->calls.data[calls].first_item < items)
            calls++;
        spill(fold, items, calls);
    }
}

void fold_add(struct fold *fold, const struct part *part, uint64_t index, size_t depth)
{
    if (!fold->calls.count)
        fold->depth = depth;
    push(fold, *part, index);
    if (part->unit->turns_back)
        while (fold_tail(fold))
            continue;
    keep_to_budget(fold);
}

void fold_enter(struct fold *fold, uint32_t function, uint64_t index, uint64_t ns, size_t depth)
{
    if (fold->calls.count == MAX_PENDING_CALLS)
        spill(fold, fold->calls.data[MAX_PENDING_CALLS / 2].first_item, MAX_PENDING_CALLS / 2);
    vec_push(&fold->calls, (struct open_call){function, index, ns, depth, fold->items.count});
}

bool fold_leave(struct fold *fold, uint64_t ns)
{
    if (!fold->calls.count) {
        fold_flush(fold);
        return false;
    }
    struct open_call call = fold->calls.data[--fold->calls.count];
    size_t count = fold->items.count - call.first_item;
    if (!count)
        return true;
    struct unit *unit =
        unit_of(&fold->units, UNIT_CALL, call.function, &fold->parts.data[call.first_item], count,
                (struct position){fold->thread, call.index});
    truncate_items(fold, call.first_item);
    fold_add(fold, &(struct part){unit, 1, call.ns, ns}, call.index, call.depth - 1);
    return true;
}

void fold_release(struct fold *fold)
{
    unit_table_clear(&fold->units);
    vec_free(&fold->parts);
    vec_free(&fold->items);
    vec_free(&fold->calls);
}
