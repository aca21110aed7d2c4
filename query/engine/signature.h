/* C++ names as people type them, and as tables shorten them. */
#ifndef QUERY_ENGINE_SIGNATURE_H
#define QUERY_ENGINE_SIGNATURE_H

#include <stdbool.h>

/* Whether `typed` is the start of the demangled `name`, but for what may be left out: spaces, the
 * return type, leading scopes of any name in it, the last or all arguments of a template, ABI tags,
 * and whatever an ellipsis stands for. */
bool signature_fits(const char *typed, const char *name);

#endif
