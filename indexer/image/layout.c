/* Addresses and steps span a plane, which the mappings cut into rectangles, here called tiles.
 * A step ends the tiles that it touches and begins at most three. Tiles that share an address
 * never share a step, so each node of an interval tree can keep its tiles in order of birth. */
#include "indexer/image/layout.h"

#include <search.h>
#include <string.h>

#include "store/base/vec.h"

struct tile {
    struct region region;
    uint32_t born, died; /* it is visible in states [born, died) */
};

struct node {
    uint64_t centre;
    vec(struct tile *) tiles; /* those that hold the centre: a part of the layout's */
    struct node *below, *above;
};

struct layout {
    void *latest; /* a search.h tree of the tiles that are still visible; NULL once sealed */
    struct node *root;
    vec(struct tile *) tiles;
    vec(struct region) firsts; /* disjoint */
    uint32_t steps;
};

static const struct region everything = {0, UINT64_MAX, 0, 0};

/* Regions that overlap are equal. A tile starts with its region. */
static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static int compare_starts(const void *left, const void *right)
{
    const struct tile *const *a = left, *const *b = right;
    return ORDER_OF((*a)->region.start, (*b)->region.start);
}

static int compare_births(const void *left, const void *right)
{
    const struct tile *const *a = left, *const *b = right;
    return ORDER_OF((*a)->born, (*b)->born);
}

static void add_tile(struct layout *layout, struct region region)
{
    struct tile *tile = alloc_zeroed(1, sizeof *tile);
    *tile = (struct tile){region, layout->steps, UINT32_MAX};
    vec_push(&layout->tiles, tile);
    if (!tsearch(tile, &layout->latest, compare_regions))
        abort();
}

static struct tile *latest_tile(const struct layout *layout, const struct region *overlapping)
{
    struct tile **found = tfind(overlapping, &layout->latest, compare_regions);
    return found ? *found : NULL;
}

struct layout *layout_create(void)
{
    struct layout *layout = alloc_zeroed(1, sizeof *layout);
    add_tile(layout, everything);
    return layout;
}

static void keep_tile(void *tile)
{
    (void)tile;
}

static void free_nodes(struct node *node)
{
    if (!node)
        return;
    free_nodes(node->below);
    free_nodes(node->above);
    free(node);
}

void layout_destroy(struct layout *layout)
{
    if (!layout)
        return;
    tdestroy(layout->latest, keep_tile);
    free_nodes(layout->root);
    vec_each (tile, &layout->tiles)
        free(*tile);
    vec_free(&layout->tiles);
    vec_free(&layout->firsts);
    free(layout);
}

uint32_t layout_map(struct layout *layout, const struct region *region)
{
    layout->steps++;
    for (struct tile *tile; (tile = latest_tile(layout, region));) {
        struct region old = tile->region;
        tdelete(tile, &layout->latest, compare_regions);
        tile->died = layout->steps;
        if (old.start < region->start)
            add_tile(layout, region_within(old, 0, region->start));
        if (old.end > region->end)
            add_tile(layout, region_within(old, region->end, UINT64_MAX));
        if (!old.module)
            vec_push(&layout->firsts, region_within(*region, old.start, old.end));
    }
    add_tile(layout, *region);
    return layout->steps;
}

/* The tiles are in order of start. The middle one gives the centre, so each side gets half of
 * them at most. */
static struct node *build_tree(struct tile **tiles, size_t count, struct tile **scratch)
{
    if (!count)
        return NULL;
    uint64_t centre = tiles[count / 2]->region.start;
    size_t below = 0, across = 0, seen = 0;
    for (; seen < count && tiles[seen]->region.start <= centre; seen++) {
        if (tiles[seen]->region.end <= centre)
            tiles[below++] = tiles[seen];
        else
            scratch[across++] = tiles[seen];
    }
    memcpy(tiles + below, scratch, across * sizeof *tiles);
    qsort(tiles + below, across, sizeof *tiles, compare_births);

    struct node *node = alloc_zeroed(1, sizeof *node);
    *node = (struct node){.centre = centre, .tiles = {tiles + below, across, 0}};
    node->below = build_tree(tiles, below, scratch);
    node->above = build_tree(tiles + seen, count - seen, scratch);
    return node;
}

void layout_seal(struct layout *layout)
{
    tdestroy(layout->latest, keep_tile);
    layout->latest = NULL;
    vec_sort(&layout->firsts, compare_regions);
    vec_sort(&layout->tiles, compare_starts);
    struct tile **scratch = alloc_zeroed(layout->tiles.count, sizeof *scratch);
    layout->root = build_tree(layout->tiles.data, layout->tiles.count, scratch);
    free(scratch);
}

static const struct tile *visible_tile(const struct node *node, uint32_t step)
{
    size_t born = vec_count_while(tile, &node->tiles, (*tile)->born <= step);
    return born && step < node->tiles.data[born - 1]->died ? node->tiles.data[born - 1] : NULL;
}

struct region layout_find(const struct layout *layout, uint32_t step, uint64_t address)
{
    if (layout->latest && address < everything.end)
        return latest_tile(layout, &(struct region){address, address + 1, 0, 0})->region;
    for (const struct node *node = layout->root; node;
         node = address < node->centre ? node->below : node->above) {
        const struct tile *tile = visible_tile(node, step);
        if (tile && tile->region.start <= address && address < tile->region.end)
            return tile->region;
    }
    return everything;
}

struct region layout_find_first(const struct layout *layout, uint64_t address)
{
    if (!layout->firsts.count || address == everything.end)
        return everything;
    const struct region *found =
        bsearch(&(struct region){address, address + 1, 0, 0}, layout->firsts.data,
                layout->firsts.count, sizeof *found, compare_regions);
    return found ? *found : everything;
}
