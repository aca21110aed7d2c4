/* Growable arrays. A zeroed vec is empty. The macros evaluate `v` more than once. */
#ifndef STORE_BASE_VEC_H
#define STORE_BASE_VEC_H

#include "store/base/alloc.h"

// NOLINTBEGIN(bugprone-macro-parentheses): types and declared names cannot be parenthesised
#define vec(type)               \
    struct {                    \
        type *data;             \
        size_t count, capacity; \
    }

#define vec_each(item, v) \
    for (__typeof__(*(v)->data) *item = (v)->data; item && item < (v)->data + (v)->count; item++)

/* A binary search: how many items meet `condition`. Those that do must come first. */
#define vec_count_while(item, v, condition)                           \
    ({                                                                \
        size_t low_ = 0;                                              \
        for (size_t high_ = (v)->count; low_ < high_;) {              \
            size_t middle_ = low_ + (high_ - low_) / 2;               \
            const __typeof__(*(v)->data) *item = &(v)->data[middle_]; \
            if (condition)                                            \
                low_ = middle_ + 1;                                   \
            else                                                      \
                high_ = middle_;                                      \
        }                                                             \
        low_;                                                         \
    })
// NOLINTEND(bugprone-macro-parentheses)

__attribute__((returns_nonnull)) static inline void *vec_grown(void *data, size_t *capacity,
                                                               size_t needed, size_t item_size)
{
    if (likely(data && needed <= *capacity))
        return data;
    size_t larger = MAX_OF(needed, *capacity * 2 + 4);
    data = alloc_resize(data, larger, item_size);
    *capacity = larger;
    return data;
}

/* Makes room for `extra` more items. */
#define vec_reserve(v, extra) \
    ((v)->data = vec_grown((v)->data, &(v)->capacity, (v)->count + (extra), sizeof *(v)->data))

/* Appends an uninitialised item and evaluates to its address. */
#define vec_add(v) (vec_reserve(v, 1), &(v)->data[(v)->count++])

#define vec_push(v, ...)                                \
    do {                                                \
        __typeof__(*(v)->data) pushed_ = (__VA_ARGS__); \
        *vec_add(v) = pushed_;                          \
    } while (0)

#define vec_last(v) (&(v)->data[(v)->count - 1])

#define vec_sort(v, compare) \
    ((v)->count > 1 ? qsort((v)->data, (v)->count, sizeof *(v)->data, compare) : (void)0)

#define vec_free(v) (alloc_free((v)->data), (v)->data = NULL, (v)->count = (v)->capacity = 0)

/* -1, 0 or 1, for comparison functions. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

#endif
