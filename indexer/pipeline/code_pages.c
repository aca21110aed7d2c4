#include "indexer/pipeline/code_pages.h"

#include <pthread.h>
#include <stdatomic.h>

#include "store/making/written.h"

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

struct restoration {
    struct blocks *blocks;
    const struct modules *modules;
    struct summary *summary;
    uint32_t names_seen;
    bool renamed;
};

static void reserve_function(void *summary, const char *name)
{
    (void)name;
    vec_push(&((struct summary *)summary)->functions, (struct known_function){0});
}

static bool restore_page(void *context, uint32_t module, const struct page *page)
{
    struct restoration *restoration = context;
    bool ok = module - 1 < modules_count(restoration->modules);
    for (size_t i = 0; ok && i < page->count; i++)
        ok = restore_block(restoration->blocks, modules_get(restoration->modules, module),
                           &page->blocks[i], restoration->summary);
    return ok;
}

/* A debug file can come or go without a change to the code. */
static void check_name(void *context, const char *written)
{
    struct restoration *restoration = context;
    char *name =
        function_display_name(summary_function(restoration->summary, ++restoration->names_seen));
    restoration->renamed |= strcmp(name, written) != 0;
    free(name);
}

bool restore_code_pages(struct writer *writer, struct blocks *blocks, const struct modules *modules,
                        struct summary *summary, struct error *error)
{
    struct database *database = &writer->database;
    struct restoration restoration = {.blocks = blocks, .modules = modules, .summary = summary};
    if (!written_names(database, reserve_function, summary, error))
        return false;
    int restored = written_pages(database, restore_page, &restoration, error);
    if (restored < 0)
        return false;
    vec_each (known, &summary->functions)
        restored = restored && known->function;
    if (!restored)
        return fail(error, "a binary or its symbols have changed");
    struct block_page_list unchanged = blocks_changed_pages(blocks);
    free_pages(&unchanged);
    return written_names(database, check_name, &restoration, error) &&
           (!restoration.renamed || fail(error, "a binary's symbols have changed"));
}
