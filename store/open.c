/* Opening a store that may come from anyone. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/cache.h"
#include "store/digests.h"
#include "store/inlined/view.h"

enum { BUSY_TIMEOUT_MS = 5000 };

static bool read_pragma(struct store *store, const char *sql, int *value, struct error *error)
{
    sqlite3_stmt *row = database_query(&store->database, error, sql, "");
    if (database_step(&store->database, row, error) != 1)
        return false;
    *value = sqlite3_column_int(row, 0);
    sqlite3_reset(row);
    return true;
}

static bool check_format(struct store *store, struct error *error)
{
    const char *path = store->database.path;
    int application = 0;
    if (!read_pragma(store, "PRAGMA application_id", &application, error) &&
        sqlite3_errcode(store->database.connection) != SQLITE_NOTADB)
        return false;
    if (application != STORE_APPLICATION_ID)
        return fail(error, "%s is not a tracedb store; make one with `tracedb index`", path);
    if (!read_pragma(store, "PRAGMA user_version", &store->format_version, error))
        return false;
    if (store->format_version > STORE_FORMAT_VERSION)
        return fail(error, "%s has format %d, and this tracedb reads up to format %d: upgrade it",
                    path, store->format_version, STORE_FORMAT_VERSION);
    return store->format_version >= 1 || store_damaged(store, error, "it has no format version");
}

/* A view in a table's place could run for ever. */
static bool check_schema(struct store *store, struct error *error)
{
    sqlite3_stmt *row = database_query(
        &store->database, error,
        "SELECT name FROM sqlite_schema WHERE (type = 'view' OR sql LIKE 'CREATE VIRTUAL%')"
        " AND lower(name) IN ('meta', 'threads', 'modules', 'mappings', 'chunks', 'chunk_data',"
        " 'block_pages', 'detail_pages', 'page_sources', 'errors', 'frames', 'function_names',"
        " 'function_aliases', 'function_costs', 'function_stretches', 'slowest_calls', 'notes', "
        "'note_authors',"
        " 'digests', 'source_files', 'frame_pages', 'frame_page_functions', 'thread_lives',"
        " 'running_costs', 'running_counts', 'function_waits')",
        "");
    int found = database_step(&store->database, row, error);
    return found == 1 ? store_damaged(store, error, "%s is not a table", column_text(row, 0))
                      : found == 0;
}

static bool read_meta(struct store *store, struct error *error)
{
    struct store_cache *cache = store->cache;
    sqlite3_stmt *row = database_query(&store->database, error,
                                       "SELECT key, value FROM meta WHERE value NOT NULL", "");
    int found;
    while ((found = database_step(&store->database, row, error)) == 1)
        map_put(&cache->meta, text_key(column_text(row, 0)),
                arena_text(&cache->arena, column_text(row, 1)));
    if (found < 0)
        return false;

    store->finished = store_meta_number(store, "finished") == 1;
    uint64_t mult = store_meta_number(store, "time_mult");
    uint64_t shift = store_meta_number(store, "time_shift");
    if (mult == UNKNOWN)
        return true;
    if (!mult || mult > UINT32_MAX || shift >= 64)
        return store_damaged(store, error, "its time conversion is impossible");
    store->clock =
        (struct clock){store_meta_number(store, "time_zero"), (uint32_t)mult, (uint8_t)shift};
    return true;
}

static bool read_threads(struct store *store, struct error *error)
{
    struct arena *arena = &store->cache->arena;
    sqlite3_stmt *row =
        database_query(&store->database, error,
                       "SELECT id, thread, name, pid, tid, first_index,"
                       " instructions, first_tsc, last_tsc FROM threads ORDER BY id",
                       "");
    int found;
    while ((found = database_step(&store->database, row, error)) == 1) {
        bool named = sqlite3_column_type(row, 2) != SQLITE_NULL;
        struct thread_row thread = {
            .id = column_id(row, 0),
            .label = arena_text(arena, column_text(row, 1)),
            .name = named ? arena_text(arena, column_text(row, 2)) : NULL,
            .pid = column_u64(row, 3),
            .tid = column_u64(row, 4),
            .first_index = column_u64(row, 5),
            .instructions = column_u64(row, 6),
            .first_tsc = column_u64(row, 7),
            .last_tsc = column_u64(row, 8),
        };
        if (store->threads.count == MAX_THREADS)
            return fail(error, "%s has more than %d threads", store->database.path, MAX_THREADS);
        if (column_u64(row, 0) != store->threads.count + 1 || thread.first_index > INT64_MAX / 2 ||
            thread.instructions > INT64_MAX / 2)
            return store_damaged(store, error, "thread %zu is missing or impossible",
                                 store->threads.count + 1);
        vec_push(&store->threads, thread);
    }
    return found == 0;
}

static bool read_lives(struct store *store, struct error *error)
{
    if (store->format_version < 2)
        return true;
    sqlite3_stmt *row = database_query(
        &store->database, error, "SELECT thread_id, start_tsc, exit_tsc FROM thread_lives", "");
    int found;
    while ((found = database_step(&store->database, row, error)) == 1)
        if (store_thread(store, column_u64(row, 0)))
            store->threads.data[column_u64(row, 0) - 1].life =
                (struct thread_life){true, column_u64(row, 1), column_u64(row, 2)};
    return found == 0;
}

/* Every listing depends on these small tables, whose rows have no checksums. */
static bool check_small_tables(struct store *store, const char *schema, struct error *error)
{
    int found = sqlite3_table_column_metadata(store->database.connection, schema, "digests", NULL,
                                              NULL, NULL, NULL, NULL, NULL);
    if (found == SQLITE_NOMEM)
        return fail_for_memory(error);
    return found != SQLITE_OK ||
           (digest_check(store, "clock", error) && digest_check(store, "threads", error) &&
            digest_check(store, "modules", error) &&
            (store->format_version < 2 || digest_check(store, "thread_lives", error)));
}

static void close_unfinished(void *store)
{
    store_close(store);
}

static bool read_header(struct store *store, const char *schema, const char *path,
                        const char *begin, struct error *error)
{
    SCOPE(opening, .pool = current_pool() ? &store->pool : NULL, .undo = close_unfinished,
          .context = store);
    store->database.path = text_copy(path);
    if (!(store->database.schema = sqlite3_mprintf("\"%w\"", schema)))
        out_of_memory();
    /* One transaction for the store's life: an indexer may still be writing. */
    return (!begin || database_exec(&store->database, begin, error)) &&
           check_format(store, error) && check_schema(store, error) && read_meta(store, error) &&
           read_threads(store, error) && read_lives(store, error) &&
           check_small_tables(store, schema, error);
}

/* `begin` is NULL if the connection is someone else's. A store is in no pool but its own. */
static struct store *read_store(sqlite3 *connection, const char *schema, const char *path,
                                const char *begin, struct error *error)
{
    struct whole {
        struct store store;
        struct store_cache cache;
    } *whole = calloc(1, sizeof *whole);
    if (!whole) {
        sqlite3_close(begin ? connection : NULL);
        out_of_memory();
    }
    struct store *store = &whole->store;
    *store = (struct store){.database.connection = connection,
                            .cache = &whole->cache,
                            .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                            .jobs = begin ? 0 : 1 /* the host may hold its connection's mutex */};
    store->cache->owns_connection = begin;
    if (read_header(store, schema, path, begin, error))
        return store;
    store_close(store);
    return NULL;
}

bool looks_like_store(const char *path)
{
    static const char magic[] = "SQLite format 3";
    char head[sizeof magic];
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool found = read(file, head, sizeof head) == sizeof head && !memcmp(head, magic, sizeof head);
    close(file);
    return found;
}

static bool check_file(const char *path, struct error *error)
{
    struct stat status;
    if (!stat(path, &status))
        return S_ISREG(status.st_mode) ||
               fail(error, "%s is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder, and one store is needed here"
                                            : "not a regular file");
    error_set(error, ERROR_FAILED, "%s: %s", path, strerror(errno));
    char *partial = text_format("%s.partial", path);
    if (!access(partial, F_OK))
        error_set(error, ERROR_FAILED,
                  "%s is not finished yet; query %s for what is indexed so far", path, partial);
    alloc_free(partial);
    return false;
}

/* SQLite's header has the number of pages. Only call this with no connection to the file, whose
 * locks would go with the descriptor. */
static void explain_if_cut_short(const char *path, struct error *error)
{
    enum { PAGE_SIZE_WORD = 4, PAGE_COUNT_WORD = 7, APPLICATION_WORD = 17 };
    uint32_t header[APPLICATION_WORD + 1] = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    uint64_t size = read(file, header, sizeof header) > 0 ? (uint64_t)lseek(file, 0, SEEK_END) : 0;
    close(file);
    uint64_t page = be32toh(header[PAGE_SIZE_WORD]) >> 16;
    uint64_t whole = (page == 1 ? 1 << 16 : page) * be32toh(header[PAGE_COUNT_WORD]);
    if (be32toh(header[APPLICATION_WORD]) == STORE_APPLICATION_ID && size < whole)
        error_set(error, ERROR_FAILED,
                  "%s is cut short: it has %" PRIu64 " of its %" PRIu64
                  " bytes. Is a copy still running, or was it interrupted?",
                  path, size, whole);
}

static struct store *open_file(const char *path, bool writable, struct error *error)
{
    sqlite3 *connection;
    if (!check_file(path, error) ||
        !(connection = database_connect(
              path, writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY, error)))
        return NULL;
    sqlite3_busy_timeout(connection, BUSY_TIMEOUT_MS);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_exec(connection, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
    struct store *store =
        read_store(connection, "main", path, writable ? "BEGIN IMMEDIATE" : "BEGIN", error);
    if (!store)
        explain_if_cut_short(path, error);
    return store;
}

struct store *store_open(const char *path, struct error *error)
{
    return open_file(path, false, error);
}

struct store *store_open_for_notes(const char *path, struct error *error)
{
    struct store *store = open_file(path, true, error);
    if (!store || store->finished)
        return store;
    error_set(error, ERROR_FAILED, "%s is partial; notes can be added once it is finished", path);
    store_close(store);
    return NULL;
}

struct store *store_borrow(sqlite3 *connection, const char *schema, struct error *error)
{
    const char *path = sqlite3_db_filename(connection, schema);
    return read_store(connection, schema, path && *path ? path : "the database", NULL, error);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    struct store_cache *cache = store->cache;
    views_destroy(&cache->inline_views);
    inline_catalog_destroy(cache->inline_catalog);
    database_release(&store->database);
    if (cache->owns_connection)
        sqlite3_close_v2(store->database.connection);
    map_free(&cache->meta);
    map_free(&cache->functions);
    map_free(&cache->modules);
    map_free(&cache->pages);
    arena_free(&cache->arena);
    compressor_release(&cache->compressor);
    vec_free(&cache->unpacked);
    vec_free(&cache->notes);
    for (size_t i = 0; i < CACHED_FRAME_PAGES; i++)
        alloc_free(cache->frame_pages[i]);
    vec_free(&store->threads);
    pool_release(&store->pool);
    free(store);
}
