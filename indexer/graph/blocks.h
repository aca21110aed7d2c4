/* Every block that has run, disassembled once and shared by all workers. Thread-safe. */
#ifndef INDEXER_GRAPH_BLOCKS_H
#define INDEXER_GRAPH_BLOCKS_H

#include "indexer/image/instruction.h"
#include "indexer/image/module.h"

struct code_block {
    struct block block; /* its function ID is filled in on the way to a page */
    struct function *function;
    const struct block_detail *stored; /* if it comes from a store, and not from its module */
    uint8_t binding;                   /* of its last instruction */
    uint8_t sizes[];
};

struct block_list {
    const struct code_block **data;
    size_t count, capacity;
};

/* The blocks of one page of the store, ordered by offset and ISA. */
struct block_page {
    uint64_t id;
    struct block_list blocks;
};

struct block_page_list {
    struct block_page *data;
    size_t count, capacity;
};

struct blocks;

struct blocks *blocks_create(void);
void blocks_destroy(struct blocks *blocks);

/* NULL if there is no valid instruction at that offset. */
const struct code_block *blocks_get(struct blocks *blocks, const struct module *module,
                                    uint64_t offset, enum isa isa);

/* Has the debug information of the newest blocks read, which their pages will need, unless another
 * thread is doing so. A worker does this between pieces, or all of it would be left for the end. */
void blocks_prepare_lines(struct blocks *blocks);

/* Adds a block of a store, for a module that has no code. `detail` must outlive the set. */
void blocks_adopt(struct blocks *blocks, const struct module *module, const struct block *block,
                  const struct block_detail *detail, struct function *function);

/* Lists, by ID, the pages that have gained blocks since the last call. It leaves out blocks whose
 * function has no ID yet, so only the thread that assigns IDs may call it. The caller frees. */
struct block_page_list blocks_changed_pages(struct blocks *blocks);

#endif
