/* The walker's notes on pauses, from which the stitcher finds the waits that store/replay/waits.c
 * does. */
#include "indexer/decode/walker_state.h"

static struct pause_note *add_note(struct walker *walker, struct pause_note note)
{
    note.index += walker->index;
    note.steps = (uint32_t)walker->decoded->log.steps.count;
    note.ns = walker->tsc == UNKNOWN ? 0 : clock_ns(&walker->recording->clock, walker->tsc);
    vec_push(&walker->decoded->pauses, note);
    return vec_last(&walker->decoded->pauses);
}

static void set_place(struct pause_note *note, const struct node *node, unsigned instruction)
{
    const struct node_place *place = node_place(node);
    const struct region *region = &place->area->region;
    note->function = node->counter->function;
    note->place = (struct wait_place){
        place->ip - region->start + region->offset, region->module, .isa = place->isa,
        .instruction = (uint8_t)MIN_OF(instruction, node->count - 1U)};
}

void pause_note_cut(struct walker *walker)
{
    const struct block *block = node_block(walker->node);
    bool trapped = walker->done == block->count && block->class == CLASS_FAR_CALL;
    walker->reached = walker->done ? NULL : walker->node;
    if (walker->done)
        set_place(add_note(walker, (struct pause_note){PAUSE_CUT, .trapped = trapped,
                                                       .index = walker->done}),
                  walker->node, walker->done);
}

void pause_note_event(struct walker *walker, enum event_kind kind)
{
    if (!event_concerns_wait(kind))
        return;
    struct pause_note *note = add_note(walker, (struct pause_note){PAUSE_EVENT, .event = kind});
    walker->pause_index = walker->index;
    if (walker->node || walker->reached)
        set_place(note, walker->node ? walker->node : walker->reached, 0);
}

void pause_note_time(struct walker *walker)
{
    if (walker->index == walker->pause_index)
        add_note(walker, (struct pause_note){PAUSE_TIME,
                                             .function = walker->tracker.top->counter->function});
}
