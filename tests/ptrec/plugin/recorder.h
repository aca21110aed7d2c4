/* A QEMU user-mode plugin that encodes what a program executes as Intel PT or Arm ETMv4.
 *
 * It writes one raw buffer for each simulated CPU and a line-based log of mappings, context
 * switches and ground truth, which emulator.py reads. Control flow is the program's own; the clock
 * and the scheduler are simulated. Any failure aborts. */
#ifndef PTREC_RECORDER_H
#define PTREC_RECORDER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { RETURN_STACK = 64, MAX_FRAMES = 1 << 16 };

/* How a block ends. */
enum kind { PLAIN, REPEAT, CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, SYSCALL };

struct block {
    struct block *next;
    uint64_t start, last, end; /* its first instruction, its last, and the address after that */
    uint64_t target;           /* of a direct branch */
    uint64_t entered_by_call;
    uint64_t started; /* instructions of its latest run so far; QEMU counts them */
    const uint64_t *addresses;
    uint32_t count;
    enum kind kind;
    bool has_atomic;
};

struct pt_state {
    uint64_t last_ip, mtc, cyc_at;
    uint64_t returns[RETURN_STACK];
    unsigned top, depth;
    unsigned tnt; /* outcomes not yet written, below a leading 1 */
};

struct etm_state {
    uint64_t addresses[3]; /* the last ones written, newest first */
    uint64_t timestamp;
    uint32_t atoms; /* not yet written, oldest in bit 0 */
    unsigned atom_count;
};

struct cpu {
    FILE *out;
    uint64_t bytes, synced_at, cut_at; /* positions in the buffer */
    uint64_t tsc;
    unsigned number;
    int tid; /* 0 while idle */
    struct pt_state pt;
    struct etm_state etm;
};

struct frame {
    uint64_t return_address;         /* 0 in a signal's frame */
    const struct block *interrupted; /* a signal struck before the last instruction of this */
};

enum tracing { BEFORE_START, TRACED, GAP_DUE, IN_GAP };

struct thread {
    struct thread *next;
    struct cpu *cpu;
    const struct block *open;    /* running; its exit is known when the next one starts */
    const struct block *resumed; /* `interrupted` of the frame that sigreturn just ended */
    FILE *addresses;
    uint64_t tsc, instructions, calls, syscalls, probe_at, random;
    uint64_t delay_runs, syscall_delay;
    enum tracing tracing;
    int tid;
    unsigned depth, shake_turns;
    struct frame frames[MAX_FRAMES];
};

/* A trace protocol. Only user space is traced. */
struct encoder {
    const char *suffix;    /* of the buffers' files */
    uint64_t sync_bytes;   /* between sync points */
    uint64_t record_bytes; /* after which perf would copy a running buffer */
    void (*switch_in)(struct cpu *);
    void (*advance)(struct cpu *, uint64_t tsc);
    void (*enter_user)(struct cpu *, uint64_t ip);
    /* Whether the branch left a mark in the trace. */
    bool (*branch)(struct cpu *, const struct block *, uint64_t to);
    void (*sync)(struct cpu *, uint64_t ip);
    /* These three end the trace before the instruction at `ip`. */
    void (*syscall)(struct cpu *, uint64_t ip);
    void (*interrupt)(struct cpu *, uint64_t ip);
    void (*stop)(struct cpu *, uint64_t ip);
    /* Trace was dropped since the last branch, and goes on at `ip` and `tsc`. */
    void (*overflow)(struct cpu *, uint64_t ip, uint64_t tsc);
};

struct architecture {
    const struct encoder *encoder;
    bool (*is_atomic)(const uint8_t *code, size_t size); /* may be NULL */
    /* Sets end, kind and target from the last instruction. False if that is cut short. */
    bool (*classify)(struct block *, const void *code, size_t size);
    int64_t sigaction, sigreturn; /* system call numbers */
    int64_t blocking[5];          /* those that always give up the CPU */
};

enum delay { DELAY_STALL, DELAY_INTERRUPT, DELAY_PREEMPT, DELAY_SYSCALL };

/* The options of ptrec. Addresses are 0 if not given. */
struct settings {
    const struct architecture *architecture;
    const char *folder;
    uint64_t cyc, noretcomp, system_wide, context_ids, timestamps;
    uint64_t probe_every, addresses, shake;
    uint64_t start, gap_from, gap_to, overflow;
    uint64_t delay_kind, delay_at, delay_run, delay_ticks;
};

extern struct settings settings;
extern const struct architecture x86_64, aarch64;
extern const struct encoder pt_encoder, etm_encoder;

/* output.c */
void *allocate(size_t size);
__attribute__((format(printf, 1, 2))) FILE *create_file(const char *name, ...);
void log_open(void);
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

static inline void put(struct cpu *c, uint64_t value, unsigned bytes)
{
    c->bytes += bytes;
    for (; bytes; bytes--, value >>= 8)
        putc_unlocked((uint8_t)value, c->out);
}

/* scheduler.c */
void switch_in(struct thread *t);
void switch_out(struct thread *t);
/* The latest time that any thread has told it, `tsc` included. */
uint64_t share_time(uint64_t tsc);
/* Whoever this system call wakes runs later than it. */
void note_syscall(const struct thread *t);
bool is_behind(const struct thread *t); /* another thread's system call or switch */
void stay_out(uint64_t ticks);          /* delays the next switch_in() */
void log_cpu_event(const char *word, const struct thread *t);

/* shake.c */
void shake(struct thread *t);

/* mappings.c; one thread at a time */
void log_mapping(uint64_t address);

/* truth.c */
void truth_retire(struct thread *t, const struct block *b, uint32_t count);
void truth_call(struct thread *t, const struct block *b, struct block *callee);
void truth_return(struct thread *t, uint64_t to);
void truth_signal(struct thread *t, const struct block *interrupted);
const struct block *truth_sigreturn(struct thread *t);

/* flow.c */
void flow_block(struct thread *t, struct block *b);
void flow_syscall(struct thread *t, int64_t number, uint64_t first, uint64_t second);
/* A signal ends the program. Returns the address at which it struck, or 0 for a system call. */
uint64_t flow_crash(struct thread *t);
void flow_exit(struct thread *t);

static inline bool is_call(const struct block *b)
{
    return b->kind == CALL || b->kind == INDIRECT_CALL;
}

static inline bool is_indirect(const struct block *b)
{
    return b->kind == INDIRECT_JUMP || b->kind == INDIRECT_CALL || b->kind == RETURN;
}

static inline bool is_traced(const struct thread *t)
{
    return t->tracing == TRACED || t->tracing == GAP_DUE;
}

#endif
