/* Which chunks a question has to open. */
#ifndef QUERY_ENGINE_CHUNKS_H
#define QUERY_ENGINE_CHUNKS_H

#include "query/engine/lookup.h"
#include "query/engine/range.h"
#include "store/lists.h"

/* For chunks that must exist: a missing one is damage. */
bool chunk_by_ordinal(struct store *store, const struct thread_row *thread, uint64_t ordinal,
                      struct chunk_row *chunk, struct error *error);
bool chunk_by_index(struct store *store, const struct thread_row *thread, uint64_t index,
                    struct chunk_row *chunk, struct error *error);

/* A thread's chunks [first, end). */
struct ordinals {
    uint64_t first, end;
};

/* The chunks that hold a span's instructions, and whatever happens at its two edges. */
bool span_ordinals(struct store *store, const struct span *span, struct ordinals *ordinals,
                   struct error *error);

enum chunk_filter {
    CHUNKS_ALL,
    CHUNKS_WITH_EVENTS,
    CHUNKS_RUNNING,  /* where one of the functions ran */
    CHUNKS_ENTERING, /* where one of the functions may have been entered */
};

/* Fills an empty list with ascending ordinals. `functions` matters only to the last two filters. */
bool span_chunks(struct store *store, const struct span *span, enum chunk_filter filter,
                 const struct function_set *functions, struct id_list *list, struct error *error);

#endif
