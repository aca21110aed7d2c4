/* What every kind of input boils down to: trace buffers, who ran when, and where the code is.
 * Trace bytes stay in their files. All times are counter ticks. Read-only once it is open. */
#ifndef INDEXER_INPUT_RECORDING_H
#define INDEXER_INPUT_RECORDING_H

#include "indexer/image/spaces.h"
#include "indexer/options.h"

/* Bytes of a file that belong to a stretch. */
struct extent {
    uint64_t position; /* in the stretch */
    uint64_t file_offset, size;
};

/* Trace that can be decoded as one stream. The decoder is reset between stretches. */
struct stretch {
    vec(struct extent) extents;
    uint64_t size;          /* may be 0, to carry a loss alone */
    uint64_t reference_tsc; /* near the stretch's end, or 0: gives PT's 56-bit TSC its top byte */
    /* What was lost after it, if `loss` is not NULL: a gap kind, and a message (owned). */
    enum event_kind loss_kind;
    char *loss;
};

/* pid and tid are -1 where unknown; the trace then belongs to a thread named after its buffer. */
struct thread_ref {
    int32_t pid, tid;
};

static inline bool is_same_thread(struct thread_ref a, struct thread_ref b)
{
    return a.pid == b.pid && a.tid == b.tid;
}

struct thread_switch {
    uint64_t tsc;
    struct thread_ref next; /* unknown after a switch-out that does not name a successor */
    bool records_lost;      /* no switch: side-band records were lost about here */
};

struct pt_settings {
    uint16_t family;
    uint8_t model, stepping; /* all 0: unknown, no errata */
    uint8_t mtc_period, nominal_ratio;
    uint32_t ctc_numerator, ctc_denominator; /* TSC:CTC, CPUID 0x15 EBX and EAX; 0: unknown */
    bool no_branches;                        /* branch=0: timing, power and PTWRITE only */
    bool kernel;                             /* the kernel is traced too */
    bool only_host_code;                     /* the mappings do not hold for virtual machines */
};

/* A range of code to which Intel PT was limited, or in which it stopped. */
struct address_filter {
    char *file; /* NULL if `start` is an address, and no offset in a file */
    uint64_t start, size;
    bool stops;
};

enum protocol { PROTOCOL_PT, PROTOCOL_ETM };

/* The trace of one CPU, one thread, or one CoreSight source. */
struct trace_buffer {
    char *name;  /* "cpu3"; unique, without ':' or spaces, and not a number */
    int32_t cpu; /* -1 if unknown */
    enum protocol protocol;
    struct pt_settings pt;
    struct etm_settings *etm; /* released with free() */
    const char *file;         /* one of the recording's `files` */
    int descriptor;           /* the recording's; read with pread() */
    vec(struct stretch) stretches;
    struct thread_ref owner;            /* before the first switch */
    int32_t space;                      /* the address space while the pid is unknown */
    vec(struct thread_switch) switches; /* in time order */
};

struct recording_thread {
    struct thread_ref ref;
    char *name; /* its last; may be NULL */
    struct thread_life life;
};

/* For the meta table: input_format, host, cpu, kernel, command. */
struct fact {
    const char *key;
    char *value;
};

struct input_file {
    char *path;
    int descriptor;
};

struct recording {
    vec(struct input_file) files; /* all that was read, but for binaries; hashed in this order */
    vec(struct trace_buffer) buffers;
    vec(struct recording_thread) threads; /* sorted by tid, then pid */
    vec(struct address_filter) filters;
    vec(struct fact) facts;
    vec(char *) warnings; /* for the user, and kept in the store */
    struct clock clock;
    struct modules *modules;
    struct spaces *spaces;
};

/* Recognises the input by its content. The spaces are sealed; the modules need not be open. */
struct recording *recording_open(const struct index_options *options, struct error *error);
void recording_close(struct recording *recording);

/* The thread with this tid and, unless it is -1, this pid; NULL if there is none. */
const struct recording_thread *recording_thread(const struct recording *recording,
                                                struct thread_ref ref);

/* How many of the buffer's switches are at or before `tsc`. */
size_t buffer_switches_up_to(const struct trace_buffer *buffer, uint64_t tsc);

/* Reads `size` bytes at `position` of a stretch; they must lie inside it. Thread-safe. */
bool stretch_read(const struct trace_buffer *buffer, const struct stretch *stretch,
                  uint64_t position, uint8_t *out, size_t size, struct error *error);

#endif
