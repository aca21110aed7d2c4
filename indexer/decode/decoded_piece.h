/* What a worker makes of one piece: sections, each an unbroken run of one thread on one CPU. */
#ifndef INDEXER_DECODE_DECODED_PIECE_H
#define INDEXER_DECODE_DECODED_PIECE_H

#include "indexer/calls/steps.h"
#include "indexer/input/recording.h"
#include "store/codec.h"
#include "store/counts/table.h"

enum {
    /* A section ends soon after this many instructions: a point query replays half a chunk. */
    SECTION_INSTRUCTIONS = 1 << 21,
    /* From here on, a section is a chunk by itself, and its worker compresses it. */
    PACKED_SECTION_INSTRUCTIONS = 1 << 18,
};

/* Where the path is cut, only what comes next shows where a branch led, and that can be in another
 * section. So the stitcher is told of the branch, and of what follows. */
struct branch_note {
    enum { NOTE_BRANCH, NOTE_EXECUTION, NOTE_EVENT } kind;
    enum event_kind event;
    bool conditional, jumps;
    uint64_t ip; /* after the branch, of the execution, or of the event */
    struct count_key block;
};

/* Whether time is a wait can follow from an earlier section, so the stitcher is told what happens
 * between two instructions. A step would hand over the worker's stack at each system call. */
struct pause_note {
    enum { PAUSE_CUT, PAUSE_EVENT, PAUSE_TIME } kind;
    enum event_kind event;
    bool trapped;          /* by the instruction before a cut */
    uint32_t index, steps; /* that come before it */
    uint64_t ns;
    struct wait_place place; /* but for its function's ID */
    /* Of the place, or NULL if there is none. For a time, of the worker's innermost frame. */
    struct function *function;
};

/* The regular moves from a block. It has half the size of its count, and a piece has one for every
 * block that has run. */
struct block_moves {
    uint64_t offset;
    uint32_t module, runs, taken;
    uint8_t isa, instructions;
    bool conditional;
};

struct section {
    struct thread_ref thread;
    uint64_t first_tsc, last_tsc; /* may be UNKNOWN */
    uint64_t last_ns;
    uint64_t time_step; /* typical ticks between two times; 0 if the time never changes */
    uint32_t instructions, events;
    /* It only says that the thread ran, which is of no interest unless the thread has a trace. */
    bool incidental;
    bool runs_on; /* in the next section, with nothing between them */
    struct list_part steps, notes, pauses;
    /* A thread's sections between which no other runs have their counts together, with the last. */
    bool starts_counts, ends_counts;
    struct list_part moves, blocks, jumps, sites;
    /* Its place in the piece's bytes: a packed payload, or else the streams one after another. */
    size_t offset, packed_size, stream_sizes[STREAM_COUNT];
};

/* A section that starts before its thread's last one ended, as the clocks of two CPUs differ. Its
 * calls must see the time stand still until then, as a replay does. */
struct held_time {
    uint64_t section, until_ns;
};

struct held_times {
    struct held_time *data; /* by section */
    size_t count, capacity;
};

struct decoded_piece {
    vec(struct section) sections;
    struct buffer bytes;
    struct call_log log;
    vec(struct block_moves) moves;
    struct count_list blocks, jumps;
    uint32_t blocks_given, jumps_given; /* to sections */
    vec(struct branch_note) notes;
    vec(struct pause_note) pauses;
    struct arena messages;
    uint64_t time_corrections;
    uint64_t skipped_bytes; /* of the piece */
    bool on_fast_path;
    bool given_up; /* its decoder kept crashing, so it is all a gap */
};

void decoded_piece_release(struct decoded_piece *decoded);

#endif
