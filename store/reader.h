/* Reading a store's rows. A store may come from anyone: every function checks what it reads, and
 * fails with a message that names the damage. Pointers that these functions return live as long as
 * the store. The workers of a scan share one store: these functions, store_frame() and replays take
 * its lock, while anything else that uses `database` is for one thread at a time. */
#ifndef STORE_READER_H
#define STORE_READER_H

#include <pthread.h>

#include "store/database.h"
#include "store/progress.h"
#include "store/rows.h"

struct store {
    struct database database; /* for queries of the plain tables */
    struct clock clock;
    int format_version;
    bool finished;
    vec(struct thread_row) threads; /* thread n is item n - 1 */
    struct store_cache *cache;
    pthread_mutex_t lock;
    unsigned jobs; /* the most threads that a question may use; 0 is one a core */
    /* Set for an asker who may read no file but the store, and source under this folder, which may
     * be NULL. */
    bool confined;
    const char *confined_source;
    struct pool pool; /* what is allocated under the lock */
    struct progress_meter progress;
    struct sql_tables *sql_tables; /* once they are registered on its connection, which owns them */
    /* NULL unless this is a view (store/inlined/view.h). The lock and all after it are the base's.
     */
    struct store *base;
    struct inline_view *view;
};

static inline struct store *store_base(struct store *store)
{
    return store->base ? store->base : store;
}

void store_lock(struct recovery_scope *scope, struct store *store);
void store_unlock(struct recovery_scope *scope);

/* Holds the lock until the end of the block. What the store keeps must be allocated under it, or it
 * would go with a question that runs out of memory. */
#define STORE_LOCKED(which)                                              \
    __attribute__((cleanup(store_unlock))) struct recovery_scope locked; \
    store_lock(&locked, which)

/* Whether the file starts as an SQLite database does. */
bool looks_like_store(const char *path);

/* Opens read-only, with SQLite's defensive settings. A partial store is read as of this moment. */
struct store *store_open(const char *path, struct error *error);

/* The same, but for writing, in a transaction that the caller commits. It must be finished. */
struct store *store_open_for_notes(const char *path, struct error *error);

/* Reads a database of someone else's connection: "main", or one that is attached. */
struct store *store_borrow(sqlite3 *connection, const char *schema, struct error *error);

void store_close(struct store *store);

/* Fails with "<path> is damaged: ...". */
#define store_damaged(store, error, ...)           \
    (error_set(error, ERROR_DAMAGED, __VA_ARGS__), \
     fail_within(error, "%s is damaged", (store)->database.path))

/* A value of the meta table; NULL or UNKNOWN if it is absent. */
const char *store_meta_text(struct store *store, const char *key);
uint64_t store_meta_number(struct store *store, const char *key);

/* Whether source lines lack is_statement and call_number, as those from format 1 do. */
static inline bool store_lacks_statements(struct store *store)
{
    return store->format_version < 2 || store_meta_number(store, "lacks_statements") == 1;
}

#define LACKS_STATEMENTS                                                                          \
    "the store's source lines are of format 1, which does not tell where statements and inlined " \
    "calls begin. Index the recording again, or the store with its binaries at hand"

/* NULL if there is no such thread. */
const struct thread_row *store_thread(const struct store *store, uint64_t id);

const struct function_row *store_function(struct store *store, uint32_t id, struct error *error);

struct function_list {
    const struct function_row **data;
    size_t count, capacity;
};

/* Appends all real functions by ID, several times as fast as one by one. Not for workers. */
bool store_list_functions(struct store *store, struct function_list *functions,
                          struct error *error);

const char *store_module_path(struct store *store, uint32_t id, struct error *error);

/* These return 1 if there is such a chunk, 0 if not, and -1 on failure. */
int store_chunk(struct store *store, uint32_t thread, uint64_t ordinal, struct chunk_row *chunk,
                struct error *error);
/* The chunk that holds instruction `index`. Events with that index can also end earlier chunks. */
int store_chunk_at(struct store *store, uint32_t thread, uint64_t index, struct chunk_row *chunk,
                   struct error *error);
/* The first chunk whose last_tsc is at least `tsc`. */
int store_chunk_at_time(struct store *store, uint32_t thread, uint64_t tsc, struct chunk_row *chunk,
                        struct error *error);
/* Fills `packed` with the payload and then the stack operations, which unpack without the lock. */
int store_chunk_data(struct store *store, uint64_t id, struct buffer *packed, size_t *payload_size,
                     struct error *error);

bool store_count_chunks(struct store *store, uint32_t thread, uint64_t *count, struct error *error);

/* The blocks of a page, ordered by offset and ISA. */
struct page {
    const struct block *blocks;
    size_t count;
};

const struct page *store_page(struct store *store, uint64_t id, struct error *error);

const struct block *store_block(struct store *store, uint32_t module, uint64_t offset, enum isa isa,
                                struct error *error);

/* `block` comes from store_block() or store_page(). */
const struct block_detail *store_block_detail(struct store *store, uint32_t module,
                                              const struct block *block, struct error *error);

/* The same, sooner, for a caller that uses only `locations`. */
const struct block_detail *store_block_lines(struct store *store, uint32_t module,
                                             const struct block *block, struct error *error);

#endif
