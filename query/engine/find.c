#include "query/engine/find.h"

static void add_hit(struct finder *finder, const struct placed_block *at, uint64_t first,
                    uint64_t index)
{
    struct hit hit = {finder->span->thread, {*at, first, replay_tsc(finder->replay)}, index};
    if (span_has(finder->span, index))
        buffer_append(finder->gathered, &hit, sizeof hit);
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct finder *finder = context;
    const struct target *target = finder->target;
    const bool *marks = NULL;
    if (target->kind == TARGET_FUNCTIONS) {
        if (!function_set_has(&target->functions, at->block->function))
            return;
    } else if ((target->has_address && target->address - at->ip >= at->block->size) ||
               !(marks = map_get(&target->marks, (uintptr_t)at->block))) {
        return;
    }
    for (unsigned number = 0; number < count; number++)
        if (!marks || marks[number])
            add_hit(finder, at, index, index + number);
}

static void pause_replay(void *context)
{
    replay_pause(((struct finder *)context)->replay);
}

/* An inlined call can start inside an execution, where a replay cannot pause. */
static void see_entry(void *context, const struct frame *frame)
{
    struct finder *finder = context;
    if (!function_set_has(&finder->target->functions, frame->function))
        return;
    if (frame->shape.kind != FRAME_INLINE)
        pause_replay(finder);
    else if (frame->entered)
        add_hit(finder, replay_next_block(finder->replay), replay_execution_index(finder->replay),
                frame->entry_index);
}

/* Those that start right where the search does. */
static void check_inlined_entries(struct finder *finder, uint64_t index)
{
    struct call_stack stack = replay_stack(finder->replay);
    for (; stack.depth && stack.frames[stack.depth - 1].shape.kind == FRAME_INLINE; stack.depth--)
        if (stack.frames[stack.depth - 1].entry_index == index)
            see_entry(finder, &stack.frames[stack.depth - 1]);
}

/* Adds the next instruction if it starts a call, or starts a trace right at a function's entry. */
static bool check_entry(struct finder *finder, struct error *error)
{
    struct call_stack stack = replay_stack(finder->replay);
    const struct placed_block *at = replay_next_block(finder->replay);
    uint64_t index = replay_execution_index(finder->replay);
    while (stack.depth && stack.frames[stack.depth - 1].shape.kind == FRAME_INLINE)
        stack.depth--;
    const struct frame *top = stack.depth ? &stack.frames[stack.depth - 1] : NULL;
    if (!top || top->entry_index != index ||
        !function_set_has(&finder->target->functions, top->function))
        return true;
    const struct function_row *function = store_function(finder->order.store, top->function, error);
    if (function && (top->entered || at->block->offset == function->offset))
        add_hit(finder, at, index, index);
    return function;
}

/* Watching frames and pausing at the few that matter is much faster than seeing each block. */
static bool gather_entries(struct finder *finder, const struct chunk_row *chunk,
                           struct error *error)
{
    const struct function_set *functions = &finder->target->functions;
    struct replay_observer observer = {finder, .enter = see_entry, .resume = pause_replay,
                                       .only_function =
                                           functions->count == 1 ? *functions->data : 0};
    uint64_t end = MIN_OF(chunk->first_index + chunk->instructions, finder->span->end);
    uint64_t first = MAX_OF(chunk->first_index, finder->span->first);
    if (!replay_run(finder->replay, first, NULL, error))
        return false;
    if (first < end)
        check_inlined_entries(finder, first);
    for (uint64_t index, last = UNKNOWN;
         (index = replay_execution_index(finder->replay)) < end && index != last; last = index)
        if (!check_entry(finder, error) || !replay_run(finder->replay, end, &observer, error))
            return false;
    return true;
}

static bool gather_hits(void *context, const struct span *span, const struct chunk_row *chunk,
                        struct buffer *items, struct error *error)
{
    struct finder *finder = context;
    finder->span = span;
    finder->gathered = items;
    if (!replay_load(finder->replay, chunk, error))
        return false;
    if (finder->target->kind == TARGET_ENTRIES)
        return gather_entries(finder, chunk, error);
    /* Going one block further takes in the execution that the span's end cuts. */
    return replay_run(finder->replay, span->first, NULL, error) &&
           replay_run(finder->replay, span->end + MAX_BLOCK_INSTRUCTIONS,
                      &(struct replay_observer){finder, .execute = see_execution}, error);
}

static uint64_t time_of_hit(void *context, const void *item)
{
    const struct finder *finder = context;
    return store_order_time(finder->order.store, ((const struct hit *)item)->execution.tsc);
}

bool find_open(struct finder *finder, struct store *store, const struct target *target,
               const struct range *range, bool reverse, struct error *error)
{
    *finder = (struct finder){{store,
                               {finder, sizeof(struct hit), gather_hits, .time_of = time_of_hit},
                               .reverse = reverse},
                              replay_create(store),
                              .target = target};
    return time_order_add_range(&finder->order, range, CHUNKS_RUNNING, &target->functions, error);
}

bool find_next(struct finder *finder, const struct hit **hit, struct error *error)
{
    const struct target *target = finder->target;
    for (struct traced_instruction instruction = {0};;) {
        const void *item;
        if (!time_order_next(&finder->order, &item, error))
            return false;
        *hit = item;
        if (!item || !target->has_address)
            return true;
        /* Another process can have the same block a few bytes away. */
        if (!instruction_describe(finder->order.store, &(*hit)->execution, (*hit)->index,
                                  &instruction, error))
            return false;
        if (instruction.ip == target->address)
            return true;
    }
}

void find_close(struct finder *finder)
{
    time_order_release(&finder->order);
    replay_destroy(finder->replay);
}
