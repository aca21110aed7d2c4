/* The blocks of a store at the addresses where they ran, linked as replay meets them. */
#include <xxhash.h>

#include "store/replay/state.h"

void graph_clear(struct replay *replay)
{
    map_each (entry, &replay->areas)
        map_free(&((struct replay_area *)entry->value)->nodes);
    map_free(&replay->areas);
    arena_free(&replay->nodes);
}

static struct replay_node *node_at(struct replay *replay, struct replay_area *area, uint64_t ip,
                                   enum isa isa)
{
    const struct region *region = &area->region;
    if (!region_holds(region, ip) || isa >= ISA_COUNT) {
        replay_corrupt(replay, "leaves the mapped code");
        return NULL;
    }
    uint64_t key = ip ^ (uint64_t)isa << 58;
    struct replay_node *node = map_get(&area->nodes, key);
    if (node)
        return node;
    const struct block *block = store_block(
        replay->store, region->module, ip - region->start + region->offset, isa, replay->error);
    if (!block)
        return NULL;
    bool leaves = block->flow == FLOW_DIRECT && !region_holds(region, block_target(block, ip));
    node = arena_alloc(&replay->nodes, sizeof *node);
    *node = (struct replay_node){.count = block->count,
                                 .outcomes = block->conditional,
                                 .flow = leaves ? FLOW_INDIRECT : block->flow,
                                 .effect = block->effect,
                                 .role = block->role,
                                 .is_watched =
                                     replay->watched && map_get(replay->watched, (uintptr_t)block),
                                 .function = block->function,
                                 .end_ip = ip + block->size,
                                 .area = area,
                                 .placed = {ip, block, region->module, region}};
    map_put(&area->nodes, key, node);
    return node;
}

struct replay_node *graph_link(struct replay *replay, struct replay_node *from, bool taken)
{
    const struct block *block = from->placed.block;
    struct replay_node *to =
        taken ? node_at(replay, from->area, block_target(block, from->placed.ip), block->target_isa)
              : node_at(replay, from->area, from->end_ip, block->isa);
    from->next[taken] = to;
    if (!to || to->function != from->function || from->is_watched)
        return to;
    bool plain = from->effect == EFFECT_NONE && from->flow == (taken ? FLOW_DIRECT : FLOW_NEXT);
    if (from->outcomes && (plain || !taken))
        from->quick[taken] = to;
    else if (plain)
        from->quick[0] = from->quick[1] = to;
    return to;
}

static struct replay_area *read_region(struct replay *replay)
{
    uint64_t fields[4];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = bytes_varint(&replay->places);
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    struct replay_area *area = map_get(&replay->areas, key);
    if (!area) {
        area = arena_alloc(&replay->nodes, sizeof *area);
        area->region = (struct region){.module = (uint32_t)fields[0],
                                       .offset = fields[1],
                                       .start = fields[2],
                                       .end = fields[2] + fields[3]};
        area->place_bias = area->region.offset - area->region.start;
        if (replay->number_module)
            area->place_bias +=
                replay->number_module(replay->numbering_context, area->region.module);
        map_put(&replay->areas, key, area);
    }
    vec_push(&replay->regions, area);
    return area;
}

struct replay_node *graph_new_target(struct replay *replay)
{
    uint64_t region_and_isa = bytes_varint(&replay->places), region = region_and_isa >> 3;
    if (region > replay->regions.count) {
        replay_corrupt(replay, "names an unknown region");
        return NULL;
    }
    struct replay_area *area = region ? replay->regions.data[region - 1] : read_region(replay);
    uint64_t ip = area->region.start + bytes_varint(&replay->places);
    if (replay->places.overrun) {
        replay_corrupt(replay, "runs out of targets");
        return NULL;
    }
    struct replay_node *node = node_at(replay, area, ip, region_and_isa & 7);
    if (node)
        vec_push(&replay->targets, node);
    return node;
}
