#include "indexer/calls/candidates.h"

/* Checking each candidate against all others is for small numbers. */
enum { CLOCK_SLACK_NS = 20000, MAX_CROSS_CHECKED = 64 };

static bool waits_at(const struct stack *stack, uint64_t ip)
{
    return stack->state.suspension == SUSPENDED_BY_SWITCH &&
           (stack->state.resume_ips[0] == ip || stack->state.resume_ips[1] == ip);
}

void add_candidate(struct candidates *candidates, struct stacks *owner, struct stack *stack,
                   size_t depth)
{
    if (depth)
        vec_push(candidates, (struct candidate){owner, stack, depth, depth});
}

struct candidates find_waiting(const struct transfer *transfer)
{
    struct candidates candidates = {0};
    vec_each (stack, &transfer->stacks->suspended)
        if (waits_at(*stack, transfer->to->ip))
            add_candidate(&candidates, transfer->stacks, *stack,
                          depth_after_return(transfer, *stack));
    return candidates;
}

size_t depth_at_resumption(const struct stack *stack, uint64_t ip)
{
    if (!waits_at(stack, ip))
        return 0;
    size_t count = stack->frames.count;
    for (size_t depth = count; depth-- > count - MIN_OF(count, FRAMES_SEARCHED_FOR_SWITCH);)
        if (stack->frames.data[depth].frame.return_address == ip)
            return depth;
    return count; /* an interrupted task */
}

void add_parked_elsewhere(const struct stacks *stacks, uint64_t ip, uint64_t ns,
                          struct candidates *candidates)
{
    for (size_t i = 0; stacks->siblings && ns && i < stacks->siblings->count; i++) {
        struct stacks *owner = stacks->siblings->data[i];
        vec_each (stack, &owner->suspended)
            if (owner != stacks && (*stack)->state.parked &&
                (*stack)->state.last_ns <= ns + CLOCK_SLACK_NS)
                add_candidate(candidates, owner, *stack, depth_at_resumption(*stack, ip));
    }
}

void keep_running_in(struct candidates *candidates, uint32_t function)
{
    size_t kept = 0;
    vec_each (candidate, candidates)
        if (candidate->kept &&
            candidate->stack->frames.data[candidate->kept - 1].frame.function == function)
            candidates->data[kept++] = *candidate;
    candidates->count = kept;
}

struct candidates find_forerunners(struct stacks *owner, const struct stack *ambiguous)
{
    const struct ambiguity *ambiguity = &ambiguous->state.ambiguity;
    uint64_t ip = ambiguity->seen.ips[0];
    struct candidates candidates = {0};
    /* A stack that ran after this one began cannot have been under it all along. */
    vec_each (stack, &owner->suspended)
        if ((*stack)->state.last_turn <= ambiguous->state.first_turn && *stack != ambiguous &&
            (*stack)->state.last_ns <= ambiguity->first_ns + CLOCK_SLACK_NS)
            add_candidate(&candidates, owner, *stack, depth_at_resumption(*stack, ip));
    add_parked_elsewhere(owner, ip, ambiguity->first_ns, &candidates);
    return candidates;
}

bool follow_return(struct candidate *candidate, uint64_t ip, bool from_trap)
{
    if (!candidate->depth)
        return true;
    const struct open_frame *frames = candidate->stack->frames.data;
    const struct open_frame *top = &frames[candidate->depth - 1];
    size_t below = 1U + top->frame.shape.tails;
    size_t depth = from_trap ? MAX_OF(top->interrupts, 1) - 1
                             : candidate->depth - MIN_OF(below, candidate->depth);
    const struct open_frame *ended = &frames[depth];
    bool fits = ended->frame.return_address == ip || resumes_at(ended->resume_ip, ip);
    candidate->depth = fits ? depth : 0;
    /* The caller of a root is unknown, and so is the trampoline of a signal. */
    return fits || !depth || (!from_trap && ended->frame.shape.kind == FRAME_INTERRUPT);
}

/* Follows the returns from number `first` on, and leaves it at the one that passes the root. */
static bool follow_returns(struct candidate *candidate, const struct returns *returns,
                           uint32_t *first)
{
    for (; *first < returns->count; ++*first) {
        if (!follow_return(candidate, returns->ips[*first], returns->from_traps >> *first & 1))
            return false;
        if (!candidate->depth)
            break;
    }
    return true;
}

/* A stack that is one of several known ones can return only where one of those does. */
static bool can_pass_root(const struct candidate *candidate, const struct returns *returns,
                          uint32_t first)
{
    const struct stack_state *state = &candidate->stack->state;
    if (state->origin != ORIGIN_AMBIGUOUS || !state->ambiguity.among_known)
        return true;
    struct candidates forerunners = find_forerunners(candidate->owner, candidate->stack);
    bool can = false;
    vec_each (forerunner, &forerunners)
        can |= follow_returns(forerunner, &state->ambiguity.seen, &(uint32_t){1}) &&
               follow_returns(forerunner, returns, &(uint32_t){first});
    vec_free(&forerunners);
    return can;
}

bool narrow_down(struct candidates *candidates, const struct returns *returns)
{
    size_t kept = 0, knowing = 0;
    vec_each (candidate, candidates) {
        uint32_t next = 0;
        bool fits = follow_returns(candidate, returns, &next) &&
                    (candidate->depth || candidates->count > MAX_CROSS_CHECKED ||
                     can_pass_root(candidate, returns, next));
        knowing += fits && candidate->depth;
        if (fits)
            candidates->data[kept++] = *candidate;
    }
    candidates->count = kept;
    if (!knowing || knowing == kept)
        return false;
    candidates->count = 0;
    for (size_t i = 0; i < kept; i++)
        if (candidates->data[i].depth)
            candidates->data[candidates->count++] = candidates->data[i];
    return true;
}

static uint64_t path_of(const struct candidate *candidate)
{
    return candidate->stack->frames.data[candidate->kept - 1].path;
}

bool are_alike(const struct candidates *candidates)
{
    vec_each (candidate, candidates)
        if (path_of(candidate) != path_of(candidates->data))
            return false;
    return candidates->count;
}

void doubt_all(const struct candidates *candidates)
{
    vec_each (candidate, candidates) {
        candidate->stack->state.owes_doubt = true;
        candidate->stack->state.doubtful = candidate->stack->frames.count;
    }
}
