/* Sums of what a thread did, by block, indirect jump, call site and place of waiting. The indexer
 * and replay fill the same tables, so that either can stand in for the other. */
#ifndef STORE_COUNTS_TABLE_H
#define STORE_COUNTS_TABLE_H

#include "store/base/bytes.h"
#include "store/frame.h"
#include "store/waits.h"

/* The numbers are written to stores. */
enum count_kind { COUNT_BLOCKS, COUNT_JUMPS, COUNT_SITES, COUNT_WAITS, COUNT_KINDS };

enum { COUNT_WORDS = 3 };

/* What the values of each kind mean. A jump has the first alone. */
enum { BLOCK_RUNS, BLOCK_NOT_TAKEN, BLOCK_TAKEN };
enum { SITE_CALLS, SITE_INSTRUCTIONS, SITE_NS };
enum { WAIT_KERNEL_NS, WAIT_SWITCHED_OUT_NS };

struct count_key {
    uint64_t owner, place, detail;
};

/* Values add up modulo 2^64, so that one can take back another. */
struct count {
    struct count_key key;
    uint64_t values[COUNT_WORDS];
};

struct count_list {
    struct count *data;
    size_t count, capacity;
};

/* A zeroed table is empty. An item keeps its number in the list for good. */
struct count_table {
    struct count_list items;
    uint32_t *slots; /* the items' numbers + 1, under a part of their hashes */
    size_t slot_count;
};

struct ordered_count {
    uint64_t word; /* of its key, while it is sorted */
    const struct count *item;
};

struct count_order {
    struct ordered_count *data;
    size_t count, capacity;
};

struct counts {
    struct count_table of[COUNT_KINDS];
};

/* Instructions [first, end) of a block. */
static inline struct count_key block_key(uint32_t module, uint64_t offset, enum isa isa,
                                         unsigned first, unsigned end)
{
    return (struct count_key){module, offset, (uint64_t)isa << 16 | first << 8 | end};
}

/* From the last instruction of the block with key `from`. */
static inline struct count_key jump_key(struct count_key from, uint32_t module, uint64_t offset)
{
    return (struct count_key){from.owner << 32 | module, from.place << 3 | from.detail >> 16,
                              offset};
}

/* Addresses differ between processes, so a site belongs to its thread. */
static inline struct count_key site_key(uint32_t thread, uint32_t caller, uint32_t callee,
                                        enum frame_kind kind, uint64_t return_address)
{
    return (struct count_key){(uint64_t)thread << 32 | caller, return_address + 1,
                              (uint64_t)callee << 2 | kind};
}

/* The place must be known. */
static inline struct count wait_count(struct wait_place place, struct waits waits)
{
    return (struct count){
        block_key(place.module, place.offset, place.isa, place.instruction, place.instruction + 1U),
        {waits.kernel_ns, waits.switched_out_ns}};
}

/* The number of the item with this key, which is added if need be. */
uint32_t count_table_find(struct count_table *table, struct count_key key);
/* `factor` is 1 or -1. It is fastest with at least COUNT_BATCH counts at a time. */
enum { COUNT_BATCH = 128 };
void count_table_add(struct count_table *table, const struct count *counts, size_t count,
                     int factor);
/* The items that are not all zero, by key. Release the list with vec_free(). */
struct count_list count_table_sorted(const struct count_table *table);
/* The same without copies, for as long as the table does not grow. */
struct count_order count_table_order(const struct count_table *table);
void count_table_release(struct count_table *table);
void counts_release(struct counts *counts);

static inline size_t count_items(const struct counts *counts)
{
    size_t items = 0;
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        items += counts->of[kind].items.count;
    return items;
}

/* The last instruction that ran, if it is a branch. Where it led shows only in what comes next. */
struct open_branch {
    uint64_t next_ip; /* the address after it */
    uint32_t item;    /* of its block */
    bool conditional;
    bool jumps; /* it is an indirect jump */
};

static inline bool block_jumps_indirectly(const struct block *block)
{
    return block->flow == FLOW_INDIRECT && block->effect == EFFECT_NONE;
}

/* The next instruction runs. */
static inline void branch_leads_to(struct open_branch *branch, struct counts *counts, uint64_t ip,
                                   uint32_t module, uint64_t offset)
{
    bool taken = ip != branch->next_ip;
    struct count *blocks = counts->of[COUNT_BLOCKS].items.data;
    if (branch->conditional)
        blocks[branch->item].values[BLOCK_NOT_TAKEN + taken]++;
    if (branch->jumps && (taken || !branch->conditional)) {
        struct count jump = {jump_key(blocks[branch->item].key, module, offset), {1}};
        count_table_add(&counts->of[COUNT_JUMPS], &jump, 1, 1);
    }
    branch->conditional = branch->jumps = false;
}

static inline bool event_concerns_branch(enum event_kind kind)
{
    return kind == EVENT_INTERRUPT || kind == EVENT_TX_ABORT || kind == EVENT_DISABLED ||
           event_is_gap(kind);
}

/* An event comes first. */
void branch_meets_event(struct open_branch *branch, struct counts *counts, enum event_kind kind,
                        uint64_t ip);

#endif
