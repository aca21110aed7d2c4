/* What decoding needs to know about CoreSight trace. It is kept for each stretch, because a
 * thread's buffer holds trace from every core that the thread ran on. */
#ifndef INDEXER_INPUT_ARM_ETM_SETTINGS_H
#define INDEXER_INPUT_ARM_ETM_SETTINGS_H

#include "indexer/input/recording.h"

enum { LAST_TRACE_ID = 0x6f, TRACE_IDS = 0x80 };

enum etm_protocol { ETM_V3, ETM_PTM, ETM_V4, ETM_ETE, ETM_PROTOCOLS };

/* Each protocol has some of these, under names of its own. */
enum etm_register {
    ETM_CONFIG,
    ETM_TRACE_ID,
    ETM_IDR0,
    ETM_IDR1,
    ETM_IDR2,
    ETM_IDR8,
    ETM_DEVARCH,
    ETM_CCER,
    ETM_REGISTERS
};

enum etm_profile { ETM_APPLICATION, ETM_V7M, ETM_V8M };

/* One core's trace unit. */
struct etm_unit {
    enum etm_protocol protocol;
    enum etm_profile profile;
    uint32_t registers[ETM_REGISTERS];
};

enum etm_framing {
    ETM_BARE,    /* the bytes of one source */
    ETM_FRAMES,  /* 16-byte frames that interleave several sources */
    ETM_DSTREAM, /* frames from a trace port, in a probe's blocks */
};

enum etm_scope {
    ETM_CORE,           /* a core, with unknown filters; context IDs are just numbers */
    ETM_USER_THREADS,   /* threads in user space: tracing is switched only in untraced code */
    ETM_KERNEL_THREADS, /* threads, and the kernel code that switches tracing */
};

struct etm_stretch {
    struct etm_unit unit;
    enum etm_framing framing;
    enum etm_scope scope;
    struct thread_ref thread; /* until a context ID says otherwise */
    uint64_t order;           /* stands in for the time of trace without timestamps */
};

struct etm_settings {
    size_t count, capacity;
    struct etm_stretch stretches[];
};

struct stretch *etm_add_stretch(struct trace_buffer *buffer, const struct etm_stretch *settings);

/* NULL for an empty stretch that something else added. */
const struct etm_stretch *etm_stretch_of(const struct trace_buffer *buffer,
                                         const struct stretch *stretch);

/* From a device type such as ETM4.2 or PFT1.1. False if that is no instruction trace. */
bool etm_protocol_named(const char *type, enum etm_protocol *protocol);

/* From a core's name, such as Cortex-M7 or ARMv8-M; NULL is an application core. */
enum etm_profile etm_profile_named(const char *core);

/* NULL if the protocol has no such register. */
const char *etm_register_name(enum etm_protocol protocol, enum etm_register which);

/* Sets a register that a description leaves out. False if it has no default. */
bool etm_default_register(struct etm_unit *unit, enum etm_register which);

/* Refuses, by register, what cannot be decoded. */
bool etm_check_unit(const struct etm_unit *unit, enum etm_framing framing, struct error *error);

static inline bool etm_is_v4(const struct etm_unit *unit)
{
    return unit->protocol >= ETM_V4;
}

static inline uint8_t etm_trace_id(const struct etm_unit *unit)
{
    return unit->registers[ETM_TRACE_ID] % TRACE_IDS;
}

static inline bool etm_has_timestamps(const struct etm_unit *unit)
{
    return unit->registers[ETM_CONFIG] >> (etm_is_v4(unit) ? 11 : 28) & 1;
}

/* Where Linux puts the thread ID. A kernel at EL2 uses the register that is traced as the VMID. */
enum etm_tid_field { ETM_NO_TID, ETM_TID_IN_CONTEXT_ID, ETM_TID_IN_VMID };
enum etm_tid_field etm_tid_field(const struct etm_unit *unit);

#endif
