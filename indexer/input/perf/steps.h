/* The steps of opening a perf.data file. */
#ifndef INDEXER_INPUT_PERF_STEPS_H
#define INDEXER_INPUT_PERF_STEPS_H

#include "indexer/input/perf/perf.h"

enum { RECORD_HEADER_BYTES = 8, MAX_PADDING_BYTES = 7, FEATURE_TRACING_DATA = 1 };

/* The kernel's record types are below 64; perf adds these. */
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct bytes body;
};

/* Takes the next record if all of it is there, and else takes nothing. */
bool perf_take_record(struct bytes *bytes, struct perf_record *record);

/* container.c: reads the header, the events, the features and the records. */
bool perf_read_file(struct perf_data *perf, struct error *error);

/* Both kinds of header: false if the bytes do not hold what they should. */
bool perf_add_event(struct perf_data *perf, struct bytes attr, struct bytes ids);
void perf_add_feature(struct perf_data *perf, uint64_t feature, struct bytes payload);
bool perf_add_build_id(struct perf_data *perf, struct perf_record record);

/* Reads a feature from the file, if it is one that is wanted. */
bool perf_read_feature(struct perf_data *perf, uint64_t feature, uint64_t offset, uint64_t size,
                       struct error *error);

/* stream.c: reads the records in [start, end). Where they break off it warns and sets `cut`. */
bool perf_read_records(struct perf_data *perf, uint64_t start, uint64_t end, struct error *error);

/* records.c: false if the record is too short for its type. */
bool perf_add_record(struct perf_data *perf, struct perf_record record);

/* Whether the record is about a virtual machine, whose addresses and pids are not the host's. */
bool perf_is_guest(struct perf_record record);

/* threads.c and mappings.c: both need the records in time order. */
bool perf_add_threads(struct perf_data *perf, struct error *error);
/* Once the recording has its clock. */
void perf_add_lives(struct perf_data *perf);
bool perf_add_mappings(struct perf_data *perf, struct error *error);

/* Maps the change's range, from its time on. */
void perf_map(const struct perf_data *perf, const struct perf_change *change,
              const struct module *module, uint64_t offset);

/* A record's time in the recording's ticks; 0 without a clock. */
uint64_t perf_ticks(const struct perf_data *perf, uint64_t ns);

/* identity.c: the build ID that the file gives for a path, or NULL. */
const struct build_id *perf_build_id(const struct perf_data *perf, const char *path);

/* Which file each mapping of a process means. Free the result with map_free(). */
struct map perf_identify_files(struct perf_data *perf);
struct module *perf_mapped_module(const struct perf_data *perf, const struct map *identities,
                                  const struct perf_change *change);

/* kernel.c: the kernel's code, as the changes that concern it arrive in time order. */
struct perf_kernel {
    struct perf_data *perf;
    struct module *kcore; /* NULL if there is no copy of the kernel's memory */
    struct map originals; /* by the ID of a patch: the module that it patches */
    bool warned;
};

void perf_kernel_start(struct perf_kernel *kernel);
void perf_kernel_apply(struct perf_kernel *kernel, const struct perf_change *change);
void perf_kernel_end(struct perf_kernel *kernel);

/* overlap.c: where `chunk` repeats the end of the stretch, drops the stretch's padding and sets
 * `*repeated` to the number of the chunk's bytes that are not new; otherwise sets it to 0. */
bool pt_find_overlap(const struct trace_buffer *buffer, struct stretch *stretch,
                     const struct perf_chunk *chunk, uint64_t *repeated, struct error *error);

#endif
