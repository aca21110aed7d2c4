/* Each round finds the next so many calls, which bounds the memory. */
#include "query/engine/longest.h"

#include "query/engine/chunks.h"

enum { FIRST_ROUND_CALLS = 16, GROWTH = 16, MOST_ROUND_CALLS = 1 << 20 };

struct candidate {
    const struct span *span;
    uint64_t ordinal, length; /* no call in it is longer */
};

struct longest_reader {
    struct store *store;
    struct replay *replay;
    struct call_filter filter;
    bool by_time;
    struct call_list rows;
    vec(struct candidate) chunks; /* the longest first */
    const struct span *span;

    struct call_list round;
    size_t wanted, taken, limit; /* the round is trimmed when it reaches the limit */
    struct call earlier, cutoff; /* it holds calls after the one, and not after the other */
    bool has_earlier, has_cutoff;
};

static uint64_t length_of(const struct longest_reader *reader, const struct call *call)
{
    return reader->by_time ? call_times(reader->store, call).duration_ns + 1 : call->instructions;
}

static int compare_calls(const void *left, const void *right, void *reader)
{
    const struct call *a = left, *b = right;
    int order = ORDER_OF(length_of(reader, b), length_of(reader, a));
    order = order ? order : ORDER_OF(a->thread, b->thread);
    order = order ? order : ORDER_OF(a->index, b->index);
    return order ? order : ORDER_OF(b->end_index, a->end_index);
}

/* Calls that compare equal stay together, since the next round starts after all of them. */
static void trim(struct longest_reader *reader)
{
    struct call_list *round = &reader->round;
    if (round->count)
        qsort_r(round->data, round->count, sizeof *round->data, compare_calls, reader);
    if (round->count >= reader->wanted) {
        reader->cutoff = round->data[reader->wanted - 1];
        reader->has_cutoff = true;
        while (compare_calls(vec_last(round), &reader->cutoff, reader) > 0)
            round->count--;
    }
    reader->limit = round->count + reader->wanted;
}

/* `replay` is the one that reports the call, or NULL for a row. */
static void offer(struct longest_reader *reader, const struct call *call,
                  const struct replay *replay)
{
    if ((reader->has_cutoff && compare_calls(call, &reader->cutoff, reader) > 0) ||
        (reader->has_earlier && compare_calls(call, &reader->earlier, reader) <= 0))
        return;
    vec_push(&reader->round, *call);
    if (replay)
        vec_last(&reader->round)->depth = (uint32_t)replay_stack(replay).depth - 1;
    if (reader->round.count >= reader->limit)
        trim(reader);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame;
    struct longest_reader *reader = context;
    if (call && !call->continued && span_has(reader->span, call->index) &&
        call_reaches(call, reader->filter))
        offer(reader, call, reader->replay);
}

static bool run_round(struct longest_reader *reader, struct error *error)
{
    reader->earlier = reader->cutoff;
    reader->has_earlier = reader->has_cutoff;
    reader->has_cutoff = false;
    reader->limit = reader->wanted =
        reader->wanted ? MIN_OF(reader->wanted * GROWTH, MOST_ROUND_CALLS) : FIRST_ROUND_CALLS;
    reader->round.count = reader->taken = 0;
    vec_each (call, &reader->rows)
        offer(reader, call, NULL);
    trim(reader);
    vec_each (candidate, &reader->chunks) {
        if (reader->has_cutoff && candidate->length < length_of(reader, &reader->cutoff))
            break;
        struct chunk_row chunk;
        reader->span = candidate->span;
        if (!chunk_by_ordinal(reader->store, reader->span->thread, candidate->ordinal, &chunk,
                              error) ||
            !replay_load(reader->replay, &chunk, error) ||
            !replay_run(reader->replay, UNKNOWN,
                        &(struct replay_observer){reader, .leave = see_leave}, error))
            return false;
    }
    trim(reader);
    return true;
}

static int longest_first(const void *a, const void *b)
{
    return ORDER_OF(((const struct candidate *)b)->length, ((const struct candidate *)a)->length);
}

static bool list_chunks(struct longest_reader *reader, const struct span *span, struct error *error)
{
    struct id_list list = {0};
    bool ok = span_chunks(reader->store, span, CHUNKS_ALL, NULL, &list, error);
    for (size_t i = 0; ok && i < list.count; i++) {
        struct chunk_row chunk;
        if (!(ok = chunk_by_ordinal(reader->store, span->thread, list.data[i], &chunk, error)))
            break;
        struct call bound = longest_possible_call(reader->store, &chunk);
        if (call_reaches(&bound, reader->filter))
            vec_push(&reader->chunks,
                     (struct candidate){span, chunk.ordinal, length_of(reader, &bound)});
    }
    vec_free(&list);
    return ok;
}

struct longest_reader *longest_open(struct store *store, const struct range *range,
                                    struct call_filter filter, bool by_time, struct error *error)
{
    struct longest_reader *reader = alloc_zeroed(1, sizeof *reader);
    *reader = (struct longest_reader){store, replay_create(store), filter, .by_time = by_time};
    bool ok = calls_with_rows(store, range, NULL, filter, &reader->rows, error);
    vec_each (span, range)
        ok = ok && list_chunks(reader, span, error);
    vec_sort(&reader->chunks, longest_first);
    if (ok && run_round(reader, error))
        return reader;
    longest_close(reader);
    return NULL;
}

bool longest_next(struct longest_reader *reader, const struct call **call, struct error *error)
{
    if (reader->taken == reader->round.count && reader->has_cutoff && !run_round(reader, error))
        return false;
    *call = reader->taken < reader->round.count ? &reader->round.data[reader->taken++] : NULL;
    return true;
}

void longest_close(struct longest_reader *reader)
{
    if (!reader)
        return;
    replay_destroy(reader->replay);
    vec_free(&reader->rows);
    vec_free(&reader->chunks);
    vec_free(&reader->round);
    alloc_free(reader);
}
