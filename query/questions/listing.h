/* The rows of `insns` and `find`: instructions, with events in between. */
#ifndef QUERY_QUESTIONS_LISTING_H
#define QUERY_QUESTIONS_LISTING_H

#include "query/engine/disassemble.h"
#include "query/engine/question.h"
#include "query/engine/turns.h"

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

/* As the options reverse and interleave ask. */
struct turns listing_turns(const struct inquiry *inquiry, uint64_t expected_steps);
/* For a listing that its count has ended in that turn. */
void notice_unlisted_threads(struct inquiry *inquiry, const struct turns *turns,
                             const struct turn *turn);

// clang-format off
#define SOURCE_OPTION \
    {"source", OPTION_TEXT, "DIR", "read source text under DIR (default: the current folder)", 0}
// clang-format on
void notice_missing_source(struct inquiry *inquiry);

struct cell cell_event_value(const struct event *event);

/* "name.c:12". The cell is kept in `text`, and blank without a file. */
void append_source(struct buffer *text, const char *file, uint64_t line);
struct cell cell_source(struct buffer *text, const char *file, uint64_t line);

#endif
