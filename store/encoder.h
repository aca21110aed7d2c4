/* Writes the streams of one section. Indexes count from the section's start.
 *
 * The functions that take a writer run for every branch and do not check for room: call
 * encoder_reserve() first. A hot loop keeps a copy of the writer in registers. */
#ifndef STORE_ENCODER_H
#define STORE_ENCODER_H

#include "store/base/map.h"
#include "store/codec.h"

/* Call flow_flush() before more outcomes than this are written. */
enum { MAX_UNSPILLED_OUTCOMES = 48 };

struct flow_writer {
    uint8_t *flow;
    uint64_t outcomes; /* not yet in the stream, the oldest in bit 0 */
    unsigned outcome_count;
};

struct time_writer {
    uint8_t *places, *steps;
    uint64_t index;
    uint64_t tsc; /* UNKNOWN before the section's first time */
};

/* A zeroed encoder is ready for encoder_begin(). */
struct encoder {
    struct flow_writer writer;
    struct time_writer time;
    struct streams streams;
    uint64_t marked;    /* the index of the last mark */
    uint32_t targets;   /* how many have a number */
    struct map regions; /* by address of the struct, to their numbers */
};

void encoder_release(struct encoder *encoder);

/* `tsc` and `cpu` may be UNKNOWN. */
void encoder_begin(struct encoder *encoder, uint64_t tsc, uint64_t cpu);

/* The streams are valid until the next encoder_begin(). */
const struct streams *encoder_end(struct encoder *encoder, uint64_t index);

/* Makes room for this many transfers, each with an outcome, a target and a time. */
void encoder_reserve(struct encoder *encoder, size_t transfers);

/* For the marks without operands. After MARK_RESUME and MARK_START, write a target. */
void encoder_mark(struct encoder *encoder, uint64_t index, enum mark mark);
void encoder_event(struct encoder *encoder, const struct event *event);

/* A change of time in order with the other marks. Time must not step back. */
void encoder_mark_time(struct encoder *encoder, uint64_t index, uint64_t tsc);

/* Writes a target that has no number yet, and returns its number, from 1. `region` must stay at
 * its address until the section ends. */
uint32_t encoder_new_target(struct encoder *encoder, const struct region *region, uint64_t ip,
                            enum isa isa);

static inline void flow_write_outcome(struct flow_writer *writer, bool taken)
{
    writer->outcomes |= (uint64_t)taken << writer->outcome_count++;
}

static inline void flow_flush(struct flow_writer *writer)
{
    memcpy(writer->flow, &writer->outcomes, sizeof writer->outcomes);
    writer->flow += writer->outcome_count / 8;
    writer->outcomes >>= writer->outcome_count & ~7U;
    writer->outcome_count %= 8;
}

/* Pads to a whole byte, at every target and return. A path then has the same bytes each time it
 * runs, which is what zstd can match. */
static inline void flow_align(struct flow_writer *writer)
{
    memcpy(writer->flow, &writer->outcomes, sizeof writer->outcomes);
    writer->flow += (writer->outcome_count + 7) / 8;
    writer->outcomes = 0;
    writer->outcome_count = 0;
}

static inline void flow_write_target(struct flow_writer *writer, uint32_t number)
{
    flow_align(writer);
    writer->flow = varint_write(writer->flow, number);
}

/* A change of time that precedes the transfer and the marks at `index`, which must be past the
 * last such change and the section's start. The section must have a time already. */
static inline void time_write_step(struct time_writer *writer, uint64_t index, uint64_t tsc)
{
    writer->places = varint_write(writer->places, index - writer->index);
    writer->steps = varint_write(writer->steps, tsc - writer->tsc);
    writer->index = index;
    writer->tsc = tsc;
}

/* Lists of stack operations go to a buffer of their own, one list for each MARK_START and
 * MARK_LEAVE. */
static inline void buffer_push_op(struct buffer *ops, const struct frame *frame)
{
    buffer_varint(ops, OP_PUSH);
    buffer_varint(ops, frame_flags(frame));
    buffer_varint(ops, frame->function);
    buffer_varint(ops, frame->return_address + 1);
}

#endif
