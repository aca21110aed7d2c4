#include "query/analysis/stepping/debugger.h"

#include "query/analysis/stepping/nearest_stop.h"
#include "store/errors.h"

struct visit {
    struct place place;
    uint64_t tsc;
};

void debugger_start(struct debugger *debugger, struct store *store)
{
    *debugger = (struct debugger){store, .cursor = {.scan.store = store, .with_stacks = true},
                                  .calls.scan.store = store};
}

void debugger_release(struct debugger *debugger)
{
    vec_free(&debugger->breakpoints);
    vec_free(&debugger->stop.breakpoints);
    cursor_release(&debugger->cursor);
    scan_release(&debugger->calls.scan);
    map_free_all(&debugger->visits);
}

bool debugger_jump(struct debugger *debugger, struct place place, struct error *error)
{
    struct place_view view;
    if (!place_describe(&debugger->cursor, place, &view, error))
        return false;
    struct visit *visit = map_get(&debugger->visits, place.thread->id);
    if (!visit)
        map_put(&debugger->visits, place.thread->id, visit = alloc_zeroed(1, sizeof *visit));
    *visit = (struct visit){place, view.tsc};
    debugger->place = place;
    debugger->tsc = view.tsc;
    vec_free(&debugger->stop.breakpoints);
    debugger->stop = (struct stop){.gap = UNKNOWN, .interrupted_ip = UNKNOWN};
    return true;
}

static bool stop_at_edge(struct debugger *debugger, const struct thread_row *thread, bool is_start,
                         struct error *error)
{
    struct place place = {thread, thread->first_index, 0};
    uint64_t edge = is_start ? thread->first_index : thread_end(thread), gap, ip = UNKNOWN;
    if ((!is_start && !thread_last_place(&debugger->cursor, thread, &place, &ip, error)) ||
        !last_gap_before(debugger->store, thread, edge, &gap, error) ||
        !debugger_jump(debugger, place, error))
        return false;
    debugger->stop = (struct stop){.gap = gap == edge ? gap : UNKNOWN,
                                   .at_start = is_start,
                                   .at_end = !is_start,
                                   .interrupted_ip = ip};
    return true;
}

bool debugger_go_to(struct debugger *debugger, const char *position, struct error *error)
{
    struct place place, last = {0};
    if (!place_resolve(&debugger->cursor, position, debugger->place, &place, error) ||
        (place.index + 1 >= thread_end(place.thread) &&
         !thread_last_place(&debugger->cursor, place.thread, &last, &(uint64_t){0}, error)))
        return false;
    bool is_start = place.index == place.thread->first_index;
    if (is_start || (last.thread && place.index == last.index))
        return stop_at_edge(debugger, place.thread, is_start, error);
    return debugger_jump(debugger, place, error);
}

bool debugger_locate(struct debugger *debugger, const struct thread_row *thread,
                     struct place *place, enum thread_activity *activity, struct error *error)
{
    const struct visit *visit = map_get(&debugger->visits, thread->id);
    bool is_timed = debugger->tsc != UNKNOWN && thread->last_tsc != UNKNOWN;
    *activity = is_timed || thread == debugger->place.thread ? THREAD_RUNNING : THREAD_UNKNOWN;
    /* Many instructions have one time, and a thread keeps its place among them. */
    if (!is_timed || (visit && visit->tsc == debugger->tsc)) {
        *place = visit ? visit->place : (struct place){thread, thread->first_index, 0};
        return true;
    }
    bool is_end =
        debugger->stop.at_end && debugger->place.thread == outermost_thread(debugger->store, false);
    struct instant moment = {.kind = is_end ? INSTANT_END : INSTANT_TIME,
                             .first_tsc = debugger->tsc,
                             .last_tsc = debugger->tsc};
    struct thread_state state;
    if (!thread_state_at(&debugger->cursor, thread, &moment, &state, error))
        return false;
    *activity = state.activity;
    *place = (struct place){state.index == UNKNOWN ? NULL : thread, state.index, 0};
    return !is_end || thread_last_place(&debugger->cursor, thread, place, &(uint64_t){0}, error);
}

/* A thread that has no place moves from its nearer edge. */
static bool origin_of(struct debugger *debugger, const struct thread_row *thread,
                      struct place *place, struct error *error)
{
    enum thread_activity activity;
    if (!debugger_locate(debugger, thread, place, &activity, error))
        return false;
    if (!place->thread)
        *place = (struct place){
            thread, activity == THREAD_ENDED ? thread_end(thread) - 1 : thread->first_index, 0};
    return true;
}

static bool stop_at_nearest(struct debugger *debugger, const struct nearest_stop *nearest,
                            struct error *error)
{
    if (nearest->place.index == thread_end(nearest->place.thread))
        return stop_at_edge(debugger, nearest->place.thread, false, error);
    if (!debugger_jump(debugger, nearest->place, error))
        return false;
    vec_each (breakpoint, &nearest->breakpoints)
        vec_push(&debugger->stop.breakpoints, *breakpoint);
    if (nearest->is_gap)
        debugger->stop.gap = nearest->place.index + !nearest->backward;
    return true;
}

/* The instructions around a place that no gap divides. */
static bool bounds_of(struct store *store, struct place place, struct span *bounds,
                      struct error *error)
{
    uint64_t before, after, index = MIN_OF(place.index, thread_end(place.thread) - 1);
    if (!last_gap_before(store, place.thread, index, &before, error) ||
        !first_gap_after(store, place.thread, index, &after, error))
        return false;
    *bounds = span_of(place.thread, before == UNKNOWN ? 0 : before, after);
    return true;
}

bool debugger_step(struct debugger *debugger, const struct thread_row *thread, struct step step,
                   struct error *error)
{
    bool backward = step.kind == STEP_BACK, is_cut;
    struct place from, to;
    struct span bounds;
    if (!origin_of(debugger, thread, &from, error) ||
        !bounds_of(debugger->store, from, &bounds, error))
        return false;
    to = from;
    if (!step_within(&debugger->cursor, &debugger->calls, step, &bounds, &to, &is_cut, error))
        return false;

    struct nearest_stop nearest = {&debugger->cursor, .backward = backward};
    struct span passed = backward ? span_of(thread, to.index + !is_cut, from.index)
                                  : span_of(thread, from.index + 1, to.index + is_cut);
    vec_each (breakpoint, &debugger->breakpoints)
        nearest_stop_add_hits(&nearest, *breakpoint, &passed);
    bool ok = nearest_stop_find(&nearest, error) &&
              (!nearest.place.thread || stop_at_nearest(debugger, &nearest, error));
    nearest_stop_release(&nearest);
    if (!ok || nearest.place.thread)
        return ok;

    uint64_t edge = backward ? bounds.first : bounds.end;
    if (is_cut && edge == (backward ? thread->first_index : thread_end(thread)))
        return stop_at_edge(debugger, thread, backward, error);
    if (is_cut && to.index == from.index)
        to.index = edge - backward; /* across the gap */
    if (!debugger_jump(debugger, to, error))
        return false;
    debugger->stop.gap = is_cut ? edge : UNKNOWN;
    return true;
}

/* Placing another thread takes a replay, which only a thread that could stop is worth. */
static bool add_thread(struct debugger *debugger, const struct place_order *from,
                       const struct thread_row *thread, struct nearest_stop *nearest,
                       struct error *error)
{
    uint64_t gap = UNKNOWN;
    struct span span = {0};
    nearest_stop_add_kill(nearest, thread, from);
    if (!debugger->runs_through_gaps &&
        !last_gap_before(debugger->store, thread, thread_end(thread), &gap, error))
        return false;
    if (gap != UNKNOWN &&
        (!span_beyond(debugger->store, from, thread, nearest->backward, &span, error) ||
         !nearest_stop_add_gap(nearest, &span, error)))
        return false;
    vec_each (breakpoint, &debugger->breakpoints) {
        bool may_hit = span.thread || thread == from->place.thread;
        if ((!may_hit && !breakpoint_may_hit(*breakpoint, thread, &may_hit, error)) ||
            (may_hit && !span.thread &&
             !span_beyond(debugger->store, from, thread, nearest->backward, &span, error)))
            return false;
        if (may_hit)
            nearest_stop_add_hits(nearest, *breakpoint, &span);
    }
    return true;
}

bool debugger_run(struct debugger *debugger, const struct thread_row *thread, bool alone,
                  bool backward, struct error *error)
{
    struct place origin = debugger->place;
    struct place_order from;
    if (((alone || debugger->tsc == UNKNOWN) && !origin_of(debugger, thread, &origin, error)) ||
        !place_order_of(&debugger->cursor, origin, &from, error))
        return false;
    if (origin.index == thread_end(origin.thread) ||
        (origin.thread == debugger->place.thread && debugger->stop.interrupted_ip != UNKNOWN))
        from = (struct place_order){order_time(origin.thread, origin.thread->last_tsc),
                                    {origin.thread, thread_end(origin.thread), 0}};
    struct nearest_stop nearest = {&debugger->cursor, .backward = backward};
    bool ok = true;
    vec_each (other, &debugger->store->threads)
        if (other->instructions && (!alone || other == thread))
            ok = ok && add_thread(debugger, &from, other, &nearest, error);
    ok = ok && nearest_stop_find(&nearest, error);
    const struct thread_row *last = alone ? thread : outermost_thread(debugger->store, backward);
    /* A gap at the very edge is told together with that edge. */
    bool is_edge = !nearest.place.thread ||
                   (nearest.place.thread->id == last->id && !nearest.breakpoints.count &&
                    nearest.place.index == (backward ? last->first_index : thread_end(last) - 1));
    ok = ok && (is_edge ? stop_at_edge(debugger, last, backward, error)
                        : stop_at_nearest(debugger, &nearest, error));
    nearest_stop_release(&nearest);
    return ok;
}
