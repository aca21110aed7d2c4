#include "indexer/pipeline/waiting.h"

#include <assert.h>

static void charge_wait(struct stacks *stacks, const struct pause_note *note, uint64_t ns)
{
    const struct pause_state *pause = &stacks->thread.pause;
    uint32_t function =
        note->function ? note->function->id : vec_last(&stacks->current->frames)->frame.function;
    struct usage *usage = summary_usage(stacks->summary, stacks->thread.id, function);
    struct count count = wait_count(pause->place, waits_of_kind(pause->meter.switched_out, ns));
    waits_add(&usage->costs.waits, waits_of_kind(pause->meter.switched_out, ns));
    usage->changed = true;
    if (pause->place.function == function)
        thread_counts_add(&stacks->counts, COUNT_WAITS, &count, 1);
}

static void follow_pause(struct stacks *stacks, const struct pause_note *note, uint64_t first_index)
{
    struct thread_state *thread = &stacks->thread;
    struct pause_state *pause = &thread->pause;
    pause_move(pause, first_index + note->index);
    if (note->kind != PAUSE_TIME && note->function) {
        pause->place = note->place;
        pause->place.function = note->function->id;
    }
    if (note->kind == PAUSE_CUT) {
        pause->meter.trapped = note->trapped;
        return;
    }
    uint64_t before = MAX_OF(thread->pause_ns, thread->ns);
    thread->pause_ns = MAX_OF(before, note->ns);
    if (note->kind == PAUSE_EVENT)
        wait_meter_event(&pause->meter, note->event);
    else if (before && note->ns > before && wait_meter_waits(&pause->meter) && !thread->lost &&
             stacks->current && stacks->current->frames.count)
        charge_wait(stacks, note, note->ns - before);
}

/* Functions get their IDs in the order of their first entries. */
static void give_ids(struct stacks *stacks, const struct call_log *log, uint32_t step)
{
    const struct step *next = &log->steps.data[step];
    for (uint32_t i = next->handover.costs.first; i < next->handover.costs.end; i++)
        summary_function_id(stacks->summary, log->costs.data[i].function);
}

void follow_pauses(struct stacks *stacks, const struct decoded_piece *decoded,
                   struct list_part *pauses, uint32_t step, uint64_t first_index)
{
    for (; pauses->first < pauses->end && decoded->pauses.data[pauses->first].steps <= step;
         pauses->first++) {
        const struct pause_note *note = &decoded->pauses.data[pauses->first];
        if (note->function && !note->function->id) { /* so its handover is the next step */
            assert(decoded->log.steps.data[step].kind == STEP_HANDOVER);
            give_ids(stacks, &decoded->log, step);
        }
        follow_pause(stacks, note, first_index);
    }
}
