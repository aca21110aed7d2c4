/* A perf.data file as read: all but the trace bytes, which stay in the file. Nothing here depends
 * on the trace protocol. Times are perf's nanoseconds; 0 is "from the start". */
#ifndef INDEXER_INPUT_PERF_PERF_H
#define INDEXER_INPUT_PERF_PERF_H

#include "indexer/input/input.h"
#include "store/base/bytes.h"
#include "store/base/map.h"

enum perf_trace_kind { PERF_NO_TRACE, PERF_INTEL_PT, PERF_BTS, PERF_CORESIGHT, PERF_SPE };

enum {
    AUX_TRUNCATED = 1,
    AUX_OVERWRITE = 2,
    AUX_PARTIAL = 4,
    AUX_COLLISION = 8, /* a TRBE was full, and the core ran on until it was emptied */
    AUX_CORESIGHT_RAW = 0x100,
};

struct perf_event {
    uint32_t type;
    uint64_t config, sample_type, read_format;
    bool traces_kernel, has_trailer, other_clock, aux_samples;
};

/* Where and when a record was written. The numbers are -1 if it does not say. */
struct perf_origin {
    uint64_t ns;
    int32_t cpu;
    struct thread_ref thread;
};

/* An AUXTRACE record: trace bytes as perf copied them. */
struct perf_chunk {
    uint64_t file_offset;
    uint64_t size;   /* with up to 7 bytes of padding; only what the file holds, if it is cut */
    uint64_t offset; /* in the buffer's stream */
    uint64_t reference;
    uint32_t buffer; /* perf's idx */
    int32_t cpu;     /* -1: the buffer belongs to `tid` */
    int32_t tid;
};

/* An AUX record: the kernel's account of one piece of a buffer's stream. */
struct perf_aux {
    struct perf_origin origin;
    uint64_t offset, size, flags;
};

/* An AUX_OUTPUT_HW_ID record. */
struct perf_hardware_id {
    int32_t cpu;
    uint64_t value;
};

enum perf_change_kind { CHANGE_MAP, CHANGE_NAME, CHANGE_FORK, CHANGE_POKE, CHANGE_KERNEL_SYMBOL };

/* A record about threads or code. */
struct perf_change {
    uint64_t ns;
    size_t order; /* in the file */
    enum perf_change_kind kind;
    struct thread_ref thread, parent;
    bool new_space; /* a name: it came with an exec; a fork: the child copies the mappings */
    bool kernel;
    uint64_t address, size, offset;
    const char *name;
    const struct build_id *build_id; /* may be NULL */
    uint64_t inode;                  /* with its device, hashed; 0 if unknown */
    const uint8_t *code;             /* a poke's `size` new bytes */
};

/* A record about who runs. */
struct perf_switch {
    uint64_t ns;
    size_t order;
    struct thread_ref previous, next; /* either may be unknown */
    bool is_exit;
};

/* The header can list one path several times, for the files of different containers. */
struct perf_listed_id {
    struct build_id id;
    struct perf_listed_id *next;
};

/* Those of one CPU. */
struct perf_switches {
    struct perf_switch *data;
    size_t count, capacity;
};

struct perf_data {
    struct recording *recording;
    const struct index_options *options;
    struct source source;
    int32_t default_cpu; /* of records that name none: -1, unless the file is one CPU's */
    bool cut;            /* records are missing at the end, so any buffer may have had more trace */

    vec(struct perf_event *) events;
    struct map events_by_id;
    struct map build_ids;       /* a struct perf_listed_id, by text_key() of the path */
    const char *host, *release; /* may be NULL */
    bool is_64_bit;
    bool system_wide; /* every switch of a CPU has a record, also the last of a thread */
    bool trace_lacks_time;
    const char *cpuid;  /* may be NULL */
    struct clock clock; /* from TIME_CONV; none if the records use another clock */
    struct {
        bool known;
        uint64_t id, next_pid_offset;
    } sched_switch; /* the tracepoint's format */

    uint32_t trace_kind;
    vec(uint64_t) info; /* AUXTRACE_INFO's priv[] */

    /* In file order. */
    vec(struct perf_chunk) chunks;
    vec(struct perf_aux) aux;
    vec(struct perf_hardware_id) hardware_ids;
    vec(struct perf_origin) losses; /* LOST records */

    /* In time order once the file is read. */
    vec(struct perf_change) changes;
    struct map switches; /* a struct perf_switches for each CPU, as a uint32_t */

    struct arena arena;
};

/* A protocol's part: adds the buffers, and sets the recording's clock if the trace's time converts
 * to perf's. Without a clock every mapping applies from the start. The
 * recording's threads are known by then; the mappings follow, and if the file is cut each buffer
 * gets a gap at its end. The caller puts the file's name before a message. */
bool perf_pt_open(struct perf_data *perf, struct error *error);
bool perf_etm_open(struct perf_data *perf, struct error *error);

/* The event that recorded the trace, or NULL. */
const struct perf_event *perf_trace_event(const struct perf_data *perf);

/* The thread with its pid, if any record gives that. */
struct thread_ref perf_thread(const struct perf_data *perf, int32_t tid);

/* Sets a per-CPU buffer's owner, space and switches from the records of its CPU; for the buffer
 * of one thread, set the owner first and this adds only lost records. Unless `timed`, switches
 * cannot be placed: the result is then false if several threads ran there. */
bool perf_attach_switches(const struct perf_data *perf, struct trace_buffer *buffer, bool timed);

/* The same from a file of one CPU's bare switch records, as LLDB saves them. The recording has
 * its clock. */
bool perf_read_switch_file(struct recording *recording, struct trace_buffer *buffer,
                           const struct source *source, struct error *error);

#endif
