/* tracedb's own decoder of ETMv4 and ETE: gives each packet its meaning in the block graph. */
#ifndef INDEXER_DECODE_ETM_PATH_H
#define INDEXER_DECODE_ETM_PATH_H

#include "indexer/decode/etm/flow.h"
#include "indexer/decode/etm/speculation.h"

enum { ETM_RETURN_STACK_SIZE = 16 };

/* The trace unit's own, by which it leaves out the addresses of returns. */
struct etm_return_stack {
    uint64_t addresses[ETM_RETURN_STACK_SIZE]; /* a ring */
    uint64_t top, bottom;
    /* A sync point empties the stack somewhere between its trace info and its address. Until then
     * this is the top of what is to go, and otherwise UNKNOWN. */
    uint64_t before_sync;
};

enum etm_position {
    ETM_NOWHERE,
    ETM_AT_ADDRESS,
    ETM_IN_MISSING_CODE,
    ETM_AFTER_INDIRECT_BRANCH,
    ETM_AFTER_EXCEPTION_RETURN,
};

struct etm_path {
    struct etm_flow *flow;
    const struct etm_unit *unit;
    bool fused; /* false only for tests to compare with */
    bool has_return_stack, waits_take_atoms;

    enum etm_position position;
    uint64_t address; /* with ETM_THUMB_BIT */
    bool has_context, is_64_bit;
    uint32_t atoms; /* the rest of a packet */
    bool lost_returns;
    struct etm_return_stack returns;
    struct etm_speculation speculation;
    struct etm_packets packets;
};

extern const struct etm_packet_decoder etm_path_functions;

void etm_path_open(struct etm_path *path, struct etm_flow *flow, bool fused);
void etm_path_close(struct etm_path *path);

/* fused.c: from the start of a block, decodes on for as long as packets and transfers are of the
 * common kinds and the graph has their links. It leaves at least one atom to path.c, which writes
 * exactly what this would have. */
void etm_run_fused(struct etm_path *path);

static inline uint64_t etm_address_of(uint64_t ip, enum isa isa)
{
    return ip | (isa == ISA_THUMB);
}

static inline enum isa etm_isa_at(const struct etm_path *path, uint64_t address)
{
    return path->is_64_bit ? ISA_A64 : address & ETM_THUMB_BIT ? ISA_THUMB : ISA_A32;
}

static inline uint64_t etm_ip_at(const struct etm_path *path, uint64_t address)
{
    return (path->is_64_bit ? address : (uint32_t)address) & ~(uint64_t)ETM_THUMB_BIT;
}

static inline void etm_push_return(struct etm_return_stack *returns, const struct node *call)
{
    returns->addresses[returns->top++ % ETM_RETURN_STACK_SIZE] =
        etm_address_of(node_end(call), node_block(call)->isa);
    returns->bottom += returns->top - returns->bottom > ETM_RETURN_STACK_SIZE;
}

/* UNKNOWN if the stack is empty. */
static inline uint64_t etm_top_return(const struct etm_return_stack *returns)
{
    return returns->top == returns->bottom
               ? UNKNOWN
               : returns->addresses[(returns->top - 1) % ETM_RETURN_STACK_SIZE];
}

#endif
