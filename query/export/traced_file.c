#include "query/export/traced_file.h"

#include "query/analysis/costs.h"
#include "query/engine/modules.h"
#include "query/engine/text.h"
#include "store/counts/table.h"

static bool holds_block(struct bytes contents, const struct block *block, const uint8_t *code)
{
    bytes_take(&contents, block->offset);
    const uint8_t *own = bytes_take(&contents, block->size);
    return code && own && !memcmp(own, code, block->size);
}

/* Returns 1 if some code of the module ran and the file holds all of that, else 0, or -1. */
static int holds_code(struct store *store, const struct traced_file *file, uint32_t module,
                      const struct id_list *pages, struct error *error)
{
    int holds = 0;
    vec_each (id, pages) {
        if (*id >> 32 != module)
            continue;
        const struct page *page = store_page(store, *id, error);
        if (!page)
            return -1;
        for (const struct block *block = page->blocks; block < page->blocks + page->count;
             block++) {
            const struct block_detail *detail = store_block_detail(store, module, block, error);
            if (!detail || !holds_block(file->contents, block, detail->code))
                return detail ? 0 : -1;
        }
        holds = 1;
    }
    return holds;
}

static bool fail_to_match(const struct traced_file *file, const struct module_list *modules,
                          struct error *error)
{
    const struct module_row *namesake = NULL;
    vec_each (module, modules) {
        if (*module->build_id && same_build_id(module->build_id, file->build_id))
            return fail(error, "the store lacks the code of %s: index again with that file at hand",
                        module->path);
        if (!strcmp(path_base(module->path), path_base(file->path)))
            namesake = module;
    }
    if (namesake && *namesake->build_id)
        return fail(error, "%s is of another build than the one traced: its build ID is %s, not %s",
                    file->path, *file->build_id ? file->build_id : "absent", namesake->build_id);
    if (namesake)
        return fail(error,
                    "%s may be of another build than the one traced: the recording has no "
                    "build ID for it, and the store's code does not confirm it",
                    file->path);
    return fail(error, "%s was not traced, or is of another build: no module has its build ID%s%s",
                file->path, *file->build_id ? ", " : "", file->build_id);
}

bool traced_file_match(struct store *store, struct traced_file *file, struct error *error)
{
    struct arena texts = {0};
    struct module_list modules = {0};
    struct id_list pages = {0};
    bool ok = store_list_modules(store, &texts, &modules, error) &&
              store_list_pages(store, NULL, &pages, error);
    for (size_t i = 0; ok && i < modules.count; i++) {
        const struct module_row *module = &modules.data[i];
        int same = *module->build_id ? same_build_id(module->build_id, file->build_id)
                                     : holds_code(store, file, module->id, &pages, error);
        ok = same >= 0;
        if (same > 0 && module->has_code)
            vec_push(&file->modules, module->id);
    }
    if (ok && !file->modules.count) {
        ok = fail_to_match(file, &modules, error);
        error->is_absence = true;
    }
    vec_free(&pages);
    vec_free(&modules);
    arena_free(&texts);
    return ok;
}

void traced_file_release(struct traced_file *file)
{
    vec_free(&file->segments);
    vec_free(&file->modules);
}

bool traced_file_is(const struct traced_file *file, uint32_t module)
{
    return id_list_has(&file->modules, module);
}

/* The key's owner is the module. */
static bool count_by_program(struct store *store, const struct range *range,
                             struct count_table *programs, struct error *error)
{
    struct cost_list costs = {0};
    bool ok = range_costs(store, range, &costs, error);
    for (size_t i = 0; ok && i < costs.count; i++) {
        const struct function_row *function = store_function(store, costs.data[i].function, error);
        const char *path = function ? store_module_path(store, function->module, error) : NULL;
        if ((ok = path) && module_is_program(path))
            count_table_add(programs,
                            &(struct count){{.owner = function->module},
                                            {costs.data[i].costs.self_instructions}},
                            1, 1);
    }
    vec_free(&costs);
    return ok;
}

static int by_falling_count(const void *left, const void *right)
{
    const struct count *a = left, *b = right;
    int order = ORDER_OF(b->values[0], a->values[0]);
    return order ? order : ORDER_OF(a->key.owner, b->key.owner);
}

bool find_main_program(struct store *store, const struct range *range, const char **path,
                       struct error *error)
{
    struct count_table programs = {0};
    bool ok = count_by_program(store, range, &programs, error);
    vec_sort(&programs.items, by_falling_count);
    const struct count *ranked = programs.items.data;
    uint64_t others = 0;
    for (size_t i = 1; i < programs.items.count; i++)
        others += ranked[i].values[0];
    if (ok && (!programs.items.count || !ranked->values[0]))
        ok = fail_usage(error, "no code of a program ran in the range");
    ok = ok && (*path = store_module_path(store, (uint32_t)ranked->key.owner, error));
    if (ok && others > ranked->values[0] / 9) {
        const char *second = store_module_path(store, (uint32_t)ranked[1].key.owner, error);
        ok = second && fail_usage(error, "several programs ran, such as %s and %s", *path, second);
    }
    count_table_release(&programs);
    return ok;
}
