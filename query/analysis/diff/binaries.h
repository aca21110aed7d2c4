/* The binaries of any number of stores, matched one store at a time by the evidence of modules.h.
 * Two programs are one only by build ID, path or file name: many stores can be of many programs. */
#ifndef QUERY_ANALYSIS_DIFF_BINARIES_H
#define QUERY_ANALYSIS_DIFF_BINARIES_H

#include "store/lists.h"

struct known_binary {
    struct module_row row; /* from the first store that had it */
    uint64_t build;        /* a digest of its build ID, or without one of its path */
    bool has_other_builds;
    uint32_t module; /* its ID in that store */
};

/* It starts zeroed, and refers to no store. Binary n is item n - 1. */
struct binaries {
    vec(struct known_binary) list;
    struct map by_label;
    struct arena memory;
};

/* Fills empty binaries with a store's modules. Their numbers differ from the modules' IDs in a
 * slice, which lacks the modules that did not run in it. */
bool binaries_of_store(struct store *store, struct binaries *binaries, struct error *error);
/* Among those of one store; NULL if there is none. */
const struct known_binary *binary_of_module(const struct binaries *binaries, uint32_t module);
/* Adds those of one store. Returns their numbers in `total` by their own; free that. */
uint32_t *binaries_add(struct binaries *total, const struct binaries *part);
void binaries_release(struct binaries *binaries);

/* What a function of `own`, which is `known` in a total, is called there; it may be in `out`. The
 * name loses its suffixes, except that a part keeps ".part": its cost is in its function's total
 * already. A function without a name gets its build, unless that is the first one. */
const char *merged_function_name(const char *name, const struct known_binary *own,
                                 const struct known_binary *known, struct buffer *out);

#endif
