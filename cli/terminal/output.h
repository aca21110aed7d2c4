/* Results on standard output, as an aligned table, JSON lines or CSV, in bounded memory; and
 * messages on standard error. Any text may come from a trace: this module escapes it. */
#ifndef CLI_TERMINAL_OUTPUT_H
#define CLI_TERMINAL_OUTPUT_H

#include "query/engine/question.h"

enum format { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV };

struct heading {
    const char *key;
    enum column_use use;
};

struct output;

struct output *output_create(enum format format);

/* From now on, a table shortens long names as far as the store's others allow; none for NULL. */
void output_shorten_names(struct output *output, struct store *store);
/* The name as the table shows it. It lasts as long as the output, or as `name`. */
const char *output_name(struct output *output, const char *name);

/* Flushes and frees. Fails if standard output could not be written. */
bool output_finish(struct output *output, struct error *error);

/* Starts a table, and ends the one before. The columns are copied. A table without rows prints
 * nothing but a CSV header. */
void output_columns(struct output *output, const struct heading *columns, size_t count);
#define OUTPUT_COLUMNS(output, array) output_columns(output, array, COUNT_OF(array))

/* The same, with a column for the key of each cell (see keyed()). */
void output_columns_of(struct output *output, const struct cell *cells, size_t count);

/* One cell a column. Returns false once writing has failed: stop then, and report success, since
 * output_finish() reports the cause. */
bool output_row(struct output *output, const struct cell *cells, size_t count);
#define OUTPUT_ROW(output, ...) output_row(output, CELLS(__VA_ARGS__))

/* Whether writing has failed, so that a long listing can stop. */
bool output_failed(const struct output *output);

/* A table's only row, with a line for each cell, or for each item of a list. */
void output_record(struct output *output, struct row row);

/* A line for people, after the rows so far. It is printed in the table form only. */
void output_line(struct output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* "tracedb: ..." on standard error, after the rows so far. `output` may be NULL. */
void output_notice(struct output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
