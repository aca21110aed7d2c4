#include "query/export/change_log.h"

/* More than enough for most pieces, whose log then never moves. */
enum { INSTRUCTIONS_FOR_A_CHANGE = 8 };

struct logger {
    struct change_log *log;
    uint64_t first_cut, last_cut; /* UNKNOWN at an end of the whole span */
    uint64_t max_depth, depth;
    uint64_t index; /* of the last change */
};

static inline struct change change_of(unsigned kind, uint64_t advance, uint32_t function,
                                      unsigned frame_kind)
{
    return (struct change){function, advance & ((1U << ADVANCE_BITS) - 1), frame_kind & 7,
                           kind & 3};
}

static void add_rare(struct logger *logger, struct rare_change change)
{
    vec_push(&logger->log->changes, (struct change){.kind = CHANGE_RARE});
    vec_push(&logger->log->rare, change);
    logger->index = change.index;
}

static void add_open(struct logger *logger, const struct call_part *part)
{
    uint64_t advance = part->index - logger->index;
    if (part->entry_index != part->index || advance >> ADVANCE_BITS) {
        add_rare(logger, (struct rare_change){RARE_OPEN, part->index, .part = *part});
        return;
    }
    vec_push(&logger->log->changes, change_of(CHANGE_ENTER, advance, part->function, part->kind));
    logger->index = part->index;
}

static void see_open(void *context, const struct call_part *part)
{
    struct logger *logger = context;
    logger->depth++;
    if (part->index == logger->first_cut)
        return;
    if (part->depth < logger->max_depth)
        add_open(logger, part);
    else
        logger->log->too_deep++;
}

static void see_close(void *context, const struct call_part *part)
{
    struct logger *logger = context;
    uint64_t index = part->index + part->total.instructions, advance = index - logger->index;
    if (--logger->depth >= logger->max_depth || index == logger->last_cut)
        return;
    if (part->completes && !(advance >> ADVANCE_BITS))
        vec_push(&logger->log->changes, change_of(CHANGE_RETURN, advance, 0, 0));
    else
        add_rare(logger, (struct rare_change){RARE_CLOSE, index, .part = *part});
    logger->index = index;
}

static void see_event(void *context, const struct event *event)
{
    if (event_is_gap(event->kind) || event->kind == EVENT_SWITCH_OUT ||
        event->kind == EVENT_SWITCH_IN)
        add_rare(context, (struct rare_change){RARE_EVENT, event->index, .event = *event});
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    struct logger *logger = context;
    struct change_log *log = logger->log;
    if ((batch->end - logger->index) >> ADVANCE_BITS)
        add_rare(logger, (struct rare_change){RARE_ADVANCE, .index = batch->first});
    vec_reserve(&log->changes, batch->count);
    struct change *next = log->changes.data + log->changes.count;
    uint64_t index = logger->index, depth = logger->depth, too_deep = 0;
    /* With no branch on the kind of step, which is hard to predict. */
    for (const struct replay_step *step = batch->steps, *end = step + batch->count; step < end;
         step++) {
        bool enters = step->kind == BATCH_ENTER, leaves = step->kind == BATCH_LEAVE;
        depth -= leaves;
        bool is_shown = depth < logger->max_depth, is_logged = is_shown & (enters | leaves);
        too_deep += enters & !is_shown;
        depth += enters;
        *next = change_of(leaves ? CHANGE_RETURN : CHANGE_ENTER, step->index - index,
                          step->function, step->frame_kind);
        next += is_logged;
        index = is_logged ? step->index : index;
    }
    log->changes.count = (size_t)(next - log->changes.data);
    log->too_deep += too_deep;
    logger->index = index;
    logger->depth = depth;
}

bool change_log_add(struct change_log *log, struct scan *scan, const struct span *span,
                    const struct span *whole, uint64_t max_depth, struct error *error)
{
    struct logger logger = {log, span->first > whole->first ? span->first : UNKNOWN,
                            span->end < whole->end ? span->end : UNKNOWN, .max_depth = max_depth};
    vec_reserve(&log->changes, MIN_OF(span->end - span->first, MAX_CHUNK_INSTRUCTIONS) /
                                   INSTRUCTIONS_FOR_A_CHANGE);
    add_rare(&logger,
             (struct rare_change){logger.first_cut == UNKNOWN ? RARE_SPAN_START : RARE_ADVANCE,
                                  span->first, .span = whole});
    struct part_observer observer = {&logger, see_open, see_close, see_event, .batch = see_batch};
    if (!parts_of_span(scan, span, &observer, error))
        return false;
    if (logger.last_cut == UNKNOWN)
        add_rare(&logger, (struct rare_change){RARE_SPAN_END, .index = span->end});
    return true;
}

void change_log_release(struct change_log *log)
{
    vec_free(&log->changes);
    vec_free(&log->rare);
}
