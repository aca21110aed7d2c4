/* How often each instruction of a range ran. */
#ifndef QUERY_ANALYSIS_INSTRUCTION_COUNTS_H
#define QUERY_ANALYSIS_INSTRUCTION_COUNTS_H

#include "query/analysis/counts.h"
#include "query/engine/instruction.h"

struct instruction_count {
    uint64_t offset; /* in its module's file */
    const struct block *block;
    const struct block_detail *detail;
    const struct source_location *location; /* may be NULL */
    uint32_t module;
    unsigned number; /* in the block */
    uint64_t runs;
    uint64_t outcomes[2]; /* as in struct block_count */
};

struct instruction_counts {
    struct instruction_count *data;
    size_t count, capacity;
};

/* Fills an empty list, by module and offset. `functions` is NULL for all of them. */
bool range_instruction_counts(struct store *store, const struct range *range,
                              const struct function_set *functions, struct instruction_counts *list,
                              struct error *error);

static inline bool is_conditional_branch(const struct instruction_count *instruction)
{
    return instruction->block->conditional && instruction->number + 1 == instruction->block->count;
}

#endif
