/* The functions, texts and source locations of a profile, apart from any store. */
#ifndef QUERY_EXPORT_CODE_NAMES_H
#define QUERY_EXPORT_CODE_NAMES_H

#include "query/analysis/diff/binaries.h"

struct named_function {
    const char *name;
    uint32_t binary, number;
};

/* It starts zeroed. It is filled either from one store, or by adding others. */
struct code_names {
    struct binaries binaries;
    vec(const struct named_function *) functions; /* function n is item n - 1 */
    struct map by_key, texts, locations;
    struct map copies; /* by the address of a location of the current source */
    struct arena memory;
};

/* Before the next. */
bool code_names_start(struct code_names *names, struct store *store, struct error *error);
/* Replaces the ID of a store's function with its number. 0 stays. */
bool code_names_take(struct code_names *names, struct store *store, uint32_t *function,
                     struct error *error);
/* Adds those of one store, whose locations can then be copied. Returns the numbers of its
 * functions in `total`; the caller frees that. */
uint32_t *code_names_add(struct code_names *total, const struct code_names *part,
                         bool by_name_alone);
void code_names_release(struct code_names *names);

/* Equal ones get the same copy, which lasts as long as the names. NULL stays. */
const char *code_names_text(struct code_names *names, const char *text);
const struct source_location *code_names_location(struct code_names *names,
                                                  const struct source_location *location);

static inline const struct named_function *named_function(const struct code_names *names,
                                                          uint32_t number)
{
    return names->functions.data[number - 1];
}

#endif
