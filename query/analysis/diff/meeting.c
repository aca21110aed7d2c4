/* Each run's way on from the branch is followed through the calls that were open there, and its
 * loops are erased. What is left of both ways holds the places that every way out of the branch
 * must pass, and the first of those is where they meet. Taking the first place that both come to
 * would pair a loop's further rounds in one run with its next start in the other. */
#include "query/analysis/diff/paths.h"

enum {
    FIRST_REACH = 1 << 12,
    /* Instructions after which a place in common is taken, though the call has not returned. */
    ENOUGH_REACH = 1 << 24,
};

/* Blocks are known by their ends, since the two ways can come into one at different places. */
struct visit {
    uint64_t key;
    uint64_t end_index; /* after its first run */
    unsigned count;     /* of that run's instructions */
    size_t order;       /* 1 + its place on the way, or 0 if it is erased */
};

struct way {
    struct path_walk walk;
    bool has_reached;
    uint64_t reach;
    size_t depth;   /* at the branch */
    size_t returns; /* how many of those frames have ended */
    struct map visits;
    vec(struct visit *) kept;
    struct arena arena;
};

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct way *way = context;
    uint64_t branch = way->walk.span.first;
    struct call_stack stack = replay_stack(way->walk.replay);
    if (index >= branch + way->reach) {
        way->has_reached = true;
        replay_pause(way->walk.replay);
    }
    if (index <= branch)
        way->depth = stack.depth;
    if (!path_walk_compares(&way->walk, at) || index <= branch || count != at->block->count ||
        !stack.depth || stack.frames[stack.depth - 1].entry_index > branch)
        return;
    way->returns = way->depth - MIN_OF(stack.depth, way->depth);
    uint64_t key = map_hash(way->returns) + way->walk.build + at->block->offset + at->block->size;
    struct visit *visit = map_get(&way->visits, key);
    if (!visit)
        map_put(&way->visits, key,
                visit = arena_copy(&way->arena, &(struct visit){key, index + count, count, 0},
                                   sizeof *visit));
    while (visit->order && way->kept.count > visit->order)
        way->kept.data[--way->kept.count]->order = 0;
    if (!visit->order) {
        vec_push(&way->kept, visit);
        visit->order = way->kept.count;
    }
}

static void find_common(const struct way *old, const struct way *new, uint64_t meeting[RUNS])
{
    size_t best = SIZE_MAX;
    vec_each (item, &old->kept) {
        const struct visit *own = *item, *other = map_get(&new->visits, own->key);
        if (!other || !other->order || own->order + other->order >= best)
            continue;
        best = own->order + other->order;
        meeting[RUN_OLD] = own->end_index - MIN_OF(own->count, other->count);
        meeting[RUN_NEW] = other->end_index - MIN_OF(own->count, other->count);
    }
}

/* Whether the first can come to no more of the other's places. */
static bool has_passed(const struct way *way, const struct way *other)
{
    return way->walk.ended || (other->walk.ended && way->returns > other->returns);
}

bool paths_meet(const struct path_scope *scope, const struct span spans[RUNS],
                uint64_t meeting[RUNS], struct error *error)
{
    struct way ways[RUNS] = {0}, *old = &ways[RUN_OLD], *new = &ways[RUN_NEW];
    bool ok = true;
    for (enum run run = 0; run < RUNS; run++) {
        ok = ok && path_walk_start(&ways[run].walk, scope, run, &spans[run], SIZE_MAX, error);
        meeting[run] = UNKNOWN;
    }
    for (uint64_t reach = FIRST_REACH; ok; reach *= 2) {
        for (struct way *way = ways; way < ways + RUNS; way++) {
            way->reach = reach;
            way->has_reached = false;
            ok = ok && path_walk_run(&way->walk, (struct replay_observer){.execute = see_execute},
                                     &way->has_reached);
        }
        find_common(old, new, meeting);
        if ((has_passed(old, new) && has_passed(new, old)) ||
            (meeting[RUN_OLD] != UNKNOWN &&
             (reach >= ENOUGH_REACH || (old->returns && new->returns))))
            break;
    }
    for (struct way *way = ways; way < ways + RUNS; way++) {
        path_walk_release(&way->walk);
        map_free(&way->visits);
        vec_free(&way->kept);
        arena_free(&way->arena);
    }
    return ok;
}
