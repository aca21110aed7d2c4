/* C++ names as people type them, and as tables shorten them. */
#ifndef QUERY_ENGINE_SIGNATURE_H
#define QUERY_ENGINE_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>

/* The length of "operator" and its symbol, such as <<=, if the text starts so; otherwise 0. */
size_t operator_length(const char *text);

/* Whether `typed` is the start of the demangled `name`, but for what may be left out: spaces, the
 * return type, leading scopes of any name in it, the last or all arguments of a template, ABI tags,
 * and whatever an ellipsis stands for. */
bool signature_fits(const char *typed, const char *name);

#endif
