/* What an open store has read so far. Private to the reader. */
#ifndef STORE_CACHE_H
#define STORE_CACHE_H

#include "store/compress.h"
#include "store/notes.h"

enum { CACHED_FRAME_PAGES = 16 };

struct store_cache {
    bool owns_connection, has_notes;
    vec(struct note) notes;
    struct arena arena;
    struct map meta, functions, modules, pages;
    struct inline_catalog *inline_catalog; /* NULL until it is needed */
    struct map inline_views;
    struct compressor compressor;
    struct buffer unpacked;
    struct slowest_page *slowest_page;                  /* the last that was read */
    struct frame_page *frame_pages[CACHED_FRAME_PAGES]; /* by the low bits of their IDs */
};

/* The row with this ID, which something else refers to. The caller resets the statement. */
sqlite3_stmt *required_row(struct store *store, const char *what, const char *sql, uint64_t id,
                           struct error *error);

/* Returns NULL. */
void *report_corrupt(struct store *store, const char *what, uint64_t id, struct error *error);

#endif
