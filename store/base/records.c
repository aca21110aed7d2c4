#include "store/base/records.h"

#include <stdbool.h>
#include <string.h>

#include "store/base/alloc.h"

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS, KEY_AND_VALUE = 2 * sizeof(uint64_t) };

static uint64_t key_of(const void *records, size_t index, size_t size)
{
    uint64_t key;
    memcpy(&key, (const char *)records + index * size, sizeof key);
    return key;
}

HOT void sort_by_digit(const char *from, char *to, size_t count, size_t size, unsigned shift)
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
            if (size == KEY_AND_VALUE) /* a known size is copied without a call */
                sort_by_digit(from, to, count, KEY_AND_VALUE, shift);
            else
                sort_by_digit(from, to, count, size, shift);
            from = to;
        }
    }
    if (from == spare)
        memcpy(records, spare, count * size);
    alloc_free(spare);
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
