#include "store/inlined/plan.h"

#include "store/cache.h"
#include "store/inlined/graph.h"

/* Execution arrives so after a call, by an exception, at the host's entry and where a range starts.
 */
static level_mask begun_otherwise(const struct flow_graph *graph, const struct flow_node *node)
{
    level_mask begun = node->in || node == graph->entry
                           ? calls_begun(NULL, node->segment, INLINE_BY_INSTRUCTION)
                           : 0;
    for (const struct flow_edge *in = node == graph->entry ? NULL : node->in; in;
         in = in->next_in) {
        level_mask by_edge = calls_begun(in->from->segment, node->segment, INLINE_BY_INSTRUCTION);
        if (in->from->calls)
            return by_edge;
        begun &= by_edge;
    }
    return begun;
}

const struct inline_plan *inline_plan_of(struct store *store, const struct inline_catalog *catalog,
                                         uint32_t function)
{
    struct inline_host *host = map_get(&catalog->hosts, function);
    if (!host)
        return NULL;
    STORE_LOCKED(store);
    if (host->plan)
        return host->plan;
    struct flow_graph graph = {.lasting = &store->cache->arena};
    struct inline_plan *plan = arena_alloc(graph.lasting, sizeof *plan);
    plan->host = host;
    graph_build(&graph, catalog, plan);
    graph_find_loops(&graph);
    graph_find_calls(&graph);
    vec_each (node, &graph.order)
        (*node)->segment->begins_otherwise = begun_otherwise(&graph, *node);
    graph_release(&graph);
    return host->plan = plan;
}

static int compare_block(const void *key, const void *item)
{
    const struct block *a = key, *b = ((const struct host_block *)item)->block;
    return a->offset != b->offset ? ORDER_OF(a->offset, b->offset) : ORDER_OF(a->isa, b->isa);
}

const struct block_segment *plan_block(const struct inline_plan *plan, const struct block *block)
{
    const struct host_block *blocks = plan->host->blocks.data;
    const struct host_block *found =
        bsearch(block, blocks, plan->host->blocks.count, sizeof *blocks, compare_block);
    return found && found->block == block ? plan->by_block[found - blocks] : NULL;
}

static int compare_segment(const void *offset, const void *segment)
{
    return ORDER_OF(*(const uint64_t *)offset, ((const struct code_segment *)segment)->offset);
}

const struct code_segment *plan_segment_at(const struct inline_plan *plan, uint64_t offset)
{
    return bsearch(&offset, plan->segments, plan->count, sizeof *plan->segments, compare_segment);
}
