#include "query/adapters/rows.h"

static bool wait_for_reader(struct rows *rows)
{
    coroutine_yield(&rows->coroutine);
    if (rows->abandoned)
        out_of_memory();
    return rows->go_on;
}

static void see_shape(void *context, const struct shape *shape)
{
    struct rows *rows = context;
    rows->row = (struct row){shape, NULL};
    rows->shapes++;
}

static bool see_row(void *context, struct row row)
{
    struct rows *rows = context;
    if (rows->take && rows->take(rows->taker, row))
        return true;
    rows->row = row;
    rows->stop = AT_ROW;
    bool go_on = wait_for_reader(rows);
    rows->row.cells = NULL;
    return go_on;
}

static void see_notice(void *context, const char *text)
{
    struct rows *rows = context;
    vec_push(&rows->notices, text_copy(text));
}

/* The reader's listener runs on the reader's stack, which its language may insist on. */
static bool see_progress(void *context, double share)
{
    struct rows *rows = context;
    rows->share = share;
    rows->stop = AT_PROGRESS;
    coroutine_yield(&rows->coroutine);
    return rows->go_on;
}

static void run_question(void *context)
{
    struct rows *rows = context;
    ON_OUT_OF_MEMORY (rows->pool) {
        rows->out_of_memory = true;
        return;
    }
    rows->ok = inquiry_run(&rows->inquiry, &rows->error);
}

static void resume(struct rows *rows, bool go_on)
{
    struct progress_meter *meter = &store_base(rows->inquiry.store)->progress;
    struct progress_listener listener = meter->listener;
    for (rows->go_on = go_on;;
         rows->go_on = go_on && listener.tell(listener.context, rows->share)) {
        meter->listener = (struct progress_listener){listener.tell ? see_progress : NULL, rows};
        coroutine_resume(&rows->coroutine);
        meter->listener = listener;
        if (rows->coroutine.finished || rows->stop == AT_ROW || !listener.tell)
            return;
    }
}

int rows_next(struct rows *rows, struct error *error)
{
    if (!rows->started) {
        rows->inquiry.reader = (struct answer_reader){rows, false, see_shape, see_row, see_notice};
        rows->pool = current_pool();
        coroutine_create(&rows->coroutine, run_question, rows);
        rows->started = true;
    }
    if (!rows->coroutine.finished)
        resume(rows, true);
    if (rows->out_of_memory)
        out_of_memory();
    if (!rows->coroutine.finished)
        return 1;
    if (!rows->ok)
        *error = rows->error;
    return rows->ok ? 0 : -1;
}

void rows_abandon(struct rows *rows)
{
    rows->abandoned = true;
    if (rows->started && !rows->coroutine.finished)
        resume(rows, false);
}

void rows_close(struct rows *rows)
{
    if (rows->started && !rows->coroutine.finished)
        resume(rows, false);
    if (rows->out_of_memory)
        out_of_memory();
    coroutine_release(&rows->coroutine);
    inquiry_release(&rows->inquiry);
    vec_each (notice, &rows->notices)
        alloc_free(*notice);
    vec_free(&rows->notices);
    *rows = (struct rows){0};
}
