/* The public interface, over the same cursor that the commands use. */
#include <inttypes.h>

#include "query/engine/disassemble.h"
#include "query/engine/gaps.h"
#include "query/engine/stack.h"
#include "query/tracedb.h"
#include "store/notes.h"

_Static_assert((int)TRACEDB_CLASS_PTWRITE == CLASS_COUNT - 1 && (int)TRACEDB_CALL == STEP_CALL,
               "public and internal enums have the same numbers");

struct tracedb_store {
    struct store *store;
    vec(tracedb_thread) threads;
};

struct tracedb_cursor {
    struct cursor cursor;
    struct disassembler *disassembler;
    struct shown_stack stack;
    bool stack_is_current;
    struct buffer message;
    tracedb_instruction instruction;
    tracedb_event event;
    tracedb_frame frame;
};

static _Thread_local struct error last_error;

const char *tracedb_version(void)
{
    return TRACEDB_VERSION;
}

const char *tracedb_error(void)
{
    return last_error.message;
}

tracedb_store *tracedb_open(const char *path)
{
    struct store *store = store_open(path, &last_error);
    if (!store || !store_allow_new_notes(store, &last_error)) {
        store_close(store);
        return NULL;
    }
    tracedb_store *self = alloc_zeroed(1, sizeof *self);
    self->store = store;
    vec_each (row, &store->threads)
        vec_push(&self->threads,
                 (tracedb_thread){row->id, row->label, row->name, row->pid, row->tid,
                                  row->first_index, row->instructions, row->first_tsc,
                                  row->last_tsc, store_ns(store, row->first_tsc),
                                  store_ns(store, row->last_tsc)});
    return self;
}

void tracedb_close(tracedb_store *store)
{
    if (!store)
        return;
    store_close(store->store);
    vec_free(&store->threads);
    alloc_free(store);
}

bool tracedb_finished(const tracedb_store *store)
{
    return store->store->finished;
}

uint32_t tracedb_thread_count(const tracedb_store *store)
{
    return (uint32_t)store->threads.count;
}

const tracedb_thread *tracedb_get_thread(const tracedb_store *store, uint32_t id)
{
    return id && id <= store->threads.count ? &store->threads.data[id - 1] : NULL;
}

tracedb_cursor *tracedb_cursor_open(tracedb_store *store)
{
    tracedb_cursor *self = alloc_zeroed(1, sizeof *self);
    self->cursor = (struct cursor){.scan.store = store->store, .with_stacks = true};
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
    alloc_free(cursor);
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
    const struct thread_row *row = thread_of(cursor, thread);
    cursor->stack_is_current = false;
    if (!row ||
        !cursor_seek(&cursor->cursor, row, span_of(row, index, index).first, false, &last_error))
        return lose_place(cursor);
    return cursor_at_end(&cursor->cursor) ? TRACEDB_END : TRACEDB_OK;
}

tracedb_status tracedb_seek_tsc(tracedb_cursor *cursor, uint32_t thread, uint64_t tsc)
{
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
    if (!has_place(cursor))
        return TRACEDB_ERROR;
    size_t count;
    const struct event *found = cursor_events(&cursor->cursor, &count);
    if (number >= count)
        return TRACEDB_END;
    found += number;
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
