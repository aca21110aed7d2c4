#include "query/analysis/outline/outline.h"

#include "query/analysis/outline/fold.h"
#include "query/analysis/outline/walk.h"
#include "query/engine/calls.h"

struct outline {
    enum outline_layer layer;
    struct outline_reader reader;
    struct walk walk;
    struct fold fold;
    struct part held; /* a block that may repeat */
    uint64_t held_index;
    size_t held_depth;
    bool stopped, failed;
    struct error *error;
};

static void stop(struct outline *outline)
{
    outline->stopped = true;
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

bool outline_range(struct store *store, const struct range *range, enum outline_layer layer,
                   struct outline_reader reader, bool *forgot, struct error *error)
{
    struct outline outline = {layer, reader, .error = error};
    outline.fold.sink = (struct fold_sink){&outline, show_item, show_open_call};
    struct walk_visitor blocks = {&outline, see_block, .interrupt = see_interruption};
    struct walk_visitor patterns = {&outline, see_pattern, see_enter, see_leave, see_interruption};
    bool ok =
        walk_prepare(&outline.walk, store, range, error) &&
        (layer == LAYER_BLOCKS ? walk_run(&outline.walk, range, UNIT_BLOCK, &blocks, error)
                               : walk_run(&outline.walk, range, UNIT_PATTERN, &patterns, error));
    *forgot = outline.fold.clearings;
    fold_release(&outline.fold);
    walk_release(&outline.walk);
    return ok && !outline.failed;
}
