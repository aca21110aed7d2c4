/* Debug information gives all repetitions of an unrolled call one copy. They show only as the same
 * source lines, in the same order, several times over. */
#include "store/inlined/graph.h"

/* Fewer instructions repeat their lines by chance. */
enum { LEAST_REPEATED = 3, LEAST_REPEATED_ON_ONE_LINE = 2 };

struct repetition {
    size_t first, instructions;
    uint64_t lines, sizes; /* hashes */
};

static uint32_t line_of(const struct host_instruction *instruction)
{
    return instruction->location ? instruction->location->line : 0;
}

static bool is_statement(const struct host_instruction *instruction)
{
    return instruction->location && instruction->location->is_statement;
}

static bool same_line(const struct host_instruction *a, const struct host_instruction *b)
{
    return a->copy == b->copy && line_of(a) == line_of(b);
}

/* Cuts the copy's instructions wherever its first line comes again. Returns into how many. */
static size_t cut_at_first_line(const struct host_instruction *loop, size_t count,
                                const struct inlined_copy *copy, struct repetition *parts,
                                bool *has_one_line)
{
    const struct host_instruction *first = NULL, *last = NULL;
    *has_one_line = true;
    for (const struct host_instruction *at = loop; at < loop + count; at++) {
        if (copy_holds(copy, at->copy)) {
            first = first ? first : at;
            *has_one_line &= same_line(first, at);
        }
    }
    size_t found = 0;
    for (const struct host_instruction *at = first; at && at < loop + count; at++) {
        if (!copy_holds(copy, at->copy))
            continue;
        bool starts =
            !last || (*has_one_line ? last + 1 < at : same_line(first, at) && !same_line(last, at));
        if (starts)
            parts[found++] = (struct repetition){.first = (size_t)(at - loop)};
        struct repetition *part = &parts[found - 1];
        if (starts || !same_line(last, at))
            part->lines = map_hash(part->lines + line_of(at) + 1) + at->copy->function;
        part->sizes = map_hash(part->sizes + at->size);
        part->instructions++;
        last = at;
    }
    return found;
}

static bool are_repetitions(const struct host_instruction *loop, const struct repetition *parts,
                            size_t count, bool has_one_line)
{
    size_t least = SIZE_MAX, most = 0;
    for (const struct repetition *part = parts; part < parts + count; part++) {
        if (part->lines != parts->lines || !is_statement(&loop[part->first]) ||
            (has_one_line && part->sizes != parts->sizes))
            return false;
        least = MIN_OF(least, part->instructions);
        most = MAX_OF(most, part->instructions);
    }
    return count > 1 && most - least <= 1 + least / 8 &&
           least >= (has_one_line ? LEAST_REPEATED_ON_ONE_LINE : LEAST_REPEATED);
}

/* The counterpart of `inner` in that repetition of `repeated`, which holds it. */
static const struct inlined_copy *counterpart(struct flow_graph *graph,
                                              const struct inlined_copy *inner,
                                              const struct inlined_copy *repeated, size_t number)
{
    const struct inlined_copy *parent =
        inner == repeated ? inner->parent : counterpart(graph, inner->parent, repeated, number);
    return graph_copy(graph, parent, inner->function, inner->caller,
                      map_hash((uintptr_t)inner) + number);
}

static void split_copy(struct flow_graph *graph, struct host_instruction *loop, size_t count,
                       const struct inlined_copy *copy)
{
    struct repetition parts[MAX_BLOCK_INSTRUCTIONS];
    bool has_one_line;
    size_t found = cut_at_first_line(loop, count, copy, parts, &has_one_line);
    if (!are_repetitions(loop, parts, found, has_one_line))
        return;
    for (size_t number = 1; number < found; number++)
        for (size_t i = parts[number].first;
             i < (number + 1 < found ? parts[number + 1].first : count); i++)
            if (copy_holds(copy, loop[i].copy))
                loop[i].copy = counterpart(graph, loop[i].copy, copy, number);
}

void graph_split_unrolled(struct flow_graph *graph, struct host_instruction *loop, size_t count)
{
    /* Only a call that the loop's owner makes itself: deeper ones may come from loops of their own.
     */
    const struct inlined_copy *owner = loop[count - 1].copy;
    for (size_t i = 0; i < count; i++)
        if (is_statement(&loop[i]))
            owner = common_copy(owner, loop[i].copy);
    const struct inlined_copy *last = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct inlined_copy *copy = loop[i].copy;
        while (copy && copy->parent != owner)
            copy = copy->parent;
        if (copy && copy != last)
            split_copy(graph, loop, count, last = copy);
    }
}
