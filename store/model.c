#include "store/model.h"

#include "store/base/alloc.h"

#define NAME_IN(names, value) ((size_t)(value) < COUNT_OF(names) ? (names)[value] : NULL)

uint64_t clock_tsc(const struct clock *clock, uint64_t ns)
{
    uint64_t since_zero = ns - clock->zero;
    if (since_zero > INT64_MAX) /* before the counter started */
        return 0;
    __uint128_t tsc = (((__uint128_t)since_zero << clock->shift) + clock->mult - 1) / clock->mult;
    return tsc < UNKNOWN ? (uint64_t)tsc : UNKNOWN - 1;
}

const char *isa_name(enum isa isa)
{
    static const char *const names[] = {"x86-64", "x86-32", "x86-16", "a64", "a32", "thumb"};
    return NAME_IN(names, isa);
}

const char *class_name(enum instruction_class class)
{
    static const char *const names[] = {"other",    "jump",       "cond_jump", "call",   "return",
                                        "far_call", "far_return", "far_jump",  "ptwrite"};
    return NAME_IN(names, class);
}

const char *event_name(enum event_kind kind)
{
    static const char *const names[] = {
        [EVENT_ENABLED] = "enabled",
        [EVENT_DISABLED] = "disabled",
        [EVENT_INTERRUPT] = "interrupt",
        [EVENT_EXCEPTION_RETURN] = "exception_return",
        [EVENT_SWITCH_IN] = "switch_in",
        [EVENT_SWITCH_OUT] = "switch_out",
        [EVENT_EXEC_MODE] = "exec_mode",
        [EVENT_PAGING] = "paging",
        [EVENT_VMCS] = "vmcs",
        [EVENT_TX_BEGIN] = "tx_begin",
        [EVENT_TX_COMMIT] = "tx_commit",
        [EVENT_TX_ABORT] = "tx_abort",
        [EVENT_PTWRITE] = "ptwrite",
        [EVENT_FREQUENCY] = "frequency",
        [EVENT_EXSTOP] = "exstop",
        [EVENT_MWAIT] = "mwait",
        [EVENT_POWER_ENTRY] = "power_entry",
        [EVENT_POWER_EXIT] = "power_exit",
        [EVENT_TRACE_STOP] = "trace_stop",
        [EVENT_CONTEXT] = "context",
        [EVENT_VMID] = "vmid",
        [EVENT_EXCEPTION_LEVEL] = "exception_level",
        [EVENT_TIMESTAMP] = "timestamp",
        [EVENT_CYCLES] = "cycles",
        [EVENT_MARKER] = "marker",
        [EVENT_INSTRUMENTATION] = "instrumentation",
        [EVENT_UNMATCHED_RETURN] = "unmatched_return",
        [EVENT_OVERFLOW] = "overflow",
        [EVENT_LOST_DATA] = "lost_data",
        [EVENT_LOST_RECORDS] = "lost_records",
        [EVENT_MISSING_CODE] = "missing_code",
        [EVENT_BAD_PACKET] = "bad_packet",
        [EVENT_MISMATCH] = "mismatch",
        [EVENT_ENDLESS_LOOP] = "endless_loop",
        [EVENT_TRUNCATED] = "truncated",
        [EVENT_NO_SYNC] = "no_sync",
        [EVENT_TRACE_ON] = "trace_on",
        [EVENT_UNKNOWN_PATH] = "unknown_path",
        [EVENT_DECODER_CRASH] = "decoder_crash",
    };
    return NAME_IN(names, kind);
}

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const names[] = {"call", "tail", "interrupt", "root", "inline"};
    return NAME_IN(names, kind);
}

const char *shortfall_name(const struct call *call)
{
    static const char *const names[] = {"unknown", "gap", "trace_start", "trace_end", "lost_stack"};
    return call->complete ? NULL : NAME_IN(names, call->shortfall);
}
