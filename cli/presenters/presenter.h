/* A question's rows are printed as they are, unless a presenter turns them into prose, bars or
 * indentation. A presenter knows nothing but the rows and the options. */
#ifndef CLI_PRESENTERS_PRESENTER_H
#define CLI_PRESENTERS_PRESENTER_H

#include "cli/terminal/output.h"
#include "query/questions/questions.h"

struct presentation {
    struct output *output;
    const struct inquiry *inquiry;
    size_t shapes, rows; /* so far: the rows are those before this one, of the last shape */
    struct buffer text, more_text; /* empty before each row */
    uint64_t kept[2];              /* for the presenter to keep between rows */
};

struct presenter {
    const struct question *question;
    enum format format;
    void (*row)(struct presentation *presentation, struct row row);
    const char *unless; /* may be NULL: an option with which the rows are printed as they are */
};

extern const struct presenter insns_table, find_table, latency_table, tree_table, explain_table,
    explain_csv, outline_table, lines_table, annotate_table, diff_table;

/* Starts a table before the first row. */
#define HEADINGS(presentation, array) \
    ((presentation)->rows ? (void)0 : OUTPUT_COLUMNS((presentation)->output, array))

/* From the columns "thread" and "index". */
static inline struct cell position_in(struct row row)
{
    return (struct cell){CELL_POSITION, .text = text_in(row_cell(row, "thread")),
                         .number = number_in(row_cell(row, "index"))};
}

/* As the table shows it; "?" if it is not known. */
static inline const char *name_in(const struct presentation *presentation, struct cell function)
{
    return cell_is_text(function) ? output_name(presentation->output, function.text) : "?";
}

static inline bool is_word(struct cell cell, const char *word)
{
    return cell_is_text(cell) && strcmp(cell.text, word) == 0;
}

/* Deeper lines give their depth as a number, or the output of a recursion would be quadratic. */
enum { MAX_INDENTED_DEPTH = 40 };
void append_indentation(struct buffer *label, uint64_t depth);

/* "under handle > insert"; empty if the cause is in the call's function or a direct callee. */
const char *callers_text(struct buffer *text, struct cell path);

/* With its tabs as spaces. */
void append_source_text(struct buffer *out, const char *line);

/* A line of a table of causes that has only its last column; none if `text` is NULL or empty. */
void print_remark(struct output *output, const char *text);

#endif
