#include "indexer/image/interval_map.h"

void interval_map_seal(struct interval_map *intervals)
{
    vec_sort_by_key(intervals);
    struct interval_map open = {0};
    struct interval_map flat = {alloc_resize(NULL, intervals->count, sizeof *flat.data), 0,
                                intervals->count};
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
