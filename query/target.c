/* From what `find` is given to the functions and instructions to look for. */
#include "query/find.h"
#include "query/text.h"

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

static bool mark_line(struct store *store, uint64_t page_id, const char *file, uint64_t line,
                      struct target *target, struct error *error)
{
    const struct page *page = store_page(store, page_id, error);
    for (size_t i = 0; page && i < page->count; i++) {
        const struct block *block = &page->blocks[i];
        const struct block_detail *detail =
            store_block_detail(store, (uint32_t)(page_id >> 32), block, error);
        if (!detail)
            return false;
        for (unsigned number = 0; detail->locations && number < block->count; number++)
            for (const struct source_location *at = detail->locations[number]; at; at = at->caller)
                if (at->line == line && at->file && strcmp(at->file, file) == 0)
                    mark(target, block, number);
    }
    return page;
}

static bool target_line(struct store *store, const char *file, uint64_t line, struct target *target,
                        struct error *error)
{
    target->kind = TARGET_INSTRUCTIONS;
    sqlite3_stmt *rows =
        database_query(&store->database, error, "SELECT file, page_id FROM page_sources", "");
    bool has_lines = false, has_file = false;
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        has_lines = true;
        if (!same_file(without_dots(column_text(rows, 0)), without_dots(file)))
            continue;
        has_file = true;
        if (!mark_line(store, column_u64(rows, 1), column_text(rows, 0), line, target, error)) {
            sqlite3_reset(rows);
            return false;
        }
    }
    if (step || has_file)
        return !step;
    if (!has_lines)
        return fail(error, "%s has no source lines; they come from debug information when indexing",
                    store->database.path);
    return fail(error, "no traced code is known to come from a file named '%s'", file);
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
        free(file);
        return ok;
    }
    target->kind = TARGET_ENTRIES;
    if (functions_find(store, text, &target->functions, error))
        return true;
    /* perf and objdump print addresses without 0x. */
    if (strlen(text) >= 4 && !text[strspn(text, "0123456789abcdefABCDEF")])
        return fail_usage(error, "no function is named '%s'; write an address as 0x%s", text, text);
    return false;
}

void target_release(struct target *target)
{
    vec_free(&target->functions);
    map_free(&target->marks);
    arena_free(&target->mark_memory);
}
