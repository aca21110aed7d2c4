#include "query/analysis/inline_costs.h"

#include "query/analysis/costs.h"
#include "query/analysis/inline_counts.h"
#include "query/engine/chunks.h"
#include "store/inlined/view.h"

/* Beyond so many steps through the call graph, replaying is quicker. */
enum { MAX_SEARCH_STEPS = 1 << 25 };

struct inlined_costs {
    struct costs costs;
    bool timed, lacks_waits, doubtful;
    struct id_list hosts;   /* in which it ran */
    struct id_list callees; /* the real functions that it calls */
};

/* A real function in the call graph. */
struct graph_node {
    size_t first_site, end_site;
    uint64_t instructions;   /* of its calls, which is more than its total if it recursed */
    uint32_t seen_by, hosts; /* the inlined function that a search is for */
};

struct summing {
    struct store *store;
    const struct inline_catalog *catalog;
    struct inline_counts counts;
    struct inlined_costs *inlined; /* as the catalog's functions */
    struct map graph;
    size_t steps;
};

static struct inlined_costs *costs_of(const struct summing *summing,
                                      const struct inlined_copy *copy)
{
    return &summing->inlined[copy->function - FIRST_INLINED_FUNCTION];
}

static bool is_recursive(const struct inlined_copy *copy)
{
    const struct inlined_copy *outer = copy->parent;
    while (outer && outer->function != copy->function)
        outer = outer->parent;
    return outer;
}

static void add_copy(struct summing *summing, const struct copy_count *count)
{
    struct inlined_costs *sum = costs_of(summing, count->copy);
    struct costs more = count->costs, *host = host_costs(&summing->counts, count->host);
    if (is_recursive(count->copy))
        more.total_instructions = more.total_ns = 0;
    costs_add(&sum->costs, &more, 1);
    sum->doubtful |= count->lacks_calls;
    vec_push(&sum->hosts, count->host);
    if (!host)
        return;
    host->self_instructions -= MIN_OF(host->self_instructions, more.self_instructions);
    if (host->self_ns != UNKNOWN) {
        host->self_ns -= more.self_ns;
        sum->timed = true;
        sum->lacks_waits |= host->waits.kernel_ns == UNKNOWN;
        host->waits = waits_less(host->waits, more.waits);
    }
}

static struct graph_node *node_of(struct summing *summing, uint64_t function)
{
    struct graph_node *node = map_get(&summing->graph, function);
    if (!node) {
        node = arena_alloc(&summing->counts.memory, sizeof *node);
        map_put(&summing->graph, function, node);
    }
    return node;
}

static void add_site(struct summing *summing, size_t number)
{
    const struct call_site_count *site = &summing->counts.sites.data[number];
    struct graph_node *caller = node_of(summing, site->caller);
    if (!caller->end_site)
        caller->first_site = number;
    caller->end_site = number + 1;
    node_of(summing, site->callee)->instructions += site->instructions;
    for (const struct inlined_copy *copy = summing->counts.site_copies[number]; copy;
         copy = copy->parent)
        vec_push(&costs_of(summing, copy)->callees, site->callee);
}

/* Uses up `callees`. */
static bool may_call_itself(struct summing *summing, uint32_t function, struct inlined_costs *sum)
{
    bool may_nest = false;
    vec_each (host, &sum->hosts) {
        struct graph_node *node = node_of(summing, *host);
        const struct costs *costs = host_costs(&summing->counts, (uint32_t)*host);
        node->hosts = function;
        may_nest |=
            *host != *sum->hosts.data || !costs || costs->total_instructions != node->instructions;
    }
    while (may_nest && sum->callees.count) {
        struct graph_node *node = node_of(summing, sum->callees.data[--sum->callees.count]);
        if (node->hosts == function || ++summing->steps > MAX_SEARCH_STEPS)
            return true;
        for (size_t i = node->first_site; node->seen_by != function && i < node->end_site; i++)
            vec_push(&sum->callees, summing->counts.sites.data[i].callee);
        node->seen_by = function;
    }
    return false;
}

static int compare_starts(const void *a, const void *b)
{
    return ORDER_OF(((const struct span *)a)->first, ((const struct span *)b)->first);
}

static void add_part(struct range *parts, struct span span, uint64_t first, uint64_t end)
{
    span.first = MAX_OF(span.first, first);
    span.end = MIN_OF(span.end, end);
    if (span.first < span.end)
        vec_push(parts, span);
}

/* Appends the parts of the span in which one of the functions can be on the stack. */
static bool add_stays(struct store *store, const struct span *span,
                      const struct function_set *functions, struct range *stays,
                      struct error *error)
{
    struct range parts = {0};
    struct id_list ordinals = {0};
    struct frame_keys lasting = {0};
    bool ok = span_chunks(store, span, CHUNKS_RUNNING, functions, &ordinals, error);
    vec_each (function, functions)
        ok = ok && store_list_frames(
                       store, (struct frame_filter){*function, span->thread->id, .end = span->end},
                       &lasting, error);
    struct chunk_row chunk;
    for (size_t i = 0;
         ok && i < ordinals.count &&
         (ok = chunk_by_ordinal(store, span->thread, ordinals.data[i], &chunk, error));
         i++)
        add_part(&parts, *span, chunk.first_index, chunk.first_index + chunk.instructions);
    struct frame_row row;
    for (size_t i = 0;
         ok && i < lasting.count && (ok = store_frame(store, lasting.data[i].id, &row, error)); i++)
        add_part(&parts, *span, row.call.index, row.call.end_index);
    vec_sort(&parts, compare_starts);
    vec_each (part, &parts) {
        if (part != parts.data && part->first <= vec_last(stays)->end)
            vec_last(stays)->end = MAX_OF(vec_last(stays)->end, part->end);
        else
            vec_push(stays, *part);
    }
    vec_free(&parts);
    vec_free(&ordinals);
    vec_free(&lasting);
    return ok;
}

static bool replay_totals(struct summing *summing, const struct range *range,
                          const struct function_set *doubtful, struct error *error)
{
    struct function_set hosts = {0};
    vec_each (function, doubtful)
        vec_each (host, &catalog_function(summing->catalog, *function)->hosts)
            function_set_add(&hosts, *host);
    struct store *view = store_view_inlined(summing->store, INLINE_BY_INSTRUCTION, doubtful->data,
                                            doubtful->count, error);
    struct range stays = {0};
    struct cost_list replayed = {0};
    bool ok = view;
    vec_each (span, range)
        ok = ok && add_stays(summing->store, span, &hosts, &stays, error);
    ok = ok && replayed_costs(view, &stays, &replayed, error);
    vec_each (item, &replayed) {
        if (!function_set_has(doubtful, item->function))
            continue;
        struct costs *costs = &summing->inlined[item->function - FIRST_INLINED_FUNCTION].costs;
        costs->total_instructions = item->costs.total_instructions;
        costs->total_ns = MAX_OF(item->costs.total_ns, costs->self_ns);
    }
    vec_free(&replayed);
    vec_free(&stays);
    vec_free(&hosts);
    return ok;
}

static bool sum_copies(struct summing *summing, const struct range *range, struct error *error)
{
    struct function_set doubtful = {0};
    vec_each (count, &summing->counts.copies)
        add_copy(summing, *count);
    for (size_t i = 0; i < summing->counts.sites.count; i++)
        add_site(summing, i);
    for (uint32_t i = 0; i < summing->catalog->functions.count; i++)
        if (summing->inlined[i].doubtful ||
            may_call_itself(summing, FIRST_INLINED_FUNCTION + i, &summing->inlined[i]))
            vec_push(&doubtful, FIRST_INLINED_FUNCTION + i);
    bool ok = !doubtful.count || replay_totals(summing, range, &doubtful, error);
    vec_free(&doubtful);
    return ok;
}

bool range_costs_with_inlined(struct store *store, const struct range *range,
                              costs_finder *find_costs, struct cost_list *list, struct error *error)
{
    store = store_base(store);
    struct summing summing = {store, .catalog = store_inline_catalog(store, error)};
    *list = (struct cost_list){0};
    if (!summing.catalog || !summing.catalog->functions.count)
        return summing.catalog && find_costs(store, range, list, error);
    summing.inlined = alloc_zeroed(summing.catalog->functions.count, sizeof *summing.inlined);
    bool ok = range_inline_counts(store, range, find_costs, &summing.counts, error) &&
              sum_copies(&summing, range, error);
    for (size_t i = 0; ok && i < summing.counts.functions.count; i++)
        vec_push(list, summing.counts.functions.data[i]);
    for (uint32_t i = 0; i < summing.catalog->functions.count; i++) {
        struct inlined_costs *sum = &summing.inlined[i];
        if (!sum->timed)
            sum->costs.self_ns = sum->costs.total_ns = UNKNOWN;
        if (!sum->timed || sum->lacks_waits)
            sum->costs.waits = UNKNOWN_WAITS;
        if (ok && (sum->costs.total_instructions || (sum->timed && sum->costs.total_ns)))
            vec_push(list, (struct function_costs){FIRST_INLINED_FUNCTION + i, sum->costs});
        vec_free(&sum->hosts);
        vec_free(&sum->callees);
    }
    alloc_free(summing.inlined);
    map_free(&summing.graph);
    inline_counts_release(&summing.counts);
    return ok;
}
