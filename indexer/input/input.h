/* What the readers of each kind of input share. recording_open() makes an empty recording, hands
 * it to one reader, and afterwards sorts its threads, seals its spaces and refuses it if it holds
 * no trace. After a failure it releases whatever the reader had added. */
#ifndef INDEXER_INPUT_INPUT_H
#define INDEXER_INPUT_INPUT_H

#include "indexer/input/recording.h"

enum { MAX_DESCRIPTION_BYTES = 64 << 20, MAX_BUFFERS = 1 << 16 };

/* Intel PT's PSB, at which decoding can start. */
#define PT_SYNC_PACKET "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202"

/* One of the recording's files, which owns the path and the descriptor. */
struct source {
    const char *path;
    int descriptor;
    uint64_t size;
};

/* The readers. Their messages name the file at fault. `source` is the input itself or, for a
 * folder, the file in it that describes the rest. */
typedef bool input_reader(struct recording *recording, const struct index_options *options,
                          const struct source *source, struct error *error);
input_reader perf_open, lldb_open, snapshot_open, raw_pt_open, raw_etm_open;

/* Opens a regular file, and nothing else, as one of the recording's. */
bool source_open(struct recording *recording, const char *path, struct source *source,
                 struct error *error);

/* The same for the input itself, which may also be "-" or a pipe: that is copied to a nameless
 * file beside the output. */
bool source_open_input(struct recording *recording, const struct index_options *options,
                       struct source *source, struct error *error);

/* Reads exactly `size` bytes. */
bool source_read(const struct source *source, uint64_t offset, void *out, size_t size,
                 struct error *error);

/* The whole of a description, terminated and without its byte-order mark; the caller frees.
 * Refuses a file that is too long, UTF-16 or not text. */
char *source_text(const struct source *source, struct error *error);

/* `name` as seen from the folder that holds `file`; the caller frees. */
char *path_beside(const char *file, const char *name);

/* Takes ownership of `name`. The owner is unknown, and the space SPACE_SHARED. The result is
 * valid until the next buffer is added. */
struct trace_buffer *recording_add_buffer(struct recording *recording, char *name, int32_t cpu,
                                          enum protocol protocol, const struct source *source);

/* An empty stretch, valid until the buffer's next is added. */
struct stretch *buffer_add_stretch(struct trace_buffer *buffer);

/* Adds bytes of the buffer's file at the end. */
void stretch_append(struct stretch *stretch, uint64_t file_offset, uint64_t size);

/* Drops the last `size` bytes, or all if there are fewer. */
void stretch_shorten(struct stretch *stretch, uint64_t size);

/* Says what was lost after the stretch, unless that has been said. */
void stretch_set_loss(struct stretch *stretch, enum event_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* `name` is copied, and may be NULL. Add each thread once. */
void recording_add_thread(struct recording *recording, struct thread_ref ref, const char *name);

/* Makes recording_thread() work. */
void recording_sort_threads(struct recording *recording);

/* Replaces an earlier value. `key` is a constant. */
void recording_set_fact(struct recording *recording, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void recording_warn(struct recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Maps the executable segments of an open ELF module, from the start, `bias` above their own
 * addresses. */
void recording_map_elf(struct recording *recording, int32_t space, const struct module *module,
                       uint64_t bias);

/* Narrows both to the addresses that they share, unless there are none. */
bool regions_overlap(struct region *a, struct region *b);

/* For two regions at the same addresses: a patch of the ELF module with the dump's bytes or, unless
 * `even_if_equal`, that module itself if it has them. */
struct module *patch_with_dump(struct modules *modules, const struct region *elf,
                               const struct region *dump, bool even_if_equal);

/* Maps the files of --elf, then those of --bin, from the start. */
bool recording_map_options(struct recording *recording, const struct index_options *options,
                           int32_t space, struct error *error);

/* Warns if the file that a region takes as raw memory is an ELF file whose code belongs elsewhere.
 * `given_as` names the option or section. */
void recording_check_dump(struct recording *recording, const char *path,
                          const struct region *region, const char *given_as);

/* Sets the clock from --time-conv or --tsc-hz, if one is given. */
bool recording_clock_from_options(struct recording *recording, const struct index_options *options,
                                  struct error *error);

/* The clock with perf's parameters; none if they are out of range. */
struct clock clock_from(uint64_t shift, uint64_t mult, uint64_t zero);

/* The clock of a counter that starts at 0; `hertz` is not 0. */
struct clock clock_of_frequency(uint64_t hertz);

/* A whole string as a decimal or 0x number; spaces around it are allowed. */
bool parse_number(const char *text, uint64_t *value);

#endif
