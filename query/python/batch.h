/* Many rows of one shape, read without the interpreter. A value that is the same as the one above
 * it is left out, which saves Python an object for most cells. */
#ifndef QUERY_PYTHON_BATCH_H
#define QUERY_PYTHON_BATCH_H

#include "query/adapters/library/answer.h"

enum change_kind {
    CHANGE_END_OF_ROW,
    CHANGE_ABSENT,
    CHANGE_NULL,
    CHANGE_BOOL,
    CHANGE_UNSIGNED,
    CHANGE_SIGNED,
    CHANGE_REAL,
    CHANGE_EMPTY_LIST,
    CHANGE_ASCII,
    CHANGE_JSON, /* a list, an object or other text, as the command prints it */
};

struct change {
    enum change_kind kind;
    uint32_t column;
    union {
        uint64_t number;
        double real;
        size_t text; /* where it starts in the batch's */
    };
};

struct batch_column {
    size_t cell; /* its place in the question's row */
    enum column_type type;
    struct change key, latest;
};

/* Start with it zeroed. It refers to nothing of its answer. */
struct batch {
    vec(struct batch_column) columns;
    vec(struct change) changes;
    struct buffer text;
    size_t rows;
};

/* Start with all but the answer zeroed. */
struct batch_reader {
    tracedb_answer *answer;
    size_t rows_read;
    bool holds_row; /* of another shape, for the next batch */
    /* Set by the store's listener: the rows have waited long enough. */
    bool is_due;
};

/* TRACEDB_OK if more may follow. The batch has the rows before the end or the failure. */
tracedb_status batch_read(struct batch_reader *reader, struct batch *batch);
void batch_release(struct batch *batch);

static inline const char *batch_text(const struct batch *batch, const struct change *change)
{
    return (const char *)batch->text.data + change->text;
}

#endif
