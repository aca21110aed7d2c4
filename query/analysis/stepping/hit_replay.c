#include "query/analysis/stepping/hit_replay.h"

#include "store/workers.h"

enum { CHUNKS_WORTH_A_WORKER = 2 };

struct shared {
    struct hit_replay *search;
    const uint64_t *ordinals;
    struct id_list *hits; /* of each task */
    atomic_bool is_found;
};

struct chunk_search {
    const struct target *target;
    struct span span;
    struct id_list *hits;
};

static void add_hit(struct chunk_search *search, uint64_t index)
{
    if (span_has(&search->span, index))
        vec_push(search->hits, index);
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct chunk_search *search = context;
    const bool *marks = map_get(&search->target->marks, (uintptr_t)at->block);
    for (unsigned number = 0; number < count; number++)
        if (marks[number])
            add_hit(search, index + number);
}

static void see_entry(void *context, const struct frame *frame)
{
    struct chunk_search *search = context;
    if (frame->entered && !frame->continued &&
        function_set_has(&search->target->functions, frame->function))
        add_hit(search, frame->entry_index);
}

static bool replay_chunk(struct chunk_search *search, const struct chunk_row *chunk,
                         struct replay *replay, struct error *error)
{
    const struct function_set *functions = &search->target->functions;
    struct replay_observer observer = {search, .watched = see_execution};
    if (search->target->kind == TARGET_ENTRIES)
        observer =
            (struct replay_observer){search, .enter = see_entry,
                                     .only_function = functions->count == 1 ? *functions->data : 0};
    else
        replay_watch(replay, &search->target->marks);
    if (!replay_load(replay, chunk, error))
        return false;
    /* A slice can start with a call. */
    struct call_stack stack = replay_stack(replay);
    for (size_t i = 0; observer.enter && !chunk->ordinal && i < stack.depth; i++)
        see_entry(search, &stack.frames[i]);
    /* Going one block further takes in the execution that the span's end cuts. */
    return replay_run(replay, search->span.end + MAX_BLOCK_INSTRUCTIONS, &observer, error);
}

static bool run_task(void *context, struct worker *worker, size_t task)
{
    struct shared *shared = context;
    struct chunk_search search = {shared->search->target, shared->search->span,
                                  &shared->hits[task]};
    struct chunk_row chunk;
    if (shared->is_found)
        return true;
    if (!chunk_by_ordinal(shared->search->store, search.span.thread, shared->ordinals[task], &chunk,
                          &worker->error))
        return false;
    return !chunk_may_hit(search.target, &chunk, &search.span) ||
           replay_chunk(&search, &chunk, worker->replay, &worker->error);
}

static void finish_task(void *context, size_t task)
{
    struct shared *shared = context;
    struct hit_replay *search = shared->search;
    struct id_list *hits = &shared->hits[task];
    if (!shared->is_found) {
        uint64_t missing = search->wanted - search->count;
        search->count += MIN_OF(missing, hits->count);
        if (missing <= hits->count) {
            search->index = hits->data[search->backward ? hits->count - missing : missing - 1];
            shared->is_found = true;
        }
    }
    vec_free(hits);
}

bool hit_replay_chunks(const struct hit_replay *search, struct id_list *ordinals,
                       struct error *error)
{
    if (search->span.first < search->span.end &&
        !span_chunks(search->store, &search->span, CHUNKS_RUNNING, &search->target->functions,
                     ordinals, error))
        return false;
    for (size_t i = 0; search->backward && i < ordinals->count / 2; i++) {
        uint64_t *other = vec_last(ordinals) - i, ordinal = *other;
        *other = ordinals->data[i];
        ordinals->data[i] = ordinal;
    }
    return true;
}

bool hit_replay_run(struct hit_replay *search, const uint64_t *ordinals, size_t count,
                    struct error *error)
{
    search->count = 0;
    search->index = UNKNOWN;
    if (!count)
        return true;
    struct shared shared = {search, ordinals, alloc_zeroed(count, sizeof *shared.hits), false};
    bool ok = workers_run(
        search->store,
        &(struct tasks){&shared, count, CHUNKS_WORTH_A_WORKER, run_task, finish_task}, error);
    alloc_free(shared.hits);
    return ok;
}
