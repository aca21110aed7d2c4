#include "store/inlined/history.h"

#include "store/cache.h"
#include "store/replay/state.h"
#include "store/span.h"

/* A row's ID holds its thread above its number. */
enum { ROW_BITS = 40 };

struct lasting_call {
    struct frame_row row;
    bool open;
};

/* A state from the end of a chunk on. */
struct version {
    uint64_t ordinal;
    const struct host_state *state;
};

struct versions {
    struct version *data;
    size_t count, capacity;
};

struct inline_history {
    struct inline_view *view;
    const struct thread_row *thread;
    struct replay *replay;        /* NULL before the first chunk, and after the last */
    uint64_t ordinal, index;      /* of the next chunk */
    uint64_t stretch, chunk_mask; /* where the view's hosts ran, in the last stretch looked at */
    uint64_t chunks;
    bool broken; /* a chunk failed half-way */
    vec(struct lasting_call) calls;
    size_t open_calls;
    struct map versions; /* by the key of a real frame */
    struct arena states;
};

static size_t number_of(uint64_t id)
{
    return id & ((UINT64_C(1) << ROW_BITS) - 1);
}

static struct lasting_call *call_with_id(const struct inline_history *history, uint64_t id)
{
    return &history->calls.data[number_of(id)];
}

void history_end_row(struct inline_history *history, uint64_t id, const struct call *call)
{
    struct lasting_call *lasting = call_with_id(history, id);
    history->open_calls -= lasting->open;
    lasting->open = false;
    lasting->row.call = *call;
}

/* Gives the frames rows, which describe their calls as if they never went on. */
static void update_rows(struct inline_history *history, struct host_state *state)
{
    for (struct frame *frame = state->frames; frame < state->frames + state->count; frame++) {
        if (!frame->row) {
            frame->row = FIRST_INLINED_FRAME | (uint64_t)history->thread->id << ROW_BITS |
                         history->calls.count;
            vec_push(&history->calls, (struct lasting_call){{.frame = *frame}, true});
            history->open_calls++;
        }
        struct call *call = &call_with_id(history, frame->row)->row.call;
        *call =
            inlined_call(history->replay->layer, frame, (size_t)(frame - state->frames) + 1, state);
        if (call->complete)
            call->shortfall = SHORTFALL_TRACE_END;
        call->complete = false;
    }
}

static void add_version(struct inline_history *history, uint64_t key,
                        const struct host_state *state)
{
    struct versions *versions = map_get(&history->versions, key);
    if (!versions) {
        versions = arena_alloc(&history->states, sizeof *versions);
        map_put(&history->versions, key, versions);
    }
    if (versions->count && vec_last(versions)->ordinal >= history->ordinal)
        return;
    size_t size = sizeof *state + state->count * sizeof *state->frames;
    vec_push(versions,
             (struct version){history->ordinal, arena_copy(&history->states, state, size)});
}

static void end_chunk(struct inline_history *history)
{
    struct inline_layer *layer = history->replay->layer;
    struct map alive = {0};
    layer_set_aside(layer);
    map_each (entry, &layer->set_aside) {
        struct host_state *state = entry->value;
        if (state->resumed)
            continue;
        map_put(&alive, entry->key, state);
        update_rows(history, state);
        if (state->changed) {
            state->changed = false;
            add_version(history, entry->key, state);
        }
    }
    map_each (entry, &layer->set_aside)
        if (!map_get(&alive, entry->key))
            alloc_free(entry->value);
    map_free(&layer->set_aside);
    layer->set_aside = alive;
}

/* Returns 1 if an inlined call of the view can be running in the next chunk, 0 if not, or -1. */
static int is_needed(struct inline_history *history, struct error *error)
{
    const struct inline_view *view = history->view;
    uint64_t stretch = history->ordinal / STRETCH_CHUNKS;
    if (!view->hosts.count || history->open_calls)
        return 1;
    if (history->stretch != stretch) {
        struct stretch_list rows = {0};
        bool ok = true;
        map_each (host, &view->hosts)
            ok = ok && store_list_stretches(view->store.base, (uint32_t)host->key,
                                            history->thread->id, stretch, stretch, &rows, error);
        history->chunk_mask = 0;
        vec_each (row, &rows)
            history->chunk_mask |= row->chunk_mask;
        vec_free(&rows);
        if (!ok)
            return -1;
        history->stretch = stretch;
    }
    return (int)(history->chunk_mask >> history->ordinal % STRETCH_CHUNKS & 1);
}

static bool replay_chunk(struct inline_history *history, const struct chunk_row *chunk,
                         struct error *error)
{
    if (!history->replay) {
        struct replay *replay = replay_create(&history->view->store);
        replay->layer->history = history;
        replay->layer->records = true;
        history->replay = replay;
    }
    history->broken = true;
    if (!replay_load(history->replay, chunk, error) ||
        !replay_run(history->replay, UNKNOWN, NULL, error))
        return false;
    end_chunk(history);
    history->broken = false;
    return true;
}

/* Replays that are under way still need the versions, and the rows will get the same IDs. */
static void start_over(struct inline_history *history)
{
    replay_destroy(history->replay);
    history->replay = NULL;
    history->ordinal = history->index = history->calls.count = history->open_calls = 0;
    history->broken = false;
}

static bool advance(struct inline_history *history, struct error *error)
{
    struct store *store = history->view->store.base;
    struct chunk_row chunk;
    if (history->broken)
        start_over(history);
    int found = store_chunk(store, history->thread->id, history->ordinal, &chunk, error);
    if (found != 1)
        return !found && report_corrupt(store, "thread", history->thread->id, error);
    int needed = is_needed(history, error);
    if (needed < 0 || (needed && !replay_chunk(history, &chunk, error)))
        return false;
    history->index = chunk.first_index + chunk.instructions;
    if (++history->ordinal == history->chunks) {
        replay_destroy(history->replay);
        history->replay = NULL;
    }
    return true;
}

struct inline_history *history_until(struct inline_view *view, uint32_t thread, uint64_t ordinal,
                                     struct error *error)
{
    STORE_LOCKED(&view->store);
    struct inline_history *history = map_get(&view->histories, thread);
    if (!history) {
        uint64_t chunks;
        if (!store_count_chunks(view->store.base, thread, &chunks, error))
            return NULL;
        history = alloc_zeroed(1, sizeof *history);
        *history = (struct inline_history){view, store_thread(&view->store, thread),
                                           .stretch = UNKNOWN, .chunks = chunks};
        map_put(&view->histories, thread, history);
    }
    while (history->ordinal < MIN_OF(ordinal, history->chunks))
        if (!advance(history, error))
            return NULL;
    return history;
}

const struct host_state *history_state(const struct inline_history *history, uint64_t key,
                                       uint64_t ordinal)
{
    STORE_LOCKED(&history->view->store);
    const struct versions *versions = map_get(&history->versions, key);
    size_t older = versions ? vec_count_while(version, versions, version->ordinal < ordinal) : 0;
    return older ? versions->data[older - 1].state : NULL;
}

static bool find_end(struct inline_history *history, uint64_t id, struct error *error)
{
    while ((history->broken || number_of(id) >= history->calls.count ||
            call_with_id(history, id)->open) &&
           history->ordinal < history->chunks)
        if (!advance(history, error))
            return false;
    return number_of(id) < history->calls.count ||
           report_corrupt(&history->view->store, "frame", id, error);
}

bool history_frame(struct inline_view *view, uint64_t id, struct frame_row *row,
                   struct error *error)
{
    STORE_LOCKED(&view->store);
    struct inline_history *history =
        map_get(&view->histories, (id - FIRST_INLINED_FRAME) >> ROW_BITS);
    if (!history)
        return report_corrupt(&view->store, "frame", id, error);
    if (!find_end(history, id, error))
        return false;
    *row = call_with_id(history, id)->row;
    return true;
}

static bool list_in_thread(struct inline_history *history, const struct frame_filter *filter,
                           struct frame_keys *keys, struct error *error)
{
    while ((history->broken || history->index < filter->end) && history->ordinal < history->chunks)
        if (!advance(history, error))
            return false;
    for (size_t i = 0; i < history->calls.count; i++) {
        struct frame frame = history->calls.data[i].row.frame;
        if (frame.entry_index < filter->first || frame.entry_index >= filter->end ||
            (filter->function && filter->function != frame.function))
            continue;
        if (!find_end(history, frame.row, error))
            return false;
        const struct call *call = &history->calls.data[i].row.call;
        if (call->instructions >= filter->least_instructions &&
            call->duration_ns >= filter->least_ns)
            vec_push(keys, (struct frame_key){frame.row, call->index, call->thread});
    }
    return true;
}

bool history_list_frames(struct inline_view *view, const struct frame_filter *filter,
                         struct frame_keys *keys, struct error *error)
{
    STORE_LOCKED(&view->store);
    uint32_t last = filter->thread ? filter->thread : (uint32_t)view->store.threads.count;
    for (uint32_t thread = MAX_OF(filter->thread, 1); thread <= last; thread++) {
        struct inline_history *history = history_until(view, thread, 0, error);
        if (!history || !list_in_thread(history, filter, keys, error))
            return false;
    }
    return true;
}

void histories_destroy(struct map *histories)
{
    map_each (entry, histories) {
        struct inline_history *history = entry->value;
        replay_destroy(history->replay);
        map_each (versions, &history->versions)
            vec_free((struct versions *)versions->value);
        map_free(&history->versions);
        vec_free(&history->calls);
        arena_free(&history->states);
    }
    map_free_all(histories);
}
