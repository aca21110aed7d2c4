/* The rows of `insns` and `find`: instructions, with events in between. */
#ifndef QUERY_QUESTIONS_LISTING_H
#define QUERY_QUESTIONS_LISTING_H

#include "query/engine/disassemble.h"
#include "query/engine/question.h"

struct listing {
    struct inquiry *inquiry;
    struct disassembler *disassembler;
    vec(struct cell) cells;
};

extern const struct shape listing_shapes[];

/* Begins the answer. */
struct listing listing_start(struct inquiry *inquiry);
void listing_release(struct listing *listing);

bool listing_instruction(struct listing *listing, const struct thread_row *thread,
                         const struct traced_instruction *instruction, struct error *error);

/* `message` may be NULL. */
void listing_event(struct listing *listing, const struct thread_row *thread,
                   const struct event *event, const char *message);
void listing_note(struct listing *listing, const struct thread_row *thread, uint64_t index,
                  const char *text);

struct cell cell_event_value(const struct event *event);

/* "name.c:12". The cell is kept in `text`, and blank without a file. */
void append_source(struct buffer *text, const char *file, uint64_t line);
struct cell cell_source(struct buffer *text, const char *file, uint64_t line);

#endif
