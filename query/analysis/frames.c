#include "query/analysis/frames.h"

#include <inttypes.h>

#include "query/engine/chunks.h"

static bool is_frame_of(const struct frame *frame, uint64_t index, uint32_t function)
{
    return frame->entry_index == index && frame->function == function;
}

bool stack_find_call(struct store *store, struct call_stack stack, const struct call *call,
                     size_t *depth, struct error *error)
{
    for (*depth = 0; *depth < stack.depth; ++*depth) {
        const struct frame *frame = &stack.frames[*depth];
        if (!is_frame_of(frame, call->index, call->function) || frame->entered != call->entered)
            continue;
        /* Frames that returns revealed all start where their stack does, and only end apart. */
        struct frame_row row = {.call = *call};
        if (!frame->entered && frame->row && !store_frame(store, frame->row, &row, error))
            return false;
        if (row.call.end_index == call->end_index)
            break;
    }
    return true;
}

int frame_is_stub(struct store *store, const struct frame *frame, struct error *error)
{
    if (!frame->shape.forwards)
        return 0;
    const struct function_row *function = store_function(store, frame->function, error);
    return function ? role_forwards(function->role) : -1;
}

bool call_of_lasting_frame(struct store *store, const struct thread_row *thread,
                           const struct frame *frame, struct call *call, struct error *error)
{
    if (frame->row)
        return store_frame_call(store, frame->row, call, error);
    struct frame_keys keys = {0};
    struct frame_filter filter = {.function = frame->function,
                                  .thread = thread->id,
                                  .first = frame->entry_index,
                                  .end = frame->entry_index + 1};
    bool ok = store_list_frames(store, filter, &keys, error) &&
              (keys.count ? store_frame_call(store, keys.data->id, call, error)
                          : store_damaged(store, error, "the call at %s:%" PRIu64 " is missing",
                                          thread->label, frame->entry_index));
    vec_free(&keys);
    return ok;
}

struct end_search {
    struct replay *replay;
    struct frame frame;
    struct call *call;
    bool found;
};

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct end_search *search = context;
    if (call && is_frame_of(frame, search->frame.entry_index, search->frame.function)) {
        *search->call = *call;
        search->found = true;
        replay_pause(search->replay);
    }
}

static bool call_at(struct store *store, struct replay *replay, const struct span *at,
                    struct call *call, struct error *error)
{
    struct chunk_row chunk;
    if (!chunk_by_index(store, at->thread, at->first, &chunk, error) ||
        !replay_load(replay, &chunk, error) || !replay_run(replay, at->first, NULL, error))
        return false;
    struct call_stack stack = replay_stack(replay);
    if (!stack.depth)
        return store_damaged(store, error, "chunk %" PRIu64 " has no stack", chunk.id);
    /* A call that is interrupted before its first instruction shares its position with the
     * handler, and is the one that a listing of calls meant. */
    const struct frame *frame = &stack.frames[stack.depth - 1];
    while (frame > stack.frames && frame->shape.kind == FRAME_INTERRUPT && frame[-1].entered &&
           frame[-1].entry_index == at->first)
        frame--;

    struct end_search search = {replay, *frame, call, false};
    struct replay_observer observer = {&search, .leave = see_leave,
                                       .only_function = frame->function};
    return (search.frame.row || replay_run(replay, UNKNOWN, &observer, error)) &&
           (search.found || call_of_lasting_frame(store, at->thread, &search.frame, call, error));
}

static bool call_at_position(struct store *store, const char *text, const char *thread,
                             struct call *call, struct error *error)
{
    struct range at;
    if (!position_resolve(store, text, thread, &at, error))
        return false;
    struct replay *replay = replay_create(store);
    bool ok = at.count == 1
                  ? call_at(store, replay, at.data, call, error)
                  : fail_usage(error, "%zu threads run at or after %s; name one, as in %s:%s",
                               at.count, text, at.data->thread->label, text);
    replay_destroy(replay);
    vec_free(&at);
    return ok;
}

bool call_resolve(struct store *store, const char *text, const char *thread,
                  const struct range *range, struct call *call, struct error *error)
{
    struct function_set functions = {0};
    struct call_list slowest = {0};
    if (is_position(text))
        return call_at_position(store, text, thread, call, error);
    bool ok = functions_find(store, text, &functions, error) &&
              calls_slowest(store, range, &functions, ANY_CALL, 1, &slowest, error) &&
              (slowest.count ||
               fail(error, "%s has no complete call%s; `tracedb calls` lists the incomplete ones",
                    text, range_is_whole(store, range) ? "" : " in the range"));
    if (ok)
        *call = *slowest.data;
    vec_free(&functions);
    vec_free(&slowest);
    return ok;
}
