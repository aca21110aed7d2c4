#include "query/adapters/sql/table.h"
#include "query/engine/stack.h"

enum {
    DEPTH,
    FUNCTION,
    FUNCTION_ID,
    MODULE,
    KIND,
    RETURN_ADDRESS,
    ENTRY_INDEX,
    SOURCE_FILE,
    LINE,
    THREAD_ID,
    INDEX,
};

static const struct sql_column columns[] = {
    [DEPTH] = {"depth INTEGER", KEY_NONE},
    [FUNCTION] = {"function TEXT", KEY_NONE},
    [FUNCTION_ID] = {"function_id INTEGER", KEY_NONE},
    [MODULE] = {"module TEXT", KEY_NONE},
    [KIND] = {"kind TEXT", KEY_NONE},
    [RETURN_ADDRESS] = {"return_address INTEGER", KEY_NONE},
    [ENTRY_INDEX] = {"entry_index INTEGER", KEY_NONE},
    [SOURCE_FILE] = {"file TEXT", KEY_NONE},
    [LINE] = {"line INTEGER", KEY_NONE},
    [THREAD_ID] = {"thread_id INTEGER HIDDEN", KEY_THREAD_ID},
    [INDEX] = {"insn_index INTEGER HIDDEN", KEY_INDEX},
};

struct stack_rows {
    struct cursor cursor;
    struct shown_stack stack;
    size_t taken;
};

/* A join asks for many stacks, mostly near each other, so the cursor and its window stay. */
static bool open_rows(void *state, const struct request *request, struct error *error)
{
    struct stack_rows *rows = state;
    const struct span *place = request->range.data;
    rows->cursor.scan.store = request->store;
    rows->cursor.with_stacks = true;
    rows->taken = 0;
    return cursor_seek(&rows->cursor, place->thread, place->first, false, error) &&
           stack_show(&rows->cursor, &rows->stack, error);
}

static int next_row(void *state, struct error *error)
{
    (void)error;
    struct stack_rows *rows = state;
    return rows->taken++ < rows->stack.frames.count;
}

static bool give_column(void *state, int column, sqlite3_context *result, struct error *error)
{
    (void)error;
    const struct stack_rows *rows = state;
    const struct shown_frame *frame = &rows->stack.frames.data[rows->taken - 1];
    switch (column) {
    case DEPTH:
        return give_number(result, rows->taken - 1);
    case FUNCTION:
        return give_text(result, frame->function.name);
    case FUNCTION_ID:
        return give_id(result, frame->function_id);
    case MODULE:
        return give_text(result, frame->function.module);
    case KIND:
        return give_text(result, frame->kind);
    case RETURN_ADDRESS:
        return give_number(result, frame->return_address);
    case ENTRY_INDEX:
        return give_number(result, frame->entry_index);
    case SOURCE_FILE:
        return give_text(result, frame->file);
    case LINE:
        return give_number(result, frame->line);
    case THREAD_ID:
        return give_id(result, rows->cursor.thread->id);
    default:
        return give_number(result, rows->cursor.index);
    }
}

static uint64_t identify_row(const void *state)
{
    const struct stack_rows *rows = state;
    return row_identity(rows->cursor.thread->id, rows->cursor.index, rows->taken);
}

static void close_rows(void *state)
{
    struct stack_rows *rows = state;
    shown_stack_release(&rows->stack);
    cursor_release(&rows->cursor);
}

const struct sql_table stack_table = {
    "stack",           columns,
    COUNT_OF(columns), .needs_position = true,
    .rows = 1e10,      sizeof(struct stack_rows),
    open_rows,         next_row,
    give_column,       identify_row,
    close_rows,        .planner = &key_planner,
};
