/* One worker's graph of blocks at their addresses. It is only a cache: what a worker writes never
 * depends on which nodes and links exist. */
#ifndef INDEXER_GRAPH_GRAPH_H
#define INDEXER_GRAPH_GRAPH_H

#include "indexer/graph/blocks.h"
#include "indexer/graph/function_counters.h"
#include "indexer/graph/pair_counts.h"
#include "indexer/image/spaces.h"
#include "store/base/map.h"
#include "store/codec.h"

#ifndef ADDRESS_CACHE_BITS /* the fuzz targets have fewer, so that small programs collide */
#define ADDRESS_CACHE_BITS 14
#endif

/* Links stay inside an area, so they hold in every address space that maps it. */
struct area {
    struct region region;
    const struct module *module;
    struct map nodes; /* by address and ISA */
};

struct node_place {
    uint64_t ip;
    const struct code_block *code;
    struct area *area;
    uint16_t size;
    uint8_t isa;
    bool branches_to_next; /* its two ways lead to one address */
    bool calls;
};

/* How a fused loop leaves a node. PT has no trace for the three direct exits, so x86 code gets them
 * only once the way is known to be no loop. */
enum exit {
    EXIT_SLOW,
    EXIT_NEXT, /* Arm: to the next address, without an atom */
    EXIT_JUMP,
    EXIT_CALL,
    EXIT_DEVICE_CALL, /* a jump that the CPU takes for a call */
    EXIT_CONDITIONAL, /* from here on, the exit needs trace in PT */
    EXIT_RETURN,
    EXIT_INDIRECT_JUMP,
    EXIT_INDIRECT_CALL,
    EXIT_RETPOLINE, /* an indirect jump that the CPU takes for a return */
};

/* How a node was left: by the outcome 0 or 1, or without one. */
enum { WAY_PLAIN = 2, WAY_COUNT };

/* One cache line. What the fused loops do not need is in its place. */
struct node {
    /* By the next outcome or atom: where it leads if the stack stays as it is. In PT the way there
     * can include direct jumps, and takes `quick_count` instructions. */
    struct node *quick[2];
    struct node *next[2]; /* at the next address, and at the direct target */
    struct function_counter *counter;
    /* Not yet collected, by way. A quick move has the outcome of the branch at its end. */
    uint32_t moves[WAY_COUNT];
    uint32_t number; /* as a target, counted over all sections */
    uint16_t quick_count;
    uint8_t count; /* fewer than the block's where the area ends inside it */
    uint8_t exit;
    uint8_t outcomes; /* 1 if the block is conditional, else 0 */
    bool takes_jumps; /* a function's entry, where a jump makes an ordinary tail call */
} __attribute__((aligned(64)));

/* A node that calls has the next cell for the sums of its calls that have ended, by the callee's
 * counter. The second are a stub's. */
union cell {
    struct node node;
    struct pair_sums calls[2];
};

enum { SLAB_CELLS = HUGE_PAGE_BYTES / (sizeof(union cell) + sizeof(struct node_place)) };

/* It starts a huge page. */
struct slab {
    union cell cells[SLAB_CELLS];
    struct node_place places[SLAB_CELLS];
};

static inline const struct node_place *node_place(const struct node *node)
{
    size_t offset = (uintptr_t)node % HUGE_PAGE_BYTES;
    const struct slab *slab = (const struct slab *)((const char *)node - offset);
    return &slab->places[offset / sizeof(union cell)];
}

static inline struct pair_sums *node_calls(struct node *call)
{
    return ((union cell *)call)[1].calls;
}

/* Returns the count, which stands for the move. */
HOT uint32_t *count_move(struct node *from, unsigned way)
{
    from->moves[way]++;
    return &from->moves[way];
}

struct cached_address {
    uint64_t key;
    struct node *node;
    /* Indirect jumps from one node are counted here, where they have just looked. */
    const struct node *jumped_from;
    uint64_t jumps;
} __attribute__((aligned(32)));

struct graph {
    struct blocks *blocks;
    const struct modules *modules;
    const struct spaces *spaces;
    struct function_counters *counters;
    struct space_view view;
    uint64_t salt; /* random for each view, so that a switch of process clears nothing */
    struct map areas;
    struct area *last_area; /* valid in this view, or NULL */
    struct arena arena;
    vec(struct slab *) slabs;
    size_t node_count, free_cells;
    struct pair_counts jumps; /* the indirect jumps that `addresses` does not hold, by target */
    struct cached_address addresses[1 << ADDRESS_CACHE_BITS];
};

/* Forgets all nodes. */
void graph_reset(struct graph *graph);

/* True if lookups may now give other results. */
bool graph_set_view(struct graph *graph, int32_t space, uint64_t tsc);

/* Lookups of addresses in the region then find it, until one finds another. */
struct area *graph_enter(struct graph *graph, const struct region *region);

/* NULL if nothing is mapped there. */
struct area *graph_area(struct graph *graph, uint64_t address);

/* NULL if there is no code there. */
struct node *graph_find_uncached(struct graph *graph, uint64_t ip, enum isa isa);

static inline uint64_t graph_salt(const struct graph *graph, enum isa isa)
{
    return graph->salt + isa * UINT64_C(0x9e3779b97f4a7c15);
}

static inline struct cached_address *graph_cache_slot(struct graph *graph, uint64_t ip)
{
    return &graph->addresses[(uint32_t)ip * 0x9e3779b1U >> (32 - ADDRESS_CACHE_BITS)];
}

static inline struct node *graph_find(struct graph *graph, uint64_t ip, enum isa isa)
{
    const struct cached_address *slot = graph_cache_slot(graph, ip);
    return slot->key == ip + graph_salt(graph, isa) ? slot->node
                                                    : graph_find_uncached(graph, ip, isa);
}

HOT void count_indirect_jump(struct graph *graph, const struct node *from, const struct node *to,
                             uint64_t ip)
{
    struct cached_address *slot = graph_cache_slot(graph, ip);
    if (likely(slot->node == to && (slot->jumped_from == from || !slot->jumps))) {
        slot->jumped_from = from;
        slot->jumps++;
    } else {
        pair_sums_in(&graph->jumps, to, from, false)->count++;
    }
}

static inline const struct block *node_block(const struct node *node)
{
    return &node_place(node)->code->block;
}

/* A return thunk runs in another function's frame, which only the stitcher may know. */
static inline bool calls_for_another(const struct block *block)
{
    return block->effect == EFFECT_CALL && block->role == ROLE_RETURN_THUNK;
}

/* For a block that goes on directly. */
static inline enum exit block_direct_exit(const struct block *block)
{
    /* For compressing returns, x86 leaves out calls of the next instruction. */
    bool pushes = block->class == CLASS_CALL && (block->displacement || block->isa >= ISA_A64);
    return block->effect == EFFECT_CALL ? EXIT_CALL : pushes ? EXIT_DEVICE_CALL : EXIT_JUMP;
}

static inline bool node_is_entry(const struct node *node)
{
    return node_block(node)->offset == node_place(node)->code->function->offset;
}

static inline bool node_enters_scheduler(const struct node *node)
{
    return node_block(node)->role == ROLE_SCHEDULER && node_is_entry(node);
}

static inline bool node_is_whole(const struct node *node)
{
    return node->count == node_block(node)->count;
}

/* The address after the node's first `count` instructions. */
static inline uint64_t node_address(const struct node *node, unsigned count)
{
    const struct code_block *code = node_place(node)->code;
    if (count == code->block.count)
        return node_place(node)->ip + code->block.size;
    uint64_t address = node_place(node)->ip;
    for (unsigned i = 0; i < count; i++)
        address += code->sizes[i];
    return address;
}

static inline uint64_t node_end(const struct node *node)
{
    return node_address(node, node->count);
}

/* Links `to` as the successor at the next address, or if `taken` at the direct target. False if
 * it is not that node. */
bool node_link(struct node *from, bool taken, struct node *to);

#endif
