#include "indexer/pipeline/code_pages.h"

#include <pthread.h>
#include <stdatomic.h>

struct packing {
    const struct modules *modules;
    bool with_code;
    struct block_page_list pages;
    struct packed_page *packed;
    atomic_size_t next;
};

static struct page_entry describe(const struct module *module, const struct code_block *code,
                                  bool with_code, struct arena *arena)
{
    const struct block *block = &code->block;
    struct page_entry entry = {*block, {.sizes = code->sizes}};
    entry.block.function = code->function->id;
    if (code->stored) {
        entry.detail.code = with_code ? code->stored->code : NULL;
        entry.detail.locations = code->stored->locations;
        return entry;
    }
    if (with_code) {
        uint8_t *bytes = arena_alloc(arena, block->size);
        module_read(module, block->offset, bytes, block->size);
        entry.detail.code = bytes;
    }
    const struct source_location *locations[MAX_BLOCK_INSTRUCTIONS];
    if (module_locations(module, block->offset, code->sizes, block->count, locations))
        entry.detail.locations = arena_copy(arena, locations, block->count * sizeof *locations);
    return entry;
}

static void *pack_pages(void *argument)
{
    struct packing *packing = argument;
    struct compressor compressor = {0};
    for (size_t i; (i = packing->next++) < packing->pages.count;) {
        const struct block_page *page = &packing->pages.data[i];
        const struct module *module = modules_get(packing->modules, (uint32_t)(page->id >> 32));
        struct arena arena = {0};
        struct page_entry *entries = arena_alloc(&arena, page->blocks.count * sizeof *entries);
        for (size_t b = 0; b < page->blocks.count; b++)
            entries[b] = describe(module, page->blocks.data[b], packing->with_code, &arena);
        packing->packed[i].id = page->id;
        pack_page(&compressor, entries, page->blocks.count, &packing->packed[i]);
        arena_free(&arena);
    }
    compressor_release(&compressor);
    return NULL;
}

static void free_pages(struct block_page_list *pages)
{
    vec_each (page, pages)
        vec_free(&page->blocks);
    vec_free(pages);
}

void write_code_pages(struct writer *writer, struct blocks *blocks, const struct modules *modules,
                      bool with_code, unsigned jobs)
{
    struct packing packing = {modules, with_code, blocks_changed_pages(blocks), NULL, 0};
    packing.packed = alloc_zeroed(packing.pages.count, sizeof *packing.packed);
    vec(pthread_t) helpers = {0};
    pthread_t thread;
    while (helpers.count + 1 < MIN_OF(jobs, packing.pages.count) &&
           !pthread_create(&thread, NULL, pack_pages, &packing))
        vec_push(&helpers, thread);
    pack_pages(&packing);
    vec_each (helper, &helpers)
        pthread_join(*helper, NULL);
    for (size_t i = 0; i < packing.pages.count; i++)
        write_page(writer, &packing.packed[i]);
    vec_free(&helpers);
    free(packing.packed);
    free_pages(&packing.pages);
}

static bool restore_block(struct blocks *blocks, const struct module *module,
                          const struct block *stored, struct summary *summary)
{
    const struct code_block *code = blocks_get(blocks, module, stored->offset, stored->isa);
    if (!code || code->block.size != stored->size || code->block.count != stored->count ||
        code->block.displacement != stored->displacement ||
        stored->function > summary->functions.count ||
        (code->function->id && code->function->id != stored->function))
        return false;
    code->function->id = stored->function;
    summary->functions.data[stored->function - 1].function = code->function;
    return true;
}

static bool restore_page(sqlite3_stmt *row, struct blocks *blocks, const struct modules *modules,
                         struct summary *summary)
{
    uint64_t id = column_u64(row, 0);
    struct compressor compressor = {0};
    struct buffer plain = {0};
    struct arena arena = {0};
    struct bytes blob = column_bytes(row, 1);
    size_t count = 0;
    const struct block *stored =
        (id >> 32) - 1 < modules_count(modules) && unpack(&compressor, &blob, &plain)
            ? page_decode_blocks(STORE_FORMAT_VERSION, id, bytes_of(plain.data, plain.count),
                                 &arena, &count)
            : NULL;
    bool ok = stored;
    for (size_t i = 0; ok && i < count; i++)
        ok = restore_block(blocks, modules_get(modules, (uint32_t)(id >> 32)), &stored[i], summary);
    arena_free(&arena);
    vec_free(&plain);
    compressor_release(&compressor);
    return ok;
}

/* A debug file can come or go without a change to the code. */
static bool check_names(struct database *database, const struct summary *summary,
                        struct error *error)
{
    sqlite3_stmt *row =
        database_query(database, error, "SELECT name FROM function_names ORDER BY id", "");
    bool same = true;
    for (uint32_t id = 1; same && id <= summary->functions.count; id++) {
        if (database_step(database, row, error) < 0)
            return false;
        char *name = function_display_name(summary_function(summary, id));
        same = !strcmp(name, column_text(row, 0));
        free(name);
    }
    sqlite3_reset(row);
    return same || fail(error, "a binary's symbols have changed");
}

bool restore_code_pages(struct writer *writer, struct blocks *blocks, const struct modules *modules,
                        struct summary *summary, struct error *error)
{
    struct database *database = &writer->database;
    sqlite3_stmt *row = database_query(database, error, "SELECT count(*) FROM function_names", "");
    if (database_step(database, row, error) != 1)
        return false;
    for (uint64_t count = column_u64(row, 0); count; count--)
        vec_push(&summary->functions, (struct known_function){0});
    sqlite3_reset(row);

    row = database_query(database, error, "SELECT id, blocks FROM block_pages", "");
    int found;
    while ((found = database_step(database, row, error)) == 1 &&
           restore_page(row, blocks, modules, summary))
        ;
    sqlite3_reset(row);
    if (found < 0)
        return false;
    vec_each (known, &summary->functions)
        found |= !known->function;
    if (found)
        return fail(error, "a binary or its symbols have changed");
    struct block_page_list unchanged = blocks_changed_pages(blocks);
    free_pages(&unchanged);
    return check_names(database, summary, error);
}
