#include "query/engine/relative.h"

#include <inttypes.h>
#include <strings.h>

#include "query/engine/cursor.h"
#include "query/engine/find.h"
#include "query/engine/text.h"

struct step {
    const char *sign; /* what comes before it is the base */
    bool backward, in_time;
    uint64_t amount;
};

static bool parse_step(const char *position, struct step *step)
{
    const char *sign = position + strlen(position);
    while (sign > position && *sign != '+' && *sign != '-')
        sign--;
    *step = (struct step){sign, .backward = *sign == '-'};
    return (*sign == '+' || *sign == '-') &&
           (parse_count(sign + 1, &step->amount) ||
            (step->in_time = parse_duration(sign + 1, &step->amount)));
}

static bool has_base(const char *position, const struct step *step)
{
    return step->sign > position && step->sign[-1] != ':';
}

bool position_is_relative(const char *position)
{
    struct step step;
    if (!position || !parse_step(position, &step))
        return false;
    char *base = text_format("%.*s", (int)(step.sign - position), position);
    bool is_one = !has_base(position, &step) || is_position(base);
    alloc_free(base);
    return is_one;
}

bool position_needs_anchor(const char *position, bool backward)
{
    struct step step;
    return position && parse_step(position, &step) && !has_base(position, &step) &&
           step.backward == backward;
}

static uint64_t moved(uint64_t from, uint64_t least, const struct step *step)
{
    return step->backward ? from - MIN_OF(step->amount, from - least)
                          : from + MIN_OF(step->amount, INT64_MAX);
}

static bool move_by_instructions(struct store *store, const char *base, const char *thread,
                                 const struct step *step, char **absolute, struct error *error)
{
    struct range at;
    if (!position_resolve(store, base, thread, &at, error))
        return false;
    const struct span *span = at.data;
    bool ok = at.count == 1 ||
              fail_usage(error, "counting instructions from %s needs a thread, as in %s:%s", base,
                         span->thread->label, base);
    if (ok)
        *absolute = text_format("%s:%" PRIu64, span->thread->label,
                                moved(span->first, span->thread->first_index, step));
    vec_free(&at);
    return ok;
}

static bool time_of(struct store *store, const struct instant *moment, uint64_t *tsc,
                    struct error *error)
{
    *tsc = moment->kind == INSTANT_END ? store_last_tsc(store) : moment->first_tsc;
    if (moment->kind != INSTANT_INSTRUCTION)
        return true;
    struct cursor cursor = {.scan.store = store};
    const struct traced_instruction *instruction = NULL;
    if (cursor_seek(&cursor, moment->thread, moment->index, false, error) &&
        (instruction = cursor_instruction(&cursor, error)))
        *tsc = instruction->execution.tsc;
    cursor_release(&cursor);
    return instruction;
}

static bool move_by_time(struct store *store, const char *base, const char *thread,
                         const struct step *step, char **absolute, struct error *error)
{
    const char *colon = strrchr(base, ':'), *point = colon ? colon + 1 : base;
    uint64_t ns, tsc;
    if (parse_count(point, &ns) || !parse_duration(point, &ns)) {
        struct instant moment;
        if (!instant_resolve(store, base, thread, &moment, error) ||
            !time_of(store, &moment, &tsc, error))
            return false;
        if ((ns = store_ns(store, tsc)) == UNKNOWN)
            return fail(error, "%s has no time in seconds; count in instructions", base);
    }
    *absolute = text_format("%.*s%" PRIu64 "ns", (int)(point - base), base, moved(ns, 0, step));
    return true;
}

/* The first instruction of the only thread, or the first time of all. */
static char *start_of(struct store *store, const char *thread, const struct step *step,
                      struct error *error)
{
    struct range all;
    if (!range_resolve(store, (struct range_text){.thread = thread}, &all, error))
        return NULL;
    uint64_t tsc = UNKNOWN, index = 0;
    vec_each (span, &all) {
        tsc = MIN_OF(tsc, span->thread->first_tsc);
        index = MAX_OF(index, span->first);
    }
    vec_free(&all);
    return step->in_time && tsc != UNKNOWN ? text_format("%" PRIu64 "tsc", tsc)
                                           : text_format("%" PRIu64, index);
}

static bool move(struct store *store, const char *position, const char *thread, const char *anchor,
                 char **absolute, struct error *error)
{
    struct step step;
    parse_step(position, &step);
    int length = (int)(step.sign - position);
    char *own =
        length && !has_base(position, &step) ? text_format("%.*s", length - 1, position) : NULL;
    thread = own ? own : thread;
    char *base = has_base(position, &step) ? text_format("%.*s", length, position)
                 : anchor                  ? text_copy(anchor)
                 : step.backward           ? text_copy("end")
                                           : start_of(store, thread, &step, error);
    if (base && own && !strchr(base, ':')) {
        char *bare = base;
        base = text_format("%s:%s", own, bare);
        alloc_free(bare);
    }
    bool ok = base && (step.in_time ? move_by_time : move_by_instructions)(store, base, thread,
                                                                           &step, absolute, error);
    alloc_free(base);
    alloc_free(own);
    return ok;
}

static bool find_first(struct store *store, const char *code, const char *thread,
                       const char *anchor, char **absolute, struct error *error)
{
    struct target target = {0};
    struct range range = {0};
    struct finder finder = {0};
    const struct hit *hit;
    bool ok = target_parse(store, code, &target, error) &&
              range_resolve(store, (struct range_text){thread, anchor, NULL}, &range, error) &&
              find_open(&finder, store, &target, &range, false, error) &&
              find_next(&finder, &hit, error) &&
              (hit || fail(error, "%s did not run%s%s", code, anchor ? " at or after " : "",
                           anchor ? anchor : ""));
    if (ok)
        *absolute = text_format("%s:%" PRIu64, hit->thread->label, hit->index);
    find_close(&finder);
    vec_free(&range);
    target_release(&target);
    return ok;
}

bool position_make_absolute(struct store *store, const char *position, const char *thread,
                            const char *anchor, char **absolute, struct error *error)
{
    *absolute = NULL;
    if (position_is_relative(position))
        return move(store, position, thread, anchor, absolute, error);
    const char *plus = position ? strrchr(position, '+') : NULL;
    if (!plus || plus == position || !parse_address(plus + 1, &(uint64_t){0})) {
        *absolute = position ? text_copy(position) : NULL;
        return true;
    }
    /* A scope has two colons. */
    const char *colon = strchr(position, ':');
    char *own = colon && colon[1] != ':' && strcspn(position, "(<[") > (size_t)(colon - position)
                    ? text_format("%.*s", (int)(colon - position), position)
                    : NULL;
    bool ok =
        find_first(store, own ? colon + 1 : position, own ? own : thread, anchor, absolute, error);
    alloc_free(own);
    return ok;
}
