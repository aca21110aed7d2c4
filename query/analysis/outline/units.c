#include "query/analysis/outline/units.h"

bool parts_equal(const struct part *a, const struct part *b, size_t count)
{
    while (count--)
        if (a[count].unit != b[count].unit || a[count].repeat != b[count].repeat)
            return false;
    return true;
}

static void describe(struct unit *unit)
{
    const struct unit *head = unit->parts[0].unit, *tail = unit->parts[unit->part_count - 1].unit;
    unit->ip = head->ip;
    unit->offset = head->offset;
    unit->module = head->module;
    unit->location = head->location;
    unit->has_calls = unit->kind == UNIT_CALL;
    unit->rank = unit->kind == UNIT_CALL ? UNKNOWN : head->rank;
    /* A call can come back anywhere, by an exception or a longjmp. */
    unit->turns_back = unit->kind == UNIT_CALL || tail->turns_back;
    unit->leaf = unit->kind == UNIT_LOOP ? tail->leaf : unit;
    for (size_t i = 0; i < unit->part_count; i++) {
        unit->instructions += part_instructions(&unit->parts[i]);
        unit->has_calls |= unit->parts[i].unit->has_calls;
    }
}

struct unit *unit_of(struct unit_table *table, enum unit_kind kind, uint32_t function,
                     const struct part *parts, size_t count, struct position place)
{
    uint64_t key = (uint64_t)function << 2 | kind;
    for (size_t i = 0; i < count; i++)
        key = map_hash(key + (uintptr_t)parts[i].unit) + parts[i].repeat;
    struct unit *unit;
    for (; (unit = map_get(&table->units, key)); key++)
        if (unit->kind == kind && unit->function == function && unit->part_count == count &&
            parts_equal(unit->parts, parts, count))
            return unit;

    unit = arena_alloc(&table->memory, sizeof *unit);
    *unit = (struct unit){kind, function,
                          .parts = arena_copy(&table->memory, parts, count * sizeof *parts),
                          .part_count = count, .first = place};
    describe(unit);
    map_put(&table->units, key, unit);
    return unit;
}

void unit_table_clear(struct unit_table *table)
{
    map_free(&table->units);
    arena_free(&table->memory);
    *table = (struct unit_table){0};
}

const char *unit_kind_name(enum unit_kind kind)
{
    static const char *const names[] = {"block", "pattern", "loop", "call"};
    return names[kind];
}
