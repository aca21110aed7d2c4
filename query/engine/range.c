#include "query/engine/range.h"

#include <inttypes.h>
#include <strings.h>

#include "query/engine/gaps.h"
#include "query/engine/relative.h"
#include "query/engine/text.h"

enum point_kind { POINT_ABSENT, POINT_INDEX, POINT_END, POINT_NS, POINT_TSC };

struct point {
    const char *text;
    enum point_kind kind;
    uint64_t value;
};

static bool point_is_time(const struct point *point)
{
    return point->kind == POINT_NS || point->kind == POINT_TSC;
}

static bool parse_tsc(const char *text, uint64_t *tsc)
{
    size_t length = strlen(text);
    if (length <= 3 || strcasecmp(text + length - 3, "tsc") != 0)
        return false;
    char *number = text_copy(text);
    number[length - 3] = 0;
    bool parsed = parse_count(number, tsc) || parse_address(number, tsc);
    alloc_free(number);
    return parsed;
}

static bool parse_point(const char *position, struct point *point)
{
    const char *colon = strrchr(position, ':');
    const char *text = colon ? colon + 1 : position;
    *point = (struct point){.text = position};
    if (strcasecmp(text, "end") == 0)
        point->kind = POINT_END;
    else if (parse_count(text, &point->value))
        point->kind = POINT_INDEX;
    else if (parse_duration(text, &point->value))
        point->kind = POINT_NS;
    else if (parse_tsc(text, &point->value))
        point->kind = POINT_TSC;
    /* Values stay clear of UNKNOWN, also when one is added. */
    point->value = MIN_OF(point->value, UNKNOWN - 2);
    return point->kind != POINT_ABSENT && colon != position && !(colon && colon[-1] == ':');
}

bool is_position(const char *text)
{
    struct point point;
    return parse_point(text, &point) || position_is_relative(text);
}

/* By its label, or by its name if that is unique. */
static const struct thread_row *thread_find(const struct store *store, const char *text,
                                            struct error *error)
{
    const struct thread_row *named = NULL;
    size_t matches = 0;
    vec_each (thread, &store->threads) {
        if (strcasecmp(thread->label, text) == 0)
            return thread;
        if (thread->name && strcmp(thread->name, text) == 0) {
            named = thread;
            matches++;
        }
    }
    if (matches == 1)
        return named;
    if (matches)
        error_set(error, ERROR_USAGE,
                  "%zu threads are named '%s'; give one of their IDs, such as %s", matches, text,
                  named->label);
    else
        error_set(error, ERROR_FAILED, "%s has no thread '%s'; `tracedb threads` lists them%s",
                  store->database.path, text,
                  strchr(text, '.') ? ", and `tracedb find` gives the positions of a source line"
                                    : "");
    return NULL;
}

/* Reads a position, which may be NULL. A thread that it names must agree with *thread. */
static bool read_point(const struct store *store, const char *text, struct point *point,
                       const struct thread_row **thread, struct error *error)
{
    *point = (struct point){0};
    if (!text)
        return true;
    if (!parse_point(text, point))
        return fail_usage(
            error,
            "'%s' is not a position: expected [THREAD:]POINT, where POINT is an "
            "index (123456), a time (16.848655151s), a counter value "
            "(1000000123tsc), end, one of those plus or minus an amount (end-50, "
            "+10us), or code (parse+0x10). `tracedb find` gives the positions of a function",
            text);
    const char *colon = strrchr(text, ':');
    if (!colon)
        return true;
    char *label = text_format("%.*s", (int)(colon - text), text);
    const struct thread_row *named = thread_find(store, label, error);
    alloc_free(label);
    if (!named)
        return false;
    if (*thread && *thread != named)
        return fail_usage(error, "position %s is not in thread %s", text, (*thread)->label);
    *thread = named;
    return true;
}

/* Threads that hold nothing but events do not make an index ambiguous. */
static bool find_only_thread(const struct store *store, const struct point *point,
                             const struct thread_row **only, struct error *error)
{
    if (!store->threads.count)
        return fail(error, "%s has no threads", store->database.path);
    size_t running = 0;
    *only = store->threads.data;
    vec_each (thread, &store->threads)
        if (thread->instructions && !running++)
            *only = thread;
    return running <= 1 ||
           fail_usage(error, "the trace has %zu threads, so '%s' needs one, as in %s:%s", running,
                      point->text, (*only)->label, point->text);
}

static bool check_time(const struct store *store, const struct thread_row *only,
                       const struct point *point, struct error *error)
{
    if (!point_is_time(point))
        return true;
    bool timed = false;
    vec_each (thread, &store->threads)
        timed |= (!only || thread == only) && thread->last_tsc != UNKNOWN;
    if (!timed)
        return fail(error, "%s: the %s has no times; give an index", point->text,
                    only ? "thread" : "trace");
    return point->kind == POINT_TSC || store->clock.mult ||
           fail(error, "%s: the trace has no clock in seconds; give an index or a counter value",
                point->text);
}

/* A range's two ends are often in one chunk, so a search for a later time goes on from the last. */
struct time_search {
    struct store *store;
    struct replay *replay;
    uint64_t loaded; /* the chunk's ID, or 0 */
    uint64_t tsc, index;
    uint64_t trace_end;
};

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    struct time_search *search = context;
    if (tsc != UNKNOWN && tsc >= search->tsc && index < search->index) {
        search->index = index;
        replay_pause(search->replay);
    }
}

static bool search_time(struct time_search *search, const struct thread_row *thread, uint64_t tsc,
                        uint64_t *index, struct error *error)
{
    struct chunk_row chunk;
    int found = store_chunk_at_time(search->store, thread->id, tsc, &chunk, error);
    *index = thread_end(thread);
    if (found <= 0)
        return found == 0;
    if (!search->replay)
        search->replay = replay_create(search->store);
    if ((search->loaded != chunk.id || tsc < search->tsc) &&
        !replay_load(search->replay, &chunk, error))
        return false;
    search->loaded = chunk.id;
    search->tsc = tsc;
    search->index = UNKNOWN;
    see_time(search, replay_index(search->replay), replay_tsc(search->replay));
    if (search->index == UNKNOWN &&
        !replay_run(search->replay, UNKNOWN, &(struct replay_observer){search, .time = see_time},
                    error))
        return false;
    *index = span_of(thread, MIN_OF(search->index, replay_index(search->replay)), 0).first;
    return true;
}

bool thread_index_at(struct store *store, const struct thread_row *thread, uint64_t tsc,
                     uint64_t *index, struct error *error)
{
    struct time_search search = {.store = store};
    bool ok = search_time(&search, thread, tsc, index, error);
    replay_destroy(search.replay);
    return ok;
}

/* The first tick at the point's time, or after it. */
static uint64_t point_tsc(const struct store *store, const struct point *point, bool after)
{
    uint64_t value = point->value + after;
    return point->kind == POINT_NS ? store_tsc(store, value) : value;
}

static bool fail_outside(const struct thread_row *thread, const struct point *point,
                         struct error *error)
{
    if (!thread->instructions)
        return fail(error, "thread %s has no instructions", thread->label);
    return fail(error, "%s is outside thread %s, which has instructions %" PRIu64 " to %" PRIu64,
                point->text, thread->label, thread->first_index, thread_end(thread) - 1);
}

static bool add_span(struct time_search *search, const struct thread_row *thread,
                     const struct point *from, const struct point *to, struct range *range,
                     struct error *error)
{
    const struct store *store = search->store;
    uint64_t first = 0, end = UNKNOWN, from_tsc = UNKNOWN, to_tsc = UNKNOWN;
    if (point_is_time(from)) {
        from_tsc = point_tsc(store, from, false);
        /* A thread that never runs again still spends the window somewhere. */
        bool waits = thread->life.recorded && thread->instructions &&
                     from_tsc <= MIN_OF(thread->life.exit_tsc, search->trace_end);
        if (thread->last_tsc == UNKNOWN || (thread->last_tsc < from_tsc && !waits))
            return true;
        if (!search_time(search, thread, from_tsc, &first, error))
            return false;
    } else if (from->kind == POINT_END) {
        first = thread_end(thread) - (thread->instructions > 0);
    } else if (from->kind == POINT_INDEX) {
        first = from->value;
        if (first > thread_end(thread)) /* the end itself is where the last events are */
            return fail_outside(thread, from, error);
    }
    if (point_is_time(to)) {
        uint64_t after = point_tsc(store, to, true);
        if (thread->first_tsc >= after)
            return true;
        to_tsc = after - 1;
        if (!search_time(search, thread, after, &end, error))
            return false;
    } else if (to->kind == POINT_INDEX) {
        end = to->value + 1;
        if (end <= thread->first_index)
            return fail_outside(thread, to, error);
    }
    struct span span = span_of(thread, first, end);
    span.from_tsc = from_tsc;
    span.to_tsc = to_tsc;
    if (first <= end)
        vec_push(range, span);
    return true;
}

static bool resolve_range(struct store *store, struct range_text text, struct range *range,
                          struct error *error)
{
    *range = (struct range){0};
    const struct thread_row *only = NULL;
    struct point from, to;
    if ((text.thread && !(only = thread_find(store, text.thread, error))) ||
        !read_point(store, text.from, &from, &only, error) ||
        !read_point(store, text.to, &to, &only, error))
        return false;
    const struct point *index = from.kind == POINT_INDEX ? &from : &to;
    if (!only && index->kind == POINT_INDEX && !find_only_thread(store, index, &only, error))
        return false;
    if (from.kind == to.kind && from.value > to.value)
        return fail_usage(error, "the range's start, %s, is after its end, %s", text.from, text.to);
    if (!check_time(store, only, &from, error) || !check_time(store, only, &to, error))
        return false;
    vec_reserve(range, 0); /* even an empty one has an address to count from */

    struct time_search search = {.store = store, .trace_end = store_last_tsc(store)};
    bool ok = true;
    vec_each (thread, &store->threads)
        if (ok && (!only || thread == only))
            ok = add_span(&search, thread, &from, &to, range, error);
    replay_destroy(search.replay);
    if (!ok)
        vec_free(range);
    return ok;
}

bool range_resolve(struct store *store, struct range_text text, struct range *range,
                   struct error *error)
{
    *range = (struct range){0};
    char *from = NULL, *to = NULL;
    bool ok = position_needs_anchor(text.from, true) && !position_needs_anchor(text.to, false)
                  ? position_make_absolute(store, text.to, text.thread, NULL, &to, error) &&
                        position_make_absolute(store, text.from, text.thread, to, &from, error)
                  : position_make_absolute(store, text.from, text.thread, NULL, &from, error) &&
                        position_make_absolute(store, text.to, text.thread,
                                               position_needs_anchor(text.to, true) ? NULL : from,
                                               &to, error);
    ok = ok && resolve_range(store, (struct range_text){text.thread, from, to}, range, error);
    alloc_free(from);
    alloc_free(to);
    return ok;
}

/* `errors` prints a position one past the last instruction for a gap that ends a thread, such as a
 * crash's jump into nowhere. It stands for the instruction before it. */
static bool check_instruction(struct store *store, const struct thread_row *thread,
                              struct point *point, struct error *error)
{
    uint64_t index = point->kind == POINT_END ? thread->first_index : point->value;
    if (index - thread->first_index < thread->instructions)
        return true;
    if (!thread->instructions || index != thread_end(thread))
        return fail_outside(thread, point, error);
    struct span end = span_of(thread, index, index);
    struct gap_summary gaps;
    if (!range_gap_summary(store, &(struct range){&end, 1, 1}, &gaps, error))
        return false;
    point->text = gaps.count ? "end" : point->text;
    return gaps.count || fail_outside(thread, point, error);
}

static bool resolve_position(struct store *store, const char *position, const char *thread,
                             struct range *range, struct error *error)
{
    *range = (struct range){0};
    const struct thread_row *only = NULL;
    struct point point;
    if ((thread && !(only = thread_find(store, thread, error))) ||
        !read_point(store, position, &point, &only, error) ||
        (!only && !point_is_time(&point) && !find_only_thread(store, &point, &only, error)))
        return false;
    if ((!point_is_time(&point) && !check_instruction(store, only, &point, error)) ||
        !range_resolve(store, (struct range_text){only ? only->label : NULL, point.text, NULL},
                       range, error))
        return false;

    size_t kept = 0;
    vec_each (span, range)
        if (span->first < span->end)
            range->data[kept++] = span_of(span->thread, span->first, span->first + 1);
    range->count = kept;
    if (kept)
        return true;
    vec_free(range);
    return fail(error, "no instruction ran at or after %s", position);
}

bool position_resolve(struct store *store, const char *position, const char *thread,
                      struct range *range, struct error *error)
{
    *range = (struct range){0};
    char *absolute;
    bool ok = position_make_absolute(store, position, thread, NULL, &absolute, error) &&
              resolve_position(store, absolute, thread, range, error);
    alloc_free(absolute);
    return ok;
}

static bool resolve_instant(struct store *store, const char *position, const char *thread,
                            struct instant *moment, struct error *error)
{
    *moment = (struct instant){0};
    struct point point;
    if ((thread && !(moment->thread = thread_find(store, thread, error))) ||
        !read_point(store, position, &point, &moment->thread, error) ||
        !check_time(store, moment->thread, &point, error))
        return false;
    if (point_is_time(&point)) {
        moment->kind = INSTANT_TIME;
        moment->first_tsc = point_tsc(store, &point, false);
        moment->last_tsc = MAX_OF(point_tsc(store, &point, true), 1) - 1;
        return moment->first_tsc <= store_last_tsc(store) ||
               fail(error, "no instruction ran at or after %s", position);
    }
    const struct thread_row *only;
    if (point.kind == POINT_END && !moment->thread && store->threads.count &&
        !find_only_thread(store, &point, &only, error)) {
        moment->kind = INSTANT_END;
        return true;
    }
    struct range at;
    if (!position_resolve(store, position, thread, &at, error))
        return false;
    *moment = (struct instant){at.data->thread, INSTANT_INSTRUCTION, .index = at.data->first};
    vec_free(&at);
    return true;
}

bool instant_resolve(struct store *store, const char *position, const char *thread,
                     struct instant *moment, struct error *error)
{
    char *absolute;
    bool ok = position_make_absolute(store, position, thread, NULL, &absolute, error) &&
              resolve_instant(store, absolute, thread, moment, error);
    alloc_free(absolute);
    return ok;
}

uint64_t store_last_tsc(const struct store *store)
{
    uint64_t last = 0;
    vec_each (thread, &store->threads)
        last = thread->last_tsc == UNKNOWN ? last : MAX_OF(last, thread->last_tsc);
    return last;
}

bool range_is_whole(const struct store *store, const struct range *range)
{
    vec_each (span, range)
        if (!span_is_whole(span))
            return false;
    return range->count == store->threads.count;
}
