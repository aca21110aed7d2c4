#include "store/lists.h"

#include "store/inlined/view.h"

static sqlite3_stmt *search(struct database *database, const char *sql, const char *text,
                            struct error *error)
{
    return database_query(database, error, sql, text ? "t" : "", text);
}

bool database_list_ids(struct database *database, const char *sql, const char *text,
                       struct id_list *ids, struct error *error)
{
    sqlite3_stmt *rows = search(database, sql, text, error);
    int step;
    while ((step = database_step(database, rows, error)) > 0)
        vec_push(ids, column_u64(rows, 0));
    return !step;
}

static bool each_text_of(struct database *database, sqlite3_stmt *rows, text_visitor *visit,
                         void *context, struct error *error)
{
    int step;
    while ((step = database_step(database, rows, error)) > 0)
        visit(context, column_text(rows, 0));
    return !step;
}

bool database_each_text(struct database *database, const char *sql, const char *text,
                        text_visitor *visit, void *context, struct error *error)
{
    return each_text_of(database, search(database, sql, text, error), visit, context, error);
}

static bool count_rows(struct store *store, const char *sql, uint64_t *count, struct error *error)
{
    sqlite3_stmt *row = search(&store->database, sql, NULL, error);
    int step = database_step(&store->database, row, error);
    *count = step > 0 ? column_u64(row, 0) : 0;
    sqlite3_reset(row);
    return step >= 0;
}

bool store_count_functions(struct store *store, uint64_t *count, struct error *error)
{
    return count_rows(store, "SELECT count(*) FROM function_names", count, error);
}

bool store_count_modules(struct store *store, uint64_t *count, struct error *error)
{
    return count_rows(store, "SELECT count(*) FROM modules", count, error);
}

bool store_count_gaps(struct store *store, uint64_t *count, struct error *error)
{
    return count_rows(store, "SELECT count(*) FROM errors", count, error);
}

bool store_functions_named(struct store *store, const char *name, bool is_alias,
                           struct id_list *functions, struct error *error)
{
    for (size_t i = 0; store->view && !is_alias && i < store->view->catalog->functions.count; i++) {
        const struct function_row *inlined = &store->view->catalog->functions.data[i]->row;
        if (!strcmp(inlined->name, name))
            vec_push(functions, inlined->id);
    }
    return database_list_ids(&store->database,
                             is_alias ? "SELECT function_id FROM function_aliases WHERE name = ?"
                                      : "SELECT id FROM function_names WHERE name = ?",
                             name, functions, error);
}

bool store_each_name(struct store *store, const char *part, text_visitor *visit, void *context,
                     struct error *error)
{
    for (size_t i = 0; store->view && i < store->view->catalog->functions.count; i++) {
        const char *name = store->view->catalog->functions.data[i]->row.name;
        if (strstr(name, part))
            visit(context, name);
    }
    return database_each_text(&store->database,
                              "SELECT name FROM function_names WHERE instr(name, ?)", part, visit,
                              context, error);
}

bool store_each_alias(struct store *store, alias_visitor *visit, void *context, struct error *error)
{
    sqlite3_stmt *rows =
        search(&store->database, "SELECT name, function_id FROM function_aliases", NULL, error);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0)
        visit(context, column_text(rows, 0), column_id(rows, 1));
    return !step;
}

bool store_each_stack_switch(struct store *store, text_visitor *visit, void *context,
                             struct error *error)
{
    /* Format 1 gave this role to functions of Go's runtime that have others in format 2. */
    sqlite3_stmt *rows = database_query(&store->database, error,
                                        "SELECT name FROM function_names WHERE role = ?"
                                        " AND name <> 'gogo' AND name NOT GLOB 'runtime.*'",
                                        "d", (uint32_t)ROLE_STACK_SWITCH);
    return each_text_of(&store->database, rows, visit, context, error);
}

bool store_each_missing_module(struct store *store, text_visitor *visit, void *context,
                               struct error *error)
{
    return database_each_text(
        &store->database, "SELECT path FROM modules WHERE status IN ('missing', 'wrong_build_id')",
        NULL, visit, context, error);
}

bool store_list_modules(struct store *store, struct arena *arena, struct module_list *modules,
                        struct error *error)
{
    sqlite3_stmt *rows =
        search(&store->database,
               "SELECT id, path, ifnull(build_id, ''), status IN ('missing', 'wrong_build_id'), "
               "id IN (SELECT page_id >> 32 FROM page_sources), status FROM modules ORDER BY id",
               NULL, error);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0)
        vec_push(modules,
                 (struct module_row){column_id(rows, 0), arena_text(arena, column_text(rows, 1)),
                                     arena_text(arena, column_text(rows, 2)), !column_u64(rows, 3),
                                     column_u64(rows, 4), arena_text(arena, column_text(rows, 5))});
    return !step;
}

bool store_list_mappings(struct store *store, struct mapping_rows *mappings, struct error *error)
{
    sqlite3_stmt *rows =
        search(&store->database,
               "SELECT start, \"end\", \"offset\", module_id, pid, tsc FROM mappings ORDER BY id",
               NULL, error);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        struct region region = {column_u64(rows, 0), column_u64(rows, 1), column_u64(rows, 2),
                                column_id(rows, 3)};
        vec_push(mappings, (struct mapping_row){region, column_u64(rows, 4), column_u64(rows, 5)});
    }
    return !step;
}

bool store_each_source_file(struct store *store, text_visitor *visit, void *context,
                            struct error *error)
{
    return database_each_text(&store->database, "SELECT DISTINCT file FROM page_sources", NULL,
                              visit, context, error);
}

bool store_list_pages(struct store *store, const char *file, struct id_list *pages,
                      struct error *error)
{
    return database_list_ids(&store->database,
                             file ? "SELECT page_id FROM page_sources WHERE file = ?"
                                  : "SELECT id FROM block_pages",
                             file, pages, error);
}

bool store_list_pages_with_lines(struct store *store, struct id_list *pages, struct error *error)
{
    return database_list_ids(&store->database,
                             "SELECT DISTINCT page_id FROM page_sources ORDER BY page_id", NULL,
                             pages, error);
}

bool store_list_chunks(struct store *store, const struct thread_row *thread, uint64_t first,
                       uint64_t end, uint64_t least_events, struct id_list *ordinals,
                       struct error *error)
{
    sqlite3_stmt *rows = database_query(&store->database, error,
                                        "SELECT ordinal, events FROM chunks WHERE thread_id = ? "
                                        "AND ordinal >= ? AND ordinal < ? ORDER BY ordinal",
                                        "duu", thread->id, first, end);
    uint64_t seen = 0;
    int step;
    for (; (step = database_step(&store->database, rows, error)) > 0; seen++)
        if (column_u64(rows, 1) >= least_events)
            vec_push(ordinals, column_u64(rows, 0));
    if (!step && first + seen != end)
        return store_damaged(store, error, "chunks of thread %s are missing", thread->label);
    return !step;
}

static bool list_stored_stretches(struct store *store, uint32_t function, uint32_t thread,
                                  uint64_t first, uint64_t last, struct stretch_list *stretches,
                                  struct error *error)
{
    sqlite3_stmt *rows = database_query(
        &store->database, error,
        "SELECT stretch, chunk_mask, entries, first_index, span, max_instructions, "
        "ifnull(max_ns, 0) FROM function_stretches "
        "WHERE function_id = ? AND thread_id = ? AND stretch BETWEEN ? AND ? ORDER BY stretch",
        "dduu", function, thread, first, last);
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0)
        vec_push(stretches, (struct stretch_row){column_u64(rows, 0), column_u64(rows, 1),
                                                 column_u64(rows, 2), column_u64(rows, 3),
                                                 column_u64(rows, 3) + column_u64(rows, 4),
                                                 column_u64(rows, 5), column_u64(rows, 6)});
    return !step;
}

bool store_list_stretches(struct store *store, uint32_t function, uint32_t thread, uint64_t first,
                          uint64_t last, struct stretch_list *stretches, struct error *error)
{
    const struct inlined_function *inlined =
        store->view ? catalog_function(store->view->catalog, function) : NULL;
    if (!inlined)
        return list_stored_stretches(store, function, thread, first, last, stretches, error);
    size_t before = stretches->count;
    vec_each (host, &inlined->hosts)
        if (!list_stored_stretches(store, *host, thread, first, last, stretches, error))
            return false;
    for (size_t i = before; i < stretches->count; i++) {
        struct stretch_row *row = &stretches->data[i];
        *row = (struct stretch_row){row->stretch, row->chunk_mask, 1,        0,
                                    INT64_MAX,    INT64_MAX,       INT64_MAX};
    }
    return true;
}
