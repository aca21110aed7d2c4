/* How often the blocks of a range ran, and where their branches led. The answers come from the
 * index, and by replay where it has no rows. Release each list with vec_free(). */
#ifndef QUERY_ANALYSIS_COUNTS_H
#define QUERY_ANALYSIS_COUNTS_H

#include "store/reader.h"
#include "store/span.h"

/* Runs of the instructions [first, end) of a block. Nearly all are of whole blocks; the ends of the
 * range, interrupts and gaps make the others. Blocks overlap, so an instruction can be in several.
 */
struct block_count {
    const struct block *block;
    uint32_t module;
    uint8_t first, end;
    uint64_t runs;
    /* Not taken and taken, if the block is conditional and `end` is its end. Neither counts a run
     * that the range's end or a gap follows. A branch to the next address is never taken. */
    uint64_t outcomes[2];
};

struct block_counts {
    struct block_count *data;
    size_t count, capacity;
};

/* Fills an empty list, by module and offset, with the sums over the range's threads. */
bool range_block_counts(struct store *store, const struct range *range, struct block_counts *list,
                        struct error *error);

/* A way from the indirect jump that ends a block. Indirect calls are in call_sites.h. A jump counts
 * if its target runs next in the range, with no interrupt, gap or untraced code between them. */
struct jump_count {
    const struct block *block;
    uint32_t module, target_module;
    uint64_t target_offset;
    uint64_t jumps;
};

struct jump_counts {
    struct jump_count *data;
    size_t count, capacity;
};

/* Fills an empty list, by the two modules, the block's offset and the target's. */
bool range_jump_counts(struct store *store, const struct range *range, struct jump_counts *list,
                       struct error *error);

#endif
