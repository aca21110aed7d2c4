/* The stitcher's call stacks of one thread, and the moves that change them. Each move keeps the
 * costs, the frames table and the chunk's stack operations in step; decide.c chooses the moves. */
#ifndef INDEXER_CALLS_STACKS_H
#define INDEXER_CALLS_STACKS_H

#include "indexer/calls/summary.h"
#include "indexer/calls/thread_counts.h"

enum {
    MAX_SUSPENDED_STACKS = 1024,
    MAX_STACKS_BEFORE_GAPS = 64,
    FRAMES_RESTORED_AT_ABORT = 16,
    MAX_KNOWN_RETURNS = 32,
};

struct open_frame {
    struct frame frame;
    uint64_t entry_clock_ns; /* the time that its stack had run before */
    uint64_t resume_ip;      /* of an interrupt frame: where the interrupted code goes on */
    uint64_t setjmp_ip;      /* where its last call of setjmp returned */
    uint64_t stretch;        /* in which it was entered */
    uint64_t path;       /* a hash of the functions and return addresses from the root to here */
    uint32_t interrupts; /* the depth of the innermost interrupt frame so far, or 0 */
    uint32_t stub;       /* the PLT stub that lazy binding is resolving */
    bool restores;       /* a signal's trampoline, which has taken over from its handler */
    bool resumed;        /* a switch of tasks has come back to it */
};

/* Instructions and time that one stack has run. */
struct stack_clock {
    uint64_t instructions, ns;
};

/* A function's part in one stack's history. */
struct presence {
    struct usage *usage;
    uint64_t frames;
    struct stack_clock since; /* while it has frames: what is not yet in the totals starts here */
    struct stack_clock total;
};

enum suspension { SUSPENDED_BY_SWITCH, SUSPENDED_BY_GAP, SUSPENDED_FOR_GOOD };

/* What a stack with an unknown root may turn out to be part of. */
enum origin {
    ORIGIN_GAP,       /* a stack that was set aside at a gap */
    ORIGIN_STRAY,     /* also the one that ran just before it */
    ORIGIN_AMBIGUOUS, /* any of several that were switched away from */
    ORIGIN_MOVED,     /* none: it has all the frames that another thread knew */
};

/* Where the outer frames of a stack return to, innermost first. */
struct returns {
    uint64_t ips[MAX_KNOWN_RETURNS];
    uint32_t count;
    uint32_t from_traps; /* a bit for each */
};

/* What a stack of ambiguous origin has shown of itself, also in other threads. */
struct ambiguity {
    struct returns seen; /* where it started, and where its roots returned */
    uint64_t first_ns;
    uint64_t instructions_elsewhere;
    bool in_doubt;
    bool among_known; /* several suspended stacks fitted where it started */
};

struct stack_state {
    struct stack_clock clock;
    uint64_t first_index, first_ns;
    uint64_t last_index, last_ns;   /* when it was suspended */
    uint64_t first_turn, last_turn; /* the same two moments, exactly ordered */
    uint64_t revealed;              /* the most frames put under any of its roots */
    uint64_t doubtful;              /* this many outer frames make no complete call */
    uint64_t gapped;                /* and this many of them because of a gap */
    uint64_t gaps_seen;
    uint64_t slot, slot_ordinal; /* its slot is valid in the chunk with this ordinal + 1 */
    uint64_t resume_ips[2];      /* where it can go on after its suspension, or UNKNOWN */
    enum suspension suspension;
    enum origin origin;
    bool row_came_late;   /* readers did not load its root from a row, so it can get no parent */
    bool owes_doubt;      /* it came into doubt while it was suspended, and readers do not know */
    bool parked;          /* by a scheduler, which may give it to another thread */
    uint8_t unseen_start; /* the shortfall of the frames that were there before it started */
    uint8_t unseen_end;   /* and of those that are left if it never goes on */
    struct ambiguity ambiguity;
};

/* A call that another thread entered, as far as it has come. */
struct moved_call {
    struct frame_row row;
    uint64_t stretch;
};

/* A root of an ambiguous stack, which may yet turn out to be the end of a known call. */
struct ended_root {
    struct frame_row row;
    uint64_t instructions; /* of the whole stack until then */
};

struct stack {
    struct stack_state state;
    vec(struct open_frame) frames;
    vec(struct moved_call) moved; /* one for each of the outermost frames */
    vec(struct ended_root) ended_roots;
    struct map presences; /* by function */
};

struct transaction {
    uint64_t depth; /* 0: none has begun */
    uint32_t count;
    struct frame frames[FRAMES_RESTORED_AT_ABORT]; /* the innermost, outermost first */
};

struct thread_state {
    uint32_t id, epoch;
    uint64_t first_index; /* not 0 only in a slice */
    uint64_t index, ns;
    uint64_t ordinal, slots; /* of the open chunk */
    uint64_t gaps;
    uint64_t point;  /* the index of the last, or 0 */
    uint64_t events; /* that the stack operations hold, and no section counts */
    uint64_t turn;   /* counts changes of stack */
    struct departure departure;
    bool returned;          /* since then, to code that is not traced */
    bool lost, certain;     /* a gap follows; and execution can only have left for a while */
    bool aborted, replaced; /* a transaction; the program, by an exec */
    bool hosts_tasks;       /* it is a CPU, on which a kernel switches tasks unannounced */
    struct transaction transaction;
    struct pause_state pause;
    uint64_t pause_ns; /* up to which its waits are charged */
};

/* The threads of one process. */
struct siblings {
    struct stacks **data;
    size_t count, capacity;
};

struct stacks {
    struct thread_state thread;
    struct summary *summary;
    struct thread_counts counts;
    const struct siblings *siblings; /* may be NULL; it is one of them */
    struct stack *current;           /* NULL before the first instruction */
    vec(struct stack *) suspended;   /* the oldest first */
    struct buffer ops;
    struct ended_root last_root;
    vec(struct frame) opening; /* of a slice, until its first instruction */
};

void stacks_release(struct stacks *stacks);

/* Returns the row of the innermost frame, or 0. */
uint64_t stacks_open_chunk(struct stacks *stacks, uint64_t ordinal);
/* Gives rows to the frames that outlive the chunk, and now and then writes the running costs. */
void stacks_close_chunk(struct stacks *stacks);

/* Charges what has passed to the innermost frame, except for the time in a gap. */
void stacks_advance(struct stacks *stacks, uint64_t index, uint64_t ns);

/* `first_index` is the section's. */
void stacks_take_over(struct stacks *stacks, const struct call_log *log, const struct step *step,
                      uint64_t first_index);

void stacks_take_sites(struct stacks *stacks, const struct call_log *log, struct list_part sites);

/* The frame starts at the current instruction. */
struct open_frame *stacks_push(struct stacks *stacks, struct frame frame);
void stacks_pop_to(struct stacks *stacks, size_t depth);
/* No frame now on the current stack makes a complete call. */
void stacks_doubt(struct stacks *stacks);

/* Suspends the current stack, and makes `stack` current; NULL starts a new one at `root`. */
void stacks_switch(struct stacks *stacks, enum suspension why, struct stack *stack,
                   const struct frame *root);

/* Makes a suspended stack of another thread the current one. Its frames end in that thread and go
 * on in this, while each call stays one. */
void stacks_move(struct stacks *stacks, struct stacks *owner, struct stack *stack);

/* The root of an ambiguous stack returns, and has shown that it continues this suspended one. */
struct identity {
    struct stacks *owner;
    struct stack *stack;
    size_t depths[MAX_KNOWN_RETURNS]; /* its frames that remain after each return that was seen */
    bool is_certain;
};
void stacks_identify(struct stacks *stacks, const struct identity *identity,
                     uint64_t return_address);

void stacks_note_unmatched_return(struct stacks *stacks, uint64_t ip);

/* Starts the thread with its opening frames. */
void stacks_open(struct stacks *stacks);

/* The root, which is the only frame and has a row, returns into a function or a frame of a
 * suspended stack. `return_address` is UNKNOWN if it returns from an interrupt. */
void stacks_reveal(struct stacks *stacks, uint32_t caller, uint64_t return_address);
/* `unbroken` says that the two are known to be one, with nothing lost between them. */
void stacks_rejoin(struct stacks *stacks, struct stack *stack, size_t depth,
                   uint64_t return_address, bool unbroken);

/* Writes the open frames and their costs as they stand. After the thread's last instruction,
 * `final` also counts them as calls that were cut. */
void stacks_write_open_frames(struct stacks *stacks, bool final);

/* Writes the thread's counts so far, with what the open frames have cost, after its chunk. */
void stacks_write_counts(struct stacks *stacks);

/* The frame as a call that ends where its stack last ran. */
struct frame_row stack_describe(const struct stacks *stacks, const struct stack *stack,
                                const struct open_frame *open);
void stacks_give_rows(struct stacks *stacks, struct stack *stack);
/* As stacks_reveal(), with several frames that have their rows. */
void stacks_put_under(struct stacks *stacks, const struct frame *frames, size_t count,
                      uint64_t return_address);
/* Gives the call's own row, in the thread that entered it, what its last part has added. */
void stacks_end_moved_call(struct stacks *stacks, struct moved_call *moved, const struct call *part,
                           bool unbroken);
/* Ends a suspended stack whose calls go on elsewhere. */
void stacks_hand_away(struct stacks *stacks, struct stack *stack);

void stacks_save(const struct stacks *stacks, struct buffer *out);
void stacks_restore(struct stacks *stacks, struct bytes *in);

struct presence *stack_presence(struct stacks *stacks, struct stack *stack, uint32_t function);

static inline bool stack_holds(const struct stack *stack, uint32_t function)
{
    const struct presence *presence = map_get(&stack->presences, function);
    return presence && presence->frames;
}

#endif
