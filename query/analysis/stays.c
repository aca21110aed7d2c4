#include "query/analysis/stays.h"

#include "query/engine/gaps.h"
#include "store/addresses.h"

struct lister {
    struct turns *turns;
    struct stay_reader reader;
    bool stopped;
    /* In the trace's order, a line and then what ran without one. Either can be empty. */
    struct stay line, rest;
    bool rest_is_stub;
    size_t rest_deepest;
};

static void give(struct lister *lister, struct stay *stay)
{
    if (stay->instructions || stay->is_event)
        lister->stopped = lister->stopped || !lister->reader.visit(lister->reader.context, stay);
    *stay = (struct stay){0};
}

static void extend(struct stay *stay, const struct stay *more)
{
    if (!stay->instructions) {
        *stay = *more;
        return;
    }
    stay->instructions += more->instructions;
    if (more->index < stay->index) {
        stay->index = more->index;
        stay->tsc = more->tsc;
    }
}

static bool is_same_frame(const struct stay *a, const struct stay *b)
{
    return a->instructions && b->instructions && a->depth == b->depth && a->function == b->function;
}

static bool is_same_line(const struct source_location *a, const struct source_location *b)
{
    for (; a && b && a != b; a = a->caller, b = b->caller)
        if (a->line != b->line || strcmp(a->file, b->file) != 0)
            return false;
    return a == b;
}

/* Whether what has no line is only a piece of this line's frame. */
static bool takes_rest(const struct lister *lister, const struct stay *line)
{
    return is_same_frame(line, &lister->rest) && lister->rest_deepest == line->depth;
}

static void flush(struct lister *lister)
{
    if (!lister->turns->reverse && takes_rest(lister, &lister->line)) {
        extend(&lister->line, &lister->rest);
        lister->rest.instructions = 0;
    }
    give(lister, &lister->line);
    give(lister, &lister->rest);
}

static void add_without_line(struct lister *lister, const struct stay *one, bool is_stub)
{
    struct stay *rest = &lister->rest;
    bool is_first = !rest->instructions;
    bool is_outer =
        one->depth < rest->depth || (one->depth == rest->depth && lister->turns->reverse);
    extend(rest, one);
    if (is_first || (lister->rest_is_stub != is_stub ? !is_stub : is_outer)) {
        rest->depth = one->depth;
        rest->function = one->function;
        lister->rest_is_stub = is_stub;
    }
    lister->rest_deepest = is_first ? one->depth : MAX_OF(lister->rest_deepest, one->depth);
}

static void add_line(struct lister *lister, struct stay one)
{
    struct stay *line = &lister->line, *earlier = lister->turns->reverse ? &one : line;
    if (takes_rest(lister, earlier)) {
        extend(earlier, &lister->rest);
        lister->rest.instructions = 0;
    }
    if (lister->rest.instructions || !is_same_frame(line, &one) ||
        !is_same_line(line->location, one.location))
        flush(lister);
    extend(line, &one);
}

static bool add_instruction(struct lister *lister, struct turn *turn, struct error *error)
{
    if (!turn_has_instruction(turn))
        return true;
    const struct traced_instruction *instruction = cursor_instruction(&turn->cursor, error);
    if (!instruction)
        return false;
    const struct block *block = instruction->execution.at.block;
    size_t frames;
    cursor_top(&turn->cursor, &frames);
    struct stay one = {turn->span->thread,         instruction->index,
                       instruction->execution.tsc, 1,
                       frames - (frames > 0),      .function = block->function};
    if (location_line(instruction->location) == UNKNOWN) {
        add_without_line(lister, &one, role_forwards(block->role));
    } else {
        one.location = instruction->location;
        add_line(lister, one);
    }
    return true;
}

static bool place_interrupt(const struct turn *turn, uint64_t ip, struct stay *stay,
                            struct error *error)
{
    struct traced_instruction instruction;
    int found =
        instruction_at(turn->cursor.scan.store, ip, turn->span->thread, &instruction, error);
    if (found > 0) {
        stay->function = instruction.execution.at.block->function;
        stay->location = instruction.location;
    }
    return found >= 0;
}

static bool add_events(struct lister *lister, const struct turn *turn, struct error *error)
{
    size_t count;
    const struct event *events = cursor_events(&turn->cursor, &count);
    struct gaps_seen seen = {0};
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[lister->turns->reverse ? count - 1 - i : i];
        bool is_fatal = event->kind == EVENT_INTERRUPT && cursor_at_end(&turn->cursor);
        if (!span_has_event(turn->span, event) ||
            !(is_fatal || (event_is_gap(event->kind) && gap_is_new(&seen, event))))
            continue;
        struct stay stay = {turn->span->thread, event->index, event->tsc, .is_event = true,
                            .event = event->kind};
        if (is_fatal && !place_interrupt(turn, event->ip, &stay, error))
            return false;
        flush(lister);
        give(lister, &stay);
    }
    return true;
}

bool stays_list(struct turns *turns, struct stay_reader reader, struct turn **last,
                struct error *error)
{
    struct lister lister = {turns, .reader = reader};
    while (!lister.stopped) {
        if (!turns_next(turns, last, error))
            return false;
        struct turn *turn = *last;
        if (!turn)
            break;
        for (int goes_on = 1; goes_on && !lister.stopped;) {
            bool ok =
                turns->reverse
                    ? add_instruction(&lister, turn, error) && add_events(&lister, turn, error)
                    : add_events(&lister, turn, error) && add_instruction(&lister, turn, error);
            if (!ok || (goes_on = turns_step(turns, turn, error)) < 0)
                return false;
        }
        flush(&lister);
    }
    return true;
}
