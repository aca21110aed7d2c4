#include "query/adapters/sql/table.h"
#include "query/engine/cursor.h"
#include "query/engine/disassemble.h"
#include "query/engine/find.h"

enum {
    THREAD_ID,
    THREAD,
    INDEX,
    IP,
    SIZE,
    CLASS,
    TSC,
    NS,
    FUNCTION,
    FUNCTION_ID,
    MODULE,
    DISASSEMBLY,
    SOURCE_FILE,
    LINE,
    INLINED_FUNCTION,
};

static const struct sql_column columns[] = {
    [THREAD_ID] = {"thread_id INTEGER", KEY_THREAD_ID},
    [THREAD] = {"thread TEXT", KEY_THREAD},
    [INDEX] = {"insn_index INTEGER", KEY_INDEX},
    [IP] = {"ip INTEGER", KEY_IP},
    [SIZE] = {"size INTEGER", KEY_NONE},
    [CLASS] = {"class TEXT", KEY_CLASS},
    [TSC] = {"tsc INTEGER", KEY_TSC},
    [NS] = {"ns INTEGER", KEY_NS},
    [FUNCTION] = {"function TEXT", KEY_FUNCTION},
    [FUNCTION_ID] = {"function_id INTEGER", KEY_FUNCTION_ID},
    [MODULE] = {"module TEXT", KEY_NONE},
    [DISASSEMBLY] = {"disassembly TEXT", KEY_NONE},
    [SOURCE_FILE] = {"file TEXT", KEY_FILE},
    [LINE] = {"line INTEGER", KEY_LINE},
    [INLINED_FUNCTION] = {"inlined_function TEXT", KEY_NONE},
};

/* A search for some part of the code uses the finder; anything else steps a cursor. */
struct instruction_rows {
    const struct request *request;
    bool finds;
    struct target target;
    struct finder finder;
    struct cursor cursor;
    size_t spans_done;
    uint64_t steps; /* in the current span */

    const struct thread_row *thread;
    struct traced_instruction instruction;
    struct disassembler *disassembler;
};

static void end_search(struct instruction_rows *rows)
{
    if (rows->finds)
        find_close(&rows->finder);
    target_release(&rows->target);
    rows->target = (struct target){0};
    rows->finds = false;
    rows->spans_done = rows->steps = 0;
}

/* Looking through the code is worth it for a long range, unless nearly all of the code passes. */
static bool is_worth_filtering(const struct request *request)
{
    enum { LONG_RANGE = 1 << 16 };
    const struct code_filter *code = &request->code;
    uint64_t instructions = 0;
    vec_each (span, &request->range)
        instructions += span->end - span->first;
    return instructions >= LONG_RANGE &&
           (code->file || code->line ||
            (code->class && strcmp(code->class, class_name(CLASS_OTHER)) != 0));
}

static bool open_rows(void *state, const struct request *request, struct error *error)
{
    struct instruction_rows *rows = state;
    end_search(rows);
    rows->request = request;
    rows->cursor.scan.store = request->store;
    if (request->by_address) {
        if (!target_address(request->store, request->address, &rows->target, error))
            return false;
    } else if (is_worth_filtering(request)) {
        if (!target_filtered(request->store, &request->code,
                             request->by_function ? &request->functions : NULL, &rows->target,
                             error))
            return false;
    } else if (request->by_function) {
        rows->target.kind = TARGET_FUNCTIONS;
        vec_each (id, &request->functions)
            vec_push(&rows->target.functions, *id);
    } else {
        return true;
    }
    rows->finds = true;
    return find_open(&rows->finder, request->store, &rows->target, &request->range,
                     request->reverse, error);
}

static int next_found(struct instruction_rows *rows, struct error *error)
{
    const struct request *request = rows->request;
    const struct hit *hit;
    do {
        if (!find_next(&rows->finder, &hit, error))
            return -1;
        if (!hit)
            return 0;
    } while (request->by_function &&
             !function_set_has(&request->functions, hit->execution.at.block->function));
    rows->thread = hit->thread;
    return instruction_describe(request->store, &hit->execution, hit->index, &rows->instruction,
                                error)
               ? 1
               : -1;
}

static int next_row(void *state, struct error *error)
{
    struct instruction_rows *rows = state;
    const struct request *request = rows->request;
    if (rows->finds)
        return next_found(rows, error);
    if (rows->spans_done == request->range.count)
        return 0;
    const struct span *span = &request->range.data[rows->spans_done];
    uint64_t index = request->reverse ? span->end - 1 - rows->steps : span->first + rows->steps;
    if (++rows->steps == span->end - span->first) {
        rows->spans_done++;
        rows->steps = 0;
    }
    const struct traced_instruction *instruction;
    if (!cursor_seek(&rows->cursor, span->thread, index, request->reverse, error) ||
        !(instruction = cursor_instruction(&rows->cursor, error)))
        return -1;
    rows->thread = span->thread;
    rows->instruction = *instruction;
    return 1;
}

static bool give_column(void *state, int column, sqlite3_context *result, struct error *error)
{
    struct instruction_rows *rows = state;
    const struct traced_instruction *instruction = &rows->instruction;
    const char *text;
    switch (column) {
    case THREAD_ID:
        return give_id(result, rows->thread->id);
    case THREAD:
        return give_text(result, rows->thread->label);
    case INDEX:
        return give_number(result, instruction->index);
    case IP:
        return give_number(result, instruction->ip);
    case SIZE:
        return give_number(result, instruction->size);
    case CLASS:
        return give_text(result, class_name(instruction->class));
    case TSC:
        return give_number(result, instruction->execution.tsc);
    case NS:
        return give_number(result, store_ns(rows->request->store, instruction->execution.tsc));
    case FUNCTION:
        return give_text(result, instruction->function.name);
    case FUNCTION_ID:
        return give_id(result, instruction->execution.at.block->function);
    case MODULE:
        return give_text(result, instruction->function.module);
    case DISASSEMBLY:
        return disassemble(&rows->disassembler, instruction, &text, error) &&
               give_text(result, text);
    case SOURCE_FILE:
        return give_text(result, location_file(instruction->location));
    case LINE:
        return give_number(result, location_line(instruction->location));
    default:
        return give_text(result, instruction->location ? instruction->location->inlined : NULL);
    }
}

static uint64_t identify_row(const void *state)
{
    const struct instruction_rows *rows = state;
    return row_identity(rows->thread->id, rows->instruction.index, 0);
}

static void close_rows(void *state)
{
    struct instruction_rows *rows = state;
    end_search(rows);
    cursor_release(&rows->cursor);
    disassembler_destroy(rows->disassembler);
}

const struct sql_table instructions_table = {
    "instructions",   columns,      COUNT_OF(columns),
    .reverses = true, .rows = 1e10, sizeof(struct instruction_rows),
    open_rows,        next_row,     give_column,
    identify_row,     close_rows,   .planner = &key_planner,
};
