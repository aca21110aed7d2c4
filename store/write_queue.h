/* Runs a writer's statements on a thread of its own, in their order, so that stitching goes on
 * while SQLite works and waits for the disk. */
#ifndef STORE_WRITE_QUEUE_H
#define STORE_WRITE_QUEUE_H

#include <stdarg.h>

#include "store/writer.h"

#define WRITING_THREAD_NAME "tracedb-write"

/* Without a thread to be had, the writer goes on as before. */
void write_queue_start(struct writer *writer);
void write_queue_stop(struct writer *writer);

/* Waits for all that was written, and takes over its failure. Until the next write, the caller may
 * use the database itself. Does nothing without a queue. */
void write_queue_drain(struct writer *writer);

/* Runs `task` after all that was written, unless that fails; at once without a queue. */
typedef bool write_task(void *context, struct database *database, struct error *error);
void write_queue_call(struct writer *writer, write_task *task, void *context);

/* For writer_run(). It copies the arguments. */
void write_queue_add(struct writer *writer, const char *sql, const char *types, va_list *arguments);

#endif
