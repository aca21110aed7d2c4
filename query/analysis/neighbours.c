#include "query/analysis/neighbours.h"

#include "query/analysis/inline_counts.h"
#include "store/frame.h"

static int compare_places(const void *left, const void *right)
{
    const struct call_site_count *a = left, *b = right;
    if (a->caller != b->caller)
        return ORDER_OF(a->caller, b->caller);
    if ((a->kind == FRAME_INLINE) != (b->kind == FRAME_INLINE))
        return a->kind == FRAME_INLINE ? 1 : -1;
    return a->module != b->module ? ORDER_OF(a->module, b->module)
                                  : ORDER_OF(a->return_offset, b->return_offset);
}

static int role_of(struct store *store, uint32_t id, struct error *error)
{
    const struct function_row *function = store_function(store, id, error);
    return function ? (int)function->role : -1;
}

/* Drops the stubs among the sites of one place, unless they led nowhere that the trace shows. */
static bool drop_stubs(struct store *store, struct call_site_count *first,
                       struct call_site_count *end, struct error *error)
{
    uint64_t of_stub = 0, of_others = 0;
    for (const struct call_site_count *site = first; site < end; site++) {
        int role = role_of(store, site->callee, error);
        if (role < 0)
            return false;
        if (role == ROLE_STUB)
            of_stub = MAX_OF(of_stub, site->calls);
        else if (role != ROLE_LAZY_BINDER)
            of_others += site->calls + !site->calls;
    }
    for (struct call_site_count *site = first; site < end; site++) {
        int role = role_of(store, site->callee, error);
        if (role == ROLE_LAZY_BINDER ||
            (role == ROLE_STUB && of_others && (site->module || of_others >= of_stub)))
            site->callee = 0;
    }
    return true;
}

static int by_function(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return ORDER_OF(a->function, b->function);
}

static int by_cost(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return a->instructions != b->instructions ? ORDER_OF(b->instructions, a->instructions)
                                              : by_function(a, b);
}

static void add_up(struct neighbours *list)
{
    vec_sort(list, by_function);
    size_t kept = 0;
    vec_each (more, list) {
        if (!kept || list->data[kept - 1].function != more->function) {
            list->data[kept++] = *more;
            continue;
        }
        struct neighbour *sum = &list->data[kept - 1];
        sum->calls += more->calls;
        sum->instructions += more->instructions;
        sum->ns = sum->ns == UNKNOWN    ? more->ns
                  : more->ns == UNKNOWN ? sum->ns
                                        : sum->ns + more->ns;
    }
    list->count = kept;
    vec_sort(list, by_cost);
}

bool range_neighbours(struct store *store, const struct range *range,
                      const struct function_set *functions, bool callers, struct neighbours *list,
                      struct error *error)
{
    struct call_site_counts sites = {0};
    bool ok = (store->view ? range_call_sites_with_inlined
                           : range_call_sites)(store_base(store), range, &sites, error);
    vec_sort(&sites, compare_places);
    for (size_t first = 0, end; ok && !callers && first < sites.count; first = end) {
        for (end = first + 1;
             end < sites.count && !compare_places(&sites.data[first], &sites.data[end]);)
            end++;
        ok = !function_set_has(functions, sites.data[first].caller) ||
             drop_stubs(store, &sites.data[first], &sites.data[end], error);
    }
    vec_each (site, &sites)
        if (site->callee && function_set_has(functions, callers ? site->callee : site->caller))
            vec_push(list, (struct neighbour){callers ? site->caller : site->callee, site->calls,
                                              site->instructions, site->ns});
    vec_free(&sites);
    add_up(list);
    return ok;
}
