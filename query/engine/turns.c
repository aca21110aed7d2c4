#include "query/engine/turns.h"

/* Each holds a chunk and a window, of some megabytes. */
enum { MOST_OPEN_CURSORS = 16 };

/* The time at which the span starts, in the direction of the listing. */
static uint64_t start_time(const struct turns *turns, const struct span *span)
{
    const struct thread_row *thread = span->thread;
    if (thread->last_tsc == UNKNOWN)
        return 0;
    return store_order_time(turns->store, turns->reverse ? MIN_OF(thread->last_tsc, span->to_tsc)
                                                         : thread->first_tsc);
}

/* Backwards, the thread that ran last comes first even if they do not take turns. */
static bool comes_before(const struct turns *turns, const struct turn *a, const struct turn *b)
{
    if (a->time != b->time && (turns->by_time || turns->reverse))
        return (a->time < b->time) != turns->reverse;
    return (a->span->thread->id < b->span->thread->id) != turns->reverse;
}

static int compare_waiting(const void *left, const void *right, void *turns)
{
    struct turn *const *a = left, *const *b = right;
    return comes_before(turns, *a, *b) - comes_before(turns, *b, *a);
}

static void begin(struct turns *turns)
{
    turns->all = alloc_zeroed(turns->range->count, sizeof *turns->all);
    for (size_t i = 0; i < turns->range->count; i++) {
        const struct span *span = &turns->range->data[i];
        turns->all[i] = (struct turn){
            span,
            {.scan.store = turns->store,
             .with_stacks = turns->with_stacks,
             .expected_steps = MIN_OF(turns->expected_steps, span->end - span->first)},
            .time = start_time(turns, span)};
        vec_push(&turns->waiting, &turns->all[i]);
    }
    if (turns->waiting.count)
        qsort_r(turns->waiting.data, turns->waiting.count, sizeof *turns->waiting.data,
                compare_waiting, turns);
}

static void close_cursor(struct turns *turns, struct turn *turn)
{
    turns->open_cursors -= turn->cursor.thread != NULL;
    cursor_release(&turn->cursor);
}

static bool go_to_place(struct turns *turns, struct turn *turn, struct error *error)
{
    const struct span *span = turn->span;
    if (!turn->cursor.thread) {
        for (size_t i = 0; turns->open_cursors == MOST_OPEN_CURSORS; i++)
            close_cursor(turns, turns->waiting.data[i]);
        turns->open_cursors++;
    }
    if (!cursor_seek(&turn->cursor, span->thread,
                     turns->reverse ? span->end - turn->steps : span->first + turn->steps,
                     turns->reverse, error))
        return false;
    if (!turns->by_time || !turn_has_instruction(turn))
        return true;
    const struct traced_instruction *instruction = cursor_instruction(&turn->cursor, error);
    if (instruction)
        turn->time = store_order_time(turns->store, instruction->execution.tsc);
    return instruction;
}

/* Lets those go first whose time is earlier; an equal time is no reason to change threads. */
static bool keeps_turn(struct turns *turns, struct turn *turn)
{
    size_t last = turns->waiting.count - 1, place = last;
    struct turn **waiting = turns->waiting.data;
    while (turns->by_time && place && waiting[place - 1]->time != turn->time &&
           comes_before(turns, waiting[place - 1], turn)) {
        waiting[place] = waiting[place - 1];
        waiting[--place] = turn;
    }
    return place == last;
}

bool turns_next(struct turns *turns, struct turn **turn, struct error *error)
{
    if (!turns->all)
        begin(turns);
    while ((*turn = turns->waiting.count ? *vec_last(&turns->waiting) : NULL)) {
        if (!go_to_place(turns, *turn, error))
            return false;
        if (keeps_turn(turns, *turn))
            break;
    }
    return true;
}

int turns_step(struct turns *turns, struct turn *turn, struct error *error)
{
    if (turn->steps++ == turn->span->end - turn->span->first) {
        close_cursor(turns, turn);
        turns->waiting.count--;
        return 0;
    }
    return go_to_place(turns, turn, error) ? keeps_turn(turns, turn) : -1;
}

size_t turns_untouched(const struct turns *turns)
{
    size_t count = 0;
    vec_each (turn, &turns->waiting)
        count += !(*turn)->steps;
    return count;
}

void turns_release(struct turns *turns)
{
    for (size_t i = 0; turns->all && i < turns->range->count; i++)
        cursor_release(&turns->all[i].cursor);
    alloc_free(turns->all);
    vec_free(&turns->waiting);
}
