#include "query/engine/thread_state.h"

#include "query/engine/events.h"

const char *thread_activity_name(enum thread_activity activity)
{
    static const char *const names[] = {"unknown", "running",     "kernel", "switched_out",
                                        "gap",     "not_started", "ended"};
    return names[activity];
}

/* What the events between two instructions say. */
struct pause {
    struct thread_state state;
    bool trapped; /* otherwise tracing may have stopped at an address filter */
    bool disabled;
};

static enum thread_activity activity_after(struct pause *pause, enum event_kind kind)
{
    pause->trapped |= kind == EVENT_INTERRUPT;
    pause->disabled = (pause->disabled || kind == EVENT_DISABLED) && kind != EVENT_ENABLED;
    if (pause->state.activity == THREAD_IN_GAP || event_loses_path(kind))
        return THREAD_IN_GAP;
    switch (kind) {
    case EVENT_SWITCH_OUT:
        return THREAD_SWITCHED_OUT;
    case EVENT_DISABLED:
    case EVENT_SWITCH_IN:
    case EVENT_ENABLED:
        return !pause->disabled ? THREAD_RUNNING
               : pause->trapped ? THREAD_IN_KERNEL
                                : THREAD_UNKNOWN;
    default:
        return pause->state.activity;
    }
}

static bool is_stop(enum event_kind kind)
{
    return kind == EVENT_DISABLED || kind == EVENT_SWITCH_OUT || event_loses_path(kind);
}

static bool stops_before(const struct cursor *cursor)
{
    size_t count;
    const struct event *events = cursor_events(cursor, &count);
    while (count && !is_stop(events[count - 1].kind))
        count--;
    return count;
}

/* The cursor is at the first instruction after `tsc`, or at the thread's end. */
static bool read_pause(struct cursor *cursor, uint64_t tsc, struct thread_state *state,
                       struct error *error)
{
    const struct thread_row *thread = cursor->thread;
    uint64_t index = cursor->index;
    const struct traced_instruction *last;
    if (!cursor_seek(cursor, thread, index - 1, false, error) ||
        !(last = cursor_instruction(cursor, error)))
        return false;
    struct pause pause = {{THREAD_RUNNING, UNKNOWN, index - 1},
                          .trapped = last->class == CLASS_FAR_CALL};
    if (!cursor_seek(cursor, thread, index, false, error))
        return false;
    size_t count;
    const struct event *events = cursor_events(cursor, &count);
    for (const struct event *event = events; event < events + count; event++) {
        if (event->tsc != UNKNOWN && event->tsc > tsc)
            break;
        enum thread_activity activity = activity_after(&pause, event->kind);
        if (activity != pause.state.activity)
            pause.state = (struct thread_state){activity, event->tsc, index - 1};
    }
    *state = pause.state;
    return true;
}

/* After its last instruction. */
static bool state_at_end(struct cursor *cursor, const struct thread_row *thread, uint64_t tsc,
                         struct thread_state *state, struct error *error)
{
    const struct thread_life *life = &thread->life;
    if (life->recorded && life->exit_tsc != UNKNOWN && life->exit_tsc <= tsc) {
        *state = (struct thread_state){THREAD_ENDED, life->exit_tsc,
                                       tsc == UNKNOWN ? thread_end(thread) - 1 : UNKNOWN};
        return true;
    }
    if (!cursor_seek(cursor, thread, thread_end(thread), true, error) ||
        !read_pause(cursor, tsc, state, error))
        return false;
    /* It may have exited, or run on after the trace. */
    if (tsc > thread->last_tsc - (tsc == UNKNOWN) && state->activity != THREAD_IN_GAP &&
        (!life->recorded || state->activity == THREAD_RUNNING))
        *state = (struct thread_state){THREAD_UNKNOWN, thread->last_tsc, state->index};
    return true;
}

static bool state_at_time(struct cursor *cursor, const struct thread_row *thread,
                          const struct instant *moment, struct thread_state *state,
                          struct error *error)
{
    uint64_t index;
    if (!thread_index_at(cursor->scan.store, thread, moment->first_tsc, &index, error))
        return false;
    if (index == thread_end(thread))
        return state_at_end(cursor, thread, moment->last_tsc, state, error);
    const struct traced_instruction *next;
    if (!cursor_seek(cursor, thread, index, true, error) ||
        !(next = cursor_instruction(cursor, error)))
        return false;
    const struct thread_life *life = &thread->life;
    if (next->execution.tsc <= moment->last_tsc ||
        (thread->first_tsc <= moment->last_tsc && !stops_before(cursor)))
        *state = (struct thread_state){THREAD_RUNNING, UNKNOWN, index};
    else if (index > thread->first_index)
        return read_pause(cursor, moment->last_tsc, state, error);
    else if (life->recorded && life->start_tsc != UNKNOWN && life->start_tsc > moment->last_tsc)
        state->activity = THREAD_NOT_STARTED;
    return true;
}

bool thread_state_at(struct cursor *cursor, const struct thread_row *thread,
                     const struct instant *moment, struct thread_state *state, struct error *error)
{
    *state = (struct thread_state){THREAD_UNKNOWN, UNKNOWN, UNKNOWN};
    if (moment->kind == INSTANT_INSTRUCTION)
        *state = (struct thread_state){THREAD_RUNNING, UNKNOWN, moment->index};
    else if (thread->instructions && moment->kind == INSTANT_END)
        return state_at_end(cursor, thread, UNKNOWN, state, error);
    else if (thread->instructions && thread->last_tsc != UNKNOWN)
        return state_at_time(cursor, thread, moment, state, error);
    return true;
}

bool thread_running_since(struct store *store, const struct thread_row *thread, uint64_t index,
                          uint64_t *tsc, struct error *error)
{
    struct span before = span_of(thread, 0, index + 1);
    struct event_reader reader;
    const struct thread_event *found = NULL;
    bool ok = events_open(&reader, store, &(struct range){&before, 1, 1}, true, error);
    while (ok && (ok = events_next(&reader, &found, error)) && found &&
           found->event.kind != EVENT_ENABLED && found->event.kind != EVENT_SWITCH_IN &&
           !event_loses_path(found->event.kind))
        continue;
    /* A gap's event tells when it began, not when it ended. */
    *tsc = ok && found && !event_loses_path(found->event.kind) ? found->event.tsc : UNKNOWN;
    events_close(&reader);
    return ok;
}
