#include "query/analysis/diff/path_walk.h"

#include "query/engine/modules.h"

static enum module_use use_of(const struct path_scope *scope, const struct paired_module *module)
{
    if (!module || (scope->chosen && scope->chosen[module->binary]))
        return module ? MODULE_COMPARED : MODULE_LEFT_OUT;
    return module_is_loader(module->row.path) ? MODULE_LOADER
           : scope->chosen                    ? MODULE_LEFT_OUT
                                              : MODULE_COMPARED;
}

static uint64_t number_of_build(const void *context, uint32_t id)
{
    const struct path_walk *walk = context;
    const struct paired_module *module = paired_module(walk->scope->modules, walk->run, id);
    return module ? (uint64_t)module->build << PATH_OFFSET_BITS : 0;
}

void path_walk_change_module(struct path_walk *walk, uint32_t id)
{
    const struct paired_module *module = paired_module(walk->scope->modules, walk->run, id);
    walk->module = id;
    walk->use = use_of(walk->scope, module);
    walk->build = number_of_build(walk, id);
}

static bool is_skipped(const struct frame *frame)
{
    return frame->shape.forwards || frame->shape.kind == FRAME_INTERRUPT;
}

/* The loader also starts the program, and runs its constructors and destructors. The resolvers and
 * library functions that it calls depend on when symbols are bound. */
static bool is_loaders_work(struct path_walk *walk, uint32_t loader, const struct frame *frame)
{
    const struct function_row *function =
        store_function(walk->scope->stores[walk->run], frame->function, walk->error);
    walk->failed |= !function;
    if (!function || function->module == loader)
        return false;
    const struct paired_module *module =
        paired_module(walk->scope->modules, walk->run, function->module);
    return !module || !module_is_program(module->row.path) || strstr(function->name, "@ifunc");
}

static void see_enter(void *context, const struct frame *frame)
{
    struct path_walk *walk = context;
    if (!walk->skipped_from && (is_skipped(frame) || (walk->use == MODULE_LOADER &&
                                                      is_loaders_work(walk, walk->module, frame))))
        walk->skipped_from = replay_stack(walk->replay).depth;
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame, (void)call;
    struct path_walk *walk = context;
    if (walk->skipped_from && replay_stack(walk->replay).depth <= walk->skipped_from)
        walk->skipped_from = 0;
}

static bool is_called_for_loader(struct path_walk *walk, const struct frame *frame)
{
    const struct function_row *caller =
        store_function(walk->scope->stores[walk->run], frame[-1].function, walk->error);
    walk->failed |= !caller;
    return caller &&
           use_of(walk->scope, paired_module(walk->scope->modules, walk->run, caller->module)) ==
               MODULE_LOADER &&
           is_loaders_work(walk, caller->module, frame);
}

static void look_at_stack(struct path_walk *walk, size_t base)
{
    struct call_stack stack = replay_stack(walk->replay);
    walk->skipped_from = 0;
    for (size_t below = MAX_OF(base, 1); below < stack.depth && !walk->skipped_from; below++)
        if (is_skipped(&stack.frames[below]) || is_called_for_loader(walk, &stack.frames[below]))
            walk->skipped_from = below + 1;
}

static void see_resume(void *context)
{
    look_at_stack(context, 0);
}

static bool load_chunk(struct path_walk *walk)
{
    struct chunk_row chunk;
    return walk->is_loaded = chunk_by_ordinal(walk->scope->stores[walk->run], walk->span.thread,
                                              walk->chunks.first++, &chunk, walk->error) &&
                             replay_load(walk->replay, &chunk, walk->error);
}

bool path_walk_seek(struct path_walk *walk, uint64_t index)
{
    struct chunk_row chunk;
    if (!chunk_by_index(walk->scope->stores[walk->run], walk->span.thread, index, &chunk,
                        walk->error))
        return false;
    walk->span.first = index;
    walk->chunks.first = chunk.ordinal;
    walk->ended = false;
    walk->module = 0;
    walk->use = MODULE_LEFT_OUT;
    if (!load_chunk(walk) || !replay_run(walk->replay, index, NULL, walk->error))
        return false;
    look_at_stack(walk, walk->base);
    return !walk->failed;
}

bool path_walk_start(struct path_walk *walk, const struct path_scope *scope, enum run run,
                     const struct span *span, size_t base, struct error *error)
{
    struct store *store = scope->stores[run];
    *walk = (struct path_walk){
        scope,        run,           *span, replay_create(store), .ended = span->first >= span->end,
        .base = base, .error = error};
    replay_number_modules(walk->replay, number_of_build, walk);
    return walk->ended ||
           (span_ordinals(store, span, &walk->chunks, error) && path_walk_seek(walk, span->first));
}

static void note_gap(void *has_gap, const struct event *event)
{
    *(bool *)has_gap |= event_loses_path(event->kind);
}

bool path_walk_skip(struct path_walk *walk, uint64_t index, uint64_t *digest)
{
    struct path_digest path = {.origin = index};
    bool has_gap = false;
    struct replay_observer observer = {&has_gap, .event = note_gap, .digest = &path};
    do {
        if ((replay_finished(walk->replay) && !load_chunk(walk)) ||
            !replay_run(walk->replay, index, &observer, walk->error))
            return false;
    } while (replay_finished(walk->replay));
    const struct placed_block *next = replay_next_block(walk->replay);
    path.value = map_hash(path.value + number_of_build(walk, next->module) + next->block->offset);
    *digest = has_gap ? 0 : map_hash(path.value + index - replay_index(walk->replay)) | 1;
    return true;
}

void path_walk_release(struct path_walk *walk)
{
    replay_destroy(walk->replay);
    walk->replay = NULL;
}

bool path_walk_run(struct path_walk *walk, struct replay_observer observer, const bool *is_paused)
{
    observer = (struct replay_observer){walk,      observer.execute, observer.event,
                                        see_enter, see_leave,        .resume = see_resume};
    while (!walk->ended && !*is_paused) {
        if ((!walk->is_loaded && !load_chunk(walk)) ||
            !replay_run(walk->replay, walk->span.end, &observer, walk->error) || walk->failed)
            return false;
        walk->is_loaded = !replay_finished(walk->replay);
        walk->ended = walk->is_loaded ? !*is_paused : walk->chunks.first >= walk->chunks.end;
    }
    return true;
}
