/* The vocabulary of a store, common to every trace protocol. The numbers of these enums are
 * written to stores: add at the end, never renumber. */
#ifndef STORE_MODEL_H
#define STORE_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An absent time, address or index. */
#define UNKNOWN UINT64_MAX

enum {
    MAX_BLOCK_INSTRUCTIONS = 255,
    MAX_INSTRUCTION_BYTES = 15,
    MAX_STACK_DEPTH = 1 << 20,
    MAX_THREADS = 1 << 20,
    MAX_NAME_BYTES = 1 << 20,
    MAX_INLINE_DEPTH = 256,
    MAX_CHUNK_INSTRUCTIONS = 1 << 26,
};

enum isa { ISA_X86_64, ISA_X86_32, ISA_X86_16, ISA_A64, ISA_A32, ISA_THUMB, ISA_COUNT };

/* What an instruction is. Only the last of a block can be anything but CLASS_OTHER. */
enum instruction_class {
    CLASS_OTHER,
    CLASS_JUMP,
    CLASS_COND_JUMP,
    CLASS_CALL,
    CLASS_RETURN,
    CLASS_FAR_CALL,   /* syscall, int, svc */
    CLASS_FAR_RETURN, /* sysret, iret, eret */
    CLASS_FAR_JUMP,
    CLASS_PTWRITE,
    CLASS_COUNT
};

/* Where execution goes after a block, unless the block is conditional and not taken. */
enum flow {
    FLOW_NEXT,     /* the next address */
    FLOW_DIRECT,   /* an address in the instruction */
    FLOW_INDIRECT, /* anywhere */
    FLOW_RETURN,   /* usually the address after the matching call */
};

/* What taking a block's last instruction does to the call stack. It differs from the class where
 * a call or return is only a device: retpolines, and calls of the next instruction. */
enum effect { EFFECT_NONE, EFFECT_CALL, EFFECT_RETURN, EFFECT_TRAP, EFFECT_TRAP_RETURN };

enum function_role {
    ROLE_PLAIN,
    ROLE_STUB,         /* PLT entry, veneer or thunk: its frame passes to what it jumps to */
    ROLE_LAZY_BINDER,  /* the PLT's header: a stub, and what it jumps to acts as one too */
    ROLE_STACK_SWITCH, /* may return on another stack, such as swapcontext */
    ROLE_TASK_SWITCH,  /* where a kernel changes threads */
    ROLE_SETJMP,       /* may return again, by a longjmp */
    ROLE_RETURN_THUNK, /* returns for the function that jumps to it, and so has no frame */
    ROLE_SCHEDULER,    /* is called on a task's stack, but runs on its own */
    ROLE_RESUME,       /* jumps into a task, and gives up the scheduler's stack */
    ROLE_EXIT,         /* its task never runs again */
    ROLE_COUNT
};

/* A straight run of instructions in one function. Its place is an offset in its module's file,
 * so processes that map the module at different addresses share it. */
struct block {
    uint64_t offset;
    int32_t displacement; /* FLOW_DIRECT: the target's distance from the block's end */
    uint32_t function;    /* ID in the store */
    uint16_t size;        /* bytes */
    uint8_t count;        /* instructions, at least 1 */
    uint8_t isa, target_isa, class, flow, effect;
    uint8_t role; /* of the function */
    bool conditional;
};

/* A source line. For inlined code, `inlined` names the inlined function and `caller` is the line
 * of the call; both are NULL for a line of the enclosing function itself. */
struct source_location {
    const char *file;
    const char *inlined;
    const struct source_location *caller;
    uint32_t line;
    /* In a `caller`: tells apart the calls of one function on one line. Format 1 has only 0. */
    uint16_t call_number;
    /* DWARF's is_stmt: the code is where the line takes effect, and not a part that the compiler
     * moved. Always true in format 1, which does not tell. */
    bool is_statement;
};

/* Statements that begin at one instruction and left no code there. */
struct empty_statements {
    const struct source_location *const *locations;
    size_t count;
};

/* The call_number where a compiler split a function in two, and inlined one part into the other. */
enum { CALL_OF_OWN_PART = UINT16_MAX };

/* What listings need of a block and replay does not. */
struct block_detail {
    const uint8_t *sizes;                           /* of each instruction */
    const uint8_t *code;                            /* NULL in a store without code */
    const struct source_location *const *locations; /* NULL, or one an instruction (may be NULL) */
};

/* Part of a module's file, mapped at [start, end). */
struct region {
    uint64_t start, end, offset;
    uint32_t module;
};

/* Events sit before the instruction with their index. From EVENT_FIRST_GAP on they are gaps:
 * instructions may be missing there, and the errors table has a row. */
enum event_kind {
    EVENT_ENABLED,
    EVENT_DISABLED,
    EVENT_INTERRUPT, /* ip: where it struck; value: the exception number, or UNKNOWN */
    EVENT_EXCEPTION_RETURN,
    EVENT_SWITCH_IN,  /* value: the CPU */
    EVENT_SWITCH_OUT, /* value: the CPU */
    EVENT_EXEC_MODE,  /* value: 16, 32 or 64 */
    EVENT_PAGING,     /* value: CR3 */
    EVENT_VMCS,
    EVENT_TX_BEGIN,
    EVENT_TX_COMMIT,
    EVENT_TX_ABORT,
    EVENT_PTWRITE,   /* value: the payload */
    EVENT_FREQUENCY, /* value: the core:bus ratio */
    EVENT_EXSTOP,
    EVENT_MWAIT,       /* value: hints, with the extensions in the high half */
    EVENT_POWER_ENTRY, /* value: C-state << 4 | sub-state */
    EVENT_POWER_EXIT,  /* value: last C-state << 4 | deepest C-state */
    EVENT_TRACE_STOP,
    EVENT_CONTEXT, /* value: the context ID, or UNKNOWN */
    EVENT_VMID,
    EVENT_EXCEPTION_LEVEL, /* value: the level, plus 0x10 if secure */
    EVENT_TIMESTAMP,
    EVENT_CYCLES,
    EVENT_MARKER,           /* value: a trace unit's own event number */
    EVENT_INSTRUMENTATION,  /* value: the operand of Arm's TRCIT */
    EVENT_UNMATCHED_RETURN, /* ip: where it led */

    EVENT_FIRST_GAP = 64,
    EVENT_OVERFLOW = EVENT_FIRST_GAP,
    EVENT_LOST_DATA,
    EVENT_LOST_RECORDS, /* side-band records: mappings and threads are in doubt */
    EVENT_MISSING_CODE,
    EVENT_BAD_PACKET,
    EVENT_MISMATCH, /* the trace does not fit the code */
    EVENT_ENDLESS_LOOP,
    EVENT_TRUNCATED,
    EVENT_NO_SYNC,
    EVENT_TRACE_ON,
    EVENT_UNKNOWN_PATH, /* Q element; value: instructions that ran, or UNKNOWN */
    EVENT_DECODER_CRASH,
    EVENT_KIND_END
};

/* Whose numbers an interrupt's value follows. */
enum exception_numbering {
    EXCEPTIONS_UNNAMED,
    EXCEPTIONS_ETM4, /* also ETE */
    EXCEPTIONS_ETM4_M,
    EXCEPTIONS_ETM3, /* also PTM */
    EXCEPTIONS_ETM3_M,
};

struct event {
    uint64_t index, tsc, ip, value; /* the last three may be UNKNOWN */
    enum event_kind kind;
    uint8_t numbering;
};

/* An interrupt's value as it is stored, and as a walker takes it. */
static inline uint64_t exception_code(enum exception_numbering numbering, uint64_t number)
{
    return (uint64_t)numbering << 32 | number;
}

static inline bool event_is_gap(enum event_kind kind)
{
    return kind >= EVENT_FIRST_GAP;
}

/* Lost records put names in doubt, but the instructions go on. */
static inline bool event_loses_path(enum event_kind kind)
{
    return event_is_gap(kind) && kind != EVENT_LOST_RECORDS;
}

enum frame_kind {
    FRAME_CALL,
    FRAME_TAIL,
    FRAME_INTERRUPT,
    FRAME_ROOT,
    FRAME_INLINE, /* only in a view, never stored */
};

/* Why a call is not complete. Format 1 does not say for calls that outlive their chunk. */
enum shortfall {
    SHORTFALL_UNKNOWN,
    SHORTFALL_GAP,
    SHORTFALL_TRACE_START,
    SHORTFALL_TRACE_END,
    SHORTFALL_LOST_STACK,
};

/* One stay of a function on a stack. */
struct call {
    uint64_t index;                    /* its first traced instruction */
    uint64_t end_index;                /* one past its last */
    uint64_t instructions;             /* with callees, without other stacks */
    uint64_t ns, duration_ns;          /* 0 in a store without a clock */
    uint32_t thread, function, caller; /* IDs; caller is 0 if unknown */
    uint8_t kind;
    bool entered;  /* the trace shows its entry */
    bool complete; /* entry and end are both in the trace, with no gap between them */
    uint8_t shortfall;
    bool moved;     /* it went on in new frames after end_index; its costs include that */
    bool continued; /* no call of its own, but a later part of a moved one */
    uint32_t depth; /* frames below it; only the readers of query/engine/calls.h set it */
};

/* "Slowest" everywhere: by duration, then by instructions. */
static inline bool call_is_slower(const struct call *a, const struct call *b)
{
    return a->duration_ns != b->duration_ns ? a->duration_ns > b->duration_ns
                                            : a->instructions > b->instructions;
}

/* When a thread was created and when it exited: UNKNOWN if that was outside the recording. */
struct thread_life {
    bool recorded; /* otherwise the times mean nothing */
    uint64_t start_tsc, exit_tsc;
};

/* Converts counter ticks to perf's nanoseconds. There is no conversion if mult is 0. */
struct clock {
    uint64_t zero;
    uint32_t mult;
    uint8_t shift; /* below 64 */
};

/* 0 without a conversion. */
static inline uint64_t clock_ns(const struct clock *clock, uint64_t tsc)
{
    return clock->zero + (uint64_t)((__uint128_t)tsc * clock->mult >> clock->shift);
}

/* The first tick whose time is at least `ns`. Needs a conversion. */
uint64_t clock_tsc(const struct clock *clock, uint64_t ns);

/* Lower-case words, as output shows them; NULL for a number that is not in the enum. */
const char *isa_name(enum isa isa);
const char *class_name(enum instruction_class class);
const char *event_name(enum event_kind kind);
const char *frame_kind_name(enum frame_kind kind);
/* NULL for a complete call. */
const char *shortfall_name(const struct call *call);

/* The standard name of an interrupt's exception, such as SysTick or IRQ37; "" if it has none. */
struct exception_name {
    char text[20];
};
struct exception_name exception_name(const struct event *event);

#endif
