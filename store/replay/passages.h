/* Remembers passages of the path, so that the runner can step over one when it comes again.
 *
 * A passage starts and ends in one frame, with whole calls between. It leaves the stack as it was,
 * and depends on nothing but its first block and its bits of the flow stream. Programs repeat
 * themselves, and comparing those bits with the earlier ones is far faster than following them.
 * Targets are numbered anew in each section, so a passage holds in its own section only. */
#ifndef STORE_REPLAY_PASSAGES_H
#define STORE_REPLAY_PASSAGES_H

#include "store/replay/runner.h"

enum {
    PASSAGE_SLOT_BITS = 12,
    MOST_OPEN_PASSAGES = 64,
    /* Shorter passages cost more searches, and longer ones come again less often. */
    USUAL_PASSAGE_BITS = 48,
    /* Where searches have cost more than they saved, as in a compiler, some chunks go without. */
    INSTRUCTIONS_WORTH_A_MISS = 32,
    LEAST_MISSES_JUDGED = 4096,
    CHUNKS_WITHOUT_SEARCHES = 15,
};

struct passage {
    const struct replay_node *from;
    struct replay_node *to;
    uint32_t flow_bit;
    uint16_t bits, instructions;
    /* Its steps when it last ran in a batch, and its instructions before the first of them. */
    uint32_t first_step;
    uint16_t steps, lead;
};

struct passage_end {
    struct position at;
    uint32_t step;
};

/* One that is still running. */
struct open_passage {
    const struct frame *frame;
    struct passage *slot;
    struct passage_end start, last; /* `last` is before the last block that left the frame */
};

struct passages {
    struct passage known[1 << PASSAGE_SLOT_BITS];     /* by first block and the bits that follow */
    struct open_passage open[1 + MOST_OPEN_PASSAGES]; /* outermost first, after one of no frame */
    uint64_t purpose;         /* the function whose calls they never hold, or UNKNOWN for batches */
    uint64_t skipped, misses; /* instructions and searches, in this chunk */
    unsigned idle_chunks;     /* that are left, this one included */
};

/* Lasts as long as its runner. */
struct skipper {
    struct passages *passages;
    struct open_passage *open; /* the innermost */
    bool searches;
};

static inline void passages_start_over(struct passages *passages)
{
    if (passages->idle_chunks)
        passages->idle_chunks--;
    else if (passages->misses >= LEAST_MISSES_JUDGED &&
             passages->skipped < passages->misses * INSTRUCTIONS_WORTH_A_MISS)
        passages->idle_chunks = CHUNKS_WITHOUT_SEARCHES;
    if (passages->misses)
        memset(passages->known, 0, sizeof passages->known);
    passages->skipped = passages->misses = 0;
}

HOT struct skipper start_skipper(const struct runner *runner)
{
    struct replay *replay = runner->replay;
    uint64_t purpose = runner->batches ? UNKNOWN : runner->observed;
    if (unlikely(!replay->passages))
        replay->passages = alloc_zeroed(1, sizeof *replay->passages);
    if (unlikely(replay->passages->purpose != purpose))
        passages_forget(replay);
    replay->passages->purpose = purpose;
    return (struct skipper){replay->passages, replay->passages->open,
                            !replay->passages->idle_chunks};
}

HOT void keep_passage(const struct runner *runner, const struct open_passage *open,
                      struct passage_end end)
{
    struct passage_end start = open->start;
    uint64_t bits = end.at.flow_bit - start.at.flow_bit,
             instructions = end.at.index - start.at.index;
    if (unlikely(!instructions || (bits | instructions) > UINT16_MAX ||
                 end.at.flow_bit > runner->flow_bits))
        return;

    struct passage *passage = open->slot;
    passage->from = start.at.node;
    passage->to = end.at.node;
    passage->flow_bit = (uint32_t)start.at.flow_bit;
    passage->bits = (uint16_t)bits;
    passage->instructions = (uint16_t)instructions;
    if (!runner->batches)
        return;
    passage->first_step = start.step;
    passage->steps = (uint16_t)(end.step - start.step);
    passage->lead =
        (uint16_t)(runner->replay->steps[start.step % STEPS_IN_RING].index - start.at.index);
}

/* `from` has run, up to `flow_bit`, and leaves the frame: for good, or for a call. */
HOT void leave_passage(struct skipper *skipper, const struct runner *runner,
                       struct replay_node *from, uint64_t flow_bit, bool for_good)
{
    if (skipper->open->frame != runner->top)
        return;
    struct passage_end end = {{from, runner->at.index - from->count, flow_bit - from->outcomes}, 0};
    if (for_good) {
        end.step = step_number(runner);
        keep_passage(runner, skipper->open--, end);
    } else if (!runner->batches)
        skipper->open->last = end;
}

/* Something comes that an observer must hear of each time. The open passages end before the calls
 * that led to it. */
HOT void interrupt_passages(struct skipper *skipper, const struct runner *runner)
{
    for (; skipper->open->frame; skipper->open--)
        keep_passage(runner, skipper->open, skipper->open->last);
}

HOT void drop_open_passages(struct skipper *skipper)
{
    skipper->open = skipper->passages->open;
}

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

HOT struct passage *passage_slot(const struct skipper *skipper, const struct runner *runner)
{
    const struct position *at = &runner->at;
    uint64_t bits = word_at(runner->flow + at->flow_bit / 8) >> at->flow_bit % 8 << 8;
    uint64_t key = (bits ^ bits >> 29) + (uintptr_t)at->node;
    return &skipper->passages->known[key * 0x9e3779b97f4a7c15 >> (64 - PASSAGE_SLOT_BITS)];
}

/* The two places lie alike in their bytes. */
HOT bool bits_repeat(const uint8_t *flow, uint64_t earlier, uint64_t later, uint64_t count)
{
    const uint8_t *a = flow + earlier / 8, *b = flow + later / 8;
    uint64_t differing = (word_at(a) ^ word_at(b)) & UINT64_MAX << later % 8;
    for (count += later % 8; count >= 64; count -= 64) {
        if (differing)
            return false;
        differing = word_at(a += 8) ^ word_at(b += 8);
    }
    return !(differing & ~(UINT64_MAX << count));
}

/* Each instruction could add a change of time to its steps. */
HOT bool has_steps(const struct runner *runner, const struct passage *passage)
{
    return passage->steps + passage->instructions <= MOST_STEPS_OF_A_PASSAGE &&
           step_number(runner) - passage->first_step < STEPS_IN_RING - MOST_STEPS_OF_A_PASSAGE;
}

HOT bool comes_again(const struct runner *runner, const struct passage *passage, uint64_t end)
{
    const struct position *at = &runner->at;
    return passage->from == at->node && passage->flow_bit >= runner->replay->passages_from &&
           (passage->flow_bit ^ at->flow_bit) % 8 == 0 && at->index + passage->instructions < end &&
           at->flow_bit + passage->bits <= runner->flow_bits &&
           (!runner->batches || has_steps(runner, passage)) &&
           bits_repeat(runner->flow, passage->flow_bit, at->flow_bit, passage->bits);
}

HOT void pass_each_time(struct runner *runner, uint64_t index)
{
    while (runner->replay->time_index <= index)
        pass_time(runner, runner->replay->time_index);
}

/* Of instruction `index`, from the steps since `first`, before which it was `ns`. */
static inline uint64_t time_among(const struct replay_step *first, const struct replay_step *end,
                                  uint64_t index, uint64_t ns)
{
    while (end > first && end[-1].index > index)
        end--;
    return end > first ? end[-1].ns : ns;
}

/* `meets_time` is a constant. */
HOT void copy_steps(struct runner *runner, const struct passage *passage, bool meets_time)
{
    const struct replay *replay = runner->replay;
    const struct replay_step *earlier = replay->steps + passage->first_step % STEPS_IN_RING;
    const struct replay_step *first = runner->step, *end = earlier + passage->steps;
    uint64_t later = runner->at.index + passage->lead - earlier->index, first_ns = replay->ns;
    for (; earlier < end; earlier++) {
        if (meets_time)
            pass_each_time(runner, earlier->index + later);
        struct replay_step *step = runner->step;
        *step = *earlier;
        step->index += later;
        step->entry_index += later;
        step->ns = step->entry_ns = meets_time ? replay->ns : first_ns;
        if (meets_time && step->ns != first_ns && step->kind != BATCH_ENTER &&
            step->kind != BATCH_TIME)
            step->entry_ns = time_among(first, step, step->entry_index, first_ns);
        runner->step += earlier->kind != BATCH_TIME;
    }
    if (meets_time)
        pass_each_time(runner, runner->at.index + passage->instructions);
}

/* The copy becomes the passage's steps, since it stays longer in the ring. */
HOT void repeat_steps(struct runner *runner, struct passage *passage)
{
    const struct replay_step *first = runner->step;
    uint32_t number = step_number(runner);
    if (runner->at.index + passage->instructions < runner->replay->time_index)
        copy_steps(runner, passage, false);
    else
        copy_steps(runner, passage, true);
    passage->first_step = number;
    passage->steps = (uint16_t)(runner->step - first);
    passage->lead = (uint16_t)(first->index - runner->at.index);
}

/* After a call, a return or a target: steps over the known passages that follow and end before
 * `end`, and starts to remember what comes then. Outside a batch, times are left to the caller. */
HOT void skip_passages(struct skipper *skipper, struct runner *runner, uint64_t end)
{
    struct position *at = &runner->at;
    if (runner->top->shape.forwards || unlikely(at->flow_bit > runner->flow_bits))
        return;
    for (;;) {
        struct passage_end here = {*at, step_number(runner)};
        bool is_open = skipper->open->frame == runner->top;
        if (is_open && at->flow_bit - skipper->open->start.at.flow_bit >= USUAL_PASSAGE_BITS) {
            keep_passage(runner, skipper->open--, here);
            is_open = false;
        }
        if (at->node->flow == FLOW_RETURN || is_full(runner))
            return;
        struct passage *passage = passage_slot(skipper, runner);
        if (!comes_again(runner, passage, end)) {
            skipper->passages->misses++;
            if (!is_open && skipper->open < skipper->passages->open + MOST_OPEN_PASSAGES)
                *++skipper->open = (struct open_passage){runner->top, passage, here, here};
            return;
        }
        skipper->passages->skipped += passage->instructions;
        if (runner->batches)
            repeat_steps(runner, passage);
        *at = (struct position){passage->to, at->index + passage->instructions,
                                at->flow_bit + passage->bits};
    }
}

#endif
