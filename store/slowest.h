/* Each function's slowest complete calls, over all threads. */
#ifndef STORE_SLOWEST_H
#define STORE_SLOWEST_H

#include "store/reader.h"

struct writer;

/* Function n is on page n / SLOWEST_PAGE_FUNCTIONS. */
enum { SLOWEST_PAGE_FUNCTIONS = 64 };

/* The calls are ordered by function. They replace all those on their functions' pages. */
void write_slowest_calls(struct writer *writer, const struct call *calls, size_t count);

/* Slowest first. Returns how many, or -1. 0 means that none are kept. Otherwise a count below
 * SLOWEST_CALLS_KEPT means "all there are". */
int store_slowest_calls(struct store *store, uint32_t function,
                        struct call calls[SLOWEST_CALLS_KEPT], struct error *error);

#endif
