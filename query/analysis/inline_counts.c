#include "query/analysis/inline_counts.h"

#include "query/analysis/costs.h"
#include "query/analysis/counts.h"
#include "query/analysis/wait_places.h"

/* A way by which a host jumps to another function. */
struct tail_jump {
    const struct inlined_copy *copy;
    uint32_t callee; /* 0 if it is not known, as behind a stub */
};

struct host_count {
    const struct inline_plan *plan;
    uint64_t *runs; /* by segment, less the arrivals that are explained */
    vec(struct tail_jump) tail_jumps;
    uint64_t instructions; /* of the copies that have their share of its time */
    struct waits waits;    /* in its copies */
    bool has_unplaced_calls;
};

struct counter {
    struct store *store;
    const struct inline_catalog *catalog;
    struct inline_counts *counts;
    struct map hosts;
};

static struct host_count *host_of(struct counter *counter, uint32_t function)
{
    struct host_count *host = map_get(&counter->hosts, function);
    const struct inline_plan *plan =
        host ? NULL : inline_plan_of(counter->store, counter->catalog, function);
    if (plan) {
        host = alloc_zeroed(1, sizeof *host);
        *host = (struct host_count){plan, .runs = alloc_zeroed(plan->count, sizeof *host->runs)};
        map_put(&counter->hosts, function, host);
    }
    return host;
}

static const struct inlined_copy *copy_of(const struct code_segment *segment)
{
    return segment->frames[INLINE_BY_INSTRUCTION].innermost;
}

static struct copy_count *count_of(struct inline_counts *counts, const struct host_count *host,
                                   const struct inlined_copy *copy)
{
    struct copy_count *count = map_get(&counts->by_copy, (uintptr_t)copy);
    if (count)
        return count;
    if (copy->parent)
        count_of(counts, host, copy->parent);
    count = arena_alloc(&counts->memory, sizeof *count);
    *count = (struct copy_count){copy, .host = host->plan->host->function->id};
    map_put(&counts->by_copy, (uintptr_t)copy, count);
    vec_push(&counts->copies, count);
    return count;
}

/* The segments of a block, or NULL if its function is no host. */
static const struct block_segment *segments_of(struct counter *counter, const struct block *block,
                                               struct host_count **host)
{
    *host = block ? host_of(counter, block->function) : NULL;
    return *host ? plan_block((*host)->plan, block) : NULL;
}

static const struct code_segment *last_segment(const struct block_segment *part)
{
    while (part[1].segment)
        part++;
    return part->segment;
}

static void add_runs(struct counter *counter, const struct block_count *count)
{
    struct host_count *host;
    for (const struct block_segment *part = segments_of(counter, count->block, &host);
         part && part->segment; part++) {
        unsigned first = MAX_OF(part->first, count->first), end = MIN_OF(part[1].first, count->end);
        if (first >= end || !copy_of(part->segment))
            continue;
        count_of(counter->counts, host, copy_of(part->segment))->costs.self_instructions +=
            count->runs * (end - first);
        if (first == part->first)
            host->runs[part->segment - host->plan->segments] += count->runs;
    }
}

static void add_arrivals(struct counter *counter, struct host_count *host,
                         const struct code_segment *to, uint64_t arrivals, level_mask begun)
{
    uint64_t *runs = &host->runs[to - host->plan->segments];
    arrivals = MIN_OF(arrivals, *runs);
    *runs -= arrivals;
    for (const struct inlined_copy *copy = copy_of(to); arrivals && copy; copy = copy->parent)
        if (begun & level_of(copy))
            count_of(counter->counts, host, copy)->costs.entries += arrivals;
}

static void add_way(struct counter *counter, struct host_count *host,
                    const struct code_segment *from, const struct code_segment *to, uint64_t times)
{
    if (to)
        add_arrivals(counter, host, to, times, calls_begun(from, to, INLINE_BY_INSTRUCTION));
}

static void add_tail_jump(struct counter *counter, struct host_count *host,
                          const struct block *block, const struct code_segment *from,
                          uint32_t module, uint64_t offset)
{
    struct error absent; /* the target of a jump need not have run */
    const struct block *target =
        store_block(counter->store, module, offset, block->target_isa, &absent);
    if (!target || target->role != ROLE_RETURN_THUNK)
        vec_push(&host->tail_jumps,
                 (struct tail_jump){copy_of(from),
                                    target && !role_forwards(target->role) ? target->function : 0});
}

static void add_branches(struct counter *counter, const struct block_count *count)
{
    const struct block *block = count->block;
    struct host_count *host;
    const struct block_segment *part = segments_of(counter, block, &host);
    if (!part)
        return;
    for (; part[1].segment; part++)
        if (count->first < part[1].first && part[1].first < count->end)
            add_way(counter, host, part->segment, part[1].segment, count->runs);
    if (count->end < block->count)
        return;
    const struct code_segment *last = part->segment;
    uint64_t taken = block->conditional         ? count->outcomes[1]
                     : block->flow == FLOW_NEXT ? 0
                                                : count->runs;
    if (block->effect != EFFECT_NONE)
        return;
    add_way(counter, host, last, last->next[0],
            block->conditional ? count->outcomes[0] : count->runs - taken);
    add_way(counter, host, last, last->next[1], taken);
    if (taken && block->flow == FLOW_DIRECT && !last->next[1])
        add_tail_jump(counter, host, block, last, count->module,
                      block->offset + block->size + (uint64_t)(int64_t)block->displacement);
}

static void add_jump(struct counter *counter, const struct jump_count *count)
{
    struct host_count *host;
    const struct block_segment *parts = segments_of(counter, count->block, &host);
    if (!parts)
        return;
    const struct code_segment *to = count->target_module == count->module
                                        ? plan_segment_at(host->plan, count->target_offset)
                                        : NULL;
    if (to)
        add_way(counter, host, last_segment(parts), to, count->jumps);
    else
        add_tail_jump(counter, host, count->block, last_segment(parts), count->target_module,
                      count->target_offset);
}

static void doubt_totals(struct counter *counter, const struct host_count *host,
                         const struct inlined_copy *copy)
{
    for (; copy; copy = copy->parent)
        count_of(counter->counts, host, copy)->lacks_calls = true;
}

/* The innermost copy that holds every jump which may lead to the callee. */
static const struct inlined_copy *place_tail_call(struct counter *counter, struct host_count *host,
                                                  uint32_t callee)
{
    const struct inlined_copy *place = NULL;
    size_t ways = 0;
    vec_each (jump, &host->tail_jumps)
        if (!jump->callee || jump->callee == callee)
            place = ways++ ? common_copy(place, jump->copy) : jump->copy;
    vec_each (jump, &host->tail_jumps)
        if ((!jump->callee || jump->callee == callee) && jump->copy != place)
            doubt_totals(counter, host, jump->copy);
    host->has_unplaced_calls |= !ways;
    return place;
}

static const struct inlined_copy *place_site(struct counter *counter,
                                             const struct call_site_count *site)
{
    struct host_count *host = host_of(counter, site->caller);
    if (!host)
        return NULL;
    const struct block_segment *parts = site->block ? plan_block(host->plan, site->block) : NULL;
    const struct inlined_copy *copy = NULL;
    if (parts)
        copy = copy_of(last_segment(parts));
    else if (site->kind == FRAME_TAIL)
        copy = place_tail_call(counter, host, site->callee);
    else
        host->has_unplaced_calls |= site->kind != FRAME_ROOT;
    if (copy) {
        struct costs *costs = &count_of(counter->counts, host, copy)->costs;
        costs->total_instructions += site->instructions;
        costs->total_ns += site->ns == UNKNOWN ? 0 : site->ns;
    }
    return copy;
}

static int compare_function(const void *function, const void *item)
{
    return ORDER_OF(*(const uint32_t *)function, ((const struct function_costs *)item)->function);
}

struct costs *host_costs(const struct inline_counts *counts, uint32_t function)
{
    struct function_costs *found =
        counts->functions.count ? bsearch(&function, counts->functions.data,
                                          counts->functions.count, sizeof *found, compare_function)
                                : NULL;
    return found ? &found->costs : NULL;
}

static void add_wait(struct counter *counter, const struct waiting_instruction *wait)
{
    struct host_count *host;
    const struct block_segment *part = segments_of(counter, wait->block, &host);
    const struct costs *whole = host_costs(counter->counts, wait->block->function);
    if (!part || !whole || whole->waits.kernel_ns == UNKNOWN)
        return;
    while (part[1].segment && part[1].first <= wait->instruction)
        part++;
    if (!copy_of(part->segment))
        return;
    struct waits left = waits_less(whole->waits, host->waits);
    struct waits waits = {MIN_OF(wait->waits.kernel_ns, left.kernel_ns),
                          MIN_OF(wait->waits.switched_out_ns, left.switched_out_ns)};
    waits_add(&count_of(counter->counts, host, copy_of(part->segment))->costs.waits, waits);
    waits_add(&host->waits, waits);
}

static bool has_waits(const struct costs *costs)
{
    return costs->waits.kernel_ns != UNKNOWN && waits_sum(costs->waits);
}

static bool some_host_waits(struct counter *counter)
{
    vec_each (item, &counter->counts->functions)
        if (has_waits(&item->costs) && map_get(&counter->catalog->hosts, item->function))
            return true;
    return false;
}

/* The share of the host's time, without the waits that are known. */
static uint64_t time_of(const struct costs *host, uint64_t instructions)
{
    if (!host || host->self_ns == UNKNOWN || !host->self_instructions)
        return 0;
    uint64_t ns =
        host->self_ns - (has_waits(host) ? MIN_OF(waits_sum(host->waits), host->self_ns) : 0);
    return (uint64_t)((__uint128_t)ns * MIN_OF(instructions, host->self_instructions) /
                      host->self_instructions);
}

static void add_up(struct counter *counter)
{
    struct inline_counts *counts = counter->counts;
    for (size_t i = counts->copies.count; i--;) {
        struct copy_count *count = counts->copies.data[i];
        struct host_count *host = map_get(&counter->hosts, count->host);
        const struct costs *whole = host_costs(counts, count->host);
        struct costs *costs = &count->costs;
        costs->self_ns = time_of(whole, host->instructions + costs->self_instructions) -
                         time_of(whole, host->instructions) + waits_sum(costs->waits);
        host->instructions += costs->self_instructions;
        costs->total_instructions += costs->self_instructions;
        costs->total_ns += costs->self_ns;
        count->lacks_calls |= host->has_unplaced_calls;
        if (count->copy->parent) {
            struct costs *outer = &count_of(counts, host, count->copy->parent)->costs;
            outer->total_instructions += costs->total_instructions;
            outer->total_ns += costs->total_ns;
        }
    }
}

static void count_copies(struct counter *counter, const struct block_counts *blocks,
                         const struct jump_counts *jumps, const struct waiting_instructions *waits)
{
    struct inline_counts *counts = counter->counts;
    vec_each (block, blocks)
        add_runs(counter, block);
    vec_each (block, blocks)
        add_branches(counter, block);
    vec_each (jump, jumps)
        add_jump(counter, jump);
    vec_each (wait, waits)
        add_wait(counter, wait);
    map_each (entry, &counter->hosts) {
        struct host_count *host = entry->value;
        for (const struct code_segment *segment = host->plan->segments;
             segment < host->plan->segments + host->plan->count; segment++)
            add_arrivals(counter, host, segment, UINT64_MAX, segment->begins_otherwise);
    }
    counts->site_copies =
        arena_alloc(&counts->memory, (counts->sites.count + 1) * sizeof *counts->site_copies);
    for (size_t i = 0; i < counts->sites.count; i++)
        counts->site_copies[i] = place_site(counter, &counts->sites.data[i]);
    add_up(counter);
}

bool range_inline_counts(struct store *store, const struct range *range, costs_finder *find_costs,
                         struct inline_counts *counts, struct error *error)
{
    store = store_base(store);
    struct counter counter = {store, store_inline_catalog(store, error), .counts = counts};
    struct block_counts blocks = {0};
    struct jump_counts jumps = {0};
    struct waiting_instructions waits = {0};
    bool ok =
        counter.catalog && find_costs(store, range, &counts->functions, error) &&
        (!some_host_waits(&counter) || range_waiting_instructions(store, range, &waits, error)) &&
        range_block_counts(store, range, &blocks, error) &&
        range_jump_counts(store, range, &jumps, error) &&
        range_call_sites(store, range, &counts->sites, error);
    if (ok) {
        cost_list_sort(&counts->functions);
        count_copies(&counter, &blocks, &jumps, &waits);
    }
    map_each (entry, &counter.hosts) {
        struct host_count *host = entry->value;
        alloc_free(host->runs);
        vec_free(&host->tail_jumps);
    }
    map_free_all(&counter.hosts);
    vec_free(&blocks);
    vec_free(&jumps);
    vec_free(&waits);
    return ok;
}

void inline_counts_release(struct inline_counts *counts)
{
    vec_free(&counts->functions);
    vec_free(&counts->sites);
    vec_free(&counts->copies);
    map_free(&counts->by_copy);
    arena_free(&counts->memory);
}

bool range_call_sites_with_inlined(struct store *store, const struct range *range,
                                   struct call_site_counts *list, struct error *error)
{
    struct inline_counts counts = {0};
    bool ok = range_inline_counts(store, range, range_costs, &counts, error);
    for (size_t i = 0; ok && i < counts.sites.count; i++) {
        vec_push(list, counts.sites.data[i]);
        if (counts.site_copies[i])
            vec_last(list)->caller = counts.site_copies[i]->function;
    }
    vec_each (item, &counts.copies) {
        const struct copy_count *count = *item;
        const struct costs *host = host_costs(&counts, count->host);
        vec_push(list,
                 (struct call_site_count){
                     .caller = count->copy->parent ? count->copy->parent->function : count->host,
                     .callee = count->copy->function,
                     .kind = FRAME_INLINE,
                     .return_offset = UNKNOWN,
                     .calls = count->costs.entries,
                     .instructions = count->costs.total_instructions,
                     .ns = host && host->self_ns != UNKNOWN ? count->costs.total_ns : UNKNOWN});
    }
    inline_counts_release(&counts);
    return ok;
}
