/* A question is a table with arguments: it declares its options and columns, and yields rows.
 * The command line, SQL and the C library are readers of the one list in query/questions/. */
#ifndef QUERY_ENGINE_QUESTION_H
#define QUERY_ENGINE_QUESTION_H

#include "query/engine/cell.h"
#include "query/engine/gaps.h"
#include "query/engine/options.h"

enum column_type { COLUMN_TEXT, COLUMN_INTEGER, COLUMN_REAL, COLUMN_BOOL, COLUMN_JSON, COLUMN_ANY };

enum column_use {
    IN_ALL,
    IN_TABLE, /* only for people */
    IN_DATA,  /* only for programs */
    IF_KNOWN, /* for programs; in a table once it has a value */
};

struct column {
    const char *key;
    enum column_type type;
    enum column_use use;
};

/* A position: one column to paste back in for the table, "thread" and "index" for data. */
// clang-format off
#define POSITION_COLUMNS \
    {"position", COLUMN_TEXT, IN_TABLE}, {"thread", COLUMN_TEXT, IN_DATA}, \
    {"index", COLUMN_INTEGER, IN_DATA}
// clang-format on
#define POSITION_CELLS(thread, index) \
    cell_position(thread, index), cell_text((thread)->label), cell_number(index)

/* The columns of a row. */
struct shape {
    const struct column *columns;
    size_t count;
    bool is_record; /* there is one row, which people read down the page */
};

// clang-format off
#define SHAPE_OF(columns) {columns, COUNT_OF(columns), false}
#define RECORD_OF(columns) {columns, COUNT_OF(columns), true}
// clang-format on

struct row {
    const struct shape *shape;
    const struct cell *cells;
};

/* COLUMN_ANY for null. */
enum column_type cell_type(struct cell cell);

/* From the first column with that key; null if there is none. */
struct cell row_cell(struct row row, const char *key);

enum question_traits {
    TAKES_RANGE = 1, /* the options thread, from and to */
    COUNTS_GAPS = 2, /* it calls answer_gaps() */
};

struct inquiry;

/* How the answers of several stores add up. A total starts zeroed, and refers to no store. */
struct merging {
    size_t size;
    /* In place of `run`, on any thread: makes the total of one store. */
    bool (*gather)(struct inquiry *inquiry, void *total, struct error *error);
    /* One at a time, in the order of the stores. `more` is released afterwards. */
    bool (*add)(void *total, void *more, struct error *error);
    /* The inquiry has no store, and the gaps of all. */
    bool (*give)(struct inquiry *inquiry, void *total, struct error *error);
    void (*release)(void *total);
    bool keeps_shapes; /* the merged rows are like those of one store */
    /* May be NULL. Before any store is opened: fails if the total could not be given. */
    bool (*check)(const struct inquiry *inquiry, struct error *error);
};

struct question {
    const char *name;
    const char *table;       /* its name in SQL, which no table of a store has */
    const char *summary;     /* for a list of questions */
    const char *description; /* paragraphs, separated by \n */
    const char *examples;    /* whole command lines, separated by \n */
    unsigned traits;
    const struct option_spec *options; /* operands first; ends with {0}; may be NULL */
    const struct shape *shapes;        /* all that its rows can have; ends with {0} */
    /* May be NULL. If true, the store must not have been passed to store_allow_new_notes(). */
    bool (*reads_whole_file)(const struct inquiry *inquiry);
    bool (*run)(struct inquiry *inquiry, struct error *error);
    const struct merging *merging;  /* if it is not NULL, several stores can be asked at once */
    const char *store_name;         /* may be NULL: what help calls the store, if not STORE */
    const char *instead_of_operand; /* may be NULL: an option without which the operand is needed */
};

/* What a callback is given lasts until it returns; a shape, until the next one or the release. */
struct answer_reader {
    void *context;
    bool is_person; /* it shows a table, and a question may give it other rows than a program */
    void (*begin)(void *context, const struct shape *shape);
    bool (*row)(void *context, struct row row); /* false stops the question */
    void (*notice)(void *context, const char *text);
};

/* One asking of a question. Start it, set its options, store and reader, run it, and release it. */
struct inquiry {
    const struct question *question;
    struct options options;
    struct store *store;
    struct answer_reader reader;

    struct range range;   /* with TAKES_RANGE */
    bool is_over_limit;   /* the answer is complete, and beyond a limit that an option set */
    bool stopped;         /* the reader wants no more rows; the question ends soon, with success */
    bool uses_statements; /* it depends on where statements and inlined calls begin */
    bool counts_gaps;
    struct gap_summary gaps;

    struct shape shape;
    vec(struct column) columns;
    vec(struct cell) cells;
    struct arena keys;
};

void inquiry_start(struct inquiry *inquiry, const struct question *question);
bool inquiry_run(struct inquiry *inquiry, struct error *error);
/* Instead of running it. */
bool inquiry_gather(struct inquiry *inquiry, void *total, struct error *error);
void inquiry_release(struct inquiry *inquiry);

/* Fails if an operand is missing. */
bool inquiry_check(const struct inquiry *inquiry, struct error *error);

static inline bool inquiry_reads_whole_file(const struct inquiry *inquiry)
{
    return inquiry->question->reads_whole_file && inquiry->question->reads_whole_file(inquiry);
}

/* The rest is for questions. */

bool option_given(const struct inquiry *inquiry, const char *name);
/* NULL if it is not given. */
const char *option_text(const struct inquiry *inquiry, const char *name);
uint64_t option_number(const struct inquiry *inquiry, const char *name, uint64_t otherwise);
/* Ends with NULL; NULL if it is not given. */
const char *const *option_list(const struct inquiry *inquiry, const char *name);
/* The options of TAKES_RANGE as typed. */
struct range_text option_range(const struct inquiry *inquiry);
/* For a message, as the user would write it. */
#define OPTION_NAME(inquiry, name) (options_spell(&(inquiry)->options, name).text)

/* Says that the answer depends on the range, before any row. Rows then end with the number of its
 * gaps, and there is a notice if it has any. */
bool answer_gaps(struct inquiry *inquiry, const struct range *range, struct error *error);
void append_gaps_notice(struct buffer *out, const struct gap_summary *gaps);
extern const struct column gaps_column;

/* Starts the rows, or rows of another shape. */
void answer_begin(struct inquiry *inquiry, const struct shape *shape);

/* One cell a column. Returns !inquiry->stopped. The reader may use the store meanwhile, so never
 * call this from one of the store's visitors or from a worker. */
bool answer_row(struct inquiry *inquiry, const struct cell *cells, size_t count);
#define ANSWER_ROW(inquiry, ...) answer_row(inquiry, CELLS(__VA_ARGS__))

/* What the user should know about the answer. */
void answer_notice(struct inquiry *inquiry, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
