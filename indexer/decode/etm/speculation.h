/* Holds packets back until the trace unit has committed them. A unit that does not speculate
 * commits each branch at once, and with it the changes of context that led there. */
#ifndef INDEXER_DECODE_ETM_SPECULATION_H
#define INDEXER_DECODE_ETM_SPECULATION_H

#include "indexer/decode/etm/packets.h"

/* Set the first three fields, and zero the rest. */
struct etm_speculation {
    uint32_t max_depth;
    void *context;
    void (*deliver)(void *context, const struct etm_packet *packet);

    vec(struct etm_packet) waiting;
    size_t first;   /* those before it are gone */
    uint64_t depth; /* elements that wait */
};

static inline bool etm_speculation_is_empty(const struct etm_speculation *speculation)
{
    return speculation->first == speculation->waiting.count;
}

/* False if the packet commits or cancels more than there is. */
bool etm_speculation_add(struct etm_speculation *speculation, const struct etm_packet *packet);

/* Forgets what was not committed, but for times and events. At the trace's end, those after an
 * element that is forgotten go too. */
void etm_speculation_discard(struct etm_speculation *speculation, bool at_end);

#endif
