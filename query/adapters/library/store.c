#include "query/adapters/library/store.h"

#include "query/engine/range.h"
#include "store/notes.h"

_Static_assert((int)TRACEDB_FAILED == ERROR_FAILED && (int)TRACEDB_CANCELLED == ERROR_CANCELLED,
               "public and internal enums have the same numbers");

_Thread_local struct error last_error;

const char *tracedb_version(void)
{
    return TRACEDB_VERSION;
}

const char *tracedb_error(void)
{
    return last_error.message;
}

tracedb_cause tracedb_error_cause(void)
{
    return last_error.is_absence ? TRACEDB_NOT_FOUND : (tracedb_cause)last_error.code;
}

tracedb_status recover(struct store *store, struct pool *pool)
{
    if (store)
        database_reset(&store->database);
    pool_release(pool);
    (void)fail_for_memory(&last_error);
    return TRACEDB_ERROR;
}

static void close_store(void *store)
{
    store_close(store);
}

static tracedb_store *handle_of(struct store *store)
{
    UNDO_IF_OUT_OF_MEMORY(close_store, store);
    if (!store || !store_allow_new_notes(store, &last_error)) {
        store_close(store);
        return NULL;
    }
    tracedb_store *self = calloc(1, sizeof *self + store->threads.count * sizeof *self->threads);
    if (!self)
        out_of_memory();
    self->store = store;
    vec_each (row, &store->threads)
        self->threads[row->id - 1] = (tracedb_thread){row->id,
                                                      row->label,
                                                      row->name,
                                                      row->pid,
                                                      row->tid,
                                                      row->first_index,
                                                      row->instructions,
                                                      row->first_tsc,
                                                      row->last_tsc,
                                                      store_ns(store, row->first_tsc),
                                                      store_ns(store, row->last_tsc)};
    return self;
}

static tracedb_store *open_in(struct pool *pool, const char *path)
{
    ON_OUT_OF_MEMORY (pool) {
        recover(NULL, pool);
        return NULL;
    }
    return handle_of(store_open(path, &last_error));
}

tracedb_store *tracedb_open(const char *path)
{
    return open_in(&(struct pool){0}, path);
}

void tracedb_close(tracedb_store *store)
{
    if (store)
        store_close(store->store);
    free(store);
}

bool tracedb_finished(const tracedb_store *store)
{
    return store->store->finished;
}

uint32_t tracedb_thread_count(const tracedb_store *store)
{
    return (uint32_t)store->store->threads.count;
}

const tracedb_thread *tracedb_get_thread(const tracedb_store *store, uint32_t id)
{
    return store_thread(store->store, id) ? &store->threads[id - 1] : NULL;
}

void tracedb_set_jobs(tracedb_store *store, unsigned jobs)
{
    store->store->jobs = jobs;
}

void tracedb_set_progress(tracedb_store *store, bool (*progress)(void *context, double share),
                          void *context)
{
    store->store->progress.listener = (struct progress_listener){progress, context};
}
