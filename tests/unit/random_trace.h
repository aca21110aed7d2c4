/* A seeded random program and a random path through it, fed through the walker and the stitcher. */
#ifndef TESTS_UNIT_RANDOM_TRACE_H
#define TESTS_UNIT_RANDOM_TRACE_H

#include "store/base/vec.h"
#include "store/model.h"

enum { RANDOM_THREADS = 3, RANDOM_INSTRUCTION_BYTES = 2 };

struct fed_instruction {
    uint64_t ip, tsc;
};

/* What one thread was given. The thread with tid n + 1 is item n. */
struct fed_thread {
    vec(struct fed_instruction) instructions;
    vec(struct event) events;
};

/* Below `limit`; the same on every machine. */
uint64_t random_below(uint64_t *state, uint64_t limit);

/* Writes a store of many small chunks. The caller frees the lists. */
void write_random_store(uint64_t seed, const char *path, struct fed_thread fed[RANDOM_THREADS]);
/* The same with a longer path, of which much comes again and again. */
void write_repetitive_store(uint64_t seed, const char *path, struct fed_thread fed[RANDOM_THREADS]);

#endif
