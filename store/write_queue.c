#include "store/write_queue.h"

#include <pthread.h>

enum { BATCH_BYTES = 1 << 17, MOST_BATCHES = 64 };

struct batch {
    struct buffer statements;
    write_task *task; /* after them; may be NULL */
    void *context;
};

/* In a batch, its values follow it, and each value's bytes that. */
struct statement {
    const char *sql;
    size_t values;
};

struct write_queue {
    struct database *database;
    struct batch open;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct batch batches[MOST_BATCHES]; /* batch n is item n % MOST_BATCHES */
    size_t given, done;
    bool stopping, failed;
    struct error error;
};

static bool run_statement(struct database *database, struct bytes *in, struct error *error)
{
    struct statement head;
    bytes_copy(in, &head, sizeof head);
    sqlite3_stmt *statement = database_query(database, error, head.sql, "");
    for (int place = 1; statement && (size_t)place <= head.values; place++) {
        struct sql_value value;
        bytes_copy(in, &value, sizeof value);
        if (value.type != SQLITE_INTEGER)
            value.data = bytes_slice(in, value.size).at;
        if (sql_value_bind(&value, statement, place) != SQLITE_OK)
            return database_fail(database, error);
    }
    return !database_step(database, statement, error);
}

static bool run_batch(struct database *database, const struct batch *batch, struct error *error)
{
    struct bytes in = bytes_of(batch->statements.data, batch->statements.count);
    while (bytes_left(&in))
        if (!run_statement(database, &in, error))
            return false;
    return !batch->task || batch->task(batch->context, database, error);
}

static void *run_batches(void *argument)
{
    struct write_queue *queue = argument;
    pthread_setname_np(pthread_self(), WRITING_THREAD_NAME);
    pthread_mutex_lock(&queue->lock);
    while (!queue->stopping) {
        if (queue->done == queue->given) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        struct batch *batch = &queue->batches[queue->done % MOST_BATCHES];
        pthread_mutex_unlock(&queue->lock);
        bool ok = !queue->failed && run_batch(queue->database, batch, &queue->error);
        vec_free(&batch->statements);
        pthread_mutex_lock(&queue->lock);
        queue->failed = !ok;
        queue->done++;
        pthread_cond_signal(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

/* Hands the open batch over, and waits until no more than `pending` are left. */
static void give_batch(struct writer *writer, size_t pending)
{
    struct write_queue *queue = writer->queue;
    pthread_mutex_lock(&queue->lock);
    if (queue->open.statements.count || queue->open.task) {
        queue->batches[queue->given++ % MOST_BATCHES] = queue->open;
        queue->open = (struct batch){0};
        pthread_cond_signal(&queue->changed);
    }
    while (queue->given - queue->done > pending)
        pthread_cond_wait(&queue->changed, &queue->lock);
    if (queue->failed && !writer->failed) {
        writer->failed = true;
        writer->error = queue->error;
    }
    pthread_mutex_unlock(&queue->lock);
}

void write_queue_start(struct writer *writer)
{
    struct write_queue *queue = alloc_zeroed(1, sizeof *queue);
    *queue = (struct write_queue){.database = &writer->database,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&queue->thread, NULL, run_batches, queue))
        alloc_free(queue);
    else
        writer->queue = queue;
}

void write_queue_stop(struct writer *writer)
{
    struct write_queue *queue = writer->queue;
    if (!queue)
        return;
    give_batch(writer, 0);
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    alloc_free(queue);
    writer->queue = NULL;
}

void write_queue_drain(struct writer *writer)
{
    if (writer->queue)
        give_batch(writer, 0);
}

void write_queue_call(struct writer *writer, write_task *task, void *context)
{
    if (writer->failed)
        return;
    if (!writer->queue) {
        writer->failed = !task(context, &writer->database, &writer->error);
        return;
    }
    writer->queue->open.task = task;
    writer->queue->open.context = context;
    give_batch(writer, MOST_BATCHES - 1);
}

void write_queue_add(struct writer *writer, const char *sql, const char *types, va_list *arguments)
{
    struct buffer *out = &writer->queue->open.statements;
    if (!out->count)
        vec_reserve(out, BATCH_BYTES + BATCH_BYTES / 2);
    buffer_append(out, &(struct statement){sql, strlen(types)}, sizeof(struct statement));
    for (; *types; types++) {
        struct sql_value value = sql_value_take(*types, arguments);
        buffer_append(out, &value, sizeof value);
        buffer_append(out, value.data, value.size);
    }
    if (out->count >= BATCH_BYTES)
        give_batch(writer, MOST_BATCHES - 1);
}
