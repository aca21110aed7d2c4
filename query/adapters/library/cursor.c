/* The public cursor, over the one that the questions use. */
#include <inttypes.h>

#include "query/adapters/library/store.h"
#include "query/engine/disassemble.h"
#include "query/engine/gaps.h"
#include "query/engine/stack.h"

_Static_assert((int)TRACEDB_CLASS_PTWRITE == CLASS_COUNT - 1 && (int)TRACEDB_CALL == STEP_CALL,
               "public and internal enums have the same numbers");

struct tracedb_cursor {
    struct pool pool;
    struct cursor cursor;
    struct disassembler *disassembler;
    struct shown_stack stack;
    bool stack_is_current;
    struct buffer message;
    tracedb_instruction instruction;
    tracedb_event event;
    tracedb_frame frame;
};

static void start_over(tracedb_cursor *cursor, struct store *store)
{
    *cursor = (tracedb_cursor){.cursor = {.scan.store = store, .with_stacks = true}};
}

static tracedb_status recover_cursor(tracedb_cursor *cursor)
{
    struct store *store = cursor->cursor.scan.store;
    recover(store, &cursor->pool);
    start_over(cursor, store);
    return TRACEDB_ERROR;
}

/* Begins each function that can read the store. */
#define ENTER(cursor)                                        \
    progress_attend(&(cursor)->cursor.scan.store->progress); \
    ON_OUT_OF_MEMORY (&(cursor)->pool)                       \
    return recover_cursor(cursor)

tracedb_cursor *tracedb_cursor_open(tracedb_store *store)
{
    tracedb_cursor *self = calloc(1, sizeof *self);
    if (self)
        start_over(self, store->store);
    else
        (void)fail_for_memory(&last_error);
    return self;
}

void tracedb_cursor_close(tracedb_cursor *cursor)
{
    if (!cursor)
        return;
    cursor_release(&cursor->cursor);
    disassembler_destroy(cursor->disassembler);
    shown_stack_release(&cursor->stack);
    vec_free(&cursor->message);
    pool_forget(&cursor->pool);
    free(cursor);
}

static tracedb_status lose_place(tracedb_cursor *cursor)
{
    cursor->cursor.thread = NULL;
    return TRACEDB_ERROR;
}

static const struct thread_row *thread_of(const tracedb_cursor *cursor, uint32_t id)
{
    const struct thread_row *thread = store_thread(cursor->cursor.scan.store, id);
    if (!thread)
        error_set(&last_error, ERROR_USAGE, "there is no thread %" PRIu32, id);
    return thread;
}

tracedb_status tracedb_seek(tracedb_cursor *cursor, uint32_t thread, uint64_t index)
{
    ENTER(cursor);
    const struct thread_row *row = thread_of(cursor, thread);
    cursor->stack_is_current = false;
    if (!row ||
        !cursor_seek(&cursor->cursor, row, span_of(row, index, index).first, false, &last_error))
        return lose_place(cursor);
    return cursor_at_end(&cursor->cursor) ? TRACEDB_END : TRACEDB_OK;
}

tracedb_status tracedb_seek_tsc(tracedb_cursor *cursor, uint32_t thread, uint64_t tsc)
{
    ENTER(cursor);
    const struct thread_row *row = thread_of(cursor, thread);
    uint64_t index;
    if (row && row->last_tsc == UNKNOWN) {
        error_set(&last_error, ERROR_FAILED, "thread %s has no times", row->label);
        return lose_place(cursor);
    }
    if (!row || !thread_index_at(cursor->cursor.scan.store, row, tsc, &index, &last_error))
        return lose_place(cursor);
    return tracedb_seek(cursor, thread, index);
}

tracedb_status tracedb_seek_ns(tracedb_cursor *cursor, uint32_t thread, uint64_t ns)
{
    const struct store *store = cursor->cursor.scan.store;
    if (store->clock.mult)
        return tracedb_seek_tsc(cursor, thread, store_tsc(store, ns));
    error_set(&last_error, ERROR_FAILED, "the trace has no clock in nanoseconds");
    return lose_place(cursor);
}

static bool has_place(const tracedb_cursor *cursor)
{
    return cursor->cursor.thread || fail_usage(&last_error, "the cursor is nowhere: seek first");
}

static tracedb_status step(tracedb_cursor *cursor, tracedb_unit unit, bool backward)
{
    ENTER(cursor);
    if (!has_place(cursor))
        return TRACEDB_ERROR;
    if ((unsigned)unit > TRACEDB_CALL) {
        error_set(&last_error, ERROR_USAGE, "%d is no unit to step by", (int)unit);
        return lose_place(cursor);
    }
    cursor->stack_is_current = false;
    int moved = cursor_step(&cursor->cursor, (enum cursor_step)unit, backward, &last_error);
    return moved < 0 ? TRACEDB_ERROR : moved ? TRACEDB_OK : TRACEDB_END;
}

tracedb_status tracedb_next(tracedb_cursor *cursor, tracedb_unit unit)
{
    return step(cursor, unit, false);
}

tracedb_status tracedb_previous(tracedb_cursor *cursor, tracedb_unit unit)
{
    return step(cursor, unit, true);
}

uint32_t tracedb_cursor_thread(const tracedb_cursor *cursor)
{
    return cursor->cursor.thread ? cursor->cursor.thread->id : 0;
}

uint64_t tracedb_cursor_index(const tracedb_cursor *cursor)
{
    return cursor->cursor.thread ? cursor->cursor.index : UNKNOWN;
}

static tracedb_status describe(tracedb_cursor *cursor, const struct traced_instruction **traced)
{
    if (!has_place(cursor))
        return TRACEDB_ERROR;
    if (cursor_at_end(&cursor->cursor))
        return TRACEDB_END;
    *traced = cursor_instruction(&cursor->cursor, &last_error);
    return *traced ? TRACEDB_OK : TRACEDB_ERROR;
}

tracedb_status tracedb_get_instruction(tracedb_cursor *cursor,
                                       const tracedb_instruction **instruction)
{
    ENTER(cursor);
    const struct traced_instruction *traced;
    tracedb_status status = describe(cursor, &traced);
    if (status != TRACEDB_OK)
        return status;
    const struct execution *execution = &traced->execution;
    cursor->instruction = (tracedb_instruction){
        .index = traced->index,
        .ip = traced->ip,
        .tsc = execution->tsc,
        .ns = store_ns(cursor->cursor.scan.store, execution->tsc),
        .size = traced->size,
        .instruction_class = (tracedb_class)traced->class,
        .isa = isa_name(execution->at.block->isa),
        .code = traced->code,
        .function = traced->function.name,
        .module = traced->function.module,
        .function_id = execution->at.block->function,
        .file = location_file(traced->location),
        .line = location_line(traced->location),
        .inlined_function = traced->location ? traced->location->inlined : NULL,
    };
    *instruction = &cursor->instruction;
    return TRACEDB_OK;
}

tracedb_status tracedb_get_disassembly(tracedb_cursor *cursor, const char **text)
{
    ENTER(cursor);
    const struct traced_instruction *traced;
    tracedb_status status = describe(cursor, &traced);
    if (status != TRACEDB_OK)
        return status;
    if (!disassemble(&cursor->disassembler, traced, text, &last_error))
        return TRACEDB_ERROR;
    return *text ? TRACEDB_OK : TRACEDB_END;
}

tracedb_status tracedb_get_event(tracedb_cursor *cursor, size_t number, const tracedb_event **event)
{
    ENTER(cursor);
    if (!has_place(cursor))
        return TRACEDB_ERROR;
    size_t count;
    const struct event *events = cursor_events(&cursor->cursor, &count);
    if (number >= count)
        return TRACEDB_END;
    const struct event *found = &events[number];
    struct store *store = cursor->cursor.scan.store;
    const char *message;
    if (!event_message(store, cursor->cursor.thread, found, &cursor->message, &message,
                       &last_error))
        return TRACEDB_ERROR;
    cursor->event = (tracedb_event){event_name(found->kind),
                                    event_is_gap(found->kind),
                                    found->ip,
                                    found->value,
                                    found->tsc,
                                    store_ns(store, found->tsc),
                                    message};
    *event = &cursor->event;
    return TRACEDB_OK;
}

tracedb_status tracedb_get_frame(tracedb_cursor *cursor, size_t depth, const tracedb_frame **frame)
{
    ENTER(cursor);
    if (!has_place(cursor))
        return TRACEDB_ERROR;
    if (cursor_at_end(&cursor->cursor))
        return TRACEDB_END;
    if (!cursor->stack_is_current && !stack_show(&cursor->cursor, &cursor->stack, &last_error))
        return TRACEDB_ERROR;
    cursor->stack_is_current = true;
    if (depth >= cursor->stack.frames.count)
        return TRACEDB_END;
    const struct shown_frame *shown = &cursor->stack.frames.data[depth];
    cursor->frame = (tracedb_frame){shown->kind,
                                    shown->function.name,
                                    shown->function.module,
                                    shown->function_id,
                                    shown->return_address,
                                    shown->entry_index,
                                    shown->file,
                                    shown->line};
    *frame = &cursor->frame;
    return TRACEDB_OK;
}
