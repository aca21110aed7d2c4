/* A number for each function that is the same in two stores. It survives a rebuild, another load
 * address, a renamed program, a library's version and a compiler's suffixes, so several functions
 * of one store can share it. A function without a name keeps it only in the same build. */
#ifndef QUERY_ANALYSIS_DIFF_KEYS_H
#define QUERY_ANALYSIS_DIFF_KEYS_H

#include "query/analysis/diff/modules.h"

struct keyed_function {
    const char *name;   /* without suffixes */
    const char *module; /* its path, in the new run if that has the binary */
    uint32_t binary;    /* as in struct paired_module */
    bool unmatchable;   /* it has no name, and the other run has another build of its binary */
};

struct function_keys {
    struct store *stores[RUNS];
    struct module_pairs modules;
    vec(struct keyed_function) functions; /* by key; 0 is an unknown function, with no name */
    struct map by_id[RUNS], by_name, by_offset;
    struct arena arena;
};

/* Either store may be a view. Release the keys also after a failure, and before the stores. */
bool function_keys_make(struct store *old, struct store *new, struct function_keys *keys,
                        struct error *error);
void function_keys_release(struct function_keys *keys);

/* Takes inlined functions too, which share the key of a real one with their name, and ID 0. It can
 * add to keys->functions, so it is for one thread at a time. */
bool function_key(struct function_keys *keys, enum run run, uint32_t function, uint32_t *key,
                  struct error *error);

/* Otherwise it is called after its binary and offset. */
bool function_has_name(const char *name);
/* The name without what compilers add to a copy or a part of a function. It may be in `out`. */
const char *name_without_suffixes(const char *name, struct buffer *out);

#endif
