#include "query/export/pprof.h"
#include "store/return_sites.h"

/* Sets *call to where the path's last function was called, or NULL. */
static bool find_call(struct return_sites *sites, const struct line_stacks *stacks,
                      struct call_path path, const struct source_location **call,
                      struct error *error)
{
    struct store *store = sites->store;
    *call = NULL;
    if (!path.parent || path.return_address == UNKNOWN)
        return true;
    const struct function_row *caller =
        store_function(store, line_stacks_path(stacks, path.parent).function, error);
    struct return_site site = {UNKNOWN, NULL};
    if (!caller || !return_site_find(sites, store_thread(store, path.thread), caller,
                                     path.return_address, &site, error))
        return false;
    const struct block_detail *detail =
        site.block ? store_block_detail(store, caller->module, site.block, error) : NULL;
    if (detail && detail->locations)
        *call = detail->locations[site.block->count - 1];
    return detail || !site.block;
}

bool stack_profile_read(struct stack_profile *profile, struct store *store,
                        const struct range *range, struct error *error)
{
    struct line_stacks *stacks = &profile->stacks;
    struct code_names *names = &profile->names;
    struct return_sites sites = {.store = store};
    bool ok =
        code_names_start(names, store, error) && range_line_stacks(store, range, stacks, error);
    /* Callees first, while their callers still have the store's IDs. */
    for (size_t i = stacks->paths.items.count; ok && i-- > 1;) {
        struct call_path path = line_stacks_path(stacks, i);
        const struct source_location *call;
        ok = find_call(&sites, stacks, path, &call, error) &&
             code_names_take(names, store, &path.function, error);
        line_stacks_rename_path(stacks, i, path.function, code_names_location(names, call));
    }
    for (size_t i = 0; ok && i < stacks->samples.items.count; i++) {
        struct line_sample sample = line_stacks_sample(stacks, i);
        ok = (sample.function || store_damaged(store, error, "a block has no function")) &&
             code_names_take(names, store, &sample.function, error);
        line_stacks_rename_sample(stacks, i, sample.function,
                                  code_names_location(names, sample.location));
    }
    return_sites_release(&sites);
    return ok;
}

void stack_profile_add(struct stack_profile *total, struct stack_profile *part)
{
    struct line_stacks *stacks = &part->stacks;
    uint32_t *numbers = code_names_add(&total->names, &part->names, false);
    for (size_t i = 1; i < stacks->paths.items.count; i++) {
        struct call_path path = line_stacks_path(stacks, i);
        line_stacks_rename_path(stacks, i, numbers[path.function],
                                code_names_location(&total->names, path.call));
    }
    for (size_t i = 0; i < stacks->samples.items.count; i++) {
        struct line_sample sample = line_stacks_sample(stacks, i);
        line_stacks_rename_sample(stacks, i, numbers[sample.function],
                                  code_names_location(&total->names, sample.location));
    }
    total->stacks.max_depth = stacks->max_depth;
    total->lacks_time |= part->lacks_time;
    line_stacks_add(&total->stacks, stacks);
    alloc_free(numbers);
}

void stack_profile_release(struct stack_profile *profile)
{
    line_stacks_release(&profile->stacks);
    code_names_release(&profile->names);
}
