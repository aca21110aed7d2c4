/* The names that a module's code has in ELF symbol tables or in a kallsyms file. */
#ifndef INDEXER_IMAGE_SYMBOLS_H
#define INDEXER_IMAGE_SYMBOLS_H

#include "indexer/image/contents.h"

struct symbol {
    uint64_t offset;
    const char *name; /* mangled, and may end in @VERSION */
    uint32_t size;    /* 0: unknown */
    uint32_t source;  /* local symbols of one source file share a number; 0 for the others */
    uint8_t binding, type;
    bool old_version;
};

struct symbols {
    vec(struct symbol) all; /* by offset */
    struct map by_name;     /* filled on first use; leads to a struct namesake */
    struct arena memory;
};

/* The symbols at one offset. */
struct aliases {
    const struct symbol *first, *end;
};

/* Needs the module's lock. The names last as long as the module. */
void symbols_read(struct symbols *symbols, const struct module *module);
void symbols_free(struct symbols *symbols);

struct aliases symbols_at(const struct symbols *symbols, uint64_t offset);

/* The name that a programmer would expect; NULL if there are none. */
const struct symbol *aliases_best(struct aliases aliases);

/* The function from which the compiler split the .cold part `symbol`; NULL for other symbols. */
const struct symbol *symbols_cold_parent(struct symbols *symbols, const struct symbol *symbol);

/* `name` without its version. The caller frees. */
char *symbol_name_copy(const char *name);

#endif
