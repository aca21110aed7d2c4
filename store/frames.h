/* Reading the frames that have rows, from their table and their pages alike. */
#ifndef STORE_FRAMES_H
#define STORE_FRAMES_H

#include "store/frame_page.h"
#include "store/reader.h"

/* Leaves call.caller 0: the caller is the function of the parent. */
bool store_frame(struct store *store, uint64_t id, struct frame_row *row, struct error *error);

/* A deeper stack is damage. */
enum { MAX_STORED_DEPTH = 4 * MAX_STACK_DEPTH };

/* Reads the frames of a stack, from the inside out. It starts zeroed. */
struct stack_reader {
    uint64_t count, seen;
};

/* As store_frame(), but a stack that contains itself or is impossibly deep is damage. */
bool store_stack_frame(struct store *store, struct stack_reader *reader, uint64_t id,
                       struct frame_row *row, struct error *error);

/* As store_frame(), but as a call, with its caller. */
bool store_frame_call(struct store *store, uint64_t id, struct call *call, struct error *error);

/* A zero leaves its field open. */
struct frame_filter {
    uint32_t function, thread;
    uint64_t first, end; /* of the first traced instruction */
    uint64_t least_instructions, least_ns;
};

struct frame_key {
    uint64_t id, index;
    uint32_t thread;
};

struct frame_keys {
    struct frame_key *data;
    size_t count, capacity;
};

/* Appends the frames that pass; those with equal keys come in the order of their IDs. */
bool store_list_frames(struct store *store, struct frame_filter filter, struct frame_keys *keys,
                       struct error *error);

/* By thread, index and ID. */
void frame_keys_sort(struct frame_keys *keys);

/* No frame of the store has a higher ID. */
bool store_last_frame_ids(struct store *store, struct frame_ids *ids, struct error *error);

#endif
