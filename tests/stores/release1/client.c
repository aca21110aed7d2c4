/* A program written against release 1: it uses each function of that header, and each field. */
#include <inttypes.h>
#include <stdio.h>

#include "tracedb.h"

enum { STEPS = 30 };

static const char *text(const char *value)
{
    return value ? value : "-";
}

static void show(tracedb_cursor *cursor)
{
    const tracedb_instruction *at;
    const tracedb_event *event;
    const tracedb_frame *frame;
    const char *disassembly = NULL;
    printf("%" PRIu32 ":%" PRIu64 "\n", tracedb_cursor_thread(cursor),
           tracedb_cursor_index(cursor));
    for (size_t i = 0; tracedb_get_event(cursor, i, &event) == TRACEDB_OK; i++)
        printf(" %s %d %" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", event->name,
               event->gap, event->ip, event->value, event->tsc, event->ns, text(event->message));
    if (tracedb_get_instruction(cursor, &at) != TRACEDB_OK)
        return;
    tracedb_get_disassembly(cursor, &disassembly);
    printf(" %" PRIu64 " %" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu32 " %d %s %02x %s %s %" PRIu32
           " %s %" PRIu64 " %s %s\n",
           at->index, at->ip, at->tsc, at->ns, at->size, at->instruction_class, at->isa,
           at->code[0], at->function, at->module, at->function_id, text(at->file), at->line,
           text(at->inlined_function), text(disassembly));
    for (size_t i = 0; tracedb_get_frame(cursor, i, &frame) == TRACEDB_OK; i++)
        printf(" %s %s %s %" PRIu32 " %" PRIx64 " %" PRIu64 " %s %" PRIu64 "\n", frame->kind,
               frame->function, frame->module, frame->function_id, frame->return_address,
               frame->entry_index, text(frame->file), frame->line);
}

static void walk(tracedb_cursor *cursor, const tracedb_thread *thread)
{
    printf("%s %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", thread->label, text(thread->name),
           thread->pid, thread->tid, thread->instructions);
    tracedb_seek(cursor, thread->id, thread->first_index);
    for (int i = 0; i < STEPS && tracedb_next(cursor, (tracedb_unit)(i % 3)) == TRACEDB_OK; i++)
        show(cursor);
    for (int i = 0; i < STEPS && tracedb_previous(cursor, TRACEDB_BLOCK) == TRACEDB_OK; i++)
        show(cursor);
    if (tracedb_seek_ns(cursor, thread->id, thread->first_ns / 2 + thread->last_ns / 2) >= 0)
        show(cursor);
    if (tracedb_seek_tsc(cursor, thread->id, thread->first_tsc / 2 + thread->last_tsc / 2) >= 0)
        show(cursor);
}

int main(int count, char **arguments)
{
    tracedb_store *store = count > 1 ? tracedb_open(arguments[1]) : NULL;
    if (!store) {
        fprintf(stderr, "tracedb %s: %s\n", tracedb_version(), tracedb_error());
        return 1;
    }
    printf("finished %d\n", tracedb_finished(store));
    tracedb_cursor *cursor = tracedb_cursor_open(store);
    for (uint32_t id = 1; id <= tracedb_thread_count(store); id++)
        walk(cursor, tracedb_get_thread(store, id));
    tracedb_cursor_close(cursor);
    tracedb_close(store);
    return 0;
}
