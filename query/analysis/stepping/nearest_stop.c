#include "query/analysis/stepping/nearest_stop.h"

#include "store/errors.h"

struct stop_candidate {
    struct hit_search search; /* for a gap: found, and without a breakpoint; for a kill: zero */
    struct place_order order; /* its stop is no nearer than this */
    bool is_exact;
};

static void add(struct nearest_stop *nearest, struct hit_search search)
{
    const struct thread_row *thread = search.span.thread;
    search.near_tsc = nearest->backward ? thread->last_tsc : thread->first_tsc;
    uint64_t index = nearest->backward ? search.span.end - 1 : search.span.first;
    if (search.span.first < search.span.end)
        vec_push(&nearest->candidates,
                 (struct stop_candidate){
                     search, {order_time(thread, search.near_tsc), {thread, index, 0}}, false});
}

void nearest_stop_add_hits(struct nearest_stop *nearest, struct breakpoint *breakpoint,
                           const struct span *span)
{
    add(nearest, (struct hit_search){breakpoint, *span, .backward = nearest->backward});
}

bool nearest_stop_add_gap(struct nearest_stop *nearest, const struct span *span,
                          struct error *error)
{
    struct store *store = nearest->cursor->scan.store;
    uint64_t gap = UNKNOWN;
    if (span->first < span->end &&
        !(nearest->backward ? last_gap_before(store, span->thread, span->end - 1, &gap, error)
                            : first_gap_after(store, span->thread, span->first, &gap, error)))
        return false;
    uint64_t index = gap - !nearest->backward;
    if (gap != UNKNOWN && span_has(span, index))
        add(nearest,
            (struct hit_search){.span = span_of(span->thread, index, index + 1), .is_found = true});
    return true;
}

void nearest_stop_add_kill(struct nearest_stop *nearest, const struct thread_row *thread,
                           const struct place_order *from)
{
    struct place_order end = {order_time(thread, thread->last_tsc),
                              {thread, thread_end(thread), 0}};
    if (thread->life.recorded && thread->life.exit_tsc != UNKNOWN &&
        place_order_compare(&end, from) == (nearest->backward ? -1 : 1))
        vec_push(&nearest->candidates, (struct stop_candidate){.order = end});
}

static void drop(struct nearest_stop *nearest, struct stop_candidate *candidate)
{
    *candidate = nearest->candidates.data[--nearest->candidates.count];
}

static bool check_kill(struct nearest_stop *nearest, struct stop_candidate *candidate,
                       struct error *error)
{
    struct place last;
    uint64_t interrupted_ip;
    if (!thread_last_place(nearest->cursor, candidate->order.place.thread, &last, &interrupted_ip,
                           error))
        return false;
    candidate->is_exact = true;
    if (interrupted_ip == UNKNOWN)
        drop(nearest, candidate);
    return true;
}

static bool advance(struct nearest_stop *nearest, struct stop_candidate *candidate,
                    struct error *error)
{
    struct hit_search *search = &candidate->search;
    if (!search->is_found && !hit_search_advance(search, error))
        return false;
    struct place place = {search->span.thread,
                          nearest->backward ? search->span.end - 1 : search->span.first, 0};
    candidate->order = (struct place_order){order_time(place.thread, search->near_tsc), place};
    candidate->is_exact = search->is_found;
    if (search->span.first < search->span.end)
        return !search->is_found ||
               place_order_of(nearest->cursor, place, &candidate->order, error);
    drop(nearest, candidate);
    return true;
}

/* Of two at one place, the one that is still to be searched. */
static struct stop_candidate *nearest_candidate(const struct nearest_stop *nearest)
{
    struct stop_candidate *best = NULL;
    vec_each (candidate, &nearest->candidates) {
        int order = best ? place_order_compare(&candidate->order, &best->order) : 0;
        if (!best || (order ? (order > 0) == nearest->backward : !candidate->is_exact))
            best = candidate;
    }
    return best;
}

bool nearest_stop_find(struct nearest_stop *nearest, struct error *error)
{
    struct stop_candidate *best;
    while ((best = nearest_candidate(nearest)) && !best->is_exact)
        if (!(best->search.span.thread ? advance : check_kill)(nearest, best, error))
            return false;
    if (!best)
        return true;
    nearest->place = best->order.place;
    vec_each (candidate, &nearest->candidates) {
        if (place_order_compare(&candidate->order, &best->order))
            continue;
        if (candidate->search.breakpoint)
            vec_push(&nearest->breakpoints, candidate->search.breakpoint);
        else
            nearest->is_gap = candidate->search.is_found;
    }
    if (!nearest->breakpoints.count)
        return true;
    struct place_view view;
    if (!place_describe(nearest->cursor, nearest->place, &view, error))
        return false;
    nearest->place.hidden = breakpoint_hidden_frames(*nearest->breakpoints.data, view.location);
    return true;
}

void nearest_stop_release(struct nearest_stop *nearest)
{
    vec_free(&nearest->candidates);
    vec_free(&nearest->breakpoints);
}
