#include "query/analysis/outline/outline.h"

#include "query/analysis/outline/fold.h"
#include "query/analysis/outline/walk.h"
#include "query/engine/calls.h"

enum { SHORTEST_START = 1 << 24, START_GROWTH = 8 };

struct outline {
    enum outline_layer layer;
    struct outline_reader reader;
    struct walk walk;
    struct fold fold;
    struct part held; /* a block that may repeat */
    uint64_t held_index;
    size_t held_depth;
    bool stopped, failed;
    bool stopped_early; /* before the end of a span */
    struct error *error;
};

static void stop(struct outline *outline)
{
    outline->stopped = true;
    outline->stopped_early = outline->walk.scan.phase != SCAN_AFTER;
    scan_stop(&outline->walk.scan);
}

static void emit(struct outline *outline, struct outline_line line, uint64_t index, size_t depth)
{
    line.place = (struct position){outline->walk.scan.span.thread, index};
    line.depth = depth - MIN_OF(depth, outline->walk.least_depth);
    if (!outline->stopped && !outline->reader.line(outline->reader.context, &line))
        stop(outline);
}

/* Each unit is spelled out once, and a call in a loop not at all. */
static bool opens(const struct unit *unit, bool in_loop)
{
    return !unit->shown.thread &&
           (unit->kind == UNIT_LOOP || (unit->kind == UNIT_CALL && !in_loop));
}

static void show(struct outline *outline, const struct part *part, uint64_t index, size_t depth,
                 bool in_loop)
{
    struct unit *unit = part->unit;
    if (outline->stopped || (outline->layer == LAYER_CALLS && !unit->has_calls))
        return;
    bool open = opens(unit, in_loop);
    emit(outline,
         (struct outline_line){LINE_ITEM, .function = unit->function,
                               .instructions = part_instructions(part), .ns = part->ns,
                               .duration_ns = part_duration(part), .unit = unit,
                               .repeat = part->repeat, .open = open, .in_loop = in_loop},
         index, depth);
    if (!open)
        return;
    unit->shown = (struct position){outline->walk.scan.span.thread, index};
    bool timed = unit->first.thread == unit->shown.thread && unit->first.index == index;
    for (size_t i = 0; i < unit->part_count; i++) {
        struct part inner = unit->parts[i];
        if (!timed)
            inner.ns = UNKNOWN;
        show(outline, &inner, index, depth + 1, in_loop || unit->kind == UNIT_LOOP);
        index += part_instructions(&inner);
    }
}

static void show_item(void *context, const struct part *part, uint64_t index, size_t depth)
{
    show(context, part, index, depth, false);
}

static void show_open_call(void *context, const struct open_call *call)
{
    emit(context,
         (struct outline_line){LINE_ENTER, .function = call->function, .instructions = UNKNOWN,
                               .ns = call->ns, .duration_ns = UNKNOWN},
         call->index, call->depth - 1);
}

static void show_held_block(struct outline *outline)
{
    if (outline->held.unit)
        show_item(outline, &outline->held, outline->held_index, outline->held_depth);
    outline->held.unit = NULL;
}

static void see_block(void *context, const struct part *part, uint64_t index)
{
    struct outline *outline = context;
    if (outline->held.unit == part->unit && outline->held_depth == outline->walk.depth) {
        outline->held.repeat++;
        outline->held.end_ns = part->end_ns;
        return;
    }
    show_held_block(outline);
    outline->held = *part;
    outline->held_index = index;
    outline->held_depth = outline->walk.depth;
}

static void see_pattern(void *context, const struct part *part, uint64_t index)
{
    struct outline *outline = context;
    outline->fold.thread = outline->walk.scan.span.thread;
    fold_add(&outline->fold, part, index, outline->walk.depth);
}

static void see_enter(void *context, const struct frame *frame)
{
    struct outline *outline = context;
    if (frame->entered)
        fold_enter(&outline->fold, frame->function, frame->entry_index, outline->walk.ns,
                   outline->walk.depth);
    else
        fold_flush(&outline->fold);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct outline *outline = context;
    struct scan *scan = &outline->walk.scan;
    struct call stored;
    if (fold_leave(&outline->fold, outline->walk.ns) || outline->stopped)
        return;
    if (!call && !store_frame_call(scan->store, frame->row, &stored, outline->error)) {
        outline->failed = true;
        stop(outline);
        return;
    }
    call = call ? call : &stored;
    emit(outline,
         (struct outline_line){
             LINE_RETURN, .function = frame->function,
             .instructions = call->complete ? call->instructions : UNKNOWN, .ns = outline->walk.ns,
             .duration_ns = call->complete ? call_times(scan->store, call).duration_ns : UNKNOWN},
         MAX_OF(scan_index(scan), scan->span.first + 1) - 1, outline->walk.depth - 1);
}

static void see_interruption(void *context, const struct event *gap)
{
    struct outline *outline = context;
    show_held_block(outline);
    fold_flush(&outline->fold);
    if (gap)
        emit(outline,
             (struct outline_line){LINE_GAP, .instructions = UNKNOWN,
                                   .ns = store_ns(outline->walk.scan.store, gap->tsc),
                                   .duration_ns = UNKNOWN, .gap = gap},
             gap->index, 0);
}

/* Takes the layer, the reader and the error from `outline`. */
static bool run(struct outline *outline, struct store *store, const struct range *range,
                bool *forgot)
{
    outline->fold.sink = (struct fold_sink){outline, show_item, show_open_call};
    struct walk_visitor blocks = {outline, see_block, .interrupt = see_interruption};
    struct walk_visitor patterns = {outline, see_pattern, see_enter, see_leave, see_interruption};
    struct walk *walk = &outline->walk;
    bool ok = walk_prepare(walk, store, range, outline->error) &&
              (outline->layer == LAYER_BLOCKS
                   ? walk_run(walk, range, UNIT_BLOCK, &blocks, outline->error)
                   : walk_run(walk, range, UNIT_PATTERN, &patterns, outline->error));
    *forgot = outline->fold.clearings;
    fold_release(&outline->fold);
    walk_release(walk);
    return ok && !outline->failed;
}

static bool outline_range(struct store *store, const struct range *range, enum outline_layer layer,
                          struct outline_reader reader, bool *forgot, struct error *error)
{
    return run(&(struct outline){layer, reader, .error = error}, store, range, forgot);
}

static void take_start(const struct range *range, uint64_t instructions, struct range *start)
{
    start->count = 0;
    for (const struct span *span = range->data; instructions; span++) {
        uint64_t taken = MIN_OF(instructions, span->end - span->first);
        vec_push(start, *span);
        vec_last(start)->end = span->first + taken;
        instructions -= taken;
    }
}

static bool count_down(void *context, const struct outline_line *line)
{
    (void)line;
    uint64_t *lines = context;
    return (*lines)--;
}

/* A start will do if the lines are final before its end is seen, which then has cut none short. */
bool outline_start(struct store *store, const struct range *range, enum outline_layer layer,
                   uint64_t lines, struct outline_reader reader, bool *forgot, struct error *error)
{
    uint64_t all = range_instructions(range);
    struct range start = {0};
    bool ok = true, will_do = false;
    for (uint64_t size = SHORTEST_START;
         ok && !will_do && size <= all / START_GROWTH && lines < all; size *= START_GROWTH) {
        uint64_t lines_left = lines;
        struct outline trial = {layer, {&lines_left, count_down}, .error = error};
        take_start(range, size, &start);
        ok = run(&trial, store, &start, forgot);
        will_do = trial.stopped &&
                  (trial.stopped_early || trial.walk.scan.span.thread != vec_last(&start)->thread);
    }
    ok = ok && outline_range(store, will_do ? &start : range, layer, reader, forgot, error);
    vec_free(&start);
    return ok;
}
