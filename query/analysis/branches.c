#include "query/analysis/branches.h"

#include "query/analysis/call_parts.h"

/* The keys of a conditional branch's ways; those of an indirect one are its target blocks. */
enum { NOT_TAKEN, TAKEN };

struct way {
    struct code_place to;
    uint64_t in_all, most; /* over the typical calls */
    uint64_t times;        /* in the call with the number `call` */
    size_t call;
};

struct comparison {
    struct scan *scan;
    struct map branches; /* by place, each a map of its ways */
    struct arena arena;
    size_t call;                   /* counts the calls from 1 */
    struct divergence *divergence; /* NULL while the typical calls are learnt */
    size_t handlers;               /* open ones */
    struct placed_block pending;   /* its branch has run; block is NULL if none has */
    uint64_t pending_index;
};

/* By where it ends: after an interrupt, a shorter block leads to the same branch. */
static uint64_t branch_key(const struct placed_block *at)
{
    return ((uint64_t)at->module << 44) + at->block->offset + at->block->size;
}

static bool has_a_choice(const struct block *block)
{
    return block->conditional || (block->flow == FLOW_INDIRECT && block->effect <= EFFECT_CALL);
}

static void check_way(struct comparison *comparison, const struct map *ways, const struct way *way,
                      bool taken)
{
    const struct way *usual = NULL;
    map_each (entry, ways) {
        const struct way *other = entry->value;
        if (other != way && other->in_all &&
            (!usual || other->in_all > usual->in_all ||
             (other->in_all == usual->in_all && other->to.block->offset < usual->to.block->offset)))
            usual = other;
    }
    if (!usual)
        return;
    const struct placed_block *at = &comparison->pending;
    *comparison->divergence =
        (struct divergence){true,    comparison->pending_index,
                            at->ip,  {at->block, at->module, at->block->count - 1U},
                            way->to, usual->to,
                            taken,   way->most};
    scan_stop(comparison->scan);
}

static void *found_or_added(struct comparison *comparison, struct map *map, uint64_t key,
                            size_t size)
{
    void *value = map_get(map, key);
    if (!value)
        map_put(map, key, value = arena_alloc(&comparison->arena, size));
    return value;
}

static void follow(struct comparison *comparison, const struct placed_block *to)
{
    const struct placed_block *from = &comparison->pending;
    struct map *ways =
        found_or_added(comparison, &comparison->branches, branch_key(from), sizeof *ways);
    bool taken = !from->block->conditional || to->ip != from->ip + from->block->size;
    uint64_t key = !from->block->conditional ? (uintptr_t)to->block : taken ? TAKEN : NOT_TAKEN;
    struct way *way = found_or_added(comparison, ways, key, sizeof *way);
    way->to = (struct code_place){to->block, to->module, 0};
    way->times = way->call == comparison->call ? way->times + 1 : 1;
    way->call = comparison->call;
    if (!comparison->divergence) {
        way->in_all++;
        way->most = MAX_OF(way->most, way->times);
    } else if (way->times == way->most + 1 && !comparison->divergence->found) {
        check_way(comparison, ways, way, taken);
    }
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct comparison *comparison = context;
    if (comparison->handlers)
        return;
    if (comparison->pending.block)
        follow(comparison, at);
    bool branches = count == at->block->count && has_a_choice(at->block);
    comparison->pending = branches ? *at : (struct placed_block){0};
    comparison->pending_index = index + count - 1;
}

static bool is_handler(const struct call_part *part)
{
    return part->depth && part->kind == FRAME_INTERRUPT;
}

static void see_open(void *context, const struct call_part *part)
{
    ((struct comparison *)context)->handlers += is_handler(part);
}

static void see_close(void *context, const struct call_part *part)
{
    struct comparison *comparison = context;
    comparison->handlers -= is_handler(part);
    if (!part->depth)
        comparison->pending.block = NULL;
}

static void see_event(void *context, const struct event *event)
{
    if (event_is_gap(event->kind))
        ((struct comparison *)context)->pending.block = NULL;
}

static bool follow_call(struct comparison *comparison, const struct call *call, struct error *error)
{
    struct part_observer observer = {comparison, see_open, see_close, see_event,
                                     .execute = see_execute};
    comparison->call++;
    return parts_of_call(comparison->scan, call, &observer, error);
}

bool place_location(struct store *store, const struct code_place *place,
                    const struct source_location **location, struct error *error)
{
    const struct block_detail *detail =
        store_block_detail(store, place->module, place->block, error);
    *location = detail && detail->locations ? detail->locations[place->instruction] : NULL;
    return detail;
}

/* From the address of the branch's block to its own. */
static bool find_address(struct store *store, struct divergence *divergence, struct error *error)
{
    const struct code_place *branch = &divergence->branch;
    const struct block_detail *detail =
        store_block_detail(store, branch->module, branch->block, error);
    for (unsigned i = 0; detail && i < branch->instruction; i++)
        divergence->ip += detail->sizes[i];
    return detail;
}

bool divergence_find(struct scan *scan, const struct call *call, const struct call_list *typical,
                     struct divergence *divergence, struct error *error)
{
    struct comparison comparison = {.scan = scan};
    *divergence = (struct divergence){0};
    bool ok = true;
    vec_each (other, typical)
        ok = ok && follow_call(&comparison, other, error);
    comparison.divergence = divergence;
    ok = ok && follow_call(&comparison, call, error) &&
         (!divergence->found || find_address(scan->store, divergence, error));
    map_each (entry, &comparison.branches)
        map_free(entry->value);
    map_free(&comparison.branches);
    arena_free(&comparison.arena);
    return ok;
}
