/* Names and lines for a stored module from its debug file alone, where its binary is not found. */
#ifndef INDEXER_DERIVE_DEBUG_NAMES_H
#define INDEXER_DERIVE_DEBUG_NAMES_H

#include "indexer/image/module.h"
#include "store/pages.h"
#include "store/reader.h"

struct debug_names {
    const struct module *symbols; /* NULL if there are none */
    uint64_t shift;               /* its offsets, less those of the binary */
};

/* A function without a symbol is named after its place. */
static inline bool is_real_name(const char *name)
{
    return !strstr(name, "+0x");
}

/* `entries` are the module's stored blocks, whose functions have been read. */
struct debug_names debug_names_find(struct modules *modules, const struct module *module,
                                    struct store *store, const struct page_entry *entries,
                                    size_t count);

/* The function of a symbol, at the binary's `offset`; NULL if there is none. */
const struct function *debug_names_function(const struct debug_names *names, uint64_t offset,
                                            enum isa isa);

/* Replaces the block's lines, if the file has any for it. */
void debug_names_locate(const struct debug_names *names, struct page_entry *entry,
                        struct arena *arena);

#endif
