/* The rows of running_counts: a thread's counts of one kind, from its start to that of a chunk. */
#ifndef STORE_COUNTS_RUNNING_H
#define STORE_COUNTS_RUNNING_H

#include "store/counts/table.h"
#include "store/reader.h"
#include "store/summaries.h"

struct count_points {
    struct summary_point *data;
    size_t count, capacity;
};

void write_running_counts(struct writer *writer, uint32_t thread, enum count_kind kind,
                          struct summary_point point, const struct count_table *table);
/* For when the stacks since `index` turn out to have had more frames. */
void erase_running_sites(struct writer *writer, uint32_t thread, uint64_t index);

/* Appends, in order, the places that have a row. The last can be the thread's end. */
bool store_count_points(struct store *store, const struct thread_row *thread, enum count_kind kind,
                        struct count_points *points, struct error *error);
/* Appends the row's items, by key. */
bool store_running_counts(struct store *store, uint32_t thread, enum count_kind kind,
                          struct summary_point point, struct count_list *list, struct error *error);

#endif
