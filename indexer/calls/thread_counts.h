/* The stitcher's counts of one thread since its start. */
#ifndef INDEXER_CALLS_THREAD_COUNTS_H
#define INDEXER_CALLS_THREAD_COUNTS_H

#include "store/counts/table.h"

struct thread_counts {
    struct counts sums; /* of the sites, only the frames that have ended */
    struct open_branch branch;
    uint64_t written_index; /* of the last rows, or the thread's first */
    uint32_t owed; /* runs of sections that have begun, and whose counts have yet to come */
    bool given_up; /* to save memory: readers replay from the last rows on */
};

static inline void thread_counts_add(struct thread_counts *counts, enum count_kind kind,
                                     const struct count *more, size_t count)
{
    if (!counts->given_up)
        count_table_add(&counts->sums.of[kind], more, count, 1);
}

#endif
