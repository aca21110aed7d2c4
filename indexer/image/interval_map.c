#include "indexer/image/interval_map.h"

#include <string.h>

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS };

static uint64_t key_of(const void *records, size_t index, size_t size)
{
    uint64_t key;
    memcpy(&key, (const char *)records + index * size, sizeof key);
    return key;
}

static void sort_by_digit(const char *from, char *to, size_t count, size_t size, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(key_of(from, i, size) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++) {
        size_t place = places[(key_of(from, i, size) >> shift) % DIGITS]++;
        memcpy(to + place * size, from + i * size, size);
    }
}

void records_sort(void *records, size_t count, size_t size)
{
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t before = key_of(records, i - 1, size), key = key_of(records, i, size);
        varying |= before ^ key;
        sorted &= before <= key;
    }
    if (sorted)
        return;
    char *spare = alloc_resize(NULL, count, size), *from = records;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS) {
            char *to = from == spare ? records : spare;
            sort_by_digit(from, to, count, size, shift);
            from = to;
        }
    }
    if (from == spare)
        memcpy(records, spare, count * size);
    free(spare);
}

size_t records_up_to(const void *records, size_t count, size_t size, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (key_of(records, middle, size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void interval_map_seal(struct interval_map *intervals)
{
    vec_sort_by_key(intervals);
    struct interval_map flat = {0}, open = {0};
    vec_reserve(&flat, intervals->count);
    uint64_t done = 0;
    for (size_t i = 0; i <= intervals->count; i++) {
        uint64_t next = i < intervals->count ? intervals->data[i].start : UINT64_MAX;
        while (open.count && done < next) {
            struct interval_entry top = *vec_last(&open);
            uint64_t end = MIN_OF(top.end, next);
            if (done < end) {
                vec_push(&flat, (struct interval_entry){done, end, top.value});
                done = end;
            }
            open.count -= top.end <= next;
        }
        done = next;
        if (i < intervals->count)
            vec_push(&open, intervals->data[i]);
    }
    vec_free(&open);
    vec_free(intervals);
    *intervals = flat;
}

const struct interval_entry *interval_map_find(const struct interval_map *intervals,
                                               uint64_t position, struct interval *same)
{
    size_t after = vec_count_up_to(intervals, position);
    bool found = after && position < intervals->data[after - 1].end;
    struct interval range = {0, UINT64_MAX};
    if (found) {
        range = (struct interval){intervals->data[after - 1].start, intervals->data[after - 1].end};
    } else {
        range.start = after ? intervals->data[after - 1].end : range.start;
        range.end = after < intervals->count ? intervals->data[after].start : range.end;
    }
    if (same)
        *same = (struct interval){MAX_OF(same->start, range.start), MIN_OF(same->end, range.end)};
    return found ? &intervals->data[after - 1] : NULL;
}
