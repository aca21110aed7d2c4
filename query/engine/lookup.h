/* Finding functions by name, and their names by ID. */
#ifndef QUERY_ENGINE_LOOKUP_H
#define QUERY_ENGINE_LOOKUP_H

#include "store/reader.h"

/* Ascending function IDs: one name can belong to several. Release it with vec_free(). */
struct function_set {
    uint32_t *data;
    size_t count, capacity;
};

/* What a user means by `name`: the functions with that name or alias; failing that, the one
 * function that it names without its parameters, template arguments or leading scopes. Otherwise
 * it fails, and suggests near names. */
bool functions_find(struct store *store, const char *name, struct function_set *set,
                    struct error *error);

/* The same, but a failure does not tell whether the name is an inlined function's. */
bool functions_match(struct store *store, const char *name, struct function_set *set,
                     struct error *error);

/* The functions with exactly that name, which may be none. */
bool functions_named(struct store *store, const char *name, struct function_set *set,
                     struct error *error);

/* Keeps the order, and adds nothing twice. */
void function_set_add(struct function_set *set, uint32_t id);
bool function_set_has(const struct function_set *set, uint32_t id);

/* "int ns::list<int>::add(int) const" gives "ns::list::add", kept in `out`. */
const char *bare_name(const char *name, struct buffer *out);

struct function_name {
    const char *name, *module; /* the module's path */
};

/* Both are NULL for ID 0, an unknown function. */
bool function_name(struct store *store, uint32_t id, struct function_name *name,
                   struct error *error);

#endif
