#include "indexer/graph/graph.h"

#include <xxhash.h>

void graph_reset(struct graph *graph)
{
    map_each (entry, &graph->areas)
        map_free(&((struct area *)entry->value)->nodes);
    map_free(&graph->areas);
    arena_free(&graph->arena);
    vec_each (slab, &graph->slabs)
        free(*slab);
    vec_free(&graph->slabs);

    graph->node_count = graph->free_cells = 0;
    graph->last_area = NULL;
    memset(graph->addresses, 0, sizeof graph->addresses);
}

bool graph_set_view(struct graph *graph, int32_t space, uint64_t tsc)
{
    uint64_t before = graph->view.version;
    graph->view = spaces_view(graph->spaces, space, tsc);
    if (graph->view.version == before)
        return false;
    graph->salt = XXH3_64bits(&graph->view.version, sizeof graph->view.version);
    graph->last_area = NULL;
    return true;
}

struct area *graph_enter(struct graph *graph, const struct region *region)
{
    const uint64_t fields[] = {region->start, region->end, region->offset, region->module};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    struct area *area = map_get(&graph->areas, key);
    if (!area) {
        area = arena_alloc(&graph->arena, sizeof *area);
        area->region = *region;
        area->module = modules_get(graph->modules, region->module);
        map_put(&graph->areas, key, area);
    }
    return graph->last_area = area;
}

struct area *graph_area(struct graph *graph, uint64_t address)
{
    if (graph->last_area && region_holds(&graph->last_area->region, address))
        return graph->last_area;
    struct region region;
    return spaces_find(graph->spaces, &graph->view, address, &region) ? graph_enter(graph, &region)
                                                                      : NULL;
}

static enum exit first_exit(const struct code_block *code)
{
    const struct block *block = &code->block;
    if (calls_for_another(block))
        return EXIT_SLOW;
    if (block->class == CLASS_COND_JUMP && block->flow == FLOW_DIRECT)
        return EXIT_CONDITIONAL;
    if (block->effect == EFFECT_RETURN)
        return block->class == CLASS_RETURN ? EXIT_RETURN : EXIT_SLOW;
    if (block->flow == FLOW_INDIRECT)
        return block->class == CLASS_CALL     ? EXIT_INDIRECT_CALL
               : block->class == CLASS_JUMP   ? EXIT_INDIRECT_JUMP
               : block->class == CLASS_RETURN ? EXIT_RETPOLINE
                                              : EXIT_SLOW;
    if (block->isa < ISA_A64 || code->binding != BINDS_NOTHING)
        return EXIT_SLOW;
    return block->flow == FLOW_NEXT ? EXIT_NEXT : block_direct_exit(block);
}

static struct node *new_node(struct graph *graph, struct area *area, uint64_t ip,
                             const struct code_block *code)
{
    const struct block *block = &code->block;
    bool calls = block->effect == EFFECT_CALL;
    size_t cells = calls ? 2 : 1;
    if (graph->free_cells < cells) {
        vec_push(&graph->slabs, alloc_huge_pages(HUGE_PAGE_BYTES));
        graph->free_cells = SLAB_CELLS;
    }
    struct slab *slab = *vec_last(&graph->slabs);
    size_t cell = SLAB_CELLS - graph->free_cells;
    graph->free_cells -= cells;
    graph->node_count++;

    bool to_next = block->flow == FLOW_DIRECT && block_target(block, ip) == ip + block->size;
    slab->places[cell] =
        (struct node_place){ip, code, area, block->size, block->isa, to_next, calls};
    memset(&slab->cells[cell], 0, cells * sizeof(union cell));
    struct node *node = &slab->cells[cell].node;
    node->counter = counter_of(graph->counters, code->function);
    for (uint64_t at = ip; node->count < code->block.count && region_holds(&area->region, at);)
        at += code->sizes[node->count++];
    node->quick_count = node->count;
    node->exit = (uint8_t)(node_is_whole(node) ? first_exit(code) : EXIT_SLOW);
    node->outcomes = code->block.conditional;
    node->takes_jumps = node_is_entry(node) && code->block.role != ROLE_LAZY_BINDER;
    return node;
}

/* Threads or stacks change there, so the fast ways must never lead to one. */
static bool switches_tasks(const struct node *node)
{
    return (node->counter->role == ROLE_TASK_SWITCH && node_is_entry(node)) ||
           node_enters_scheduler(node);
}

struct node *graph_find_uncached(struct graph *graph, uint64_t ip, enum isa isa)
{
    struct area *area = graph_area(graph, ip);
    if (!area)
        return NULL;
    uint64_t key = ip ^ (uint64_t)isa << 58;
    struct node *node = map_get(&area->nodes, key);
    if (!node) {
        const struct code_block *code = blocks_get(
            graph->blocks, area->module, ip - area->region.start + area->region.offset, isa);
        if (!code)
            return NULL;
        map_put(&area->nodes, key, node = new_node(graph, area, ip, code));
    }
    if (switches_tasks(node))
        return node;
    struct cached_address *slot = graph_cache_slot(graph, ip);
    if (slot->jumps)
        pair_sums_in(&graph->jumps, slot->node, slot->jumped_from, false)->count += slot->jumps;
    *slot = (struct cached_address){.key = ip + graph_salt(graph, isa), .node = node};
    return node;
}

bool node_link(struct node *from, bool taken, struct node *to)
{
    if (from->next[taken])
        return from->next[taken] == to;
    const struct block *block = node_block(from);
    if (node_place(to)->area != node_place(from)->area ||
        node_place(to)->ip !=
            (taken ? block_target(block, node_place(from)->ip) : node_end(from)) ||
        node_block(to)->isa != (taken ? block->target_isa : block->isa))
        return false;
    if (switches_tasks(to))
        return true;
    from->next[taken] = to;
    bool takes_atom = from->exit == EXIT_JUMP && block->isa >= ISA_A64;
    if ((from->exit == EXIT_CONDITIONAL || takes_atom) && to->counter == from->counter)
        from->quick[taken] = to;
    return true;
}
