/* The loop that nearly all of a trace goes through. */
#ifndef INDEXER_DECODE_PT_FUSED_H
#define INDEXER_DECODE_PT_FUSED_H

#include "indexer/decode/pt/context.h"

enum { RETURN_STACK_SIZE = 64 };

struct pt_path {
    struct pt_context context;
    uint64_t outcomes; /* the rest of a TNT packet */
    /* The CPU's stack for compressed returns, as a ring of the calls; NULL where it is empty. */
    struct node *calls[RETURN_STACK_SIZE];
    unsigned call_count;
};

/* Decodes on from the start of a block for as long as packets and transfers are of the common
 * kinds and the graph has their links. It leaves the next packet or outcome to the general
 * decoder, which writes exactly what this would have. True if it has begun that packet. */
bool pt_run_fused(struct pt_path *path);

#endif
