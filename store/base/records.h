/* Arrays of records that begin with a uint64_t key. */
#ifndef STORE_BASE_RECORDS_H
#define STORE_BASE_RECORDS_H

#include <stddef.h>
#include <stdint.h>

/* A stable radix sort. */
void records_sort(void *records, size_t count, size_t size);

/* How many of those sorted records have a key of at most `key`. */
size_t records_up_to(const void *records, size_t count, size_t size, uint64_t key);

#define vec_sort_by_key(v) records_sort((v)->data, (v)->count, sizeof *(v)->data)
#define vec_count_up_to(v, key) records_up_to((v)->data, (v)->count, sizeof *(v)->data, key)

#endif
