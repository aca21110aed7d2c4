/* The blocks, functions and modules that a new store takes from its source, under the same IDs. */
#ifndef INDEXER_DERIVE_KEPT_CODE_H
#define INDEXER_DERIVE_KEPT_CODE_H

#include "indexer/derive/derivation.h"

/* Start with {.derivation = ...}. The first failure sticks, and kept_code_write() returns it. */
struct kept_code {
    struct derivation *derivation;
    bool failed;
    vec(struct kept_block) blocks;
    struct map by_block;          /* the source's that are kept, by address */
    struct map rests;             /* blocks made by keep_rest_of_block(), by place */
    vec(struct kept_block) draft; /* the same, until the source's join them */
    struct map functions;         /* to struct function_row */
    struct map modules, call_sites;
    struct arena arena;
};

void keep_new_block(struct kept_code *code, uint32_t module, const struct block *block);

static inline void keep_block(struct kept_code *code, uint32_t module, const struct block *block)
{
    if (!map_get(&code->by_block, (uintptr_t)block))
        keep_new_block(code, module, block);
}

/* The same for a block of the new store, which is the source's or a kept one. */
void keep_block_at(struct kept_code *code, uint32_t module, uint64_t offset, enum isa isa);

/* Keeps a block that starts `skip` instructions into another, where a slice starts. It can be
 * shorter or longer than the rest of that one. NULL on failure. */
const struct block *keep_rest_of_block(struct kept_code *code, uint32_t module,
                                       const struct block *block, unsigned skip);

/* Keeps the block of `function` that calls a frame, for its source line. */
void keep_call_site(struct kept_code *code, const struct thread_row *thread, uint32_t function,
                    uint64_t return_address);

void keep_all_blocks(struct kept_code *code);
void keep_function(struct kept_code *code, uint32_t id);

/* Writes all blocks and functions that the new store may need, so that it can be replayed to find
 * out which it does. erase_draft() takes them away again. */
bool kept_code_write_draft(struct kept_code *code);

/* Writes the pages, without the code or lines that the options leave out. */
bool kept_code_write_pages(struct kept_code *code);

/* Writes the functions, their aliases, the modules and their mappings. */
bool kept_code_write_names(struct kept_code *code);

void kept_code_release(struct kept_code *code);

#endif
