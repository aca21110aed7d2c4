/* Writes the rows of a store, inside a transaction that its owner keeps. The first failure sticks:
 * later writes do nothing, and the owner checks `failed` before it commits. Writing a row again
 * replaces it. */
#ifndef STORE_WRITER_H
#define STORE_WRITER_H

#include "store/compress.h"
#include "store/database.h"
#include "store/pages.h"

struct writer {
    struct database database;
    struct clock clock;
    bool failed;
    struct error error;
    struct map frame_pages; /* that are changed, and not yet written */
    struct compressor compressor;
    struct write_queue *queue; /* if not NULL, the database is another thread's */
};

/* Runs a statement that gives no rows, with database_query()'s arguments. */
void writer_run(struct writer *writer, const char *sql, const char *types, ...);

/* Gives the failure, if there has been one. */
bool writer_check(const struct writer *writer, struct error *error);

/* Creates the tables in an empty database, and records the format and the clock. */
void write_schema(struct writer *writer);

/* NULL and UNKNOWN are written as NULL. */
void write_meta_text(struct writer *writer, const char *key, const char *value);
void write_meta_number(struct writer *writer, const char *key, uint64_t value);

void write_thread(struct writer *writer, const struct thread_row *thread);
void write_module(struct writer *writer, uint32_t id, const char *path, const char *build_id,
                  const char *status);
void write_mapping(struct writer *writer, uint64_t pid, const struct region *region, uint64_t tsc);

/* Both blobs are packed. The checksum is computed here. */
void write_chunk(struct writer *writer, const struct chunk_row *chunk, const struct buffer *payload,
                 const struct buffer *stack_ops);

void write_error(struct writer *writer, const struct error_row *row);
void write_error_repeats(struct writer *writer, uint64_t id, uint64_t count);

/* Some frames stay in memory until the second is called. */
void write_frame(struct writer *writer, const struct frame_row *row);
void write_pending_frames(struct writer *writer);

void write_function(struct writer *writer, const struct function_row *row);
void write_alias(struct writer *writer, const char *name, uint32_t function);
void write_costs(struct writer *writer, uint32_t function, uint32_t thread,
                 const struct costs *costs);
void write_stretch(struct writer *writer, uint32_t function, uint32_t thread,
                   const struct stretch_row *row);

/* Raises the maxima of a written stretch, for a call that was entered in it and ended later. */
void write_late_call(struct writer *writer, const struct call *call, uint64_t stretch);

/* A page ready to be written. Any thread can prepare one. */
struct packed_page {
    uint64_t id;
    struct buffer blocks, detail;
    struct text_list files;
};

void pack_page(struct compressor *compressor, const struct page_entry *entries, size_t count,
               struct packed_page *page);

/* Blocks without their detail, which is enough for a replay. The second erases all blocks and
 * functions. */
void write_draft_page(struct writer *writer, uint64_t id, const struct page_entry *entries,
                      size_t count);
void erase_draft(struct writer *writer);

/* Also releases the page's buffers. */
void write_page(struct writer *writer, struct packed_page *page);

#endif
