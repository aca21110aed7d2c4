#include "indexer/pipeline/counting.h"

#include "indexer/calls/row_spacing.h"

/* An item takes up to a hundred bytes. A few threads are kept however large their program is. */
enum { KEPT_ITEMS = 1 << 18, KEPT_THREADS = 2 };

static void follow_note(struct thread_counts *counts, const struct branch_note *note)
{
    struct count_key block = note->block;
    if (note->kind == NOTE_BRANCH)
        counts->branch =
            (struct open_branch){note->ip, count_table_find(&counts->sums.of[COUNT_BLOCKS], block),
                                 note->conditional, note->jumps};
    else if (note->kind == NOTE_EXECUTION)
        branch_leads_to(&counts->branch, &counts->sums, note->ip, (uint32_t)block.owner,
                        block.place);
    else
        branch_meets_event(&counts->branch, &counts->sums, note->event, note->ip);
}

static void add_part(struct thread_counts *counts, enum count_kind kind,
                     const struct count_list *list, struct list_part part)
{
    if (part.first < part.end)
        thread_counts_add(counts, kind, list->data + part.first, part.end - part.first);
}

static struct count count_of_moves(const struct block_moves *moves)
{
    uint64_t decided = moves->conditional ? moves->runs : 0;
    uint64_t taken = moves->conditional ? moves->taken : 0;
    return (struct count){
        block_key(moves->module, moves->offset, moves->isa, 0, moves->instructions),
        {[BLOCK_RUNS] = moves->runs, [BLOCK_NOT_TAKEN] = decided - taken, [BLOCK_TAKEN] = taken}};
}

static void add_moves(struct thread_counts *counts, const struct block_moves *moves,
                      struct list_part part)
{
    struct count batch[COUNT_BATCH];
    for (size_t size; (size = MIN_OF(part.end - part.first, COUNT_BATCH));) {
        for (size_t i = 0; i < size; i++)
            batch[i] = count_of_moves(&moves[part.first++]);
        thread_counts_add(counts, COUNT_BLOCKS, batch, size);
    }
}

void count_section(struct stacks *stacks, const struct decoded_piece *decoded,
                   const struct section *section)
{
    struct thread_counts *counts = &stacks->counts;
    counts->owed += (uint32_t)(section->starts_counts - section->ends_counts);
    stacks_take_sites(stacks, &decoded->log, section->sites);
    add_moves(counts, decoded->moves.data, section->moves);
    add_part(counts, COUNT_BLOCKS, &decoded->blocks, section->blocks);
    add_part(counts, COUNT_JUMPS, &decoded->jumps, section->jumps);
    for (uint32_t i = section->notes.first; i < section->notes.end && !counts->given_up; i++)
        follow_note(counts, &decoded->notes.data[i]);
}

bool counts_are_due(const struct stacks *stacks, bool is_last)
{
    const struct thread_counts *counts = &stacks->counts;
    const struct thread_state *thread = &stacks->thread;
    size_t items = count_items(&counts->sums);
    return !counts->given_up && !counts->owed &&
           (is_last ? last_count_row_is_due(thread->index - thread->first_index, items)
                    : summary_row_is_due(thread->index - counts->written_index, items));
}

void write_counts_if_due(struct stacks *stacks, bool is_last)
{
    if (counts_are_due(stacks, is_last))
        stacks_write_counts(stacks);
}

size_t limit_counts(struct stacks *const *threads, size_t count)
{
    size_t items = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        items += count_items(&threads[i]->counts.sums);
        most = MAX_OF(most, count_items(&threads[i]->counts.sums));
    }
    size_t budget = MAX_OF(KEPT_ITEMS, most * KEPT_THREADS);
    for (uint64_t worth = 1; items > budget; worth *= 2)
        for (size_t i = 0; i < count && items > budget; i++) {
            struct thread_counts *counts = &threads[i]->counts;
            const struct thread_state *thread = &threads[i]->thread;
            if ((thread->index - thread->first_index) / worth >= count_items(&counts->sums))
                continue;
            items -= count_items(&counts->sums);
            counts_release(&counts->sums);
            counts->given_up = true;
        }
    return budget / 2;
}
