#include "indexer/image/spaces.h"

#include "indexer/image/layout.h"
#include "store/base/map.h"
#include "store/base/records.h"

struct state {
    struct life *life;
    uint32_t step; /* of the life's layout */
};

/* A space from one fork or exec to the next. */
struct life {
    struct layout *layout; /* NULL while it has mapped nothing */
    struct state parent;   /* shows through where it has mapped nothing; no life after an exec */
    uint32_t epoch;
};

struct change {
    uint64_t tsc;
    struct state state;
    uint32_t number; /* among the changes of all spaces, from 1 */
};

struct history {
    vec(struct change) changes; /* at least one */
};

struct spaces {
    struct map histories;
    vec(struct life *) lives;
    vec(struct mapping) mappings;
    uint32_t changes;
};

struct spaces *spaces_create(void)
{
    return alloc_zeroed(1, sizeof(struct spaces));
}

void spaces_destroy(struct spaces *spaces)
{
    if (!spaces)
        return;
    map_each (entry, &spaces->histories) {
        struct history *history = entry->value;
        vec_free(&history->changes);
    }
    map_free_all(&spaces->histories);
    vec_each (life, &spaces->lives) {
        layout_destroy((*life)->layout);
        free(*life);
    }
    vec_free(&spaces->lives);
    vec_free(&spaces->mappings);
    free(spaces);
}

static struct history *history_of(const struct spaces *spaces, int32_t space)
{
    return map_get(&spaces->histories, (uint32_t)space);
}

/* The last change at or before `tsc`, or else the first: decoded time can lag behind a fork. */
static const struct change *change_at(const struct history *history, uint64_t tsc)
{
    size_t passed = vec_count_up_to(&history->changes, tsc);
    return &history->changes.data[passed ? passed - 1 : 0];
}

static void add_change(struct spaces *spaces, int32_t space, uint64_t tsc, struct state state)
{
    struct history *history = history_of(spaces, space);
    if (!history) {
        history = alloc_zeroed(1, sizeof *history);
        map_put(&spaces->histories, (uint32_t)space, history);
    } else {
        tsc = MAX_OF(tsc, vec_last(&history->changes)->tsc);
    }
    vec_push(&history->changes, (struct change){tsc, state, ++spaces->changes});
}

static void begin_life(struct spaces *spaces, int32_t space, uint64_t tsc, struct state parent)
{
    struct life *life = alloc_zeroed(1, sizeof *life);
    life->parent = parent;
    life->epoch = (uint32_t)spaces->lives.count + 1;
    vec_push(&spaces->lives, life);
    add_change(spaces, space, tsc, (struct state){life, 0});
}

void spaces_map(struct spaces *spaces, const struct mapping *mapping)
{
    if (mapping->region.start >= mapping->region.end)
        return;
    if (!history_of(spaces, mapping->space))
        spaces_exec(spaces, mapping->space, 0);
    const struct history *history = history_of(spaces, mapping->space);
    struct life *life = vec_last(&history->changes)->state.life;
    if (!life->layout)
        life->layout = layout_create();
    add_change(spaces, mapping->space, mapping->tsc,
               (struct state){life, layout_map(life->layout, &mapping->region)});
    vec_push(&spaces->mappings, *mapping);
}

void spaces_fork(struct spaces *spaces, int32_t child, int32_t parent, uint64_t tsc)
{
    const struct history *history = history_of(spaces, parent);
    struct state state = history ? change_at(history, tsc)->state : (struct state){0};
    /* Skipping a parent that added nothing keeps the chain short, however often it forks. */
    begin_life(spaces, child, tsc, state.life && !state.step ? state.life->parent : state);
}

void spaces_exec(struct spaces *spaces, int32_t space, uint64_t tsc)
{
    begin_life(spaces, space, tsc, (struct state){0});
}

bool spaces_latest(const struct spaces *spaces, int32_t space, uint64_t address,
                   struct region *region)
{
    const struct history *history = history_of(spaces, space);
    const struct layout *layout = history ? vec_last(&history->changes)->state.life->layout : NULL;
    if (!layout)
        return false;
    *region = layout_find(layout, LAYOUT_LATEST, address);
    return region->module != 0;
}

void spaces_seal(struct spaces *spaces)
{
    vec_each (life, &spaces->lives)
        if ((*life)->layout)
            layout_seal((*life)->layout);
}

size_t spaces_mappings(const struct spaces *spaces, const struct mapping **mappings)
{
    *mappings = spaces->mappings.data;
    return spaces->mappings.count;
}

/* The number of the space's change in force, or 0. Brings `until` forward to the next one. */
static uint64_t view_space(const struct spaces *spaces, int32_t space, struct space_view *view)
{
    const struct history *history = history_of(spaces, space);
    if (!history)
        return 0;
    const struct change *change = change_at(history, view->tsc);
    if (change != vec_last(&history->changes))
        view->until = MIN_OF(view->until, change[1].tsc);
    if (!view->epoch)
        view->epoch = change->state.life->epoch;
    return change->number;
}

struct space_view spaces_view(const struct spaces *spaces, int32_t space, uint64_t tsc)
{
    struct space_view view = {.space = space, .tsc = tsc, .until = UNKNOWN};
    uint64_t own = view_space(spaces, space, &view);
    uint64_t shared = view_space(spaces, SPACE_SHARED, &view);
    view.version = own << 32 | (shared + 1);
    return view;
}

static struct state state_of(const struct spaces *spaces, int32_t space, uint64_t tsc)
{
    const struct history *history = history_of(spaces, space);
    return history ? change_at(history, tsc)->state : (struct state){0};
}

bool spaces_find(const struct spaces *spaces, const struct space_view *view, uint64_t address,
                 struct region *region)
{
    const struct state layers[] = {state_of(spaces, view->space, view->tsc),
                                   state_of(spaces, SPACE_SHARED, view->tsc)};
    /* Each layer shows only through the holes of those above it. */
    struct region found = {0, UINT64_MAX, 0, 0};
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (struct state at = layers[i]; at.life && !found.module; at = at.life->parent)
            if (at.step)
                found = region_within(layout_find(at.life->layout, at.step, address), found.start,
                                      found.end);
    for (size_t i = 0; i < COUNT_OF(layers) && !found.module; i++)
        if (layers[i].life && layers[i].life->layout)
            found = region_within(layout_find_first(layers[i].life->layout, address), found.start,
                                  found.end);
    *region = found;
    return found.module != 0;
}
