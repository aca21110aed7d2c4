#include "query/analysis/stepping/place.h"

#include <inttypes.h>
#include <strings.h>

#include "query/engine/relative.h"

static bool last_interrupt(struct cursor *cursor, const struct thread_row *thread,
                           struct event *interrupt, struct error *error)
{
    if (!cursor_seek(cursor, thread, thread_end(thread), true, error))
        return false;
    *interrupt = (struct event){.ip = UNKNOWN};
    size_t count;
    const struct event *events = cursor_events(cursor, &count);
    while (count--)
        if (events[count].kind == EVENT_INTERRUPT)
            *interrupt = events[count];
    return true;
}

/* Leaves view->function 0 unless the store has the instruction, and a stack that fits it. */
static bool describe_end(struct cursor *cursor, const struct thread_row *thread,
                         struct place_view *view, struct error *error)
{
    struct event interrupt;
    struct traced_instruction instruction;
    if (!last_interrupt(cursor, thread, &interrupt, error))
        return false;
    *view = (struct place_view){.ip = interrupt.ip};
    if (interrupt.ip == UNKNOWN)
        return true;
    int found = instruction_at(cursor->scan.store, interrupt.ip, thread, &instruction, error);
    if (found <= 0)
        return !found;
    if (!scan_seek(&cursor->scan, thread, thread_end(thread) - 1, error) ||
        !replay_run(cursor->scan.replay, UNKNOWN, NULL, error))
        return false;
    struct call_stack stack = replay_stack(cursor->scan.replay);
    uint32_t function = instruction.execution.at.block->function;
    if (stack.depth && stack.frames[stack.depth - 1].function == function)
        *view = (struct place_view){stack, interrupt.ip, replay_tsc(cursor->scan.replay), function,
                                    .location = instruction.location};
    return true;
}

bool place_describe(struct cursor *cursor, struct place place, struct place_view *view,
                    struct error *error)
{
    const struct traced_instruction *instruction;
    if (place.index == thread_end(place.thread)) {
        if (!describe_end(cursor, place.thread, view, error))
            return false;
    } else if (cursor_seek(cursor, place.thread, place.index, false, error) &&
               (instruction = cursor_instruction(cursor, error))) {
        *view = (struct place_view){
            cursor_stack(cursor), instruction->ip, instruction->execution.tsc,
            instruction->execution.at.block->function, .location = instruction->location};
    } else {
        return false;
    }
    view->shown = view->location;
    for (unsigned i = 0; i < place.hidden && view->shown && view->shown->caller; i++)
        view->shown = view->shown->caller;
    return true;
}

bool thread_last_place(struct cursor *cursor, const struct thread_row *thread, struct place *place,
                       uint64_t *interrupted_ip, struct error *error)
{
    struct place_view view;
    if (!describe_end(cursor, thread, &view, error))
        return false;
    *place = (struct place){thread, thread_end(thread) - !view.function, 0};
    *interrupted_ip = view.ip;
    return true;
}

bool place_order_of(struct cursor *cursor, struct place place, struct place_order *order,
                    struct error *error)
{
    struct place_view view;
    if (!place_describe(cursor, place, &view, error))
        return false;
    *order = (struct place_order){order_time(place.thread, view.tsc), place};
    return true;
}

int place_order_compare(const struct place_order *a, const struct place_order *b)
{
    if (a->time != b->time)
        return ORDER_OF(a->time, b->time);
    return a->place.thread != b->place.thread ? ORDER_OF(a->place.thread->id, b->place.thread->id)
                                              : ORDER_OF(a->place.index, b->place.index);
}

bool span_beyond(struct store *store, const struct place_order *from,
                 const struct thread_row *thread, bool backward, struct span *span,
                 struct error *error)
{
    uint64_t cut, time = from->time + (thread->id < from->place.thread->id);
    if (thread == from->place.thread)
        cut = from->place.index + !backward;
    else if (time <= order_time(thread, UNKNOWN))
        cut = thread->first_index;
    else if (time > order_time(thread, thread->last_tsc))
        cut = thread_end(thread);
    else if (!thread_index_at(store, thread, time, &cut, error))
        return false;
    *span = backward ? span_of(thread, 0, cut) : span_of(thread, cut, UNKNOWN);
    return true;
}

const struct thread_row *outermost_thread(const struct store *store, bool first)
{
    const struct thread_row *best = NULL;
    vec_each (thread, &store->threads)
        if (thread->instructions &&
            (!best ||
             (first ? order_time(thread, UNKNOWN) < order_time(best, UNKNOWN)
                    : order_time(thread, thread->last_tsc) >= order_time(best, best->last_tsc))))
            best = thread;
    return best;
}

static bool resolve_earliest(struct cursor *cursor, const char *position, const char *thread,
                             const char *anchor, struct place *place, struct error *error)
{
    char *absolute = NULL;
    struct range range = {0};
    struct place_order best = {0}, order;
    bool ok =
        position_make_absolute(cursor->scan.store, position, thread, anchor, &absolute, error) &&
        position_resolve(cursor->scan.store, absolute, thread, &range, error);
    vec_each (span, &range) {
        ok = ok &&
             place_order_of(cursor, (struct place){span->thread, span->first, 0}, &order, error);
        if (ok && (!best.place.thread || place_order_compare(&order, &best) < 0))
            best = order;
    }
    *place = best.place;
    vec_free(&range);
    alloc_free(absolute);
    return ok;
}

bool place_resolve(struct cursor *cursor, const char *position, struct place current,
                   struct place *place, struct error *error)
{
    const char *colon = strrchr(position, ':');
    bool is_start = !strcasecmp(position, "start"),
         is_end = !strcasecmp(colon ? colon + 1 : position, "end");
    const struct thread_row *thread = outermost_thread(cursor->scan.store, is_start);
    if (!thread)
        return fail(error, "%s has no instructions", cursor->scan.store->database.path);
    *place = (struct place){thread, thread->first_index, 0};
    if (!is_start && (colon || !is_end)) {
        char *anchor = !current.thread
                           ? NULL
                           : text_format("%s:%" PRIu64, current.thread->label,
                                         MIN_OF(current.index, thread_end(current.thread) - 1));
        bool ok = resolve_earliest(cursor, position, NULL, anchor, place, error);
        if (!ok && anchor && !colon && error->code == ERROR_USAGE)
            ok = resolve_earliest(cursor, position, current.thread->label, anchor, place, error);
        /* Code that does not run from here on can have run before, or in another thread. */
        else if (!ok && anchor && error->code != ERROR_CANCELLED && !position_is_relative(position))
            ok = resolve_earliest(cursor, position, NULL, NULL, place, error);
        alloc_free(anchor);
        if (!ok)
            return false;
    }
    return !is_end || thread_last_place(cursor, place->thread, place, &(uint64_t){0}, error);
}
