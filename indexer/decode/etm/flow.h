/* Turns OpenCSD's elements into execution, events and gaps for the walker. */
#ifndef INDEXER_DECODE_ETM_FLOW_H
#define INDEXER_DECODE_ETM_FLOW_H

#include "indexer/decode/decoder.h"
#include "indexer/decode/etm/tree.h"

/* Two neighbouring pieces decode the trace around their border alike. At the same element the
 * first goes on from REPORTING to DONE, and the second from WARMING_UP to REPORTING. */
enum etm_phase { ETM_WARMING_UP, ETM_REPORTING, ETM_DONE };

struct etm_range {
    uint64_t start, end;
    uint32_t count; /* 0: there is no range */
    enum isa isa;
    uint8_t last_size;
    bool taken, conditional;
    bool contradicts_code;
};

/* An event, or with a message a gap. */
struct etm_notice {
    enum event_kind kind;
    uint64_t ip, value;
    const char *message;
};

/* What last happened on the core. */
enum etm_place { ETM_AT_START, ETM_AFTER_RANGE, ETM_AFTER_EXCEPTION, ETM_AFTER_GAP };

struct etm_flow {
    enum etm_phase phase;
    bool near_border; /* the next plain step from range to range changes the phase */
    struct etm_tree tree;

    const struct recording *recording;
    const struct piece *piece;
    const struct etm_stretch *settings;
    struct walker *walker;
    bool follows_trace; /* the stretch may continue earlier execution */

    enum etm_place place;
    struct etm_range last;
    struct etm_range held; /* until the next element shows whether OpenCSD invented it */
    bool invented;         /* the last range was rejected */
    uint64_t return_address;
    bool turned_on; /* a trace-on waits for the address that shows whether it is a gap */
    trace_on_reason_t on_reason;
    struct etm_notice last_gap;
    uint64_t cycles; /* not reported yet */

    enum isa isa;
    uint64_t context_id, vmid, level;
    struct thread_ref thread;
    uint64_t tsc;
    bool switched_out;
    bool awaits_thread;
    vec(struct etm_notice) waiting; /* for the first context to name their thread */
    uint64_t code_version;
    size_t code_read; /* bytes since the last element */
};

bool etm_flow_open(struct etm_flow *flow, const struct recording *recording,
                   const struct piece *piece, struct walker *walker, struct error *error);
void etm_flow_close(struct etm_flow *flow);

void etm_flow_next_phase(struct etm_flow *flow);

/* At the end of the stretch. */
void etm_flow_finish(struct etm_flow *flow);

#endif
