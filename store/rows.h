/* The rows of schema.sql that both the writer and the reader handle, with their checksums. */
#ifndef STORE_ROWS_H
#define STORE_ROWS_H

#include "store/base/bytes.h"
#include "store/frame.h"
#include "store/model.h"
#include "store/waits.h"

enum {
    STORE_APPLICATION_ID = 0x54524442, /* "TRDB" */
    STORE_FORMAT_VERSION = 2,
    /* A thread's chunk n is bit n % STRETCH_CHUNKS of its stretch n / STRETCH_CHUNKS. */
    STRETCH_CHUNKS = 63,
    SLOWEST_CALLS_KEPT = 10,
    /* A page holds the blocks that start in one span of 2^PAGE_BITS bytes of a module. */
    PAGE_BITS = 16,
};

struct thread_row {
    uint32_t id;
    const char *label;    /* as a position spells it: "1234" or "cpu3" */
    const char *name;     /* may be NULL */
    uint64_t pid, tid;    /* may be UNKNOWN */
    uint64_t first_index; /* not 0 only in a slice */
    uint64_t instructions;
    uint64_t first_tsc, last_tsc; /* may be UNKNOWN */
    struct thread_life life;
};

/* A chunk can hold events and no instruction. */
struct chunk_row {
    uint64_t id;
    uint32_t thread;
    uint64_t ordinal; /* counts the thread's chunks from 0 */
    uint64_t first_index, instructions;
    uint64_t first_tsc, last_tsc; /* may be UNKNOWN; no time in the chunk lies outside them */
    uint64_t events;
    uint64_t frame; /* the innermost frame of the opening stack, or 0 */
    uint64_t checksum;
};

/* A frame that outlives its chunk, or whose entry the trace does not show. */
struct frame_row {
    struct frame frame;
    uint64_t parent; /* 0 for the outermost */
    struct call call;
};

struct function_row {
    uint32_t id, module;
    const char *name;
    uint64_t offset; /* of its entry, in the module's file */
    enum function_role role;
};

struct error_row {
    uint64_t id;
    uint32_t thread;
    struct event event;
    uint64_t count;
    const char *message;
};

struct costs {
    uint64_t entries, self_instructions, total_instructions, self_ns, total_ns;
    struct waits waits; /* within self_ns */
};

/* What a function did in one stretch of a thread. */
struct stretch_row {
    uint64_t stretch;
    uint64_t chunk_mask;                       /* the chunks in which it ran or was entered */
    uint64_t entries, first_index, last_index; /* the first and last entry, if there are any */
    uint64_t max_instructions, max_ns;         /* over the calls entered in the stretch */
};

static inline uint64_t page_id(uint32_t module, uint64_t offset)
{
    return (uint64_t)module << 32 | (uint32_t)(offset >> PAGE_BITS);
}

uint64_t chunk_checksum(const struct chunk_row *chunk, struct bytes payload,
                        struct bytes stack_ops);
uint32_t frame_checksum(const struct frame_row *row);
uint32_t function_checksum(const struct function_row *row);

/* The flags column of frames. */
uint32_t frame_row_flags(const struct frame_row *row);
void frame_row_set_flags(struct frame_row *row, uint32_t flags);

#endif
