#include "store/counts/table.h"

#include "store/base/map.h"
#include "store/base/records.h"

static size_t hash_of(struct count_key key)
{
    return map_hash(key.place + (key.owner << 40 ^ key.owner) * 0x2545f491 +
                    key.detail * 0xd6e8feb86659fd93);
}

/* A slot's bits above an item's number are from its hash, which spares looking at other items. */
static uint32_t tag_of(const struct count_table *table, size_t hash)
{
    return (uint32_t)(hash & ~(table->slot_count - 1));
}

/* The first slot from `at` on that is free or has the tag. */
HOT uint32_t *slot_from(const struct count_table *table, size_t at, uint32_t tag)
{
    for (;; at++) {
        uint32_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (likely((*slot ^ tag) < table->slot_count) || !*slot)
            return slot;
    }
}

static void grow(struct count_table *table)
{
    size_t count = MAX_OF(table->slot_count * 2, 16);
    uint32_t *slots = alloc_zeroed(count, sizeof *slots);
    alloc_free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    for (uint32_t item = 0; item < table->items.count; item++) {
        size_t hash = hash_of(table->items.data[item].key), at = hash;
        while (slots[at & (count - 1)])
            at++;
        slots[at & (count - 1)] = tag_of(table, hash) | (item + 1);
    }
}

HOT uint32_t find(struct count_table *table, const struct count_key *key, size_t hash)
{
    if (unlikely(table->items.count * 2 >= table->slot_count))
        grow(table);
    uint32_t tag = tag_of(table, hash);
    for (size_t at = hash;;) {
        uint32_t *slot = slot_from(table, at, tag);
        if (unlikely(!*slot)) {
            vec_push(&table->items, (struct count){.key = *key});
            *slot = tag | (uint32_t)table->items.count;
        }
        uint32_t item = (*slot ^ tag) - 1;
        const struct count_key *held = &table->items.data[item].key;
        if (likely(held->place == key->place && held->owner == key->owner &&
                   held->detail == key->detail))
            return item;
        at = (size_t)(slot - table->slots) + 1;
    }
}

uint32_t count_table_find(struct count_table *table, struct count_key key)
{
    return find(table, &key, hash_of(key));
}

/* A large program's table is not in the cache, so the slots and then the items are fetched for
 * many counts at once. */
HOT void fetch_items(const struct count_table *table, const size_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&table->slots[hashes[i] & (table->slot_count - 1)]);
    for (size_t i = 0; i < count; i++) {
        uint32_t tag = tag_of(table, hashes[i]), slot = *slot_from(table, hashes[i], tag);
        const struct count *item = &table->items.data[slot ? (slot ^ tag) - 1 : 0];
        __builtin_prefetch(item);
        __builtin_prefetch(&item->values[COUNT_WORDS - 1]);
    }
}

void count_table_add(struct count_table *table, const struct count *counts, size_t count,
                     int factor)
{
    for (size_t size; (size = MIN_OF(count, COUNT_BATCH)); counts += size, count -= size) {
        size_t hashes[COUNT_BATCH];
        for (size_t i = 0; i < size; i++)
            hashes[i] = hash_of(counts[i].key);
        if (size > 1 && table->items.count)
            fetch_items(table, hashes, size);
        for (size_t i = 0; i < size; i++) {
            uint32_t item = find(table, &counts[i].key, hashes[i]);
            for (size_t word = 0; word < COUNT_WORDS; word++)
                table->items.data[item].values[word] += counts[i].values[word] * (uint64_t)factor;
        }
    }
}

static bool is_before(struct count_key a, struct count_key b)
{
    if (a.owner != b.owner)
        return a.owner < b.owner;
    return a.place != b.place ? a.place < b.place : a.detail < b.detail;
}

struct count_order count_table_order(const struct count_table *table)
{
    struct count_order order = {0};
    bool in_order = true; /* as a table is that has one stored row */
    vec_reserve(&order, table->items.count);
    vec_each (item, &table->items) {
        if (!(item->values[0] | item->values[1] | item->values[2]))
            continue;
        in_order = in_order && (!order.count || is_before(vec_last(&order)->item->key, item->key));
        order.data[order.count++] = (struct ordered_count){item->key.detail, item};
    }
    if (in_order)
        return order;
    vec_sort_by_key(&order);
    vec_each (each, &order)
        each->word = each->item->key.place;
    vec_sort_by_key(&order);
    vec_each (each, &order)
        each->word = each->item->key.owner;
    vec_sort_by_key(&order);
    return order;
}

struct count_list count_table_sorted(const struct count_table *table)
{
    struct count_order order = count_table_order(table);
    struct count_list list = {0};
    vec_reserve(&list, order.count);
    vec_each (each, &order)
        list.data[list.count++] = *each->item;
    vec_free(&order);
    return list;
}

void count_table_release(struct count_table *table)
{
    vec_free(&table->items);
    alloc_free(table->slots);
    *table = (struct count_table){0};
}

void counts_release(struct counts *counts)
{
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        count_table_release(&counts->of[kind]);
}

void branch_meets_event(struct open_branch *branch, struct counts *counts, enum event_kind kind,
                        uint64_t ip)
{
    if (!event_concerns_branch(kind))
        return;
    branch->jumps = false;
    if (kind == EVENT_INTERRUPT && ip != UNKNOWN)
        branch_leads_to(branch, counts, ip, 0, 0);
    branch->conditional &= kind == EVENT_DISABLED;
}
