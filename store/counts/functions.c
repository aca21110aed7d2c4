#include "store/counts/functions.h"

#include "store/base/records.h"
#include "store/counts/function_tally.h"
#include "store/frames.h"
#include "store/workers.h"

/* A piece lies in one stretch. The pieces of a batch wait in memory until all are replayed. */
enum { PIECE_CHUNKS = STRETCH_CHUNKS / 7, BATCH_PIECES = 128 };

struct summing {
    struct store *store;
    const struct summary_visitor *visitor;
    struct error *error;
    vec(struct tally_piece) batch;
    struct function_tally tallies[MAX_WORKERS];

    struct frame_keys rows; /* by thread and entry */
    size_t rows_passed;
    struct map slowest; /* by function */

    /* Of the current thread. */
    struct map numbers; /* by function: the number of its sum, plus 1 */
    vec(struct function_part) sums;
};

static struct function_part *sum_of(struct summing *summing, uint32_t function)
{
    size_t number = map_get_number(&summing->numbers, function);
    if (!number) {
        vec_push(&summing->sums, (struct function_part){.function = function});
        number = summing->sums.count;
        map_put_number(&summing->numbers, function, number);
    }
    return &summing->sums.data[number - 1];
}

static struct slowest_calls *slowest_of(struct summing *summing, uint32_t function)
{
    struct slowest_calls *slowest = map_get(&summing->slowest, function);
    if (!slowest)
        map_put(&summing->slowest, function, slowest = alloc_zeroed(1, sizeof *slowest));
    return slowest;
}

static void add_part(struct function_part *sum, const struct function_part *part)
{
    struct stretch_row *row = &sum->stretch.row;
    const struct stretch_row *more = &part->stretch.row;
    costs_add(&sum->costs, &part->costs, 1);
    sum->stretch.running_mask |= part->stretch.running_mask;
    row->chunk_mask |= more->chunk_mask | part->stretch.running_mask;
    row->first_index = row->entries ? row->first_index : more->first_index;
    row->last_index = more->entries ? more->last_index : row->last_index;
    row->entries += more->entries;
    row->max_instructions = MAX_OF(row->max_instructions, more->max_instructions);
    row->max_ns = MAX_OF(row->max_ns, more->max_ns);
}

/* Adds the calls that have rows. One that is entered just where a stretch ends can be this
 * stretch's or the next's, so both look at it. */
static bool add_rows(struct summing *summing, const struct tally_piece *piece, bool is_end)
{
    for (size_t i = summing->rows_passed; i < summing->rows.count; i++) {
        const struct frame_key *key = &summing->rows.data[i];
        struct call call;
        if (key->thread > piece->thread->id || (!is_end && key->index > piece->to.index))
            break;
        if (!store_frame_call(summing->store, key->id, &call, summing->error))
            return false;
        bool is_last_look = is_end || key->index < piece->to.index;
        summing->rows_passed += is_last_look;
        if (!call.entered || key->thread != piece->thread->id)
            continue;
        if (call.complete && is_last_look)
            slowest_calls_offer(slowest_of(summing, call.function), &call);
        struct stretch_row *row = &sum_of(summing, call.function)->stretch.row;
        if (row->entries && call.index >= row->first_index && call.index <= row->last_index) {
            row->max_instructions = MAX_OF(row->max_instructions, call.instructions);
            row->max_ns = MAX_OF(row->max_ns, call.duration_ns);
        }
    }
    return true;
}

static bool end_stretch(struct summing *summing, const struct tally_piece *piece, bool is_end)
{
    const struct summary_visitor *visitor = summing->visitor;
    if (!add_rows(summing, piece, is_end))
        return false;
    vec_each (sum, &summing->sums) {
        sum->stretch.row.stretch = piece->from.ordinal / STRETCH_CHUNKS;
        if (sum->stretch.row.chunk_mask &&
            !visitor->stretch(visitor->context, piece->thread, sum->function, &sum->stretch,
                              summing->error))
            return false;
        sum->stretch = (struct replayed_stretch){0};
    }
    return true;
}

static bool add_piece(struct summing *summing, const struct tally_piece *piece)
{
    const struct summary_visitor *visitor = summing->visitor;
    vec_each (part, &piece->parts)
        add_part(sum_of(summing, part->function), part);
    vec_each (at, &piece->reached)
        visitor->reach(visitor->context, at);
    if ((piece->is_last || piece->to.ordinal % STRETCH_CHUNKS == 0) &&
        !end_stretch(summing, piece, piece->is_last))
        return false;

    struct cost_list costs = {0};
    vec_each (sum, &summing->sums)
        vec_push(&costs, (struct function_costs){sum->function, sum->costs});
    bool ok = visitor->costs(visitor->context, piece->thread, piece->to, piece->is_last, &costs,
                             summing->error);
    vec_free(&costs);
    if (piece->is_last) {
        map_free(&summing->numbers);
        summing->sums.count = 0;
    }
    return ok;
}

static bool run_piece(void *context, struct worker *worker, size_t task)
{
    struct summing *summing = context;
    struct function_tally *tally = &summing->tallies[worker->number];
    tally->store = summing->store;
    tally->lists_reached = summing->visitor->reach;
    return tally_piece(tally, worker->replay, &summing->batch.data[task], &worker->error);
}

static bool run_batch(struct summing *summing)
{
    struct tasks tasks = {
        .context = summing, .count = summing->batch.count, .worth_a_worker = 1, .run = run_piece};
    bool ok = !tasks.count || workers_run(summing->store, &tasks, summing->error);
    vec_each (piece, &summing->batch) {
        ok = ok && add_piece(summing, piece);
        vec_free(&piece->parts);
        vec_free(&piece->reached);
    }
    summing->batch.count = 0;
    return ok;
}

/* Whether time passes in a gap or a wait shows only in the chunks since the last instruction. */
static bool find_lead_in(struct store *store, struct tally_piece *piece, struct error *error)
{
    struct chunk_row chunk = {0};
    piece->first_replayed = piece->from.ordinal;
    if (!piece->from.ordinal || !store->clock.mult)
        return true;
    int found = store_chunk_at(store, piece->thread->id, piece->from.index - 1, &chunk, error);
    piece->first_replayed = chunk.ordinal;
    return found >= 0;
}

static bool plan_thread(struct summing *summing, const struct thread_row *thread)
{
    struct store *store = summing->store;
    struct error *error = summing->error;
    struct tally_piece piece = {thread, .to = {thread->first_index, 0}};
    struct chunk_row last = {.last_tsc = UNKNOWN};
    uint64_t chunks;
    if (!store_count_chunks(store, thread->id, &chunks, error))
        return false;
    while (piece.to.ordinal < chunks) {
        struct summary_point point;
        piece.from = piece.to;
        piece.tsc = last.last_tsc;
        if (!find_lead_in(store, &piece, error) ||
            !store_summary_point(store, thread->id, piece.from.index + 1, false, &point, error))
            return false;
        uint64_t end = MIN_OF(chunks, (piece.from.ordinal / PIECE_CHUNKS + 1) * PIECE_CHUNKS);
        end = point.ordinal > piece.from.ordinal ? MIN_OF(end, point.ordinal) : end;
        if (store_chunk(store, thread->id, end - 1, &last, error) < 0)
            return false;
        piece.to = (struct summary_point){last.first_index + last.instructions, end};
        piece.is_last = end == chunks;
        vec_push(&summing->batch, piece);
        if (summing->batch.count == BATCH_PIECES && !run_batch(summing))
            return false;
    }
    return true;
}

static bool visit_slowest(struct summing *summing)
{
    for (size_t i = 0; i < MAX_WORKERS; i++)
        map_each (entry, &summing->tallies[i].accounts) {
            const struct slowest_calls *part = &((struct function_account *)entry->value)->slowest;
            struct slowest_calls *slowest = slowest_of(summing, (uint32_t)entry->key);
            for (size_t j = 0; j < part->count; j++)
                slowest_calls_offer(slowest, &part->calls[j]);
        }
    vec(struct map_entry) lists = {0};
    map_each (entry, &summing->slowest)
        vec_push(&lists, *entry);
    vec_sort_by_key(&lists);
    const struct summary_visitor *visitor = summing->visitor;
    bool ok = true;
    vec_each (list, &lists) {
        const struct slowest_calls *slowest = list->value;
        ok = ok && visitor->slowest(visitor->context, (uint32_t)list->key, slowest->calls,
                                    slowest->count, summing->error);
    }
    vec_free(&lists);
    return ok;
}

bool replay_summaries(struct store *store, const struct summary_visitor *visitor,
                      struct error *error)
{
    struct summing *summing = alloc_zeroed(1, sizeof *summing);
    summing->store = store;
    summing->visitor = visitor;
    summing->error = error;
    bool ok = store_list_frames(store, (struct frame_filter){0}, &summing->rows, error);
    frame_keys_sort(&summing->rows);
    vec_each (thread, &store->threads)
        ok = ok && plan_thread(summing, thread);
    ok = ok && run_batch(summing) && visit_slowest(summing);

    for (size_t i = 0; i < MAX_WORKERS; i++)
        function_tally_release(&summing->tallies[i]);
    vec_free(&summing->batch);
    vec_free(&summing->rows);
    vec_free(&summing->sums);
    map_free(&summing->numbers);
    map_free_all(&summing->slowest);
    alloc_free(summing);
    return ok;
}
