/* What the parts of the public interface share. Their handles come from calloc(), so that they
 * outlive a lack of memory. */
#ifndef QUERY_ADAPTERS_LIBRARY_STORE_H
#define QUERY_ADAPTERS_LIBRARY_STORE_H

#include "query/tracedb.h"
#include "store/reader.h"

struct tracedb_store {
    struct store *store;
    tracedb_thread threads[];
};

extern _Thread_local struct error last_error;

/* Clears away what the pool's owner was doing, and sets the error. `store` may be NULL. */
tracedb_status recover(struct store *store, struct pool *pool);

#endif
