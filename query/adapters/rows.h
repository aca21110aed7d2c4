/* Steps through the rows of a question, which runs only as far as they are wanted. */
#ifndef QUERY_ADAPTERS_ROWS_H
#define QUERY_ADAPTERS_ROWS_H

#include "query/adapters/coroutine.h"
#include "query/engine/question.h"

/* Start with it zeroed, then start the inquiry and set its options and store. It must not move. */
struct rows {
    struct inquiry inquiry;
    struct row row; /* the shape is NULL until the question has begun one */
    size_t shapes;  /* how many it has begun */
    vec(char *) notices;
    /* May be NULL. Sees each row on the question's stack; if true, rows_next() does not stop there.
     */
    bool (*take)(void *taker, struct row row);
    void *taker;

    struct coroutine coroutine;
    struct pool *pool;
    enum { AT_ROW, AT_PROGRESS } stop;
    double share;
    bool started, go_on, abandoned, out_of_memory, ok;
    struct error error;
};

/* 1 at a row, 0 after the last, or -1. */
int rows_next(struct rows *rows, struct error *error);

/* Leaves it zeroed. */
void rows_close(struct rows *rows);

/* After a lack of memory, before the pool is released: lets the question undo what it holds. */
void rows_abandon(struct rows *rows);

#endif
