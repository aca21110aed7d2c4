/* The code of a store, as the walker needs it. A module comes from its binary if that is found,
 * fits what the store has of it and names no less; otherwise it is made of the stored blocks, names
 * and lines, and what a debug file adds to them. Modules and functions get new IDs. */
#ifndef INDEXER_DERIVE_STORED_CODE_H
#define INDEXER_DERIVE_STORED_CODE_H

#include "indexer/derive/derivation.h"
#include "indexer/graph/blocks.h"

struct stored_code {
    struct derivation *derivation;
    struct search_paths search;
    struct modules *modules;
    struct blocks *blocks;
    vec(const char *) switch_functions;
    vec(struct stored_module *) stored;
    struct map by_module; /* the source's ID, to its struct stored_module */
    struct map functions; /* the source's ID, to a function with the stored name */
    struct map renamed;   /* by the function of a debug file */
    struct arena arena;
};

/* Says what is added, and which files are refused and why. Release it also after a failure. */
bool stored_code_open(struct stored_code *code, struct derivation *derivation);
void stored_code_release(struct stored_code *code);

/* Takes the source's ID. NULL on failure. */
const struct module *stored_module(struct stored_code *code, uint32_t id);

/* The function of a frame of the source that has another after it, whose call site is kept for its
 * source line. NULL on failure. */
struct function *stored_caller(struct stored_code *code, const struct thread_row *thread,
                               const struct frame *frame, enum isa isa);

/* Once functions have their IDs: writes the modules, the mappings and the stored aliases. */
bool stored_code_write(struct stored_code *code);

#endif
