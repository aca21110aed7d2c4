#include "query/analysis/call_sites.h"

#include "query/engine/range.h"
#include "store/counts/range.h"
#include "store/return_sites.h"

static bool add_site(struct return_sites *places, const struct count *count,
                     struct call_site_counts *list, struct error *error)
{
    struct store *store = places->store;
    const struct thread_row *thread = store_thread(store, count->key.owner >> 32);
    if (!thread)
        return store_damaged(store, error, "running_counts names an unknown thread");
    struct call_site_count site = {.caller = (uint32_t)count->key.owner,
                                   .callee = (uint32_t)(count->key.detail >> 2),
                                   .kind = count->key.detail & 3,
                                   .calls = count->values[SITE_CALLS],
                                   .instructions = count->values[SITE_INSTRUCTIONS],
                                   .ns = thread_has_ns(store, thread) ? count->values[SITE_NS]
                                                                      : UNKNOWN};
    struct return_site place = {UNKNOWN, NULL};
    if (site.caller) {
        const struct function_row *caller = store_function(store, site.caller, error);
        if (!caller ||
            (count->key.place && site.kind == FRAME_CALL &&
             !return_site_find(places, thread, caller, count->key.place - 1, &place, error)))
            return false;
        site.module = caller->module;
    }
    site.return_offset = place.offset;
    site.block = place.block;
    vec_push(list, site);
    return true;
}

static int by_place(const void *left, const void *right)
{
    const struct call_site_count *a = left, *b = right;
    int order = ORDER_OF(a->caller, b->caller);
    order = order ? order : ORDER_OF(a->return_offset, b->return_offset);
    order = order ? order : ORDER_OF(a->callee, b->callee);
    return order ? order : ORDER_OF(a->kind, b->kind);
}

static void merge_threads(struct call_site_counts *list)
{
    vec_sort(list, by_place);
    size_t kept = 0;
    vec_each (site, list) {
        if (!kept || by_place(&list->data[kept - 1], site) != 0) {
            list->data[kept++] = *site;
            continue;
        }
        struct call_site_count *sum = &list->data[kept - 1];
        sum->calls += site->calls;
        sum->instructions += site->instructions;
        if (site->ns != UNKNOWN)
            sum->ns = site->ns + (sum->ns == UNKNOWN ? 0 : sum->ns);
    }
    list->count = kept;
}

bool range_call_sites(struct store *store, const struct range *range, struct call_site_counts *list,
                      struct error *error)
{
    struct count_list counts = {0};
    struct return_sites places = {.store = store};
    bool ok = store_range_counts(store, range, COUNT_SITES, &counts, error);
    vec_each (count, &counts)
        ok = ok && add_site(&places, count, list, error);
    return_sites_release(&places);
    vec_free(&counts);
    if (!ok)
        vec_free(list);
    merge_threads(list);
    return ok;
}
