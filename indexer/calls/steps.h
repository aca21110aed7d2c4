/* What a worker tells the stitcher about calls. The worker handles the regular ones by itself, on
 * a local stack. Before anything else it hands over that stack and the costs so far, and the
 * stitcher, which knows the thread's past, decides. Indexes count from the section's start. */
#ifndef INDEXER_CALLS_STEPS_H
#define INDEXER_CALLS_STEPS_H

#include "indexer/image/module.h"
#include "store/frame.h"

/* The most frames that a worker holds. */
enum { MAX_LOCAL_FRAMES = 4096 };

struct function_cost {
    struct function *function;
    uint32_t entries, first_entry, last_entry;
    uint32_t self, total, longest; /* instructions */
    uint64_t self_ns, total_ns, longest_ns;
};

struct handed_frame {
    struct function *function;
    uint64_t return_address, ns;
    uint32_t index;
    struct frame_shape shape;
};

/* A finished call that may be among its function's slowest. */
struct slow_call {
    struct function *function;
    struct function *caller; /* NULL for the stitcher's innermost frame */
    uint64_t ns, duration_ns;
    uint32_t index, instructions;
    uint8_t kind;
};

/* Finished calls from one place. */
struct site_cost {
    struct function *caller; /* NULL for the stitcher's innermost frame */
    struct function *callee;
    uint64_t return_address; /* UNKNOWN for tail calls */
    uint64_t instructions, ns;
    uint32_t calls;
};

/* A function that was reached through a PLT stub, and so also goes by the stub's name. */
struct stub_target {
    struct function *stub, *target;
};

/* How execution left its last place. */
struct departure {
    uint64_t next_ip; /* the address after the last instruction, or UNKNOWN */
    uint8_t effect;
    bool known; /* the fields above and the next three are set; the last two add up */
    bool indirect;
    bool maybe_not_taken;
    bool may_switch_tasks; /* a Cortex-M's exception return, which an RTOS turns to any task */
    bool interrupted;
    bool untraced; /* tracing was disabled */
};

static inline void departure_add(struct departure *sum, struct departure more)
{
    bool interrupted = more.interrupted || sum->interrupted;
    bool untraced = more.untraced || sum->untraced;
    if (more.known)
        *sum = more;
    sum->interrupted = interrupted;
    sum->untraced = untraced;
}

struct arrival {
    struct function *function;
    uint64_t ip, offset;
    uint32_t epoch; /* of the address space */
    bool at_entry;
    bool adopted; /* a tail call in an endless chain, whose frame the worker keeps */
};

struct list_part {
    uint32_t first, end;
};

struct handover {
    struct list_part costs, frames, calls, stubs, sites;
    uint32_t covered; /* instructions that ran in local frames */
    uint64_t covered_ns;
};

struct gap {
    struct event event;
    uint64_t count;
    const char *message;
};

enum step_kind {
    STEP_HANDOVER,
    STEP_DEPART,
    STEP_ARRIVE, /* needs a list of stack operations */
    STEP_LEAVE,  /* the same, for a return to where the trace does not follow */
    STEP_GAP,
    STEP_TX_BEGIN,
    STEP_TX_ABORT,
};

struct step {
    enum step_kind kind;
    uint32_t index;
    uint64_t ns;
    union {
        struct handover handover;
        struct departure departure;
        struct arrival arrival;
        struct gap gap;
    };
};

struct call_log {
    vec(struct step) steps;
    vec(struct function_cost) costs;
    vec(struct handed_frame) frames;
    vec(struct slow_call) calls;
    vec(struct stub_target) stubs;
    vec(struct site_cost) sites;
};

/* Orders calls as call_is_slower() does, up to limits that no call inside a section passes in
 * instructions. Past a minute, all calls rank alike. */
enum { SLOWNESS_INSTRUCTION_BITS = 28 };
#define MAX_SLOWNESS_NS (UINT64_MAX >> SLOWNESS_INSTRUCTION_BITS)

static inline uint64_t slowness(uint64_t duration_ns, uint32_t instructions)
{
    return MIN_OF(duration_ns, MAX_SLOWNESS_NS) << SLOWNESS_INSTRUCTION_BITS | instructions;
}

/* What a later call must exceed to be slower than this one. */
static inline uint64_t slowness_to_beat(uint64_t duration_ns, uint64_t instructions)
{
    uint64_t most = (UINT64_C(1) << SLOWNESS_INSTRUCTION_BITS) - 1;
    return slowness(duration_ns,
                    duration_ns < MAX_SLOWNESS_NS ? (uint32_t)MIN_OF(instructions, most) : 0);
}

#endif
