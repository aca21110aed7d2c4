#include <inttypes.h>

#include "store/cache.h"
#include "store/inlined/catalog.h"
#include "store/pages.h"

struct cached_page {
    struct page page;
    const struct block_detail *details;
    bool has_only_lines;
};

static void release_lock(void *store)
{
    pthread_mutex_unlock(&((struct store *)store)->lock);
}

void store_lock(struct recovery_scope *scope, struct store *store)
{
    store = store_base(store);
    *scope = (struct recovery_scope){
        .pool = current_pool() ? &store->pool : NULL, .undo = release_lock, .context = store};
    pthread_mutex_lock(&store->lock);
    scope_enter(scope);
}

void store_unlock(struct recovery_scope *scope)
{
    scope_leave(scope);
    release_lock(scope->context);
}

const char *store_meta_text(struct store *store, const char *key)
{
    return map_get(&store->cache->meta, text_key(key));
}

uint64_t store_meta_number(struct store *store, const char *key)
{
    const char *text = store_meta_text(store, key);
    return text ? strtoull(text, NULL, 10) : UNKNOWN;
}

const struct thread_row *store_thread(const struct store *store, uint64_t id)
{
    return id - 1 < store->threads.count ? &store->threads.data[id - 1] : NULL;
}

sqlite3_stmt *required_row(struct store *store, const char *what, const char *sql, uint64_t id,
                           struct error *error)
{
    sqlite3_stmt *row = database_query(&store->database, error, sql, "u", id);
    int found = database_step(&store->database, row, error);
    if (!found)
        (void)store_damaged(store, error, "%s %" PRIu64 " is missing", what, id);
    return found == 1 ? row : NULL;
}

void *report_corrupt(struct store *store, const char *what, uint64_t id, struct error *error)
{
    (void)store_damaged(store, error, "%s %" PRIu64 " fails its check", what, id);
    return NULL;
}

/* From a row of SELECT_FUNCTION. NULL if it fails its check. */
static const struct function_row *keep_function(struct store_cache *cache, sqlite3_stmt *row)
{
    struct function_row *function = map_get(&cache->functions, column_id(row, 0));
    if (function)
        return function;
    function = arena_alloc(&cache->arena, sizeof *function);
    *function = (struct function_row){column_id(row, 0), column_id(row, 1),
                                      arena_text(&cache->arena, column_text(row, 2)),
                                      column_u64(row, 3), column_id(row, 4)};
    if (function_checksum(function) != column_u64(row, 5) || !function->id ||
        function_is_inlined(function->id) || function->role >= ROLE_COUNT ||
        strlen(function->name) > MAX_NAME_BYTES)
        return NULL;
    map_put(&cache->functions, function->id, function);
    return function;
}

#define SELECT_FUNCTION "SELECT id, module_id, name, offset, role, checksum FROM function_names"

const struct function_row *store_function(struct store *store, uint32_t id, struct error *error)
{
    STORE_LOCKED(store);
    struct store_cache *cache = store->cache;
    const struct function_row *function = map_get(&cache->functions, id);
    if (function)
        return function;
    const struct inlined_function *inlined =
        cache->inline_catalog ? catalog_function(cache->inline_catalog, id) : NULL;
    if (inlined)
        return &inlined->row;
    sqlite3_stmt *row = required_row(store, "function", SELECT_FUNCTION " WHERE id = ?", id, error);
    if (!row)
        return NULL;
    function = keep_function(cache, row);
    sqlite3_reset(row);
    return function ? function : report_corrupt(store, "function", id, error);
}

static const struct function_row *keep_function_locked(struct store *store, sqlite3_stmt *row)
{
    STORE_LOCKED(store);
    return keep_function(store->cache, row);
}

bool store_list_functions(struct store *store, struct function_list *functions, struct error *error)
{
    sqlite3_stmt *rows =
        database_query(&store->database, error, SELECT_FUNCTION " ORDER BY id", "");
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        vec_push(functions, keep_function_locked(store, rows));
        if (!*vec_last(functions)) {
            report_corrupt(store, "function", column_id(rows, 0), error);
            sqlite3_reset(rows);
            return false;
        }
    }
    return !step;
}

const char *store_module_path(struct store *store, uint32_t id, struct error *error)
{
    STORE_LOCKED(store);
    char *path = map_get(&store->cache->modules, id);
    if (path)
        return path;
    sqlite3_stmt *row =
        required_row(store, "module", "SELECT path FROM modules WHERE id = ?", id, error);
    if (!row)
        return NULL;
    path = arena_text(&store->cache->arena, column_text(row, 0));
    sqlite3_reset(row);
    map_put(&store->cache->modules, id, path);
    return path;
}

#define SELECT_CHUNK                                                              \
    "SELECT id, ordinal, first_index, instructions, first_tsc, last_tsc, events," \
    " coalesce(frame_id, 0), checksum FROM chunks WHERE thread_id = ?1 AND "

static int find_chunk(struct store *store, const char *sql, uint32_t thread, uint64_t key,
                      struct chunk_row *chunk, struct error *error)
{
    STORE_LOCKED(store);
    sqlite3_stmt *row =
        database_query(&store->database, error, sql, "di", thread, (int64_t)MIN_OF(key, INT64_MAX));
    int found = database_step(&store->database, row, error);
    if (found != 1)
        return found;
    *chunk = (struct chunk_row){column_u64(row, 0), thread,
                                column_u64(row, 1), column_u64(row, 2),
                                column_u64(row, 3), column_u64(row, 4),
                                column_u64(row, 5), column_u64(row, 6),
                                column_u64(row, 7), column_u64(row, 8)};
    sqlite3_reset(row);
    if (chunk->instructions <= MAX_CHUNK_INSTRUCTIONS && chunk->first_index <= INT64_MAX / 2 &&
        chunk->ordinal <= INT64_MAX / 2)
        return 1;
    report_corrupt(store, "chunk", chunk->id, error);
    return -1;
}

int store_chunk(struct store *store, uint32_t thread, uint64_t ordinal, struct chunk_row *chunk,
                struct error *error)
{
    /* A later chunk in its place shows that it has been lost. */
    int found = find_chunk(store, SELECT_CHUNK "ordinal >= ?2 ORDER BY ordinal LIMIT 1", thread,
                           ordinal, chunk, error);
    if (found != 1 || chunk->ordinal == ordinal)
        return found;
    (void)store_damaged(store, error, "chunk %" PRIu64 " of thread %" PRIu32 " is missing", ordinal,
                        thread);
    return -1;
}

int store_chunk_at(struct store *store, uint32_t thread, uint64_t index, struct chunk_row *chunk,
                   struct error *error)
{
    const struct thread_row *owner = store_thread(store, thread);
    if (!owner || index - owner->first_index >= owner->instructions)
        return 0;
    int found = find_chunk(
        store, SELECT_CHUNK "first_index <= ?2 ORDER BY first_index DESC, ordinal DESC LIMIT 1",
        thread, index, chunk, error);
    if (found < 0 || (found && index - chunk->first_index < chunk->instructions))
        return found;
    (void)store_damaged(store, error, "no chunk holds instruction %s:%" PRIu64, owner->label,
                        index);
    return -1;
}

int store_chunk_at_time(struct store *store, uint32_t thread, uint64_t tsc, struct chunk_row *chunk,
                        struct error *error)
{
    return find_chunk(store, SELECT_CHUNK "last_tsc >= ?2 ORDER BY last_tsc, ordinal LIMIT 1",
                      thread, tsc, chunk, error);
}

int store_chunk_data(struct store *store, uint64_t id, struct buffer *packed, size_t *payload_size,
                     struct error *error)
{
    STORE_LOCKED(store);
    sqlite3_stmt *row = database_query(
        &store->database, error, "SELECT payload, stack_ops FROM chunk_data WHERE id = ?", "u", id);
    int found = database_step(&store->database, row, error);
    if (found != 1)
        return found;
    struct bytes payload = column_bytes(row, 0), ops = column_bytes(row, 1);
    *payload_size = bytes_left(&payload);
    packed->count = 0;
    buffer_append(packed, payload.at, *payload_size);
    buffer_append(packed, ops.at, bytes_left(&ops));
    sqlite3_reset(row);
    return 1;
}

bool store_count_chunks(struct store *store, uint32_t thread, uint64_t *count, struct error *error)
{
    STORE_LOCKED(store);
    sqlite3_stmt *last = database_query(
        &store->database, error,
        "SELECT ordinal + 1 FROM chunks WHERE thread_id = ? ORDER BY ordinal DESC LIMIT 1", "d",
        thread);
    int found = database_step(&store->database, last, error);
    *count = found > 0 ? column_u64(last, 0) : 0;
    sqlite3_reset(last);
    return found >= 0;
}

/* The result lasts until the next call. */
static bool unpack_page(struct store *store, const char *what, const char *sql, uint64_t id,
                        struct bytes *contents, struct error *error)
{
    struct store_cache *cache = store->cache;
    sqlite3_stmt *row = required_row(store, what, sql, id, error);
    if (!row)
        return false;
    struct bytes blob = column_bytes(row, 0);
    bool intact = unpack(&cache->compressor, &blob, &cache->unpacked) && !bytes_left(&blob);
    sqlite3_reset(row);
    *contents = bytes_of(cache->unpacked.data, cache->unpacked.count);
    return intact || report_corrupt(store, what, id, error);
}

static struct cached_page *cached_page(struct store *store, uint64_t id, struct error *error)
{
    STORE_LOCKED(store);
    struct store_cache *cache = store->cache;
    struct cached_page *cached = map_get(&cache->pages, id);
    if (cached)
        return cached;
    struct bytes contents;
    if (!unpack_page(store, "block page", "SELECT blocks FROM block_pages WHERE id = ?", id,
                     &contents, error))
        return NULL;
    cached = arena_alloc(&cache->arena, sizeof *cached);
    cached->page.blocks =
        page_decode_blocks(store->format_version, id, contents, &cache->arena, &cached->page.count);
    if (!cached->page.blocks)
        return report_corrupt(store, "block page", id, error);
    map_put(&cache->pages, id, cached);
    return cached;
}

const struct page *store_page(struct store *store, uint64_t id, struct error *error)
{
    struct cached_page *cached = cached_page(store, id, error);
    return cached ? &cached->page : NULL;
}

const struct block *store_block(struct store *store, uint32_t module, uint64_t offset, enum isa isa,
                                struct error *error)
{
    const struct page *page = store_page(store, page_id(module, offset), error);
    if (!page)
        return NULL;
    const struct block *block = page->blocks, *end = block + page->count;
    for (size_t count = page->count; count > 1; count -= count / 2)
        block += block[count / 2 - 1].offset < offset ? count / 2 : 0;
    for (; block < end && block->offset <= offset; block++)
        if (block->offset == offset && block->isa == isa)
            return block;
    (void)store_damaged(store, error, "the block at %#" PRIx64 " of module %" PRIu32 " is missing",
                        offset, module);
    return NULL;
}

static const struct block_detail *find_detail(struct store *store, uint32_t module,
                                              const struct block *block, bool only_lines,
                                              struct error *error)
{
    STORE_LOCKED(store);
    uint64_t id = page_id(module, block->offset);
    struct cached_page *cached = cached_page(store, id, error);
    if (!cached)
        return NULL;
    if (!cached->details || (cached->has_only_lines && !only_lines)) {
        struct bytes contents;
        if (!unpack_page(store, "detail page", "SELECT detail FROM detail_pages WHERE id = ?", id,
                         &contents, error))
            return NULL;
        cached->details =
            page_decode_details(store->format_version, id, contents, cached->page.blocks,
                                cached->page.count, only_lines, &store->cache->arena);
        cached->has_only_lines = only_lines;
        if (!cached->details)
            return report_corrupt(store, "detail page", id, error);
    }
    return &cached->details[block - cached->page.blocks];
}

const struct block_detail *store_block_detail(struct store *store, uint32_t module,
                                              const struct block *block, struct error *error)
{
    return find_detail(store, module, block, false, error);
}

const struct block_detail *store_block_lines(struct store *store, uint32_t module,
                                             const struct block *block, struct error *error)
{
    return find_detail(store, module, block, true, error);
}
