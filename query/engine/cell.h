/* The values in the rows of an answer. */
#ifndef QUERY_ENGINE_CELL_H
#define QUERY_ENGINE_CELL_H

#include "query/engine/text.h"
#include "store/rows.h"

enum cell_kind {
    CELL_NULL,
    CELL_ABSENT,
    CELL_TEXT,
    CELL_FUNCTION, /* text that a table may shorten */
    CELL_ADDRESS,
    CELL_POSITION,
    CELL_BOOL,
    CELL_LIST,
    CELL_OBJECT,
    /* From here on, the table aligns them to the right. */
    CELL_NUMBER,
    CELL_SIGNED,
    CELL_REAL,
    CELL_SHARE,
    CELL_TIME,
    CELL_DURATION,
    CELL_DURATION_CHANGE, /* signed */
};

/* What it points to need only last until the row is passed on. */
struct cell {
    enum cell_kind kind;
    const char *key; /* in an object or a record */
    union {
        const char *text;
        const struct cell *items;
        double real;
    };
    uint64_t number;
};

/* Two arguments: an array of the cells, and their count. */
#define CELLS(...) \
    (const struct cell[]){__VA_ARGS__}, COUNT_OF(((const struct cell[]){__VA_ARGS__}))

void cell_write_json(struct buffer *out, const struct cell *cell);
/* Unquoted and unescaped; a list or an object as JSON. Nothing for null. */
void cell_write_plain(struct buffer *out, const struct cell *cell);

/* A copy that owns all that it points to, its key included. */
struct cell cell_copy(struct arena *arena, struct cell cell);

/* Null if the object has no such key. */
struct cell cell_member(struct cell object, const char *key);

static inline bool cell_is_known(struct cell cell)
{
    return cell.kind > CELL_ABSENT;
}

static inline bool cell_is_text(struct cell cell)
{
    return cell.kind == CELL_TEXT || cell.kind == CELL_FUNCTION;
}

/* The inverses of cell_text() and cell_number(). */
static inline const char *text_in(struct cell cell)
{
    return cell_is_text(cell) ? cell.text : NULL;
}

static inline uint64_t number_in(struct cell cell)
{
    return cell_is_known(cell) ? cell.number : UNKNOWN;
}

static inline struct cell cell_null(void)
{
    return (struct cell){.kind = CELL_NULL};
}

/* JSON leaves the key out; the other forms leave a blank. */
static inline struct cell cell_absent(void)
{
    return (struct cell){.kind = CELL_ABSENT};
}

/* In all of these, NULL and UNKNOWN give null. */
static inline struct cell cell_text(const char *text)
{
    return (struct cell){text ? CELL_TEXT : CELL_NULL, .text = text};
}

static inline struct cell cell_function(const char *name)
{
    return (struct cell){name ? CELL_FUNCTION : CELL_NULL, .text = name};
}

/* For the table: a module's path without its folder. */
static inline struct cell cell_module(const char *path)
{
    return cell_text(path ? path_base(path) : NULL);
}

static inline struct cell cell_unsigned(enum cell_kind kind, uint64_t number)
{
    return (struct cell){number == UNKNOWN ? CELL_NULL : kind, .number = number};
}

#define cell_number(number) cell_unsigned(CELL_NUMBER, number)
#define cell_address(address) cell_unsigned(CELL_ADDRESS, address)
#define cell_bool(truth) cell_unsigned(CELL_BOOL, (bool)(truth))
/* Nanoseconds; the table shows 16.848655151s and 12.1 µs. */
#define cell_time(ns) cell_unsigned(CELL_TIME, ns)
#define cell_duration(ns) cell_unsigned(CELL_DURATION, ns)

static inline struct cell cell_signed(int64_t number)
{
    return (struct cell){CELL_SIGNED, .number = (uint64_t)number};
}

static inline struct cell cell_real(double real)
{
    return (struct cell){__builtin_isfinite(real) ? CELL_REAL : CELL_NULL, .real = real};
}

/* A fraction; the table shows a percentage. */
static inline struct cell cell_share(uint64_t part, uint64_t whole)
{
    if (part == UNKNOWN || whole == UNKNOWN || !whole)
        return cell_null();
    return (struct cell){CELL_SHARE, .real = (double)part / (double)whole};
}

/* THREAD:INDEX */
static inline struct cell cell_position(const struct thread_row *thread, uint64_t index)
{
    return (struct cell){index == UNKNOWN ? CELL_NULL : CELL_POSITION, .text = thread->label,
                         .number = index};
}

/* Nested in JSON, as JSON text in CSV, and separated by commas in the table. */
static inline struct cell cell_list(const struct cell *items, size_t count)
{
    return (struct cell){CELL_LIST, .items = items, .number = count};
}

static inline struct cell cell_object(const struct cell *keyed_items, size_t count)
{
    return (struct cell){CELL_OBJECT, .items = keyed_items, .number = count};
}

/* For an object that outlives its members' array. */
static inline struct cell cell_kept_object(struct arena *arena, const struct cell *keyed_items,
                                           size_t count)
{
    return cell_object(arena_copy(arena, keyed_items, count * sizeof *keyed_items), count);
}

static inline struct cell only_if(bool applies, struct cell cell)
{
    return applies ? cell : cell_absent();
}

static inline struct cell keyed(const char *key, struct cell cell)
{
    cell.key = key;
    return cell;
}

#endif
