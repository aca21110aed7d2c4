/* Searches of the tables that name things, and of the index of chunks. */
#ifndef STORE_LISTS_H
#define STORE_LISTS_H

#include "store/reader.h"

/* Functions append to it. Release it with vec_free(). */
struct id_list {
    uint64_t *data;
    size_t count, capacity;
};

static inline bool id_list_has(const struct id_list *list, uint64_t id)
{
    vec_each (each, list)
        if (*each == id)
            return true;
    return false;
}

/* The text lasts for the call. */
typedef void text_visitor(void *context, const char *text);

/* For store/ itself: the first column of a query, whose parameter is `text` unless that is NULL. */
bool database_list_ids(struct database *database, const char *sql, const char *text,
                       struct id_list *ids, struct error *error);
bool database_each_text(struct database *database, const char *sql, const char *text,
                        text_visitor *visit, void *context, struct error *error);

bool store_count_functions(struct store *store, uint64_t *count, struct error *error);
bool store_count_modules(struct store *store, uint64_t *count, struct error *error);
bool store_count_gaps(struct store *store, uint64_t *count, struct error *error);

/* The functions that have exactly this name, or this alias. A view has the inlined ones too. */
bool store_functions_named(struct store *store, const char *name, bool is_alias,
                           struct id_list *functions, struct error *error);

/* Each name of a function that contains `part`. One may come more than once. */
bool store_each_name(struct store *store, const char *part, text_visitor *visit, void *context,
                     struct error *error);

typedef void alias_visitor(void *context, const char *name, uint32_t function);
bool store_each_alias(struct store *store, alias_visitor *visit, void *context,
                      struct error *error);

/* The names of the functions that switch stacks. */
bool store_each_stack_switch(struct store *store, text_visitor *visit, void *context,
                             struct error *error);

/* The paths of modules whose code was not found. */
bool store_each_missing_module(struct store *store, text_visitor *visit, void *context,
                               struct error *error);

struct module_row {
    uint32_t id;
    const char *path, *build_id; /* the latter in hex, or "" */
    bool has_code;               /* the indexer found it */
    bool has_lines;              /* for some of what ran */
    const char *status;
};

struct module_list {
    struct module_row *data;
    size_t count, capacity;
};

/* Appends all modules by ID, with their texts in the arena. */
bool store_list_modules(struct store *store, struct arena *arena, struct module_list *modules,
                        struct error *error);

struct mapping_row {
    struct region region;
    uint64_t pid, tsc; /* may be UNKNOWN */
};

struct mapping_rows {
    struct mapping_row *data;
    size_t count, capacity;
};

/* Appends all, in the order in which they were written. */
bool store_list_mappings(struct store *store, struct mapping_rows *mappings, struct error *error);

bool store_each_source_file(struct store *store, text_visitor *visit, void *context,
                            struct error *error);

/* The pages that have code of this source file, or all for NULL. */
bool store_list_pages(struct store *store, const char *file, struct id_list *pages,
                      struct error *error);

bool store_list_pages_with_lines(struct store *store, struct id_list *pages, struct error *error);

/* The ordinals in [first, end) of the thread's chunks that have at least so many events. */
bool store_list_chunks(struct store *store, const struct thread_row *thread, uint64_t first,
                       uint64_t end, uint64_t least_events, struct id_list *ordinals,
                       struct error *error);

struct stretch_list {
    struct stretch_row *data;
    size_t count, capacity;
};

/* Appends, in order, the stretches from `first` to `last` in which the function ran. For an
 * inlined function they are those of each host in turn, and bound neither its entries nor its
 * calls. */
bool store_list_stretches(struct store *store, uint32_t function, uint32_t thread, uint64_t first,
                          uint64_t last, struct stretch_list *stretches, struct error *error);

#endif
