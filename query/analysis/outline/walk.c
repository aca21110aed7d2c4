#include "query/analysis/outline/walk.h"

static void note_depth(struct walk *walk, size_t depth)
{
    walk->least_depth = MIN_OF(walk->least_depth, depth);
}

static void end_run(struct walk *walk, uint64_t ns)
{
    if (!walk->run.count)
        return;
    struct unit *unit = walk->run.data->unit;
    if (walk->layer == UNIT_PATTERN) {
        /* A pattern has no choices, so its first block and its length identify it. */
        if (!unit->pattern || unit->pattern->part_count != walk->run.count)
            unit->pattern = unit_of(&walk->patterns, UNIT_PATTERN, unit->function, walk->run.data,
                                    walk->run.count,
                                    (struct position){walk->scan.span.thread, walk->run_index});
        unit = unit->pattern;
    }
    walk->run.count = 0;
    struct part part = {unit, 1, walk->run.data->ns, ns};
    walk->visitor->unit(walk->visitor->context, &part, walk->run_index);
}

static void add_site(struct walk *walk, struct site *site, uint64_t index, uint64_t ns)
{
    bool joins = walk->layer == UNIT_PATTERN && walk->previous && sites_join(walk->previous, site);
    for (; site; site = site->rest, joins = false) {
        if (!joins)
            end_run(walk, ns);
        if (!walk->run.count)
            walk->run_index = index;
        vec_push(&walk->run, (struct part){site->block, 1, ns, UNKNOWN});
        index += site->block->instructions;
        walk->previous = site;
    }
}

static void pass_site(struct walk *walk, struct site *site, uint64_t index, uint64_t ns)
{
    if (walk->visitor) {
        add_site(walk, site, index, ns);
        return;
    }
    sites_link(walk->previous, site);
    walk->previous = site;
    note_depth(walk, walk->depth);
    /* An interrupt can return to any instruction, which does not make that the start of a block. */
    site->branched_to |= walk->branched;
    walk->branched = !site_is_cut_short(site) && site->placed.block->class != CLASS_FAR_RETURN;
}

static void release_held(struct walk *walk)
{
    if (walk->held.count)
        pass_site(walk, site_of(&walk->sites, &walk->held.at, walk->held.skip, walk->held.count),
                  walk->held.index, walk->held.ns);
    walk->held.count = 0;
}

/* Whether `at` is the rest of the held block, which a context switch or the like has cut. */
static bool goes_on(const struct walk *walk, const struct placed_block *at)
{
    const struct placed_block *held = &walk->held.at;
    return at->module == held->module && at->ip + at->block->size == held->ip + held->block->size &&
           at->block->count + walk->held.skip + walk->held.count == held->block->count;
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct walk *walk = context;
    unsigned skip = span_skip(&walk->scan.span, index);
    bool whole = count == at->block->count;
    if (walk->held.count && goes_on(walk, at)) {
        walk->held.count += count;
        if (whole)
            release_held(walk);
        return;
    }
    release_held(walk);
    if (likely(whole)) {
        pass_site(walk, site_of(&walk->sites, at, skip, count - skip), index + skip, walk->ns);
        return;
    }
    walk->held.at = *at;
    walk->held.skip = skip;
    walk->held.count = count - skip;
    walk->held.index = index + skip;
    walk->held.ns = walk->ns;
}

static void leave_frame_code(struct walk *walk)
{
    release_held(walk);
    if (walk->visitor)
        end_run(walk, walk->ns);
    else
        sites_link(walk->previous, NULL);
    walk->previous = NULL;
}

static bool is_stub(const struct frame *frame)
{
    return frame->shape.forwards;
}

static void see_enter(void *context, const struct frame *frame)
{
    struct walk *walk = context;
    leave_frame_code(walk);
    if (is_stub(frame))
        return;
    note_depth(walk, walk->depth++);
    if (walk->visitor && walk->visitor->enter)
        walk->visitor->enter(walk->visitor->context, frame);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    struct walk *walk = context;
    leave_frame_code(walk);
    if (is_stub(frame))
        return;
    if (walk->visitor && walk->visitor->leave)
        walk->visitor->leave(walk->visitor->context, frame, call);
    note_depth(walk, --walk->depth);
}

static void interrupt(struct walk *walk, const struct event *gap)
{
    leave_frame_code(walk);
    walk->branched = false;
    if (walk->visitor && walk->visitor->interrupt)
        walk->visitor->interrupt(walk->visitor->context, gap);
}

static void see_event(void *context, const struct event *event)
{
    struct walk *walk = context;
    if (event_is_gap(event->kind) && gap_is_new(&walk->gaps, event))
        interrupt(walk, event);
}

static void see_suspend(void *context)
{
    interrupt(context, NULL);
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)index;
    struct walk *walk = context;
    walk->ns = store_ns(walk->scan.store, tsc);
}

static void see_resume(void *context)
{
    struct walk *walk = context;
    struct call_stack stack = scan_stack(&walk->scan);
    uint64_t index = scan_index(&walk->scan);
    see_time(walk, index, replay_tsc(walk->scan.replay));
    walk->depth = 0;
    for (const struct frame *frame = stack.frames; frame < stack.frames + stack.depth; frame++) {
        if (frame->entered && frame->entry_index == index)
            see_enter(walk, frame);
        else
            walk->depth += !is_stub(frame);
    }
}

bool walk_run(struct walk *walk, const struct range *range, enum unit_kind layer,
              const struct walk_visitor *visitor, struct error *error)
{
    struct replay_observer observer = {walk,      see_execution, see_event,  see_enter,
                                       see_leave, see_suspend,   see_resume, .time = see_time};
    walk->layer = layer;
    walk->visitor = visitor;
    vec_each (span, range) {
        walk->gaps = (struct gaps_seen){0};
        if (!scan_run(&walk->scan, span, &observer, error))
            return false;
        if (walk->scan.stopped)
            break;
    }
    return true;
}

bool walk_prepare(struct walk *walk, struct store *store, const struct range *range,
                  struct error *error)
{
    *walk = (struct walk){{.store = store}, {.store = store}, .least_depth = SIZE_MAX};
    return walk_run(walk, range, UNIT_BLOCK, NULL, error) && sites_cut(&walk->sites, error);
}

void walk_release(struct walk *walk)
{
    scan_release(&walk->scan);
    sites_release(&walk->sites);
    unit_table_clear(&walk->patterns);
    vec_free(&walk->run);
}
