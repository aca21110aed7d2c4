/* Results on standard output, as an aligned table, JSON lines or CSV, in bounded memory; and
 * messages on standard error. Any text may come from a trace: this module escapes it. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "cli/cell.h"
#include "query/engine/gaps.h"

enum column_use {
    IN_ALL,
    IN_TABLE, /* only in the table */
    IN_DATA,  /* only in JSON and CSV */
    IF_KNOWN, /* in JSON and CSV; in the table once it has a value */
};

struct column {
    const char *key;
    enum column_use use;
};

/* A position: one column to paste back in for the table, "thread" and "index" for data. */
// clang-format off
#define POSITION_COLUMNS {"position", IN_TABLE}, {"thread", IN_DATA}, {"index", IN_DATA}
// clang-format on
#define POSITION_CELLS(thread, index) \
    cell_position(thread, index), cell_text((thread)->label), cell_number(index)

struct output;

struct output *output_create(enum format format);

/* Flushes and frees. Fails if standard output could not be written. */
bool output_finish(struct output *output, struct error *error);

/* Starts a table, and ends the one before. The columns are copied. A table without rows prints
 * nothing but a CSV header. */
void output_columns(struct output *output, const struct column *columns, size_t count);
#define OUTPUT_COLUMNS(output, array) output_columns(output, array, COUNT_OF(array))

/* The same, with a column for the key of each cell (see keyed()). */
void output_columns_of(struct output *output, const struct cell *cells, size_t count);

/* One cell a column. Returns false once writing has failed: stop then, and report success, since
 * output_finish() reports the cause. */
bool output_row(struct output *output, const struct cell *cells, size_t count);
#define OUTPUT_ROW(output, ...) output_row(output, CELLS(__VA_ARGS__))

/* Whether writing has failed, so that a long listing can stop. */
bool output_failed(const struct output *output);

/* A single row from cells with keys (see keyed()); the table form gives each a line. */
void output_record(struct output *output, const struct cell *cells, size_t count);

/* A line for people, after the rows so far. It is printed in the table form only. */
void output_line(struct output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says that the answer overlaps gaps, if it does. Call it before the rows. There is a warning;
 * rows of JSON and CSV end with "gaps", their number, also when that is 0; and JSON that would be
 * empty gets one object with "event": "gaps". */
void output_gaps(struct output *output, const struct gap_summary *gaps);

/* "tracedb: ..." on standard error, after the rows so far. `output` may be NULL. */
void output_notice(struct output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
