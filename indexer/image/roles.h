/* What a function's name says about its use of the stack. The names are in roles.txt. */
#ifndef INDEXER_IMAGE_ROLES_H
#define INDEXER_IMAGE_ROLES_H

#include "store/model.h"

struct roles;

/* `switch_functions` is as in struct search_paths, and must outlive the result. */
struct roles *roles_create(const char *const *switch_functions);
void roles_destroy(struct roles *roles);

/* Whether one of the user's `patterns`, a list that ends with NULL, names the symbol. */
bool names_switch_function(const char *const *patterns, const char *symbol);

/* `symbol` is not demangled. Thread-safe. */
enum function_role roles_find(const struct roles *roles, const char *symbol);

#endif
