#include "query/engine/inlining.h"

/* Whether a symbol is of the function that the debug information names so. A compiler adds to the
 * symbols of its clones, and gives some C++ functions no more than their own name there. */
static bool is_same_function(const char *symbol, const char *inlined)
{
    size_t length = strlen(inlined);
    if (!strncmp(symbol, inlined, length) &&
        (!symbol[length] || symbol[length] == '.' || !strncmp(symbol + length, " [clone", 7)))
        return true;
    if (!strstr(symbol, inlined) || strpbrk(inlined, "(:"))
        return false;
    struct buffer scratch = {0};
    bool same = !strcmp(bare_name(symbol, &scratch), inlined);
    vec_free(&scratch);
    return same;
}

static bool block_has_copy(const struct block *block, const struct block_detail *detail,
                           const char *symbol, const char **unlike)
{
    for (size_t i = 0; detail->locations && i < block->count; i++)
        for (const struct source_location *at = detail->locations[i]; at && at->inlined;
             at = at->caller) {
            if (at->inlined != *unlike && location_is_in_call(at) &&
                is_same_function(symbol, at->inlined))
                return true;
            *unlike = at->inlined;
        }
    return false;
}

/* Looks only at the code of the function's source file, which is quick. Returns -1 on failure. */
static int may_have_copies(struct store *store, const struct function_row *function,
                           struct error *error)
{
    struct error absent;
    const struct page *page =
        store_page(store, page_id(function->module, function->offset), &absent);
    const struct block *block = page ? page->blocks : NULL;
    while (block && block->function != function->id)
        block = block + 1 < page->blocks + page->count ? block + 1 : NULL;
    const struct block_detail *detail =
        block ? store_block_detail(store, function->module, block, error) : NULL;
    if (!detail)
        return block ? -1 : 1;
    const struct source_location *own = detail->locations ? *detail->locations : NULL;
    while (own && own->caller)
        own = own->caller;

    struct id_list pages = {0};
    int found = !own || store_list_pages(store, own->file, &pages, error) ? 0 : -1;
    const char *unlike = NULL;
    for (size_t i = 0; !found && i < pages.count; i++) {
        page = store_page(store, pages.data[i], error);
        detail =
            page ? store_block_detail(store, (uint32_t)(pages.data[i] >> 32), page->blocks, error)
                 : NULL;
        found = detail ? 0 : -1;
        for (size_t j = 0; !found && j < page->count; j++)
            found = block_has_copy(&page->blocks[j], &detail[j], function->name, &unlike);
    }
    vec_free(&pages);
    return found;
}

/* Adds the inlined functions that are copies of the set's. */
static bool add_copies(struct store *store, struct function_set *set, struct error *error)
{
    for (size_t i = 0; i < set->count && !function_is_inlined(set->data[i]); i++) {
        const struct function_row *function = store_function(store, set->data[i], error);
        int possible = function ? may_have_copies(store, function, error) : -1;
        if (!possible)
            continue;
        const struct inline_catalog *catalog =
            possible > 0 ? store_inline_catalog(store, error) : NULL;
        if (!catalog)
            return false;
        vec_each (inlined, &catalog->functions)
            if (is_same_function(function->name, (*inlined)->row.name))
                function_set_add(set, (*inlined)->row.id);
    }
    return true;
}

static bool mention_copies(struct inquiry *inquiry, const char *name, struct function_set *set,
                           struct error *error)
{
    size_t real = set->count;
    if (!add_copies(inquiry->store, set, error))
        return false;
    if (set->count > real)
        answer_notice(inquiry,
                      "%s also ran inlined into other functions, which this leaves out; the option "
                      "%s adds those calls",
                      name, OPTION_NAME(inquiry, "inline"));
    set->count = real;
    return true;
}

static bool add_inlined(struct store *store, const char *name, struct function_set *set,
                        struct error *error)
{
    struct store *all = store_view_inlined(store, INLINE_WHOLE_CALLS, NULL, 0, error);
    struct function_set more = {0};
    if (!all ||
        (!functions_match(all, name, &more, error) && (!set->count || error->code != ERROR_FAILED)))
        return false;
    vec_each (function, &more)
        function_set_add(set, *function);
    vec_free(&more);
    return true;
}

/* Makes *store a view, if the set then has inlined functions. */
static bool view_with_copies(struct store **store, struct function_set *set, struct error *error)
{
    if (!add_copies(*store, set, error))
        return false;
    struct store *view =
        function_set_has_inlined(set)
            ? store_view_inlined(*store, INLINE_WHOLE_CALLS, set->data, set->count, error)
            : *store;
    *store = view ? view : *store;
    return view;
}

bool functions_find_with_copies(struct store **store, const char *name, struct function_set *set,
                                struct error *error)
{
    bool ok = (functions_match(*store, name, set, error) ||
               (error->code == ERROR_FAILED && add_inlined(*store, name, set, error))) &&
              view_with_copies(store, set, error);
    if (!ok)
        vec_free(set);
    return ok;
}

bool inquiry_find_functions(struct inquiry *inquiry, const char *name, struct function_set *set,
                            struct error *error)
{
    inquiry->store = store_base(inquiry->store);
    bool is_real = functions_match(inquiry->store, name, set, error);
    bool ok = is_real && !option_given(inquiry, "inline")
                  ? mention_copies(inquiry, name, set, error)
                  : (is_real || error->code == ERROR_FAILED) &&
                        add_inlined(inquiry->store, name, set, error) &&
                        view_with_copies(&inquiry->store, set, error);
    if (!ok)
        vec_free(set);
    inquiry->uses_statements |= function_set_has_inlined(set);
    return ok;
}

bool inquiry_show_inlined(struct inquiry *inquiry, enum inline_style style, struct error *error)
{
    if (!option_given(inquiry, "inline") && !inquiry->store->view)
        return true;
    struct store *view = store_view_inlined(inquiry->store, style, NULL, 0, error);
    if (!view)
        return false;
    if (view->view->catalog->functions.count)
        inquiry->store = view;
    else
        answer_notice(inquiry, NO_INLINED_CODE);
    return true;
}
