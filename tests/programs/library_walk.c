/* Uses libtracedb as another project would: library_walk STORE SEED.
 * From random places it steps forward and then back by each unit, and fails if the way back is not
 * the mirror of the way there. It prints what it saw, for test_library.py to compare. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "query/tracedb.h"

enum { WALKS = 4, PRINTED_STEPS = 40, MAX_STEPS = 40000 };

struct place {
    uint64_t index, ip, tsc, events, stack;
};

static void expect(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s (%s)\n", what, tracedb_error());
        exit(1);
    }
}

static struct place look(tracedb_cursor *cursor)
{
    const tracedb_instruction *instruction;
    const tracedb_event *event;
    const tracedb_frame *frame;
    expect(tracedb_get_instruction(cursor, &instruction) == TRACEDB_OK, "no instruction");
    struct place place = {tracedb_cursor_index(cursor), instruction->ip, instruction->tsc, 0, 0};
    while (tracedb_get_event(cursor, place.events, &event) == TRACEDB_OK)
        place.events++;
    for (size_t depth = 0; tracedb_get_frame(cursor, depth, &frame) == TRACEDB_OK; depth++)
        place.stack = place.stack * 31 + frame->return_address + frame->entry_index + frame->line;
    return place;
}

static void walk(tracedb_cursor *cursor, const tracedb_thread *thread, uint64_t start,
                 tracedb_unit unit)
{
    static struct place seen[MAX_STEPS];
    expect(tracedb_seek(cursor, thread->id, start) == TRACEDB_OK, "cannot seek");
    printf("walk %s %d %" PRIu64, thread->label, (int)unit, start);
    size_t count = 0;
    for (; count < MAX_STEPS && tracedb_next(cursor, unit) == TRACEDB_OK; count++) {
        seen[count] = look(cursor);
        if (count < PRINTED_STEPS)
            printf(" %" PRIu64 ":%" PRIu64, seen[count].index, seen[count].ip);
    }
    putchar('\n');
    for (count -= count == MAX_STEPS; count--;) {
        expect(tracedb_previous(cursor, unit) == TRACEDB_OK, "cannot step back");
        struct place now = look(cursor), then = seen[count];
        expect(now.index == then.index && now.ip == then.ip && now.tsc == then.tsc &&
                   now.events == then.events && now.stack == then.stack,
               "the way back differs");
    }
}

static void seek_times(tracedb_cursor *cursor, const tracedb_thread *thread, uint64_t index)
{
    const tracedb_instruction *instruction;
    tracedb_seek(cursor, thread->id, index);
    expect(tracedb_get_instruction(cursor, &instruction) == TRACEDB_OK, "no instruction");
    uint64_t tsc = instruction->tsc, ns = instruction->ns;
    expect(tracedb_seek_ns(cursor, thread->id, ns) == TRACEDB_OK &&
               tracedb_cursor_index(cursor) <= index,
           "cannot seek a time");
    expect(tracedb_seek_tsc(cursor, thread->id, tsc) == TRACEDB_OK && look(cursor).tsc == tsc,
           "cannot seek a tick");
    expect(tracedb_previous(cursor, TRACEDB_INSTRUCTION) == TRACEDB_END || look(cursor).tsc < tsc,
           "not the first instruction at that tick");
}

static void check_ends(tracedb_cursor *cursor, const tracedb_thread *thread)
{
    const tracedb_instruction *instruction;
    uint64_t end = thread->first_index + thread->instructions;
    expect(tracedb_seek(cursor, thread->id, 0) == TRACEDB_OK &&
               tracedb_previous(cursor, TRACEDB_CALL) == TRACEDB_END &&
               tracedb_cursor_index(cursor) == thread->first_index,
           "stepped before the start");
    expect(tracedb_seek(cursor, thread->id, TRACEDB_UNKNOWN) == TRACEDB_END &&
               tracedb_get_instruction(cursor, &instruction) == TRACEDB_END &&
               tracedb_next(cursor, TRACEDB_BLOCK) == TRACEDB_END &&
               tracedb_previous(cursor, TRACEDB_INSTRUCTION) == TRACEDB_OK &&
               tracedb_cursor_index(cursor) == end - 1,
           "the end is not one past the last instruction");
    expect(tracedb_seek_ns(cursor, thread->id, thread->last_ns + 1) == TRACEDB_END,
           "found a time after the last");
    expect(tracedb_seek(cursor, 0, 0) == TRACEDB_ERROR &&
               tracedb_next(cursor, TRACEDB_INSTRUCTION) == TRACEDB_ERROR,
           "thread 0 exists");
}

int main(int count, char **arguments)
{
    expect(count == 3, "usage: library_walk STORE SEED");
    tracedb_store *store = tracedb_open(arguments[1]);
    expect(store, "cannot open");
    srand48(strtol(arguments[2], NULL, 10));
    tracedb_cursor *cursor = tracedb_cursor_open(store);
    for (uint32_t id = 1; id <= tracedb_thread_count(store); id++) {
        const tracedb_thread *thread = tracedb_get_thread(store, id);
        check_ends(cursor, thread);
        for (int i = 0; i < WALKS * 3; i++) {
            uint64_t start = thread->first_index + (uint64_t)lrand48() % thread->instructions;
            walk(cursor, thread, start, (tracedb_unit)(i % 3));
            seek_times(cursor, thread, start);
        }
    }
    tracedb_cursor_close(cursor);
    tracedb_close(store);
    return 0;
}
