/* Reads the steps after an arrival, to see where the frames under it return to. That tells apart
 * stacks that wait at one address. It follows only what is certain, and stops at anything else. */
#include "indexer/calls/transfer.h"

enum { MAX_NEWER_FRAMES = 512, STEPS_LOOKED_AHEAD = 1 << 14 };

/* A call or trap since the arrival, with its tail calls. */
struct newer_frame {
    uint64_t goes_on_at;
    bool is_trap, switches;
};

struct lookahead {
    struct returns *returns;
    struct departure from;
    size_t depth;
    struct newer_frame frames[MAX_NEWER_FRAMES + 1]; /* the first stands for the older ones */
};

bool returns_add(struct returns *returns, uint64_t ip, bool from_trap)
{
    if (returns->count == MAX_KNOWN_RETURNS)
        return false;
    returns->from_traps |= (uint32_t)from_trap << returns->count;
    returns->ips[returns->count++] = ip;
    return true;
}

static void run_in(struct lookahead *ahead, const struct function *function)
{
    ahead->frames[ahead->depth].switches |=
        function->role == ROLE_STACK_SWITCH || function->role == ROLE_TASK_SWITCH;
}

static bool push(struct lookahead *ahead, const struct function *function, uint64_t goes_on_at,
                 bool is_trap)
{
    if (ahead->depth == MAX_NEWER_FRAMES)
        return false;
    ahead->frames[++ahead->depth] = (struct newer_frame){goes_on_at, is_trap, false};
    run_in(ahead, function);
    return true;
}

static bool pop_to_address(struct lookahead *ahead, uint64_t ip)
{
    for (size_t depth = ahead->depth; depth; depth--) {
        const struct newer_frame *frame = &ahead->frames[depth];
        if (frame->is_trap ? resumes_at(frame->goes_on_at, ip) : frame->goes_on_at == ip) {
            ahead->depth = depth - 1;
            return true;
        }
    }
    return false;
}

static bool see_handover(struct lookahead *ahead, const struct call_log *log,
                         const struct handover *handover)
{
    for (uint32_t i = handover->frames.first; i < handover->frames.end; i++) {
        const struct handed_frame *frame = &log->frames.data[i];
        if (frame->shape.tails)
            run_in(ahead, frame->function);
        else if (!push(ahead, frame->function, frame->return_address, false))
            return false;
    }
    return true;
}

static bool see_return(struct lookahead *ahead, const struct arrival *to, bool from_trap)
{
    const struct newer_frame *top = &ahead->frames[ahead->depth];
    if (top->switches || ahead->from.may_switch_tasks)
        return false;
    if (pop_to_address(ahead, to->ip))
        return true;
    if (ahead->depth) /* a signal's handler returns to a trampoline */
        return top->is_trap && !from_trap;
    return !(from_trap && to->at_entry) && returns_add(ahead->returns, to->ip, from_trap);
}

static bool see_arrival(struct lookahead *ahead, const struct arrival *to)
{
    const struct departure *from = &ahead->from;
    bool traps = from->interrupted || from->effect == EFFECT_TRAP;
    if (!from->known || (to->function->role == ROLE_SCHEDULER && to->at_entry))
        return false;
    if (traps)
        return resumes_at(from->next_ip, to->ip) || pop_to_address(ahead, to->ip) ||
               ((to->at_entry || !from->untraced) &&
                push(ahead, to->function, from->next_ip, true));
    if (from->next_ip == to->ip && (from->maybe_not_taken || from->effect != EFFECT_CALL) &&
        from->effect != EFFECT_RETURN)
        return true;
    if (from->effect == EFFECT_RETURN || from->effect == EFFECT_TRAP_RETURN)
        return see_return(ahead, to, from->effect == EFFECT_TRAP_RETURN);
    if (from->untraced)
        return false;
    if (from->effect == EFFECT_CALL)
        return push(ahead, to->function, from->next_ip, false);
    if (from->indirect && (ahead->frames[ahead->depth].switches || !to->at_entry))
        return !ahead->frames[ahead->depth].switches && pop_to_address(ahead, to->ip);
    run_in(ahead, to->function);
    return true;
}

static bool see_step(struct lookahead *ahead, const struct call_log *log, const struct step *step)
{
    if (step->kind == STEP_HANDOVER)
        return see_handover(ahead, log, &step->handover);
    if (step->kind == STEP_DEPART) {
        departure_add(&ahead->from, step->departure);
        return true;
    }
    bool goes_on = step->kind == STEP_ARRIVE && see_arrival(ahead, &step->arrival);
    ahead->from = (struct departure){0};
    return goes_on;
}

void foresee_returns(const struct transfer *transfer, struct returns *returns)
{
    struct lookahead ahead;
    ahead.returns = returns;
    ahead.from = (struct departure){0};
    ahead.depth = 0;
    ahead.frames[0] = (struct newer_frame){0};
    const struct step *step = transfer->later;
    const struct step *end = step + MIN_OF(transfer->end - step, STEPS_LOOKED_AHEAD);
    while (step < end && see_step(&ahead, transfer->log, step))
        step++;
}
