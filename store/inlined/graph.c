/* Cuts a host's blocks, which overlap, into segments, and joins those. */
#include "store/inlined/graph.h"

#include <assert.h>
#include <xxhash.h>

/* So many ways in are tried for code that no direct branch leads to. */
enum { MAX_WAYS_IN_TRIED = 1024 };

struct builder {
    struct flow_graph *graph;
    const struct inline_catalog *catalog;
    const struct inline_host *host;
    vec(struct host_instruction) instructions; /* by offset */
    struct map copies;                         /* by the address of a location */
};

const struct inlined_copy *graph_copy(struct flow_graph *graph, const struct inlined_copy *parent,
                                      uint32_t function, uint32_t caller, uint64_t key)
{
    if (copy_depth(parent) == MAX_INLINE_LEVELS)
        return parent;
    const uint64_t fields[] = {(uintptr_t)parent, function, key};
    uint64_t hash = XXH3_64bits(fields, sizeof fields);
    struct inlined_copy *copy = map_get(&graph->copies, hash);
    if (!copy) {
        copy = arena_alloc(graph->lasting, sizeof *copy);
        *copy = (struct inlined_copy){parent, function, caller, copy_depth(parent) + 1};
        map_put(&graph->copies, hash, copy);
    }
    return copy;
}

static const struct inlined_copy *copy_at(struct builder *builder,
                                          const struct source_location *location)
{
    if (!location || !location->caller)
        return NULL;
    const struct inlined_copy *copy = map_get(&builder->copies, (uintptr_t)location);
    if (copy)
        return copy;
    const struct source_location *call = location->caller;
    copy = copy_at(builder, call);
    if (location_is_in_call(location))
        copy = graph_copy(
            builder->graph, copy,
            catalog_find(builder->catalog, builder->host->function->module, location->inlined)
                ->row.id,
            copy ? copy->function : 0,
            text_key(call->file) + ((uint64_t)call->line << 16 | call->call_number));
    if (copy)
        map_put(&builder->copies, (uintptr_t)location, (void *)copy);
    return copy;
}

static int compare_offsets(const void *a, const void *b)
{
    return ORDER_OF(((const struct host_instruction *)a)->offset,
                    ((const struct host_instruction *)b)->offset);
}

static void list_instructions(struct builder *builder)
{
    vec_each (at, &builder->host->blocks) {
        uint64_t offset = at->block->offset;
        for (unsigned i = 0; i < at->block->count; offset += at->detail->sizes[i++])
            vec_push(&builder->instructions,
                     (struct host_instruction){
                         offset, at->detail->locations ? at->detail->locations[i] : NULL,
                         i + 1 == at->block->count ? at->block : NULL, .size = at->detail->sizes[i],
                         .starts = !i});
    }
    vec_sort(&builder->instructions, compare_offsets);
    struct host_instruction *kept = builder->instructions.data;
    assert(kept); /* a host has a block */
    kept->starts = true;
    vec_each (instruction, &builder->instructions) {
        if (instruction->offset != kept->offset)
            *++kept = *instruction;
        kept->starts |= instruction->starts;
        kept->ends = kept->ends ? kept->ends : instruction->ends;
    }
    builder->instructions.count = (size_t)(kept - builder->instructions.data) + 1;
}

static struct flow_node *node_at(const struct builder *builder, uint64_t offset)
{
    const struct host_instruction *found =
        bsearch(&(struct host_instruction){.offset = offset}, builder->instructions.data,
                builder->instructions.count, sizeof *found, compare_offsets);
    return found ? found->node : NULL;
}

static void add_instruction(struct flow_node *node, struct host_instruction *instruction)
{
    const struct source_location *location = instruction->location;
    const struct block *block = instruction->ends;
    instruction->node = node;
    node->instructions++;
    node->has_line |= location && location->line;
    node->has_statement |= location && location->line && location->is_statement;
    if (!block)
        return;
    node->calls = block->effect == EFFECT_CALL || block->effect == EFFECT_TRAP;
    node->jumps_indirectly = block->flow == FLOW_INDIRECT && block->effect == EFFECT_NONE;
    node->branches = block->conditional || node->jumps_indirectly;
}

static void find_copies(struct builder *builder)
{
    struct host_instruction *straight = builder->instructions.data;
    vec_each (at, &builder->instructions) {
        at->copy = copy_at(builder, at->location);
        if (!at->ends)
            continue;
        uint64_t target = at->offset + at->size + (uint64_t)(int64_t)at->ends->displacement;
        while (straight < at && straight->offset < target)
            straight++;
        if (at->ends->conditional && at->ends->flow == FLOW_DIRECT && straight->offset == target &&
            at - straight < MAX_BLOCK_INSTRUCTIONS)
            graph_split_unrolled(builder->graph, straight, (size_t)(at - straight) + 1);
        straight = at + 1;
    }
}

static void make_nodes(struct builder *builder, struct inline_plan *plan)
{
    struct flow_graph *graph = builder->graph;
    vec_each (at, &builder->instructions) {
        at->starts = at->starts || at[-1].ends || at->copy != at[-1].copy;
        graph->count += at->starts;
    }
    struct code_segment *segments = arena_alloc(graph->lasting, graph->count * sizeof *segments);
    graph->nodes = arena_alloc(&graph->scratch, graph->count * sizeof *graph->nodes);
    plan->segments = segments;
    vec_each (at, &builder->instructions) {
        if (at->starts) {
            segments[plan->count].offset = at->offset;
            segments[plan->count].frames[INLINE_BY_INSTRUCTION].innermost = at->copy;
            graph->nodes[plan->count] =
                (struct flow_node){.segment = &segments[plan->count], .copy = at->copy};
            plan->count++;
        }
        add_instruction(&graph->nodes[plan->count - 1], at);
    }
}

static void join(struct flow_graph *graph, struct flow_node *from, struct flow_node *to, int slot)
{
    if (!to || (slot >= 0 && from->segment->next[slot]))
        return;
    struct flow_edge *edge = arena_alloc(&graph->scratch, sizeof *edge);
    *edge = (struct flow_edge){from, to, to->in, from->out, .slot = slot};
    to->in = from->out = edge;
    if (slot >= 0)
        from->segment->next[slot] = to->segment;
}

static const struct block_segment *cut_block(const struct builder *builder,
                                             const struct host_block *at)
{
    const struct block *block = at->block;
    struct block_segment parts[MAX_BLOCK_INSTRUCTIONS + 1];
    struct flow_node *last = node_at(builder, block->offset);
    parts[0] = (struct block_segment){last->segment, 0};
    size_t count = 1;
    uint64_t offset = block->offset + at->detail->sizes[0];
    for (unsigned i = 1; i < block->count; offset += at->detail->sizes[i++]) {
        struct flow_node *node = node_at(builder, offset);
        if (node == last)
            continue;
        join(builder->graph, last, node, 0);
        last = node;
        parts[count++] = (struct block_segment){node->segment, i};
    }
    parts[count++] = (struct block_segment){NULL, block->count};

    if (block->conditional || block->flow == FLOW_NEXT || last->calls)
        join(builder->graph, last, node_at(builder, offset), 0);
    if (block->flow == FLOW_DIRECT && !last->calls)
        join(builder->graph, last,
             node_at(builder, offset + (uint64_t)(int64_t)block->displacement), 1);
    return arena_copy(builder->graph->lasting, parts, count * sizeof *parts);
}

/* The way whose copy has most in common with the node's; of equals, the last before the node. */
static struct flow_node *likeliest_way(const struct node_list *ways, const struct flow_node *node)
{
    struct flow_node *best = NULL;
    unsigned best_score = 0;
    for (size_t i = 0; i < MIN_OF(ways->count, MAX_WAYS_IN_TRIED); i++) {
        struct flow_node *way = ways->data[i];
        unsigned score =
            2 * copy_depth(common_copy(way->copy, node->copy)) + copy_holds(way->copy, node->copy);
        if (way != node && (!best || score > best_score || (score == best_score && way < node))) {
            best = way;
            best_score = score;
        }
    }
    return best;
}

/* Blocks do not tell where indirect jumps and exceptions lead. */
static void join_the_rest(struct flow_graph *graph)
{
    struct node_list jumps = {0}, calls = {0};
    struct flow_node *end = graph->nodes + graph->count;
    for (struct flow_node *node = graph->nodes; node < end; node++) {
        if (node->jumps_indirectly)
            vec_push(&jumps, node);
        if (node->calls)
            vec_push(&calls, node);
    }
    for (struct flow_node *node = graph->nodes, *way; node < end; node++)
        if (!node->in && node != graph->entry &&
            (way = likeliest_way(jumps.count ? &jumps : &calls, node)))
            join(graph, way, node, -1);
    vec_free(&jumps);
    vec_free(&calls);
}

void graph_build(struct flow_graph *graph, const struct inline_catalog *catalog,
                 struct inline_plan *plan)
{
    const struct inline_host *host = plan->host;
    struct builder builder = {graph, catalog, .host = host};
    list_instructions(&builder);
    find_copies(&builder);
    make_nodes(&builder, plan);
    graph->entry = node_at(&builder, host->function->offset);
    plan->by_block = arena_alloc(graph->lasting, host->blocks.count * sizeof *plan->by_block);
    for (size_t i = 0; i < host->blocks.count; i++)
        plan->by_block[i] = cut_block(&builder, &host->blocks.data[i]);
    join_the_rest(graph);
    vec_free(&builder.instructions);
    map_free(&builder.copies);
}

void graph_release(struct flow_graph *graph)
{
    arena_free(&graph->scratch);
    vec_free(&graph->order);
    map_free(&graph->copies);
}
