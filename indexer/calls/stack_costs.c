#include "indexer/calls/stack_costs.h"

#include "store/counts/running.h"

struct presence *stack_presence(struct stacks *stacks, struct stack *stack, uint32_t function)
{
    struct presence *presence = map_get(&stack->presences, function);
    if (!presence) {
        presence = alloc_zeroed(1, sizeof *presence);
        presence->usage = summary_usage(stacks->summary, stacks->thread.id, function);
        map_put(&stack->presences, function, presence);
    }
    return presence;
}

static void add_total(struct presence *presence, struct stack_clock more)
{
    presence->total = clock_sum(presence->total, more);
    presence->usage->costs.total_instructions += more.instructions;
    presence->usage->costs.total_ns += more.ns;
    presence->usage->changed = true;
}

void presence_take_back(struct presence *presence)
{
    add_total(presence, clock_less((struct stack_clock){0}, presence->total));
}

void presence_settle(const struct stack *stack, struct presence *presence)
{
    add_total(presence, clock_less(stack->state.clock, presence->since));
    presence->since = stack->state.clock;
}

void stacks_advance(struct stacks *stacks, uint64_t index, uint64_t ns)
{
    struct thread_state *thread = &stacks->thread;
    struct stack *stack = stacks->current;
    ns = MAX_OF(ns, thread->ns);
    struct stack_clock passed = {index - thread->index,
                                 thread->ns && !thread->lost ? ns - thread->ns : 0};
    thread->index = index;
    thread->ns = ns;
    if (!stack || !stack->frames.count || !(passed.instructions | passed.ns))
        return;
    stack->state.clock = clock_sum(stack->state.clock, passed);
    struct usage *usage =
        stack_presence(stacks, stack, vec_last(&stack->frames)->frame.function)->usage;
    usage->costs.self_instructions += passed.instructions;
    usage->costs.self_ns += passed.ns;
    usage->changed = true;
}

static void take_costs(struct stacks *stacks, const struct function_cost *cost,
                       uint64_t first_index)
{
    uint32_t function = summary_function_id(stacks->summary, cost->function);
    struct presence *presence = stack_presence(stacks, stacks->current, function);
    struct usage *usage = presence->usage;
    summary_touch(stacks->summary, usage, stacks->thread.ordinal);
    if (cost->entries)
        usage_add_entries(usage, cost->entries, first_index + cost->first_entry,
                          first_index + cost->last_entry);
    usage->stretch.max_instructions = MAX_OF(usage->stretch.max_instructions, cost->longest);
    usage->stretch.max_ns = MAX_OF(usage->stretch.max_ns, cost->longest_ns);
    usage->costs.self_instructions += cost->self;
    usage->costs.self_ns += cost->self_ns;
    if (!presence->frames) /* otherwise they were recursive calls, and the open frame has them */
        add_total(presence, (struct stack_clock){cost->total, cost->total_ns});
}

static void take_slow_call(struct stacks *stacks, const struct slow_call *slow,
                           uint64_t first_index, uint32_t outer_function)
{
    summary_rank_call(stacks->summary,
                      &(struct call){.index = first_index + slow->index,
                                     .end_index = first_index + slow->index + slow->instructions,
                                     .instructions = slow->instructions,
                                     .ns = slow->ns,
                                     .duration_ns = slow->duration_ns,
                                     .thread = stacks->thread.id,
                                     .function = slow->function->id,
                                     .caller = slow->caller ? slow->caller->id : outer_function,
                                     .kind = slow->kind,
                                     .entered = true,
                                     .complete = true});
}

static struct count count_of_site(const struct stacks *stacks, const struct site_cost *site)
{
    uint32_t caller =
        site->caller ? site->caller->id : vec_last(&stacks->current->frames)->frame.function;
    return (struct count){site_key(stacks->thread.id, caller, site->callee->id,
                                   site->return_address == UNKNOWN ? FRAME_TAIL : FRAME_CALL,
                                   site->return_address),
                          {site->calls, site->instructions, site->ns}};
}

void stacks_take_sites(struct stacks *stacks, const struct call_log *log, struct list_part sites)
{
    struct count batch[COUNT_BATCH];
    for (size_t size; (size = MIN_OF(sites.end - sites.first, COUNT_BATCH));) {
        for (size_t i = 0; i < size; i++)
            batch[i] = count_of_site(stacks, &log->sites.data[sites.first++]);
        thread_counts_add(&stacks->counts, COUNT_SITES, batch, size);
    }
}

void stacks_take_costs(struct stacks *stacks, const struct call_log *log,
                       const struct handover *handover, uint64_t first_index)
{
    uint32_t outer = vec_last(&stacks->current->frames)->frame.function;
    struct costs *costs = &stack_presence(stacks, stacks->current, outer)->usage->costs;
    costs->self_instructions -= handover->covered;
    costs->self_ns -= MIN_OF(handover->covered_ns, costs->self_ns);
    for (uint32_t i = handover->costs.first; i < handover->costs.end; i++)
        take_costs(stacks, &log->costs.data[i], first_index);
    for (uint32_t i = handover->calls.first; i < handover->calls.end; i++)
        take_slow_call(stacks, &log->calls.data[i], first_index, outer);
    stacks_take_sites(stacks, log, handover->sites);
    for (uint32_t i = handover->stubs.first; i < handover->stubs.end; i++)
        summary_note_stub_target(stacks->summary, log->stubs.data[i].stub->id,
                                 log->stubs.data[i].target->id);
}

struct count frame_site_count(const struct stacks *stacks, const struct stack *stack,
                              const struct open_frame *open, uint32_t caller)
{
    const struct frame *frame = &open->frame;
    struct stack_clock clock = stack->state.clock;
    return (struct count){site_key(stacks->thread.id, caller, frame->function, frame->shape.kind,
                                   frame->return_address),
                          {frame->entered && frame->entry_index >= stacks->thread.first_index,
                           clock.instructions - frame->entry_clock,
                           clock.ns - open->entry_clock_ns}};
}

static void list_open_sites(const struct stacks *stacks, const struct stack *stack,
                            struct count_list *list)
{
    for (size_t i = 0; stack && i < stack->frames.count; i++) {
        const struct open_frame *open = &stack->frames.data[i];
        vec_push(list, frame_site_count(stacks, stack, open, i ? open[-1].frame.function : 0));
    }
}

void stacks_write_counts(struct stacks *stacks)
{
    const struct thread_state *thread = &stacks->thread;
    struct counts *sums = &stacks->counts.sums;
    struct count_list open = {0};
    list_open_sites(stacks, stacks->current, &open);
    vec_each (stack, &stacks->suspended)
        list_open_sites(stacks, *stack, &open);

    count_table_add(&sums->of[COUNT_SITES], open.data, open.count, 1);
    for (enum count_kind kind = 0; kind < COUNT_KINDS; kind++)
        write_running_counts(stacks->summary->writer, thread->id, kind,
                             (struct summary_point){thread->index, thread->ordinal + 1},
                             &sums->of[kind]);
    count_table_add(&sums->of[COUNT_SITES], open.data, open.count, -1);
    stacks->counts.written_index = thread->index;
    vec_free(&open);
}
