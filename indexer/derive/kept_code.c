#include "indexer/derive/kept_code.h"

#include "store/addresses.h"
#include "store/lists.h"

struct kept_block {
    uint64_t page;
    struct page_entry entry;
};

void kept_code_release(struct kept_code *code)
{
    vec_free(&code->blocks);
    vec_free(&code->draft);
    map_free(&code->by_block);
    map_free(&code->rests);
    map_free(&code->call_sites);
    map_free(&code->functions);
    map_free(&code->modules);
    arena_free(&code->arena);
}

void keep_function(struct kept_code *code, uint32_t id)
{
    if (code->failed || map_get(&code->functions, id))
        return;
    const struct function_row *function =
        store_function(code->derivation->source, id, code->derivation->error);
    if ((code->failed = !function))
        return;
    map_put(&code->functions, id, (void *)function);
    map_put(&code->modules, function->module, code);
}

static const struct block_detail *detail_of(struct kept_code *code, uint32_t module,
                                            const struct block *block)
{
    const struct derivation *derivation = code->derivation;
    const struct block_detail *detail =
        code->failed ? NULL
                     : store_block_detail(derivation->source, module, block, derivation->error);
    code->failed = !detail;
    return detail;
}

static void add_entry(struct kept_code *code, uint32_t module, struct page_entry entry)
{
    const struct index_options *options = code->derivation->options;
    if (options->no_code)
        entry.detail.code = NULL;
    if (options->search.no_lines)
        entry.detail.locations = NULL;
    vec_push(&code->blocks, (struct kept_block){page_id(module, entry.block.offset), entry});
    map_put(&code->modules, module, code);
    keep_function(code, entry.block.function);
}

void keep_new_block(struct kept_code *code, uint32_t module, const struct block *block)
{
    const struct block_detail *detail = detail_of(code, module, block);
    if (!detail)
        return;
    map_put(&code->by_block, (uintptr_t)block, code);
    add_entry(code, module, (struct page_entry){*block, *detail});
}

static uint64_t key_of_place(uint32_t module, uint64_t offset, enum isa isa)
{
    return map_hash(map_hash(offset) + module) + isa;
}

void keep_block_at(struct kept_code *code, uint32_t module, uint64_t offset, enum isa isa)
{
    const struct derivation *derivation = code->derivation;
    if (code->failed || map_get(&code->rests, key_of_place(module, offset, isa)))
        return;
    const struct block *block =
        store_block(derivation->source, module, offset, isa, derivation->error);
    if (!(code->failed = !block))
        keep_block(code, module, block);
}

const struct block *keep_rest_of_block(struct kept_code *code, uint32_t module,
                                       const struct block *block, unsigned skip)
{
    const struct block_detail *detail = detail_of(code, module, block);
    if (!detail)
        return NULL;
    struct page_entry rest = {*block, *detail};
    for (unsigned i = 0; i < skip; i++) {
        uint8_t size = *rest.detail.sizes++;
        rest.block.offset += size;
        rest.block.size -= size;
        rest.block.count--;
        rest.detail.code = detail->code ? rest.detail.code + size : NULL;
    }
    rest.detail.locations = detail->locations ? detail->locations + skip : NULL;

    struct error absent;
    const struct block *known =
        store_block(code->derivation->source, module, rest.block.offset, block->isa, &absent);
    if (known) {
        keep_block(code, module, known);
        return known;
    }
    uint64_t key = key_of_place(module, rest.block.offset, block->isa);
    struct block *made = map_get(&code->rests, key);
    if (!made) {
        made = arena_copy(&code->arena, &rest.block, sizeof rest.block);
        map_put(&code->rests, key, made);
        add_entry(code, module, rest);
        vec_push(&code->draft, *vec_last(&code->blocks));
    }
    return made;
}

void keep_call_site(struct kept_code *code, const struct thread_row *thread, uint32_t function,
                    uint64_t return_address)
{
    uint64_t key = return_address ^ map_hash((uint64_t)thread->id << 32 | function);
    if (code->failed || return_address == UNKNOWN || map_get(&code->call_sites, key))
        return;
    map_put(&code->call_sites, key, code);
    struct placed_block site;
    code->failed = !call_site(code->derivation->source, thread, function, return_address, &site,
                              code->derivation->error);
    if (site.block)
        keep_block(code, site.module, site.block);
}

typedef void block_visitor(struct kept_code *code, uint64_t page, const struct block *block);

static void each_source_block(struct kept_code *code, block_visitor *visit)
{
    struct derivation *derivation = code->derivation;
    struct id_list ids = {0};
    code->failed =
        code->failed || !store_list_pages(derivation->source, NULL, &ids, derivation->error);
    for (size_t at = 0; !code->failed && at < ids.count; at++) {
        const struct page *page = store_page(derivation->source, ids.data[at], derivation->error);
        code->failed = !page;
        for (size_t i = 0; page && i < page->count; i++)
            visit(code, ids.data[at], &page->blocks[i]);
    }
    vec_free(&ids);
}

static void keep_block_of_page(struct kept_code *code, uint64_t page, const struct block *block)
{
    keep_new_block(code, (uint32_t)(page >> 32), block);
}

void keep_all_blocks(struct kept_code *code)
{
    each_source_block(code, keep_block_of_page);
}

static int compare_kept(const void *a, const void *b)
{
    const struct kept_block *x = a, *y = b;
    const struct block *p = &x->entry.block, *q = &y->entry.block;
    if (x->page != y->page)
        return ORDER_OF(x->page, y->page);
    return p->offset != q->offset ? ORDER_OF(p->offset, q->offset) : ORDER_OF(p->isa, q->isa);
}

static void add_to_draft(struct kept_code *code, uint64_t page, const struct block *block)
{
    vec_push(&code->draft, (struct kept_block){page, {.block = *block}});
}

bool kept_code_write_draft(struct kept_code *code)
{
    struct writer *writer = code->derivation->writer;
    each_source_block(code, add_to_draft);
    if (code->failed)
        return false;
    vec(struct page_entry) entries = {0};
    vec_sort(&code->draft, compare_kept);
    vec_each (kept, &code->draft) {
        vec_push(&entries, kept->entry);
        if (kept != vec_last(&code->draft) && kept[1].page == kept->page)
            continue;
        write_draft_page(writer, kept->page, entries.data, entries.count);
        entries.count = 0;
    }
    vec_free(&entries);
    vec_free(&code->draft);
    struct row_copy copy = derivation_copy(code->derivation);
    return copy_functions(&copy);
}

bool kept_code_write_pages(struct kept_code *code)
{
    if (code->failed)
        return false;
    struct compressor compressor = {0};
    vec(struct page_entry) entries = {0};
    bool with_code = true;
    vec_sort(&code->blocks, compare_kept);
    vec_each (kept, &code->blocks) {
        vec_push(&entries, kept->entry);
        with_code &= kept->entry.detail.code != NULL;
        if (kept != vec_last(&code->blocks) && kept[1].page == kept->page)
            continue;
        if (!with_code) /* the first block decides for its page */
            entries.data->detail.code = NULL;
        struct packed_page page = {.id = kept->page};
        pack_page(&compressor, entries.data, entries.count, &page);
        write_page(code->derivation->writer, &page);
        entries.count = 0;
        with_code = true;
    }
    vec_free(&entries);
    compressor_release(&compressor);
    return true;
}

bool kept_code_write_names(struct kept_code *code)
{
    struct row_copy copy = derivation_copy(code->derivation);
    map_each (entry, &code->functions)
        write_function(copy.writer, entry->value);
    return !code->failed && copy_names_of(&copy, &code->functions, &code->modules);
}
