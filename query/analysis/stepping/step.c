#include "query/analysis/stepping/step.h"

struct walk {
    struct cursor *cursor;
    struct call_finder *calls;
    const struct span *bounds;
    bool backward;
    struct error *error;

    struct frame frame; /* that the step is in */
    size_t depth;

    struct place place;
    enum { IN_FRAME, IN_CALLEE, ELSEWHERE, CUT } where;
    struct frame callee; /* IN_CALLEE: the frame right over the step's */
    const struct traced_instruction *instruction;
    bool passed_call;
};

static bool is_same_text(const char *a, const char *b)
{
    return a == b || (a && b && !strcmp(a, b));
}

static bool is_same_line(const struct source_location *a, const struct source_location *b)
{
    return a->line == b->line && is_same_text(a->file, b->file);
}

/* Whether two lines of one depth are in the same copy of a function. */
static bool is_same_copy(const struct source_location *a, const struct source_location *b)
{
    for (; a != b && a->caller; a = a->caller, b = b->caller)
        if (!is_same_text(a->inlined, b->inlined) || !is_same_line(a->caller, b->caller) ||
            a->caller->call_number != b->caller->call_number)
            return false;
    return true;
}

static unsigned inline_depth(const struct source_location *location)
{
    unsigned depth = 0;
    while (location && (location = location->caller))
        depth++;
    return depth;
}

/* An instruction, as seen from a line of the same real function. */
struct relation {
    const struct source_location *line; /* its line in the innermost function that holds both */
    unsigned hidden;                    /* its inlined frames over that */
    bool is_outside;                    /* of the inlined function that the other line is in */
    bool is_other_line;
};

static struct relation relate(const struct source_location *from, const struct source_location *to)
{
    struct relation relation = {to, 0, !from, !from};
    if (!from || from == to)
        return relation;
    unsigned from_depth = inline_depth(from), to_depth = inline_depth(to);
    while (from_depth != to_depth || !is_same_copy(from, relation.line)) {
        if (from_depth >= to_depth) {
            from = from->caller, from_depth--;
            relation.is_outside = true;
        } else {
            relation.line = relation.line->caller, to_depth--;
            relation.hidden++;
        }
    }
    relation.is_other_line = relation.is_outside || !is_same_line(from, relation.line);
    return relation;
}

static bool has_lines(const struct traced_instruction *instruction)
{
    const struct source_location *const *locations = instruction->detail->locations;
    for (unsigned i = 0; locations && i < instruction->execution.at.block->count; i++)
        if (location_line(locations[i]) != UNKNOWN)
            return true;
    return false;
}

static bool at_line(const struct walk *walk)
{
    return location_line(walk->instruction->location) != UNKNOWN;
}

static bool at_statement(const struct walk *walk)
{
    return at_line(walk) && walk->instruction->location->is_statement;
}

static void take_frame(struct walk *walk, struct call_stack stack)
{
    walk->depth = stack.depth;
    walk->frame = stack.depth ? stack.frames[stack.depth - 1] : (struct frame){0};
    walk->where = IN_FRAME;
}

static bool is_own_frame(const struct walk *walk, const struct frame *frame)
{
    return frame->function == walk->frame.function && frame->entry_index == walk->frame.entry_index;
}

static bool go_to(struct walk *walk, uint64_t index)
{
    const struct span *bounds = walk->bounds;
    bool is_cut = !span_has(bounds, index);
    index = !is_cut ? index : walk->backward ? bounds->first : bounds->end - 1;
    walk->place = (struct place){bounds->thread, index, 0};
    if (!cursor_seek(walk->cursor, bounds->thread, index, walk->backward, walk->error) ||
        !(walk->instruction = cursor_instruction(walk->cursor, walk->error)))
        return false;
    size_t depth;
    const struct frame *top = cursor_top(walk->cursor, &depth);
    walk->where = is_cut ? CUT : ELSEWHERE;
    if (!is_cut && depth == walk->depth && (!top || is_own_frame(walk, top))) {
        walk->where = IN_FRAME;
    } else if (!is_cut && depth > walk->depth) {
        walk->callee = cursor_stack(walk->cursor).frames[walk->depth];
        if (!walk->depth || is_own_frame(walk, &walk->cursor->stack.data[walk->depth - 1]))
            walk->where = IN_CALLEE;
    }
    return true;
}

static bool go_on(struct walk *walk)
{
    return go_to(walk, walk->backward ? walk->place.index - 1 : walk->place.index + 1);
}

/* A stub hands its frame on, so this can lead into another callee. */
static bool pass_callee(struct walk *walk)
{
    uint64_t index = walk->place.index;
    struct call call;
    walk->passed_call = true;
    if (walk->backward)
        return go_to(walk, MIN_OF(walk->callee.entry_index, index) - 1);
    return call_of_frame(walk->calls, walk->place.thread, index, &walk->callee, &call,
                         walk->error) &&
           go_to(walk, MAX_OF(call.end_index, index + 1));
}

static bool pass_callees(struct walk *walk)
{
    while (walk->where == IN_CALLEE)
        if (!pass_callee(walk))
            return false;
    return true;
}

static bool go_on_in_frame(struct walk *walk)
{
    return go_on(walk) && pass_callees(walk);
}

/* The walk has come into another frame. Moves on to its first instruction with a line, and hides
 * the inlined calls that begin there. */
static bool settle(struct walk *walk, bool by_instruction)
{
    struct store *store = walk->cursor->scan.store;
    const struct source_location *call = NULL;
    struct placed_block site = {0};
    if (walk->where != IN_CALLEE &&
        !call_site(store, walk->place.thread, walk->instruction->execution.at.block->function,
                   walk->instruction->ip, &site, walk->error))
        return false;
    if (site.block) {
        const struct block_detail *detail =
            store_block_detail(store, site.module, site.block, walk->error);
        if (!detail)
            return false;
        call = detail->locations ? detail->locations[site.block->count - 1] : NULL;
    }
    bool is_entry = walk->where == IN_CALLEE;
    take_frame(walk, cursor_stack(walk->cursor));
    while (!by_instruction && walk->where == IN_FRAME && !at_line(walk) &&
           has_lines(walk->instruction))
        if (!go_on_in_frame(walk))
            return false;
    const struct source_location *location = walk->instruction->location;
    if (location && walk->where == IN_FRAME && !by_instruction)
        walk->place.hidden = is_entry ? inline_depth(location) : relate(call, location).hidden;
    return true;
}

static bool is_worth_entering(const struct walk *walk)
{
    return !walk->callee.shape.forwards && walk->callee.shape.kind != FRAME_INTERRUPT &&
           walk->callee.entry_index == walk->place.index && has_lines(walk->instruction);
}

static bool step_forward(struct walk *walk, struct step step, const struct source_location *line)
{
    for (;;) {
        if (!go_on(walk))
            return false;
        while (walk->where == IN_CALLEE && !(step.kind == STEP_IN && is_worth_entering(walk)))
            if (!pass_callee(walk))
                return false;
        if (walk->where != IN_FRAME)
            return walk->where == CUT || settle(walk, step.by_instruction);
        if (!at_statement(walk))
            continue;
        struct relation relation = relate(line, walk->instruction->location);
        bool enters = step.kind == STEP_IN && relation.hidden && !relation.is_other_line;
        if (enters || (step.kind == STEP_OUT ? relation.is_outside : relation.is_other_line)) {
            walk->place.hidden = relation.hidden - enters;
            return true;
        }
    }
}

static bool step_out_of_frame(struct walk *walk, struct call_stack stack, bool by_instruction)
{
    take_frame(walk, (struct call_stack){stack.frames, stack.depth - 1});
    walk->callee = stack.frames[stack.depth - 1];
    /* Without a frame under it, whatever follows would pass for a callee. */
    if (!pass_callee(walk) || (walk->depth && !pass_callees(walk)))
        return false;
    return walk->where == CUT || settle(walk, by_instruction);
}

/* From an instruction of a line to its first statement. */
static bool go_to_line_start(struct walk *walk, struct relation line)
{
    struct place start = {walk->place.thread, walk->place.index, line.hidden};
    for (;;) {
        if (!go_on_in_frame(walk))
            return false;
        if (walk->where != IN_FRAME)
            break;
        if (!at_statement(walk))
            continue;
        struct relation relation = relate(line.line, walk->instruction->location);
        if (relation.is_other_line)
            break;
        start = (struct place){start.thread, walk->place.index, relation.hidden};
    }
    walk->place = start;
    walk->where = IN_FRAME;
    return true;
}

static bool step_backward(struct walk *walk, const struct source_location *line)
{
    for (;;) {
        if (!go_on_in_frame(walk))
            return false;
        if (walk->where == CUT || (walk->where == ELSEWHERE && !at_line(walk)))
            return true;
        if (walk->where == ELSEWHERE) {
            take_frame(walk, cursor_stack(walk->cursor));
            return go_to_line_start(walk, relate(NULL, walk->instruction->location));
        }
        if (!at_statement(walk))
            continue;
        /* The start of the same line is worth a stop only as a way into its calls. */
        struct relation relation = relate(line, walk->instruction->location);
        if (relation.is_other_line || relation.hidden || walk->passed_call)
            return go_to_line_start(walk, relation);
    }
}

static bool take_step(struct walk *walk, struct step step)
{
    struct place_view view;
    if (!place_describe(walk->cursor, walk->place, &view, walk->error))
        return false;
    take_frame(walk, view.stack);
    const struct source_location *line = location_line(view.shown) != UNKNOWN ? view.shown : NULL;
    if (step.kind == STEP_OUT && line && line->caller)
        return step_forward(walk, step, line);
    if (step.kind == STEP_OUT)
        return view.stack.depth ? step_out_of_frame(walk, view.stack, step.by_instruction)
                                : go_on(walk);
    if (step.by_instruction)
        return step.kind == STEP_OVER ? go_on_in_frame(walk) : go_on(walk);
    if (!line)
        return step.kind == STEP_IN ? go_on(walk) : go_on_in_frame(walk);
    if (step.kind == STEP_IN && view.shown != view.location) {
        walk->place.hidden--;
        return true;
    }
    return walk->backward ? step_backward(walk, line) : step_forward(walk, step, line);
}

bool step_within(struct cursor *cursor, struct call_finder *calls, struct step step,
                 const struct span *bounds, struct place *place, bool *is_cut, struct error *error)
{
    struct walk walk = {cursor, calls, bounds, step.kind == STEP_BACK, error, .place = *place};
    if (!take_step(&walk, step))
        return false;
    *place = walk.place;
    *is_cut = walk.where == CUT;
    return true;
}
