/* libtracedb: reads the stores that `tracedb index` writes, whatever kind of trace they came from.
 *
 * A position is two integers: a thread's ID, from 1, and an index that counts the thread's
 * instructions. Numbers that are not known are TRACEDB_UNKNOWN, and strings NULL. Strings come from
 * the trace and can hold any bytes. Unless a function says otherwise, what it returns lives until
 * the store is closed. The library owns every struct, and later versions may add members at the
 * end of one.
 *
 * One thread at a time may use a store, its cursors and its answers; open the file again for
 * another thread. If memory runs out, the call fails, and the store stays usable. */
#ifndef TRACEDB_H
#define TRACEDB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define TRACEDB_UNKNOWN UINT64_MAX

typedef enum tracedb_status {
    TRACEDB_ERROR = -1, /* tracedb_error() says why */
    TRACEDB_OK = 0,
    TRACEDB_END = 1, /* there is no such instruction or item */
} tracedb_status;

/* Such as "0.2.0". */
const char *tracedb_version(void);

/* Describes the calling thread's last failure, until its next. */
const char *tracedb_error(void);

typedef enum tracedb_cause {
    TRACEDB_FAILED = 1, /* any other cause, such as a missing file or an ambiguous name */
    TRACEDB_MISUSE,     /* an argument is wrong, whatever the store holds */
    TRACEDB_DAMAGED,
    TRACEDB_NO_MEMORY,
    TRACEDB_CANCELLED,
    TRACEDB_NOT_FOUND, /* the function or source file did not run in this store */
} tracedb_cause;

/* Of the same failure. */
tracedb_cause tracedb_error_cause(void);

/* Stores */

typedef struct tracedb_store tracedb_store;

/* Opens a store read-only; NULL on failure. The file need not be trusted. */
tracedb_store *tracedb_open(const char *path);

/* Close the store's cursors and answers first. Takes NULL too. */
void tracedb_close(tracedb_store *store);

/* False for a partial store, which holds what was indexed when it was opened. */
bool tracedb_finished(const tracedb_store *store);

typedef struct tracedb_thread {
    uint32_t id;
    const char *label; /* as the program spells it in a position: "4711" or "cpu3" */
    const char *name;
    uint64_t pid, tid;
    uint64_t first_index; /* not 0 only in a slice */
    uint64_t instructions;
    uint64_t first_tsc, last_tsc, first_ns, last_ns;
} tracedb_thread;

/* IDs run from 1 to this. */
uint32_t tracedb_thread_count(const tracedb_store *store);

/* NULL if there is no such thread. */
const tracedb_thread *tracedb_get_thread(const tracedb_store *store, uint32_t id);

/* The most threads that a question may use; 0, the default, is one a core. */
void tracedb_set_jobs(tracedb_store *store, unsigned jobs);

/* `progress`, which may be NULL, is called every few milliseconds while the store works, on the
 * caller's thread, with an estimate from 0 to 1. It must not use the store. If it returns false,
 * the call in progress fails with TRACEDB_CANCELLED. */
void tracedb_set_progress(tracedb_store *store, bool (*progress)(void *context, double share),
                          void *context);

/* Questions
 *
 * Each of the program's commands that answers with rows is a question of the same name. Its
 * arguments are the command's operands and options, and its columns the keys of its JSON. */

typedef struct tracedb_answer tracedb_answer;

/* The names of the questions, from number 0; NULL after the last. */
const char *tracedb_question(size_t number);

/* `arguments` ends with NULL, and may be NULL. Each is "name=value", or for a flag "name":
 * {"function=malloc", "slowest=10", NULL}. They are copied. NULL on failure. */
tracedb_answer *tracedb_ask(tracedb_store *store, const char *question,
                            const char *const *arguments);

/* Goes to the first row, or the next. A question does only the work for the rows that are read. */
tracedb_status tracedb_next_row(tracedb_answer *answer);

typedef enum tracedb_type {
    TRACEDB_TEXT,
    TRACEDB_INTEGER,
    TRACEDB_REAL,
    TRACEDB_BOOL,
    TRACEDB_JSON, /* a list or an object */
    TRACEDB_NULL,
} tracedb_type;

typedef struct tracedb_value {
    const char *key;
    tracedb_type type;
    const char *text; /* any value but null, as the command's CSV spells it before quoting */
    uint64_t number;  /* of an integer or a bool */
    bool is_signed;   /* `number` holds an int64_t */
    double real;
} tracedb_value;

/* A column of the row, from number 0; TRACEDB_END after the last. After the last row, the columns
 * remain, with null values. The result is valid until the next call on the answer. */
tracedb_status tracedb_get_value(tracedb_answer *answer, size_t column,
                                 const tracedb_value **value);

/* What the user should know, such as that the answer overlaps a gap: from number 0, NULL after the
 * last. The list is whole after the last row, and lives as long as the answer. */
const char *tracedb_get_notice(const tracedb_answer *answer, size_t number);

/* At any row. Takes NULL too. */
void tracedb_answer_close(tracedb_answer *answer);

/* Cursors
 *
 * A cursor is at an instruction, or at a thread's end, one past its last instruction. Events lie
 * before the instruction with their index, so the end can have events too. After TRACEDB_ERROR from
 * a seek or a step, the cursor is nowhere until a seek succeeds. */

typedef struct tracedb_cursor tracedb_cursor;

/* The cursor starts nowhere, and is nowhere after memory has run out. NULL on failure. */
tracedb_cursor *tracedb_cursor_open(tracedb_store *store);

/* Takes NULL too. */
void tracedb_cursor_close(tracedb_cursor *cursor);

/* These go to the first instruction at or after an index, a time in nanoseconds, or a value of the
 * trace's counter. If there is none, they go to the thread's end and return TRACEDB_END. Seeking a
 * time in a thread without one is an error. */
tracedb_status tracedb_seek(tracedb_cursor *cursor, uint32_t thread, uint64_t index);
tracedb_status tracedb_seek_ns(tracedb_cursor *cursor, uint32_t thread, uint64_t ns);
tracedb_status tracedb_seek_tsc(tracedb_cursor *cursor, uint32_t thread, uint64_t tsc);

typedef enum tracedb_unit {
    TRACEDB_INSTRUCTION,
    TRACEDB_BLOCK, /* to the nearest instruction that starts a straight run */
    TRACEDB_CALL,  /* to the nearest instruction that is the first of a call, at any depth */
} tracedb_unit;

/* If there is no such instruction they return TRACEDB_END: tracedb_next() at the thread's end, and
 * tracedb_previous() at its first instruction. Events that a step passes over are not reported. */
tracedb_status tracedb_next(tracedb_cursor *cursor, tracedb_unit unit);
tracedb_status tracedb_previous(tracedb_cursor *cursor, tracedb_unit unit);

/* The cursor's position; 0 and TRACEDB_UNKNOWN if it is nowhere. */
uint32_t tracedb_cursor_thread(const tracedb_cursor *cursor);
uint64_t tracedb_cursor_index(const tracedb_cursor *cursor);

/* Each function below sets its last argument if it returns TRACEDB_OK. The result is valid until
 * the cursor moves or the same function is called on it again. */

typedef enum tracedb_class {
    TRACEDB_CLASS_OTHER,
    TRACEDB_CLASS_JUMP,
    TRACEDB_CLASS_COND_JUMP,
    TRACEDB_CLASS_CALL,
    TRACEDB_CLASS_RETURN,
    TRACEDB_CLASS_FAR_CALL,   /* such as a system call */
    TRACEDB_CLASS_FAR_RETURN, /* from a system call or an interrupt */
    TRACEDB_CLASS_FAR_JUMP,
    TRACEDB_CLASS_PTWRITE, /* writes a value into the trace */
} tracedb_class;

typedef struct tracedb_instruction {
    uint64_t index, ip;
    uint64_t tsc, ns; /* of the last timing packet before it */
    uint32_t size;
    tracedb_class instruction_class;
    const char *isa;     /* "x86-64", "x86-32", "x86-16", "a64", "a32" or "thumb" */
    const uint8_t *code; /* `size` bytes; NULL in a store without code */
    const char *function, *module;
    uint32_t function_id; /* as in the SQL tables */
    const char *file;
    uint64_t line;
    const char *inlined_function; /* the innermost inlined function that the line is in */
} tracedb_instruction;

/* TRACEDB_END at a thread's end. */
tracedb_status tracedb_get_instruction(tracedb_cursor *cursor,
                                       const tracedb_instruction **instruction);

/* Intel syntax for x86. TRACEDB_END also in a store without code. */
tracedb_status tracedb_get_disassembly(tracedb_cursor *cursor, const char **text);

typedef struct tracedb_event {
    const char *name; /* such as "interrupt", "switch_out" or "overflow" */
    bool gap;         /* instructions may be missing here */
    uint64_t ip, value, tsc, ns;
    const char *message; /* for a gap */
} tracedb_event;

/* The events before the instruction, from number 0; TRACEDB_END after the last. */
tracedb_status tracedb_get_event(tracedb_cursor *cursor, size_t number,
                                 const tracedb_event **event);

typedef struct tracedb_frame {
    const char *kind; /* "call", "tail", "interrupt", "inline" or "root" */
    const char *function, *module;
    uint32_t function_id;    /* 0 for an inlined function */
    uint64_t return_address; /* known if a call instruction made the frame */
    uint64_t entry_index;    /* known if the trace shows the entry */
    const char *file;        /* where the function is now */
    uint64_t line;
} tracedb_frame;

/* The call stack, from depth 0, the innermost frame; TRACEDB_END after the outermost. */
tracedb_status tracedb_get_frame(tracedb_cursor *cursor, size_t depth, const tracedb_frame **frame);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
