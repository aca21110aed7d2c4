/* Turns what a decoder finds in CoreSight trace into execution, events and gaps for the walker.
 * Both decoders report through it, and so give the same events at the same times. */
#ifndef INDEXER_DECODE_ETM_FLOW_H
#define INDEXER_DECODE_ETM_FLOW_H

#include "indexer/decode/decoder.h"
#include "indexer/decode/etm/packets.h"
#include "indexer/decode/etm/stream.h"
#include "indexer/decode/walker_state.h"

/* Damaged trace could have a decoder walk a whole binary in search of one address. */
enum { ETM_MAX_STRAIGHT_CODE_BYTES = 1 << 20 };

/* Two neighbouring pieces decode the trace around their border alike. At the same element the
 * first goes on from REPORTING to DONE, and the second from WARMING_UP to REPORTING. */
enum etm_phase { ETM_WARMING_UP, ETM_REPORTING, ETM_DONE };

/* Consecutive instructions, of which only the last can be a branch. */
struct etm_range {
    uint64_t start, end;
    uint32_t count;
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

/* The values of the events `enabled` and `trace_on`. */
enum etm_on_reason { ETM_ON_NORMALLY, ETM_ON_AFTER_OVERFLOW, ETM_ON_AFTER_HALT };

struct etm_flow {
    enum etm_phase phase;
    bool near_border; /* the next plain step from range to range changes the phase */

    const struct recording *recording;
    const struct piece *piece;
    const struct etm_stretch *settings;
    struct walker *walker;
    bool follows_trace; /* the stretch may continue earlier execution */

    enum etm_place place;
    struct etm_range last;
    uint64_t return_address;
    bool turned_on; /* a trace-on waits for the address that shows whether it is a gap */
    enum etm_on_reason on_reason;
    bool overflowed; /* since the last trace-on */
    struct etm_notice last_gap;

    struct etm_context context;
    struct thread_ref thread;
    uint64_t tsc;
    bool switched_out;
    bool awaits_thread;
    vec(struct etm_notice) waiting; /* for the first context to name their thread */
};

void etm_flow_open(struct etm_flow *flow, const struct recording *recording,
                   const struct piece *piece, struct walker *walker);
void etm_flow_close(struct etm_flow *flow);

void etm_flow_next_phase(struct etm_flow *flow);

/* At the end of the stretch. */
void etm_flow_finish(struct etm_flow *flow);

void etm_flow_range(struct etm_flow *flow, const struct etm_range *range);

/* Goes to the start of the next range, if nothing but that step is left to report. */
bool etm_flow_arrive_plainly(struct etm_flow *flow, uint64_t ip, enum isa isa);

/* `ip` is the return address, or UNKNOWN. */
void etm_flow_exception(struct etm_flow *flow, uint64_t ip, enum isa isa, uint64_t number);
void etm_flow_context(struct etm_flow *flow, const struct etm_context *context);
void etm_flow_trace_on(struct etm_flow *flow, enum etm_on_reason reason);
void etm_flow_timestamp(struct etm_flow *flow, uint64_t timestamp);
void etm_flow_event(struct etm_flow *flow, enum event_kind kind, uint64_t value);

/* The rest are gaps. */
void etm_flow_break(struct etm_flow *flow, enum etm_break cause, uint64_t bytes);
void etm_flow_unreadable(struct etm_flow *flow, uint64_t ip, enum isa isa);

/* The code from `ip` on does not lead to the next address in the trace. */
void etm_flow_stray_code(struct etm_flow *flow, uint64_t ip);

/* The trace has a branch, and no address says where. */
void etm_flow_stray_branch(struct etm_flow *flow, bool lost_returns);

/* A Q element; `ip` and `instructions` may be UNKNOWN. */
void etm_flow_unknown_path(struct etm_flow *flow, uint64_t ip, enum isa isa, uint64_t instructions);

/* Instructions ran, of which nothing else is known. */
void etm_flow_unfollowed(struct etm_flow *flow, uint64_t ip, const char *message);

#endif
