/* Reports OpenCSD's elements: for ETMv3 and PTM, and as the reference for ETMv4 and ETE. */
#ifndef INDEXER_DECODE_ETM_REFERENCE_H
#define INDEXER_DECODE_ETM_REFERENCE_H

#include "indexer/decode/etm/flow.h"
#include "indexer/decode/etm/tree.h"

struct etm_reference {
    struct etm_tree tree; /* first, for the stream to take as its decoder */
    struct etm_flow *flow;
    enum isa isa;
    /* Until the next element shows whether OpenCSD invented it, or ETMv3 cancels it. */
    struct etm_range held;
    bool held_returns; /* from an exception */
    bool invented;     /* the last range was rejected */
    uint64_t cycles;   /* not reported yet */
    uint64_t code_version;
    size_t code_read; /* bytes since the last element */

    /* What the packets say and the elements leave out. */
    unsigned unused_atoms;
    bool lacks_address;      /* since it dropped atoms */
    uint64_t next_address;   /* ETMv3: with ETM_THUMB_BIT, or UNKNOWN */
    uint64_t packet_address; /* ETMv3: the same once the packet's elements are out, or UNKNOWN */
    bool cancels;            /* ETMv3: the packet says that the last instruction did not finish */
};

/* Its tree is then ready for a stream with etm_tree_functions, and to be closed. */
bool etm_reference_open(struct etm_reference *reference, struct etm_flow *flow,
                        struct error *error);

#endif
