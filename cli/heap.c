#include "cli/heap.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "store/base/alloc.h"

void heap_prepare(void)
{
    enum { BYTES = 2 * HUGE_PAGE_BYTES + 4096, LEAST_BYTES = 64 };
    static char *volatile before_page;
    /* glibc maps a large allocation apart until one has been freed. */
    free(before_page = malloc(BYTES));
    char *room = malloc(BYTES);
    if (!(before_page = room))
        return;
    size_t distance = LEAST_BYTES + -((uintptr_t)room + LEAST_BYTES) % HUGE_PAGE_BYTES;
    madvise(room + distance, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    before_page = realloc(room, distance); /* which gives the rest back, for what comes next */
}
