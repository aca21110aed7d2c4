/* Single instructions, out of the executions of blocks that replay gives. */
#ifndef QUERY_ENGINE_INSTRUCTION_H
#define QUERY_ENGINE_INSTRUCTION_H

#include "query/engine/lookup.h"
#include "query/engine/range.h"
#include "store/addresses.h"

struct execution {
    struct placed_block at;
    uint64_t index, tsc; /* of its first instruction */
};

/* Its pointers live as long as the store. */
struct traced_instruction {
    struct execution execution;
    const struct block_detail *detail;
    uint64_t index, ip;
    unsigned size;
    enum instruction_class class;
    struct function_name function;
    const uint8_t *code;                    /* NULL in a store without code */
    const struct source_location *location; /* may be NULL */
};

/* Describes instruction `index` of the execution. Start with a zeroed `instruction` and pass it
 * again: what it knows of the same block is kept. */
bool instruction_describe(struct store *store, const struct execution *execution, uint64_t index,
                          struct traced_instruction *instruction, struct error *error);

/* The instruction that starts at an address, as blocks_at_address() finds it; its index means
 * nothing. Returns 1, or 0 if the store has none, or -1 on failure. */
int instruction_at(struct store *store, uint64_t address, const struct thread_row *thread,
                   struct traced_instruction *instruction, struct error *error);

/* These take NULL too, and give NULL or UNKNOWN for what is not known. */
static inline const char *location_file(const struct source_location *location)
{
    return location ? location->file : NULL;
}

static inline uint64_t location_line(const struct source_location *location)
{
    return location && location->line ? location->line : UNKNOWN;
}

/* Where the real function is: at the outermost inlined call, if there is one. */
static inline const struct source_location *
location_outermost(const struct source_location *location)
{
    while (location->caller)
        location = location->caller;
    return location;
}

#endif
