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
    ETM_PORT,    /* frames and sync words as a trace port or SWO sends them */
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
    uint8_t missed_bytes;     /* ETM_PORT: of the frame in which the stretch starts */
    bool unaligned;           /* ETM_PORT: no sync word tells them, so decoding has to */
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

/* The rest are for ETMv4 and ETE. */

/* 0x42 is ETMv4.2; ETE starts at 0x50. */
static inline uint32_t etm_version(const struct etm_unit *unit)
{
    uint32_t devarch = unit->registers[ETM_DEVARCH];
    return unit->protocol == ETM_ETE ? (devarch >> 8 & 0xf0) | (devarch >> 16 & 0xf)
                                     : unit->registers[ETM_IDR1] >> 4 & 0xff;
}

static inline uint32_t etm_speculation_depth(const struct etm_unit *unit)
{
    return unit->registers[ETM_IDR8];
}

static inline bool etm_has_return_stack(const struct etm_unit *unit)
{
    return unit->registers[ETM_CONFIG] >> 12 & 1;
}

static inline bool etm_has_q_elements(const struct etm_unit *unit)
{
    return unit->registers[ETM_IDR0] >> 15 & 3;
}

static inline bool etm_marks_timestamps(const struct etm_unit *unit)
{
    return etm_version(unit) >= 0x51 && unit->registers[ETM_IDR0] >> 23 & 1;
}

/* Whether cycle count packets also commit elements. */
static inline bool etm_cycles_commit(const struct etm_unit *unit)
{
    return (unit->registers[ETM_IDR0] & 0x20000080) != 0x20000080;
}

static inline bool etm_commits_transaction_start(const struct etm_unit *unit)
{
    return !(unit->registers[ETM_IDR0] >> 30 & 1);
}

static inline bool etm_waits_take_atoms(const struct etm_unit *unit)
{
    return etm_version(unit) >= 0x43 && unit->registers[ETM_IDR2] >> 31;
}

static inline size_t etm_context_id_bytes(const struct etm_unit *unit)
{
    return (unit->registers[ETM_IDR2] >> 5 & 0x1f) == 4 ? 4 : 0;
}

static inline size_t etm_vmid_bytes(const struct etm_unit *unit)
{
    uint32_t bytes = unit->registers[ETM_IDR2] >> 10 & 0x1f;
    return bytes == 1 || bytes == 2 || bytes == 4 ? bytes : 0;
}

/* Where Linux puts the thread ID. A kernel at EL2 uses the register that is traced as the VMID. */
enum etm_tid_field { ETM_NO_TID, ETM_TID_IN_CONTEXT_ID, ETM_TID_IN_VMID };
enum etm_tid_field etm_tid_field(const struct etm_unit *unit);

#endif
