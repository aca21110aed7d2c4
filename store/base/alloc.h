/* Allocation that never returns NULL: see recovery.h. Check sizes that come from a file first. */
#ifndef STORE_BASE_ALLOC_H
#define STORE_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "store/base/recovery.h"

#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
/* For the parts of a hot loop, whose state must stay in registers. */
#define HOT __attribute__((always_inline)) static inline

/* The caller releases each result with alloc_free(). */
void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *text_copy(const char *text) __attribute__((returns_nonnull));
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

char *text_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));
void alloc_free(void *memory);

/* Treats what a library made, or failed to make, as an allocation. Call pool_remove() before
 * releasing it. `release` must not use these functions. */
void *alloc_adopt(void *resource, release_function *release) __attribute__((returns_nonnull));

/* Uninitialised, and a multiple of HUGE_PAGE_BYTES. Faults on small pages would otherwise take a
 * third of a point query's time. */
enum { HUGE_PAGE_BYTES = 1 << 21 };
void *alloc_huge_pages(size_t size) __attribute__((returns_nonnull));

/* Many small objects with one lifetime. A zeroed struct is an empty arena. */
struct arena {
    struct arena_slab *slabs;
    char *next;
    size_t left;
    size_t total; /* bytes held */
};

/* Zeroed, and aligned for pointers and 64-bit integers. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *data, size_t size)
    __attribute__((returns_nonnull));
char *arena_text(struct arena *arena, const char *text) __attribute__((returns_nonnull));
void arena_free(struct arena *arena);

#endif
