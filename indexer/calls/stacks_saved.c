/* A thread's stacks in a checkpoint. Only the build that wrote one reads it, so structs without
 * pointers go in as they are. */
#include "indexer/calls/stacks.h"

static void save_stack(const struct stack *stack, struct buffer *out)
{
    buffer_append(out, &stack->state, sizeof stack->state);
    buffer_varint(out, stack->frames.count);
    buffer_append(out, stack->frames.data, stack->frames.count * sizeof *stack->frames.data);
    buffer_varint(out, stack->moved.count);
    buffer_append(out, stack->moved.data, stack->moved.count * sizeof *stack->moved.data);
    buffer_varint(out, stack->ended_roots.count);
    buffer_append(out, stack->ended_roots.data,
                  stack->ended_roots.count * sizeof *stack->ended_roots.data);
    buffer_varint(out, stack->presences.count);
    map_each (entry, &stack->presences) {
        struct presence presence = *(struct presence *)entry->value;
        presence.usage = NULL;
        buffer_varint(out, entry->key);
        buffer_append(out, &presence, sizeof presence);
    }
}

static struct stack *restore_stack(struct stacks *stacks, struct bytes *in)
{
    struct stack *stack = alloc_zeroed(1, sizeof *stack);
    bytes_copy(in, &stack->state, sizeof stack->state);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--)
        bytes_copy(in, vec_add(&stack->frames), sizeof *stack->frames.data);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--)
        bytes_copy(in, vec_add(&stack->moved), sizeof *stack->moved.data);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--)
        bytes_copy(in, vec_add(&stack->ended_roots), sizeof *stack->ended_roots.data);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--) {
        struct presence *presence = stack_presence(stacks, stack, (uint32_t)bytes_varint(in));
        struct usage *usage = presence->usage;
        bytes_copy(in, presence, sizeof *presence);
        presence->usage = usage;
    }
    return stack;
}

/* The items keep their numbers, one of which the open branch has. */
static void save_counts(const struct thread_counts *counts, struct buffer *out)
{
    buffer_append(out, &counts->branch, sizeof counts->branch);
    buffer_varint(out, counts->written_index);
    buffer_varint(out, counts->owed);
    buffer_varint(out, counts->given_up);
    for (size_t kind = 0; kind < COUNT_KINDS; kind++) {
        const struct count_list *items = &counts->sums.of[kind].items;
        buffer_varint(out, items->count);
        vec_each (item, items) {
            buffer_varint(out, item->key.owner);
            buffer_varint(out, item->key.place);
            buffer_varint(out, item->key.detail);
            for (size_t word = 0; word < COUNT_WORDS; word++)
                buffer_varint(out, item->values[word]);
        }
    }
}

static void restore_counts(struct thread_counts *counts, struct bytes *in)
{
    bytes_copy(in, &counts->branch, sizeof counts->branch);
    counts->written_index = bytes_varint(in);
    counts->owed = (uint32_t)bytes_varint(in);
    counts->given_up = bytes_varint(in);
    for (size_t kind = 0; kind < COUNT_KINDS; kind++)
        for (uint64_t count = bytes_varint(in); count && !in->overrun; count--) {
            struct count item;
            item.key.owner = bytes_varint(in);
            item.key.place = bytes_varint(in);
            item.key.detail = bytes_varint(in);
            for (size_t word = 0; word < COUNT_WORDS; word++)
                item.values[word] = bytes_varint(in);
            count_table_add(&counts->sums.of[kind], &item, 1, 1);
        }
}

void stacks_save(const struct stacks *stacks, struct buffer *out)
{
    buffer_append(out, &stacks->thread, sizeof stacks->thread);
    buffer_sized(out, &stacks->ops);
    save_counts(&stacks->counts, out);
    buffer_varint(out, stacks->current != NULL);
    if (stacks->current)
        save_stack(stacks->current, out);
    buffer_varint(out, stacks->suspended.count);
    vec_each (stack, &stacks->suspended)
        save_stack(*stack, out);
}

void stacks_restore(struct stacks *stacks, struct bytes *in)
{
    bytes_copy(in, &stacks->thread, sizeof stacks->thread);
    bytes_sized(in, &stacks->ops);
    restore_counts(&stacks->counts, in);
    if (bytes_varint(in))
        stacks->current = restore_stack(stacks, in);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--)
        vec_push(&stacks->suspended, restore_stack(stacks, in));
}
