/* The rows of `insns` and `find`: instructions, with events in between. */
#ifndef CLI_LISTING_H
#define CLI_LISTING_H

#include "cli/command.h"
#include "query/engine/disassemble.h"

struct listing {
    struct invocation *invocation;
    struct disassembler *disassembler;
    struct buffer text, source;
    vec(struct cell) cells;
};

/* Declares the columns. */
struct listing listing_start(struct invocation *invocation);
void listing_release(struct listing *listing);

bool listing_instruction(struct listing *listing, const struct thread_row *thread,
                         const struct traced_instruction *instruction, struct error *error);

/* `message` may be NULL. */
void listing_event(struct listing *listing, const struct thread_row *thread,
                   const struct event *event, const char *message);
void listing_note(struct listing *listing, const struct thread_row *thread, uint64_t index,
                  const char *text);

struct cell cell_event_value(const struct event *event);

/* "name.c:12", kept in `text`; blank without a file. */
struct cell cell_source(struct buffer *text, const char *file, uint64_t line);

#endif
