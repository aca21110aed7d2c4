/* Builds perf.data files with Intel PT, record by record, and opens them. One file at a time.
 * A nanosecond is a tick, so times read back as they were written. */
#ifndef TESTS_UNIT_PERF_BUILDER_H
#define TESTS_UNIT_PERF_BUILDER_H

#include <linux/perf_event.h>

#include "indexer/input/recording.h"
#include "store/base/bytes.h"
#include "tests/unit/support.h"

enum { PT_EVENT, TRACKING_EVENT, TRACEPOINT_EVENT, BUILT_EVENTS };
enum { SCHED_SWITCH_ID = 301, NEXT_PID_OFFSET = 60 };
enum perf_form { FORM_FILE, FORM_PIPE, FORM_KILLED };

/* A record's trailer. */
struct stamp {
    uint64_t ns;
    int32_t cpu, pid, tid;
};

struct perf_builder {
    struct perf_event_attr events[BUILT_EVENTS]; /* their trailers differ */
    uint64_t info[18];                           /* AUXTRACE_INFO, from its kind on */
    struct buffer records;
    struct buffer build_ids;
    struct buffer file;
    struct index_options options;
    struct recording *recording;
    struct error error;
};

enum { BUILT_SWITCH_SOURCE = 8, BUILT_SNAPSHOT = 9 }; /* in `info` */

extern struct perf_builder built;

/* For CMocka: starts an empty per-CPU recording of user space, and releases everything. */
int perf_begin(void **state);
int perf_end(void **state);

#define PERF_TEST(name) cmocka_unit_test_setup_teardown(name, perf_begin, perf_end)

/* Two 32-bit fields as one word. */
uint64_t pair(int32_t first, int32_t second);

/* A record of these words, then the text if it is not NULL, then the stamp if it is not NULL. */
void put_record(uint32_t type, uint16_t misc, const uint64_t *words, size_t count, const char *text,
                const struct stamp *stamp);

#define WORDS(...) (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

void put_mmap(struct stamp at, uint64_t start, uint64_t size, uint32_t protection,
              const char *path);
void put_aux(struct stamp at, uint64_t offset, uint64_t size, uint64_t flags);

/* Pads the trace as perf does. With `cpu` -1 it belongs to the thread. */
void put_trace(struct stamp at, uint64_t offset, const void *trace, size_t size);
void put_build_id(const char *path, uint8_t first_byte);

/* Replaces the records from `start` on with compressed ones of `piece` bytes each. */
void compress_records(size_t start, size_t piece, bool padded_form);

/* Lays the records out in `built.file`. With $TRACEDB_FUZZ_SEEDS, saves it in that folder too. */
void lay_out(enum perf_form form);

/* These close the previous recording. NULL, with `built.error` set, if the input is refused. */
struct recording *try_path(const char *path);
struct recording *try_prefix(size_t size);

/* Lays out and opens the file, which must be accepted or refused with these words. */
struct recording *open_built(enum perf_form form);
void assert_refused(const char *words);

void assert_holds(const char *text, const char *words);

/* The stretch's bytes; the caller frees. */
uint8_t *stretch_bytes(const struct trace_buffer *buffer, size_t index);

/* The path of the module at an address, or "". */
const char *path_at(int32_t space, uint64_t tsc, uint64_t address);

#endif
