/* Replays a span in steps, and tells which of its executions are the run's own path: not what
 * interrupts, signals, stubs, lazy binding and the dynamic loader do, nor the modules left out. */
#ifndef QUERY_ANALYSIS_DIFF_PATH_WALK_H
#define QUERY_ANALYSIS_DIFF_PATH_WALK_H

#include "query/analysis/diff/modules.h"
#include "query/engine/chunks.h"

enum module_use { MODULE_COMPARED, MODULE_LEFT_OUT, MODULE_LOADER };

struct path_scope {
    struct store *const *stores;
    const struct module_pairs *modules;
    const bool *chosen; /* by binary; NULL for all but the loader */
};

struct path_walk {
    const struct path_scope *scope;
    enum run run;
    struct span span;
    struct replay *replay;
    struct ordinals chunks; /* those that are left */
    bool is_loaded, ended;
    size_t base;
    size_t skipped_from; /* the depth of the outermost frame that does not count, or 0 */
    uint32_t module;     /* of the last execution outside such frames; then its next two */
    enum module_use use;
    uint64_t build; /* above the bits of an offset */
    struct error *error;
    bool failed;
};

enum { PATH_OFFSET_BITS = 44 };

/* The outermost `base` frames count whatever they are. The walk must not move; release it also
 * after a failure. */
bool path_walk_start(struct path_walk *walk, const struct path_scope *scope, enum run run,
                     const struct span *span, size_t base, struct error *error);
void path_walk_release(struct path_walk *walk);

/* Runs until `execute` or `event` pauses the replay and says so, or the span ends. Their context is
 * the walk, which can be the first member of a larger struct. */
bool path_walk_run(struct path_walk *walk, struct replay_observer observer, const bool *is_paused);

/* Goes on from an instruction of the span, which may lie behind. */
bool path_walk_seek(struct path_walk *walk, uint64_t index);

/* Runs up to an instruction of the span several times as fast, and gives a hash of all that ran and
 * of the place that it came to; 0 if there was a gap. Seek before running it in any other way. */
bool path_walk_skip(struct path_walk *walk, uint64_t index, uint64_t *digest);

void path_walk_change_module(struct path_walk *walk, uint32_t id);

/* For `execute`. */
static inline bool path_walk_compares(struct path_walk *walk, const struct placed_block *at)
{
    if (walk->skipped_from)
        return false;
    if (unlikely(at->module != walk->module))
        path_walk_change_module(walk, at->module);
    return walk->use == MODULE_COMPARED;
}

#endif
