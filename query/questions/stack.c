#include <inttypes.h>

#include "query/engine/stack.h"
#include "query/engine/text.h"
#include "query/engine/thread_state.h"
#include "query/questions/listing.h"

static const struct column columns[] = {
    POSITION_COLUMNS,
    {"depth", COLUMN_INTEGER, IN_ALL},
    {"kind", COLUMN_TEXT, IN_ALL},
    {"return_address", COLUMN_INTEGER, IN_ALL},
    {"entry_index", COLUMN_INTEGER, IN_ALL},
    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_DATA},
    {"module", COLUMN_TEXT, IN_TABLE},
    {"source", COLUMN_TEXT, IN_TABLE},
    {"file", COLUMN_TEXT, IN_DATA},
    {"line", COLUMN_INTEGER, IN_DATA},
    {"exception", COLUMN_TEXT, IF_KNOWN},
};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static void give_stack(struct inquiry *inquiry, const struct span *place,
                       const struct shown_stack *stack, uint64_t gap)
{
    struct buffer source = {0};
    for (size_t depth = 0; depth < stack->frames.count; depth++) {
        const struct shown_frame *frame = &stack->frames.data[depth];
        ANSWER_ROW(inquiry, POSITION_CELLS(place->thread, place->first), cell_number(depth),
                   cell_text(frame->kind), cell_address(frame->return_address),
                   cell_number(frame->entry_index), cell_function(frame->function.name),
                   cell_text(frame->function.module), cell_module(frame->function.module),
                   cell_source(&source, frame->file, frame->line), cell_text(frame->file),
                   cell_number(frame->line),
                   cell_text(*frame->exception.text ? frame->exception.text : NULL));
    }
    vec_free(&source);
    if (gap != UNKNOWN)
        answer_notice(inquiry,
                      "there is a gap at %s:%" PRIu64
                      ", so frames entered in or before it may be missing",
                      place->thread->label, gap);
}

static bool show_thread(struct inquiry *inquiry, struct cursor *cursor, struct shown_stack *stack,
                        const struct thread_row *thread, const struct instant *moment,
                        struct error *error)
{
    struct thread_state state;
    if (!thread_state_at(cursor, thread, moment, &state, error))
        return false;
    if (state.index == UNKNOWN) {
        if (moment->thread)
            answer_notice(inquiry, "thread %s has no stack then: %s", thread->label,
                          state.activity == THREAD_ENDED ? "it had ended" : "it had not run yet");
        return true;
    }
    uint64_t gap;
    if (!last_gap_before(cursor->scan.store, thread, state.index, &gap, error) ||
        !cursor_seek(cursor, thread, state.index, true, error) || !stack_show(cursor, stack, error))
        return false;
    struct span place = span_of(thread, state.index, state.index + 1);
    give_stack(inquiry, &place, stack, gap);
    if (moment->kind == INSTANT_TIME &&
        (state.activity == THREAD_IN_GAP || state.activity == THREAD_UNKNOWN))
        answer_notice(inquiry,
                      "the trace does not show thread %s then; this is its last stack before",
                      thread->label);
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct instant moment;
    if (!instant_resolve(inquiry->store, option_text(inquiry, "position"),
                         option_text(inquiry, "thread"), &moment, error))
        return false;
    answer_begin(inquiry, shapes);
    struct cursor cursor = {.scan.store = inquiry->store, .with_stacks = true};
    struct shown_stack stack = {0};
    bool ok = true;
    vec_each (thread, &inquiry->store->threads)
        if (ok && !inquiry->stopped && (!moment.thread || thread == moment.thread))
            ok = show_thread(inquiry, &cursor, &stack, thread, &moment, error);
    shown_stack_release(&stack);
    cursor_release(&cursor);
    return ok;
}

const struct question stack_question = {
    .name = "stack",
    .table = "stack_at",
    .summary = "show the call stack at a position",
    .description =
        "Show the call stack at an instruction, innermost frame first. A frame is a call, a tail "
        "call over its caller, an interrupt, an inlined function, or the root: the outermost that "
        "the trace shows.\n"
        "A time or `end` without a thread covers all threads. One that is not running then is "
        "shown "
        "where it stopped.",
    .examples = "tracedb stack app.tracedb 4711:250000\n"
                "tracedb stack app.tracedb end",
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"position", OPTION_TEXT, "POSITION", "an instruction, a time or end", OPERAND},
            {"thread", OPTION_TEXT, "THREAD", "the thread, if POSITION names none", 0},
            {0},
        },
    .run = run,
};
