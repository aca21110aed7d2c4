/* From what `find` is given to the functions and instructions to look for. */
#include "query/engine/find.h"
#include "query/engine/text.h"

static void mark(struct target *target, const struct block *block, unsigned number)
{
    bool *marks = map_get(&target->marks, (uintptr_t)block);
    if (!marks) {
        marks = arena_alloc(&target->mark_memory, block->count);
        map_put(&target->marks, (uintptr_t)block, marks);
        function_set_add(&target->functions, block->function);
    }
    marks[number] = true;
}

bool target_address(struct store *store, uint64_t address, struct target *target,
                    struct error *error)
{
    *target = (struct target){TARGET_INSTRUCTIONS, .has_address = true, .address = address};
    struct block_matches matches = {0};
    bool ok = blocks_at_address(store, address, NULL, &matches, error);
    for (size_t i = 0; ok && i < matches.count; i++) {
        const struct placed_block *at = &matches.data[i];
        const struct block_detail *detail = store_block_detail(store, at->module, at->block, error);
        ok = detail;
        uint64_t ip = at->ip;
        for (unsigned number = 0; ok && number < at->block->count; ip += detail->sizes[number++])
            if (ip == address)
                mark(target, at->block, number);
    }
    vec_free(&matches);
    return ok;
}

/* The same file, if one path is the end of the other: the store's can be relative too. */
static bool same_file(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length < b_length)
        return *a != '/' && same_file(b, a);
    const char *tail = a + a_length - b_length;
    return strcmp(tail, b) == 0 && (tail == a || tail[-1] == '/');
}

static const char *without_dots(const char *path)
{
    while (strncmp(path, "./", 2) == 0 || strncmp(path, "../", 3) == 0)
        path = strchr(path, '/') + 1;
    return path;
}

/* A line in one copy of a function. */
struct line_copy {
    uint64_t first_offset;
    bool has_statement;
};

struct line_search {
    const char *file;
    uint64_t line;
    struct map copies;
    struct map continued; /* the places that an unbroken run of the line reaches */
    bool is_last_pass;
};

static uint64_t copy_key(const struct block *block, const struct source_location *at)
{
    uint64_t key = block->function;
    while ((at = at->caller))
        key = map_hash(key + text_key(at->file)) + ((uint64_t)at->line << 16 | at->call_number);
    return key;
}

/* A compiler can duplicate a line, so each run of its statements starts it. A line that is nothing
 * but inlined code starts at its first instruction. */
static bool starts_line(struct line_search *search, uint64_t key, uint64_t offset, unsigned size,
                        bool is_statement)
{
    struct line_copy *copy = map_get(&search->copies, key);
    if (!copy) {
        map_put(&search->copies, key, copy = alloc_zeroed(1, sizeof *copy));
        copy->first_offset = offset;
    }
    copy->first_offset = MIN_OF(copy->first_offset, offset);
    copy->has_statement |= is_statement;
    if (is_statement || map_get(&search->continued, map_hash(key) + offset))
        map_put(&search->continued, map_hash(key) + offset + size, copy);
    return search->is_last_pass &&
           (copy->has_statement
                ? is_statement && !map_get(&search->continued, map_hash(key) + offset)
                : offset == copy->first_offset);
}

static bool mark_line(struct store *store, uint64_t page_id, struct line_search *search,
                      struct target *target, struct error *error)
{
    const struct page *page = store_page(store, page_id, error);
    for (size_t i = 0; page && i < page->count; i++) {
        const struct block *block = &page->blocks[i];
        const struct block_detail *detail =
            store_block_detail(store, (uint32_t)(page_id >> 32), block, error);
        if (!detail)
            return false;
        uint64_t offset = block->offset;
        for (unsigned number = 0; detail->locations && number < block->count;
             offset += detail->sizes[number++]) {
            const struct source_location *own = detail->locations[number];
            for (const struct source_location *at = own; at; at = at->caller)
                if (at->line == search->line && at->file && strcmp(at->file, search->file) == 0 &&
                    (!target->line_starts ||
                     starts_line(search, copy_key(block, at), offset, detail->sizes[number],
                                 at == own && own->is_statement)))
                    mark(target, block, number);
        }
    }
    return page;
}

bool target_add_line(struct store *store, const char *file, uint64_t line, struct target *target,
                     struct error *error)
{
    target->kind = TARGET_INSTRUCTIONS;
    struct id_list pages = {0};
    bool ok = store_list_pages(store, file, &pages, error);
    struct line_search lines = {file, .line = line};
    for (int passes = 1 + target->line_starts; passes--;) {
        lines.is_last_pass = !passes;
        vec_each (id, &pages)
            ok = ok && mark_line(store, *id, &lines, target, error);
    }
    map_free_all(&lines.copies);
    map_free(&lines.continued);
    vec_free(&pages);
    return ok;
}

struct file_search {
    const char *wanted;
    bool has_lines;
    struct arena names;
    vec(const char *) found;
};

static void see_file(void *context, const char *file)
{
    struct file_search *search = context;
    search->has_lines = true;
    if (same_file(without_dots(file), without_dots(search->wanted)))
        vec_push(&search->found, arena_text(&search->names, file));
}

static bool target_line(struct store *store, const char *file, uint64_t line, struct target *target,
                        struct error *error)
{
    target->kind = TARGET_INSTRUCTIONS;
    struct file_search search = {.wanted = file};
    bool ok = store_each_source_file(store, see_file, &search, error);
    bool has_file = search.found.count;
    vec_each (found, &search.found)
        ok = ok && target_add_line(store, *found, line, target, error);
    vec_free(&search.found);
    arena_free(&search.names);
    if (!ok || has_file)
        return ok;
    if (!search.has_lines)
        return fail(error, "%s has no source lines; they come from debug information when indexing",
                    store->database.path);
    error_set(error, ERROR_FAILED, "no traced code is known to come from a file named '%s'", file);
    error->is_absence = true;
    return false;
}

static bool passes(const struct code_filter *filter, enum instruction_class class,
                   const struct source_location *location)
{
    const char *file = location_file(location);
    return (!filter->class || !strcmp(filter->class, class_name(class))) &&
           (!filter->file || (file && !strcmp(filter->file, file))) &&
           (!filter->line || filter->line == location_line(location));
}

static bool mark_filtered(struct store *store, uint64_t page_id, const struct code_filter *filter,
                          const struct function_set *functions, struct target *target,
                          struct error *error)
{
    const struct page *page = store_page(store, page_id, error);
    for (size_t i = 0; page && i < page->count; i++) {
        const struct block *block = &page->blocks[i];
        const struct block_detail *detail = NULL;
        if (functions && !function_set_has(functions, block->function))
            continue;
        if ((filter->file || filter->line) &&
            !(detail = store_block_detail(store, (uint32_t)(page_id >> 32), block, error)))
            return false;
        for (unsigned number = 0; number < block->count; number++)
            if (passes(filter, number + 1 == block->count ? block->class : CLASS_OTHER,
                       detail && detail->locations ? detail->locations[number] : NULL))
                mark(target, block, number);
    }
    return page;
}

bool target_filtered(struct store *store, const struct code_filter *filter,
                     const struct function_set *functions, struct target *target,
                     struct error *error)
{
    *target = (struct target){.kind = TARGET_INSTRUCTIONS};
    struct id_list pages = {0};
    bool ok = store_list_pages(store, filter->file, &pages, error);
    vec_each (id, &pages)
        ok = ok && mark_filtered(store, *id, filter, functions, target, error);
    vec_free(&pages);
    return ok;
}

static bool mark_offset(struct store *store, const struct function_row *function, uint64_t offset,
                        const struct id_list *pages, struct target *target, struct error *error)
{
    vec_each (id, pages) {
        /* A block can start in the page before. */
        if (page_id(function->module, offset) - *id > 1)
            continue;
        const struct page *page = store_page(store, *id, error);
        for (const struct block *block = page ? page->blocks : NULL;
             page && block < page->blocks + page->count; block++) {
            if (offset - block->offset >= block->size)
                continue;
            const struct block_detail *detail =
                store_block_detail(store, function->module, block, error);
            if (!detail)
                return false;
            uint64_t at = block->offset;
            for (unsigned number = 0; number < block->count; at += detail->sizes[number++])
                if (at == offset)
                    mark(target, block, number);
        }
        if (!page)
            return false;
    }
    return true;
}

/* FUNCTION+0x10 */
static bool target_offset(struct store *store, const char *name, uint64_t distance,
                          struct target *target, struct error *error)
{
    struct function_set functions;
    struct id_list pages = {0};
    target->kind = TARGET_INSTRUCTIONS;
    bool ok = functions_find(store, name, &functions, error) &&
              store_list_pages(store, NULL, &pages, error);
    vec_each (id, &functions) {
        const struct function_row *function = ok ? store_function(store, *id, error) : NULL;
        ok = function &&
             mark_offset(store, function, function->offset + distance, &pages, target, error);
    }
    vec_free(&functions);
    vec_free(&pages);
    return ok;
}

bool target_is_function(const char *text)
{
    uint64_t number;
    const char *colon = strrchr(text, ':');
    return !parse_address(text, &number) &&
           !(colon && colon > text && parse_count(colon + 1, &number));
}

bool target_of_other_name(struct store *store, const char *text, struct target *target,
                          struct error *error)
{
    uint64_t distance;
    const char *plus = strrchr(text, '+');
    if (error->code != ERROR_FAILED)
        return false;
    /* GDB prints offsets in decimal. */
    if (plus && plus > text &&
        (parse_address(plus + 1, &distance) || parse_count(plus + 1, &distance))) {
        char *name = text_format("%.*s", (int)(plus - text), text);
        bool ok = target_offset(store, name, distance, target, error);
        alloc_free(name);
        return ok;
    }
    /* perf and objdump print addresses without 0x. */
    if (strlen(text) >= 4 && !text[strspn(text, "0123456789abcdefABCDEF")])
        return fail_usage(error, "no function is named '%s'; write an address as 0x%s", text, text);
    return false;
}

bool target_parse(struct store *store, const char *text, struct target *target, struct error *error)
{
    uint64_t number;
    if (parse_address(text, &number))
        return target_address(store, number, target, error);
    const char *colon = strrchr(text, ':');
    if (colon && colon > text && parse_count(colon + 1, &number)) {
        char *file = text_format("%.*s", (int)(colon - text), text);
        char *line = strrchr(file, ':'); /* compilers and sanitizers print FILE:LINE:COLUMN */
        uint64_t before_column;
        if (line && line > file && parse_count(line + 1, &before_column)) {
            *line = 0;
            number = before_column;
        }
        bool ok = target_line(store, file, number, target, error);
        alloc_free(file);
        return ok;
    }
    target->kind = TARGET_ENTRIES;
    return functions_find(store, text, &target->functions, error) ||
           target_of_other_name(store, text, target, error);
}

void target_release(struct target *target)
{
    vec_free(&target->functions);
    map_free(&target->marks);
    arena_free(&target->mark_memory);
}
