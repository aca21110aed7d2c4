/* Copies rows as they are from a store to one in the making, where they replace those with their
 * keys. The functions fail if reading does; a failed write sticks to the writer. */
#ifndef STORE_MAKING_COPY_H
#define STORE_MAKING_COPY_H

#include "store/reader.h"
#include "store/span.h"
#include "store/writer.h"

struct row_copy {
    struct store *source;
    struct writer *writer;
    struct error *error;
    bool (*goes_on)(void *context); /* asked after each whole table; fills `error` if not */
    void *context;
};

/* Checks the digests of all tables, or of those that a slice copies with no other check. */
bool check_copied_tables(struct store *source, bool all, struct error *error);

/* Without the marks of the run that made the source. */
bool copy_meta(const struct row_copy *copy);

/* The rows of the trace itself, but for pages of code, and frames in pages. */
bool copy_trace(const struct row_copy *copy);
/* Those frames, the threads' lives and all summaries. The source must have format 2. */
bool copy_format2_tables(const struct row_copy *copy);

bool copy_functions(const struct row_copy *copy);

/* The aliases of these functions, and these modules with their mappings. The keys are IDs. */
bool copy_names_of(const struct row_copy *copy, const struct map *functions,
                   const struct map *modules);

/* Erases the gaps that were written before. */
bool copy_threads_gaps_and_notes(const struct row_copy *copy);

/* They become those of thread `thread`. */
bool copy_gaps_and_notes_of(const struct row_copy *copy, const struct span *span, uint32_t thread);

#endif
