#include "query/analysis/outline/sites.h"

static uint64_t key_of(uint64_t ip, uint64_t code, uint64_t extent)
{
    return map_hash(map_hash(ip) + code) + extent;
}

static void find_ending(struct sites *sites, struct site *site)
{
    const struct placed_block *at = &site->placed;
    uint64_t key = key_of(at->ip + at->block->size, (uint64_t)at->module << 8 | at->block->isa,
                          at->block->offset + at->block->size);
    site->ending = site_is_cut_short(site) ? site : map_get(&sites->by_end, key);
    if (!site->ending) {
        site->ending = site;
        map_put(&sites->by_end, key, site);
    } else if (site->ending != site) {
        site->sibling = site->ending->sibling;
        site->ending->sibling = site;
    }
}

static struct home *home_of(struct sites *sites, const struct placed_block *at)
{
    struct home *home = map_get(&sites->homes, at->block->function);
    if (!home) {
        home = arena_alloc(&sites->memory, sizeof *home);
        home->bias = at->ip - at->block->offset;
        map_put(&sites->homes, at->block->function, home);
    }
    return home;
}

struct site *site_of(struct sites *sites, const struct placed_block *at, unsigned skip,
                     unsigned count)
{
    uint64_t key = map_hash((uintptr_t)at->block) + (skip << 8 | count);
    struct site *site = map_get(&sites->by_place, key);
    if (unlikely(!site)) {
        site = arena_alloc(&sites->memory, sizeof *site);
        *site = (struct site){*at, home_of(sites, at), skip, .count = count};
        site->placed.ip = at->block->offset + site->home->bias;
        map_put(&sites->by_place, key, site);
        find_ending(sites, site);
    }
    if (unlikely(site->placed.ip != at->ip))
        site->home->is_one_of_several = true;
    return site;
}

void sites_link(struct site *from, struct site *to)
{
    struct site *ending = from ? from->ending : NULL;
    if (ending) {
        ending->successor = !ending->followed || ending->successor == to ? to : NULL;
        ending->followed = true;
    }
    if (to) {
        to->predecessor = !to->preceded || to->predecessor == ending ? ending : NULL;
        to->preceded = true;
    }
}

static uint64_t bytes_of_first(const uint8_t *sizes, unsigned count)
{
    uint64_t bytes = 0;
    while (count--)
        bytes += sizes[count];
    return bytes;
}

/* The longest site that a branch enters part-way through this one. */
static struct site *find_rest(const struct site *site, const uint8_t *sizes)
{
    struct site *rest = NULL;
    for (struct site *other = site->ending; other; other = other->sibling) {
        if (!other->branched_to || other->skip || other->count >= site->count ||
            (rest && other->count <= rest->count))
            continue;
        /* x86 code can jump into an instruction, past a prefix. */
        unsigned before = site->skip + site->count - other->count;
        if (site->placed.ip + bytes_of_first(sizes, before) == other->placed.ip)
            rest = other;
    }
    return rest;
}

static struct unit *first_block(struct sites *sites, const struct site *site,
                                const struct block_detail *detail)
{
    const struct block *block = site->placed.block;
    uint64_t skipped = bytes_of_first(detail->sizes, site->skip);
    uint64_t ip = site->placed.ip + skipped, offset = block->offset + skipped;
    unsigned count = site->count - (site->rest ? site->rest->count : 0);
    uint64_t key =
        key_of(ip, offset, (uint64_t)site->placed.module << 16 | count << 8 | block->isa);
    struct unit *unit = map_get(&sites->blocks, key);
    if (!unit) {
        unit = arena_alloc(&sites->memory, sizeof *unit);
        *unit = (struct unit){UNIT_BLOCK,
                              block->function,
                              count,
                              .ip = site->home->is_one_of_several ? UNKNOWN : ip,
                              .offset = offset,
                              .module = site->placed.module,
                              .sizes = detail->sizes + site->skip,
                              .location = detail->locations ? detail->locations[site->skip] : NULL,
                              .rank = role_forwards(block->role) ? UNKNOWN : ip};
        map_put(&sites->blocks, key, unit);
    }
    unit->turns_back |=
        !site->rest && block->effect != EFFECT_CALL &&
        (block->flow == FLOW_INDIRECT || (block->flow == FLOW_DIRECT && block->displacement < 0));
    return unit;
}

bool sites_cut(struct sites *sites, struct error *error)
{
    map_each (entry, &sites->by_place) {
        struct site *site = entry->value;
        const struct block_detail *detail =
            store_block_detail(sites->store, site->placed.module, site->placed.block, error);
        if (!detail)
            return false;
        site->rest = find_rest(site, detail->sizes);
        if (site->rest)
            site->rest->is_rest = true;
        site->block = first_block(sites, site, detail);
    }
    return true;
}

void sites_release(struct sites *sites)
{
    map_free(&sites->by_place);
    map_free(&sites->by_end);
    map_free(&sites->blocks);
    map_free(&sites->homes);
    arena_free(&sites->memory);
}
