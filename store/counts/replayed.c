#include "store/counts/replayed.h"

#include <inttypes.h>

#include "store/counts/meter.h"
#include "store/workers.h"

/* Each piece also runs through the chunk before it. */
enum { LEAST_PIECE_INSTRUCTIONS = 1 << 24, MOST_PIECES = 256, CACHED_BLOCKS = 1 << 14 };

struct open_site {
    uint32_t item;
    struct reading since;
};

/* One worker's state. */
struct counter {
    struct counts counts;
    struct store *store;
    struct replay *replay;
    const struct count_interval *piece;
    uint64_t first, end; /* of the instructions that count */
    bool counting;       /* false on the way to the piece's start, and after its end */
    bool opens;          /* the chunk starts a slice */
    struct open_branch branch;

    vec(struct open_site) stack;
    struct cost_meter meter;

    struct {
        const struct block *block;
        uint32_t item;
    } cached[CACHED_BLOCKS];
};

struct counting {
    struct store *store;
    unsigned kinds;
    struct count_intervals pieces;
    struct counter *counters[MAX_WORKERS];
};

static uint32_t item_of_block(struct counter *counter, const struct placed_block *at,
                              unsigned first, unsigned end)
{
    const struct block *block = at->block;
    __auto_type cached = &counter->cached[(uintptr_t)block / sizeof *block % CACHED_BLOCKS];
    bool whole = !first && end == block->count;
    if (likely(whole && cached->block == block))
        return cached->item;
    uint32_t item = count_table_find(&counter->counts.of[COUNT_BLOCKS],
                                     block_key(at->module, block->offset, block->isa, first, end));
    if (whole) {
        cached->block = block;
        cached->item = item;
    }
    return item;
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct counter *counter = context;
    const struct block *block = at->block;
    branch_leads_to(&counter->branch, &counter->counts, at->ip, at->module, block->offset);
    unsigned first = index < counter->first ? (unsigned)(counter->first - index) : 0;
    uint32_t item = item_of_block(counter, at, first, count);
    counter->counts.of[COUNT_BLOCKS].items.data[item].values[BLOCK_RUNS] += counter->counting;
    if (count == block->count)
        counter->branch = (struct open_branch){at->ip + block->size, item, block->conditional,
                                               block_jumps_indirectly(block)};
}

static void see_event(void *context, const struct event *event)
{
    struct counter *counter = context;
    if (event->index < counter->end)
        branch_meets_event(&counter->branch, &counter->counts, event->kind,
                           counter->counting ? event->ip : UNKNOWN);
}

static void advance(struct counter *counter)
{
    struct cost_meter *meter = &counter->meter;
    meter_advance(meter, counter->replay, &counter->store->clock, counter->piece->last_tsc);
    meter->now.index = MAX_OF(meter->now.index, counter->first);
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)tsc;
    struct counter *counter = context;
    if (index == counter->piece->thread->first_index)
        meter_skip(&counter->meter, counter->replay, &counter->store->clock);
}

static void open_site(struct counter *counter, const struct frame *frame, bool is_call)
{
    struct count_table *sites = &counter->counts.of[COUNT_SITES];
    uint32_t item = count_table_find(
        sites, site_key(counter->piece->thread->id, counter->stack.count ? frame[-1].function : 0,
                        frame->function, frame->shape.kind, frame->return_address));
    sites->items.data[item].values[SITE_CALLS] += is_call && frame->entered;
    vec_push(&counter->stack, (struct open_site){item, counter->meter.now});
}

static void close_sites(struct counter *counter, size_t depth)
{
    while (counter->stack.count > depth) {
        const struct open_site *open = &counter->stack.data[--counter->stack.count];
        uint64_t *values = counter->counts.of[COUNT_SITES].items.data[open->item].values;
        values[SITE_INSTRUCTIONS] += counter->meter.now.index - open->since.index;
        values[SITE_NS] += counter->meter.now.ns - open->since.ns;
    }
}

/* Of the `new_frames` innermost, those that were entered just now count as calls. */
static void open_stack(struct counter *counter, size_t new_frames)
{
    struct call_stack stack = replay_stack(counter->replay);
    for (size_t i = 0; i < stack.depth; i++)
        open_site(counter, &stack.frames[i],
                  stack.depth - i <= new_frames &&
                      stack.frames[i].entry_index == counter->meter.now.index);
}

/* False from the first entry or switch of stacks at the piece's end on. */
static bool goes_on(struct counter *counter)
{
    advance(counter);
    if (counter->meter.now.index >= counter->end) {
        close_sites(counter, 0);
        counter->counting = false;
    }
    return counter->counting;
}

static void see_enter(void *context, const struct frame *frame)
{
    if (goes_on(context))
        open_site(context, frame, true);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)frame, (void)call;
    struct counter *counter = context;
    advance(counter);
    close_sites(counter, counter->stack.count - (counter->stack.count > 0));
}

static void see_suspend(void *context)
{
    if (goes_on(context))
        close_sites(context, 0);
}

static void see_resume(void *context)
{
    struct counter *counter = context;
    size_t new_frames = meter_new_frames(&counter->meter, counter->replay, counter->piece->thread);
    if (counter->counting)
        open_stack(counter, new_frames);
}

static void see_wait(void *context, const struct wait *wait)
{
    struct counter *counter = context;
    const struct count_interval *piece = counter->piece;
    if (!counter->counting || !wait->place.function ||
        (counter->opens && replay_index(counter->replay) == piece->thread->first_index))
        return;
    uint64_t last_ns =
        piece->last_tsc == UNKNOWN ? UNKNOWN : clock_ns(&counter->store->clock, piece->last_tsc);
    struct count count = wait_count(wait->place, wait_within(wait, 0, last_ns));
    count_table_add(&counter->counts.of[COUNT_WAITS], &count, 1, 1);
}

static bool count_chunk(struct counter *counter, const struct chunk_row *chunk,
                        const struct replay_observer *observer, struct error *error)
{
    struct replay *replay = counter->replay;
    const struct summary_point from = counter->piece->from;
    uint64_t chunk_end = chunk->first_index + chunk->instructions;
    if (!replay_load(replay, chunk, error))
        return false;
    counter->meter.slots_seen = 1;
    counter->opens = opens_slice(counter->store, counter->piece->thread, chunk);
    if (counter->opens)
        see_time(counter, chunk->first_index, chunk->first_tsc);

    /* The chunks before a piece leave it a branch, a time, and perhaps a gap. */
    bool leads_up = from.ordinal != UNKNOWN && chunk->ordinal < from.ordinal;
    bool starts =
        from.ordinal == UNKNOWN && chunk->first_index <= from.index && from.index < chunk_end;
    if (((leads_up && chunk->instructions) || starts) &&
        !replay_run(replay, from.index - leads_up,
                    &(struct replay_observer){counter, .resume = see_resume}, error))
        return false;
    counter->counting |= starts || chunk->ordinal == from.ordinal;
    if (starts)
        advance(counter);
    if (counter->counting && observer->enter)
        open_stack(counter, starts || !chunk->ordinal ? SIZE_MAX : 0);
    advance(counter);

    struct replay_observer own = *observer;
    own.time = counter->opens ? see_time : NULL;
    if (!replay_run(replay, counter->end, &own, error))
        return false;
    advance(counter);
    if (counter->meter.now.index < counter->end && !replay_finished(replay)) {
        uint64_t index = replay_index(replay);
        if (observer->execute)
            see_execution(counter, replay_next_block(replay), index,
                          (unsigned)(counter->end - index));
        counter->meter.now.index = counter->end;
    }
    close_sites(counter, 0);
    return true;
}

/* The ordinal of the chunk that holds an instruction. */
static bool find_ordinal(struct store *store, const struct thread_row *thread, uint64_t index,
                         uint64_t *ordinal, struct error *error)
{
    struct chunk_row chunk = {0};
    int found = store_chunk_at(store, thread->id, index, &chunk, error);
    *ordinal = chunk.ordinal;
    return found >= 0;
}

static bool count_piece(void *context, struct worker *worker, size_t task)
{
    struct counting *counting = context;
    if (!counting->counters[worker->number])
        counting->counters[worker->number] = alloc_zeroed(1, sizeof(struct counter));
    struct counter *counter = counting->counters[worker->number];
    const struct count_interval *piece = counter->piece = &counting->pieces.data[task];
    const struct thread_row *thread = piece->thread;
    bool from_index = piece->from.ordinal == UNKNOWN, to_index = piece->to.ordinal == UNKNOWN;
    counter->store = counting->store;
    counter->replay = worker->replay;
    counter->first = from_index ? piece->from.index : 0;
    counter->end = to_index ? piece->to.index : UNKNOWN;
    counter->counting = false;
    counter->branch = (struct open_branch){0};
    counter->meter = (struct cost_meter){.now.index = piece->from.index};

    struct replay_observer observer = {.context = counter};
    if (counting->kinds & (1 << COUNT_SITES | 1 << COUNT_WAITS))
        observer = (struct replay_observer){counter,
                                            .enter = see_enter,
                                            .leave = see_leave,
                                            .suspend = see_suspend,
                                            .resume = see_resume,
                                            .wait = see_wait};
    if (counting->kinds & (1 << COUNT_BLOCKS | 1 << COUNT_JUMPS)) {
        observer.execute = see_execution;
        observer.event = see_event;
    }

    uint64_t ordinal, reached = piece->from.index;
    struct error *error = &worker->error;
    if (!find_ordinal(counting->store, thread, piece->from.index - !from_index, &ordinal, error))
        return false;
    for (; to_index ? reached <= piece->to.index : ordinal < piece->to.ordinal; ordinal++) {
        struct chunk_row chunk;
        int found = store_chunk(counting->store, thread->id, ordinal, &chunk, error);
        if (found < 0 || (found && !count_chunk(counter, &chunk, &observer, error)))
            return false;
        if (!found)
            break;
        reached = chunk.first_index + chunk.instructions;
    }
    return reached >= piece->to.index ||
           store_damaged(counting->store, error, "no chunk holds instruction %s:%" PRIu64,
                         thread->label, reached);
}

static bool cut_into_pieces(struct counting *counting, const struct count_intervals *intervals,
                            uint64_t *instructions, struct error *error)
{
    vec_each (interval, intervals)
        *instructions += interval->to.index - interval->from.index;
    uint64_t size = MAX_OF(*instructions / MOST_PIECES, LEAST_PIECE_INSTRUCTIONS);
    vec_each (interval, intervals) {
        struct count_interval rest = *interval;
        for (uint64_t near = rest.from.index + size; near + size / 2 < rest.to.index;
             near += size) {
            struct chunk_row chunk;
            int found = store_chunk_at(counting->store, rest.thread->id, near, &chunk, error);
            if (found < 0)
                return false;
            if (!found || chunk.first_index <= rest.from.index)
                continue;
            vec_push(&counting->pieces, rest);
            vec_last(&counting->pieces)->to = rest.from =
                (struct summary_point){chunk.first_index, chunk.ordinal};
        }
        vec_push(&counting->pieces, rest);
    }
    return true;
}

bool replay_counts(struct store *store, const struct count_intervals *intervals, unsigned kinds,
                   int factor, struct counts *counts, struct error *error)
{
    struct counting counting = {store, kinds, {0}, {0}};
    uint64_t instructions = 0;
    bool ok = cut_into_pieces(&counting, intervals, &instructions, error);
    struct tasks tasks = {.context = &counting,
                          .count = counting.pieces.count,
                          .worth_a_worker = instructions > LEAST_PIECE_INSTRUCTIONS / 4 ? 1 : 64,
                          .run = count_piece};
    ok = ok && (!tasks.count || workers_run(store, &tasks, error));
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        struct counter *counter = counting.counters[i];
        if (!counter)
            continue;
        for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
            const struct count_list *items = &counter->counts.of[kind].items;
            if (kinds >> kind & 1)
                count_table_add(&counts->of[kind], items->data, items->count, factor);
        }
        counts_release(&counter->counts);
        vec_free(&counter->stack);
        alloc_free(counter);
    }
    vec_free(&counting.pieces);
    return ok;
}
