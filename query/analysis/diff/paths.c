/* A path is the list of the places that its branches led to. An interrupt cuts a block but adds no
 * such place, and a place is an offset in a build, whatever its address. Where the
 * paths have agreed for a while, they are compared by their digests until those differ. */
#include "query/analysis/diff/paths.h"

enum {
    STEPS_AT_ONCE = 2048,
    DIGESTED_INSTRUCTIONS = 1 << 18,
    /* Steps are compared for at least so many instructions, since a seek replays part of a chunk.
     */
    LEAST_STEPPED_INSTRUCTIONS = 2 * DIGESTED_INSTRUCTIONS,
};

/* No build has the number 0. */
enum { PLACE_OF_GAP };

struct step {
    uint64_t place;
    uint64_t index;
    uint64_t last;    /* the compared instruction before it */
    bool was_outside; /* a module that is left out ran in between */
};

struct path {
    struct path_walk walk;
    bool is_full, has_branched, was_outside, in_gap;
    uint64_t last;
    size_t taken, count;
    struct step steps[STEPS_AT_ONCE + 1]; /* a gap can follow the last */
};

/* A system call is no branch: a signal can make it run again. */
static inline bool is_branch(const struct block *block)
{
    return (block->flow != FLOW_NEXT || block->conditional) && block->class != CLASS_FAR_CALL;
}

static inline void add_step(struct path *path, uint64_t place, uint64_t index)
{
    path->steps[path->count++] = (struct step){place, index, path->last, path->was_outside};
    path->in_gap = place == PLACE_OF_GAP;
    if (unlikely(path->count >= STEPS_AT_ONCE)) {
        path->is_full = true;
        replay_pause(path->walk.replay);
    }
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct path *path = context;
    if (unlikely(!path_walk_compares(&path->walk, at))) {
        if (!path->walk.skipped_from)
            path->has_branched = path->was_outside = true;
        return;
    }
    if (path->has_branched)
        add_step(path, path->walk.build + at->block->offset, MAX_OF(index, path->walk.span.first));
    path->has_branched = count == at->block->count && is_branch(at->block);
    path->last = index + count - 1;
    path->was_outside = false;
}

static void see_event(void *context, const struct event *event)
{
    struct path *path = context;
    if (event_loses_path(event->kind) && !path->in_gap && span_has_event(&path->walk.span, event)) {
        add_step(path, PLACE_OF_GAP, event->index);
        path->has_branched = true;
    }
}

static bool refill(struct path *path)
{
    if (path->taken < path->count)
        return true;
    path->taken = path->count = 0;
    path->is_full = false;
    return path_walk_run(&path->walk,
                         (struct replay_observer){.execute = see_execute, .event = see_event},
                         &path->is_full);
}

static const struct paired_module *module_of(const struct path *path, const struct step *step)
{
    vec_each (module, &path->walk.scope->modules->of[path->walk.run])
        if (module->build == step->place >> PATH_OFFSET_BITS)
            return module;
    return NULL;
}

/* `after_gap` if the last step that they had in common was a gap. */
static void describe(const struct path paths[RUNS], bool after_gap,
                     struct path_difference *difference)
{
    const struct step *steps[RUNS];
    for (enum run run = 0; run < RUNS; run++) {
        const struct path *path = &paths[run];
        steps[run] = path->taken < path->count ? &path->steps[path->taken] : NULL;
        difference->last[run] = steps[run] ? steps[run]->last : path->last;
        difference->next[run] = steps[run] ? steps[run]->index : UNKNOWN;
    }
    const struct step *old = steps[RUN_OLD], *new = steps[RUN_NEW];
    bool old_has_gap = old && old->place == PLACE_OF_GAP,
         new_has_gap = new &&new->place == PLACE_OF_GAP;
    if (old_has_gap || new_has_gap || (after_gap && old && new)) {
        difference->outcome = PATHS_GAP;
        difference->run = new_has_gap ? RUN_NEW : RUN_OLD;
        return;
    }
    if (!old || !new) {
        difference->outcome = old || new ? PATHS_END : PATHS_EQUAL;
        difference->run = old ? RUN_NEW : RUN_OLD;
        return;
    }
    const struct paired_module *before = module_of(&paths[RUN_OLD], old),
                               *after = module_of(&paths[RUN_NEW], new);
    if (before && after && before->binary == after->binary && before->build != after->build) {
        difference->outcome = PATHS_OTHER_BUILD;
        difference->module = after->row.path;
    } else if (old->last == UNKNOWN || new->last == UNKNOWN) {
        difference->outcome = PATHS_START_APART;
    } else {
        difference->outcome =
            old->was_outside && new->was_outside ? PATHS_BRANCH_OUTSIDE : PATHS_BRANCH;
    }
}

/* For paths that are at the same instruction of the code. */
static bool restart(struct path paths[RUNS], const uint64_t from[RUNS], uint64_t skipped)
{
    for (enum run run = 0; run < RUNS; run++) {
        struct path *path = &paths[run];
        if (!path_walk_seek(&path->walk, from[run] + skipped))
            return false;
        path->has_branched = path->walk.skipped_from;
        path->was_outside = path->in_gap = false;
        path->taken = path->count = 0;
        path->last = UNKNOWN;
    }
    return true;
}

/* Sets *skipped to the instructions from there on in which the two are exactly alike. */
static bool skip_equal(struct path paths[RUNS], const uint64_t from[RUNS], uint64_t *skipped)
{
    uint64_t left = MIN_OF(paths[RUN_OLD].walk.span.end - from[RUN_OLD],
                           paths[RUN_NEW].walk.span.end - from[RUN_NEW]);
    if (!restart(paths, from, 0))
        return false;
    for (*skipped = 0; *skipped + DIGESTED_INSTRUCTIONS < left; *skipped += DIGESTED_INSTRUCTIONS) {
        uint64_t digests[RUNS];
        for (enum run run = 0; run < RUNS; run++)
            if (!path_walk_skip(&paths[run].walk, from[run] + *skipped + DIGESTED_INSTRUCTIONS,
                                &digests[run]))
                return false;
        if (!digests[RUN_OLD] || digests[RUN_OLD] != digests[RUN_NEW])
            break;
    }
    return restart(paths, from, *skipped);
}

/* Sets `skipped_from` to the last step from which it skipped, if there is one. */
static bool find_difference(struct path paths[RUNS], bool may_skip, uint64_t skipped_from[RUNS],
                            struct path_difference *difference)
{
    struct path *old = &paths[RUN_OLD], *new = &paths[RUN_NEW];
    uint64_t stepped = LEAST_STEPPED_INSTRUCTIONS;
    bool after_gap = false;
    for (;;) {
        if (!refill(old) || !refill(new))
            return false;
        const struct step *a = &old->steps[old->taken], *b = &new->steps[new->taken];
        size_t count = MIN_OF(old->count - old->taken, new->count - new->taken), same = 0;
        while (same < count && a[same].place == b[same].place)
            same++;
        after_gap = same ? a[same - 1].place == PLACE_OF_GAP : after_gap;
        old->taken += same;
        new->taken += same;
        difference->agreed |= same > 0;
        if (!count || same < count)
            break;
        if (!may_skip || after_gap || a[same - 1].index - old->walk.span.first < stepped)
            continue;
        uint64_t skipped;
        skipped_from[RUN_OLD] = a[same - 1].index;
        skipped_from[RUN_NEW] = b[same - 1].index;
        if (!skip_equal(paths, skipped_from, &skipped))
            return false;
        stepped = skipped > stepped ? LEAST_STEPPED_INSTRUCTIONS : 2 * stepped;
    }
    describe(paths, after_gap, difference);
    return true;
}

bool paths_compare(const struct path_scope *scope, const struct span spans[RUNS],
                   const size_t bases[RUNS], bool in_step, struct path_difference *difference,
                   struct error *error)
{
    struct path *paths = alloc_zeroed(RUNS, sizeof *paths);
    bool ok = true;
    for (enum run run = 0; run < RUNS; run++) {
        ok = ok && path_walk_start(&paths[run].walk, scope, run, &spans[run], bases[run], error);
        paths[run].has_branched = !in_step;
        paths[run].last = UNKNOWN;
    }
    *difference = (struct path_difference){0};
    uint64_t skipped_from[RUNS] = {UNKNOWN, UNKNOWN};
    ok = ok && find_difference(paths, true, skipped_from, difference);
    /* The last instruction in common is among the skipped ones if only other code ran after them.
     */
    if (ok && skipped_from[RUN_OLD] != UNKNOWN && difference->outcome != PATHS_EQUAL &&
        (difference->last[RUN_OLD] == UNKNOWN || difference->last[RUN_NEW] == UNKNOWN))
        ok = restart(paths, skipped_from, 0) &&
             find_difference(paths, false, skipped_from, difference);
    path_walk_release(&paths[RUN_OLD].walk);
    path_walk_release(&paths[RUN_NEW].walk);
    alloc_free(paths);
    return ok;
}
