#include "query/analysis/stepping/frame_call.h"

#include "query/engine/chunks.h"
#include "store/frames.h"

struct leave_search {
    struct replay *replay;
    uint64_t entry_index;
    struct call *call;
    bool found;
};

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct leave_search *search = context;
    if (search->found || !call || frame->entry_index != search->entry_index)
        return;
    *search->call = *call;
    search->found = true;
    replay_pause(search->replay);
}

/* A replay does not know the rows of the frames that its chunk enters. */
static bool find_row(struct store *store, struct call *call, struct error *error)
{
    struct frame_keys keys = {0};
    struct frame_filter filter = {call->function, call->thread, call->index,
                                  .end = call->index + 1};
    bool ok = store_list_frames(store, filter, &keys, error) &&
              (!keys.count || store_frame_call(store, keys.data->id, call, error));
    vec_free(&keys);
    return ok;
}

bool call_of_frame(struct call_finder *finder, const struct thread_row *thread, uint64_t index,
                   const struct frame *frame, struct call *call, struct error *error)
{
    struct store *store = finder->scan.store;
    if (frame->row)
        return store_frame_call(store, frame->row, call, error);
    *call =
        (struct call){frame->entry_index,   thread_end(thread),          UNKNOWN,
                      .thread = thread->id, .function = frame->function, .entered = frame->entered};
    index = MIN_OF(index, thread_end(thread) - 1);

    struct leave_search search = {scan_replay(&finder->scan), frame->entry_index, call, false};
    struct chunk_row chunk = finder->chunk;
    finder->chunk.thread = 0;
    if ((chunk.thread != thread->id || index - chunk.first_index >= chunk.instructions ||
         replay_index(search.replay) > index) &&
        (!chunk_by_index(store, thread, index, &chunk, error) ||
         !replay_load(search.replay, &chunk, error)))
        return false;
    struct replay_observer observer = {&search, .leave = see_leave,
                                       .only_function = frame->function};
    if (!replay_run(search.replay, index, NULL, error) ||
        !replay_run(search.replay, UNKNOWN, &observer, error))
        return false;
    finder->chunk = chunk;
    return search.found || find_row(store, call, error);
}
