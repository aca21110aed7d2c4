/* Which binaries of two runs are the same one, and which are even the same build. */
#ifndef QUERY_ANALYSIS_DIFF_MODULES_H
#define QUERY_ANALYSIS_DIFF_MODULES_H

#include "store/lists.h"

enum run { RUN_OLD, RUN_NEW, RUNS };

/* That two modules are one binary, from the surest to the weakest. */
enum evidence {
    BY_BUILD_ID,
    BY_PATH,
    BY_FILE_NAME,
    BY_LIBRARY_NAME,
    BY_LETTERS,
    BY_BEING_A_PROGRAM,
    EVIDENCE_COUNT
};

/* A digest that modules with that evidence share; 0 if this has none. `label` is for scratch. */
uint64_t module_label(const struct module_row *module, enum evidence evidence,
                      struct buffer *label);

/* Both numbers count from 1, and mean the same in both runs. */
struct paired_module {
    struct module_row row;
    const char *path; /* in the new run, if that has the binary */
    uint32_t binary;  /* whatever its version, build or place */
    uint32_t build;   /* an offset means the same code wherever this is equal */
    bool in_both;     /* the other run has that binary too */
    bool same_build;  /* and that build of it */
};

struct module_pairs {
    vec(struct paired_module) of[RUNS]; /* by ID */
    uint32_t binaries, builds;          /* the highest numbers */
    struct arena texts;
};

/* Fills zeroed pairs; release them also after a failure. */
bool modules_pair(struct store *const stores[RUNS], struct module_pairs *pairs,
                  struct error *error);
void module_pairs_release(struct module_pairs *pairs);

/* NULL if the run has no such module. */
const struct paired_module *paired_module(const struct module_pairs *pairs, enum run run,
                                          uint32_t id);

/* Sets chosen[binary] for what a user means by `name`: a path, a file's name, or the start of that
 * up to a dot or a dash. Fails if neither run has such a module. */
bool modules_choose(const struct module_pairs *pairs, const char *name, bool *chosen,
                    struct error *error);

#endif
