/* The walker's counts of blocks and indirect jumps, which must be those that
 * store/counts/replayed.c finds in its sections. Regular moves count in their nodes, and are
 * collected here. */
#include "indexer/decode/walker_state.h"

/* Collecting takes a time for each distinct block, so it waits while a thread is switched out and
 * no other runs. But a row of counts needs those of all CPUs, so each collects before the thread
 * goes on in another period of time, and the first section to end in that period allows a row. */
enum { MOST_UNCOLLECTED_INSTRUCTIONS = 1 << 25 };

static struct count_key key_of(const struct node *node, unsigned instructions)
{
    const struct node_place *place = node_place(node);
    const struct region *region = &place->area->region;
    return block_key(region->module, place->ip - region->start + region->offset, place->isa, 0,
                     instructions);
}

static void add_jumps(struct walker *walker, const struct node *from, const struct node *to,
                      uint64_t jumps)
{
    struct count_key target = key_of(to, 0);
    vec_push(
        &walker->decoded->jumps,
        (struct count){jump_key(key_of(from, 0), (uint32_t)target.owner, target.place), {jumps}});
}

static const struct node *node_of_moves(const uint32_t *moves)
{
    return (const struct node *)((const char *)moves - (uintptr_t)moves % sizeof(struct node));
}

/* PT's quick moves pass direct jumps on their way to a conditional branch. */
static bool passes_jumps(const struct node *node)
{
    return node->quick_count != node->count;
}

static const struct node *after_jump(const struct node *node)
{
    return node->next[1] ? node->next[1] : node->next[0];
}

static void note_branch(struct walker *walker, const struct node *node)
{
    bool jumps = block_jumps_indirectly(node_block(node));
    if (!node->outcomes && !jumps)
        return;
    vec_push(&walker->decoded->notes,
             (struct branch_note){NOTE_BRANCH, .conditional = node->outcomes, .jumps = jumps,
                                  .ip = node_end(node), .block = key_of(node, node->count)});
    walker->branch_may_be_open = true;
}

/* Nothing has run where the last move led, so its way may not count after all. */
static void reopen_last_move(struct walker *walker)
{
    const uint32_t *moves = walker->last_move;
    const struct node *from = node_of_moves(moves);
    size_t way = (size_t)(moves - from->moves);
    while (way != WAY_PLAIN && passes_jumps(from))
        from = after_jump(from);
    if (from->outcomes) {
        struct count undone = {.key = key_of(from, from->count)};
        undone.values[BLOCK_NOT_TAKEN + (way && !node_place(from)->branches_to_next)] = UINT64_MAX;
        vec_push(&walker->decoded->blocks, undone);
    }
    if (way && block_jumps_indirectly(node_block(from)))
        add_jumps(walker, from, walker->node, UINT64_MAX);
    note_branch(walker, from);
}

void count_cut(struct walker *walker)
{
    const struct node *node = walker->node, *started = walker->started;
    if (!walker->done && walker->index == walker->started_index)
        return;
    if (walker->branch_may_be_open)
        vec_push(&walker->decoded->notes,
                 (struct branch_note){NOTE_EXECUTION, .ip = node_place(started)->ip,
                                      .block = key_of(started, 0)});
    walker->branch_may_be_open = false;
    if (!walker->done) {
        reopen_last_move(walker);
        return;
    }
    vec_push(&walker->decoded->blocks, (struct count){key_of(node, walker->done), {1}});
    if (walker->done == node_block(node)->count)
        note_branch(walker, node);
}

void count_event(struct walker *walker, const struct event *event)
{
    if (walker->branch_may_be_open && event_concerns_branch(event->kind))
        vec_push(&walker->decoded->notes,
                 (struct branch_note){NOTE_EVENT, event->kind, .ip = event->ip});
}

void counts_open_section(struct walker *walker)
{
    walker->section.notes.first = (uint32_t)walker->decoded->notes.count;
    walker->branch_may_be_open = true;
}

static uint64_t period_now(const struct walker *walker)
{
    return clock_ns(&walker->recording->clock, walker->tsc) / walker->period_ns;
}

void counts_start_path(struct walker *walker)
{
    size_t section = walker->decoded->sections.count;
    if (walker->owes_counts && walker->counted_section == section)
        return;
    uint64_t period = period_now(walker);
    if (!is_same_thread(walker->thread, walker->counted_thread) || period != walker->counted_period)
        counts_collect(walker);
    walker->section.starts_counts = !walker->owes_counts;
    walker->owes_counts = true;
    walker->counted_thread = walker->thread;
    if (walker->counted_period == UNKNOWN)
        walker->counted_period = period;
    walker->counted_section = section;
}

void counts_close_section(struct walker *walker)
{
    struct section *section = vec_last(&walker->decoded->sections);
    section->notes.end = (uint32_t)walker->decoded->notes.count;
    if (!walker->owes_counts || section != &walker->decoded->sections.data[walker->counted_section])
        return;
    uint64_t period = period_now(walker);
    if ((walker->uncollected += section->instructions) >= MOST_UNCOLLECTED_INSTRUCTIONS ||
        period != walker->counted_period)
        counts_collect(walker);
    walker->counted_period = period;
}

static bool has_moves(const struct node *node)
{
    return node->moves[0] | node->moves[1] | node->moves[WAY_PLAIN];
}

/* Also lists the successors. A call's include where it returns to. */
static void add_runs(struct walker *walker, const struct node *node, uint32_t runs,
                     const uint32_t ways[WAY_COUNT])
{
    const struct node_place *place = node_place(node);
    struct count_key key = key_of(node, 0);
    *vec_add(&walker->decoded->moves) = (struct block_moves){
        key.place,  (uint32_t)key.owner, runs,          place->branches_to_next ? 0 : ways[1],
        place->isa, node->count,         node->outcomes};
    for (size_t i = 0; i < COUNT_OF(node->next); i++)
        if (node->next[i] && (ways[i] || node->exit != EXIT_CONDITIONAL || place->branches_to_next))
            vec_push(&walker->targets, node->next[i]);
}

/* To search the graph afterwards costs less than to list the nodes while they run. */
static void collect_moves(struct walker *walker)
{
    enum { AHEAD = 8 }; /* a large program's nodes are not in the cache */
    for (size_t i = 0; i < walker->targets.count; i++) {
        if (i + AHEAD < walker->targets.count) {
            const struct node *later = walker->targets.data[i + AHEAD];
            __builtin_prefetch(later);
            __builtin_prefetch(later + 1);
            __builtin_prefetch(node_place(later));
        }
        struct node *from = walker->targets.data[i];
        if (!has_moves(from))
            continue;
        const uint32_t ways[] = {from->moves[0], from->moves[1], from->moves[WAY_PLAIN]};
        uint32_t quick = ways[0] + ways[1];
        memset(from->moves, 0, sizeof from->moves);
        add_runs(walker, from, quick + ways[WAY_PLAIN], ways);
        if (node_place(from)->calls)
            tracker_log_calls_of(&walker->tracker, from);
        for (const struct node *node = from; quick && passes_jumps(node);)
            add_runs(walker, node = after_jump(node), quick, ways);
    }
    walker->targets.count = 0;
}

/* Each indirect jump has led to a target. */
static void collect_jumps(struct walker *walker)
{
    struct graph *graph = &walker->graph;
    vec_each (target, &walker->targets) {
        struct cached_address *slot = graph_cache_slot(graph, node_place(*target)->ip);
        if (slot->jumps)
            add_jumps(walker, slot->jumped_from, slot->node, slot->jumps);
        slot->jumps = 0;
    }
    vec_each (used, &graph->jumps.used) {
        const struct pair_count *pair = &graph->jumps.pairs[*used];
        add_jumps(walker, pair->sums.partner, pair->owner, pair->sums.count);
    }
    pair_counts_clear(&graph->jumps);
}

void counts_collect(struct walker *walker)
{
    struct decoded_piece *decoded = walker->decoded;
    if (!walker->owes_counts)
        return;
    struct section *section = &decoded->sections.data[walker->counted_section];
    section->ends_counts = true;
    section->sites.first = (uint32_t)decoded->log.sites.count;
    tracker_log_sites(&walker->tracker);
    collect_jumps(walker);
    section->moves.first = (uint32_t)decoded->moves.count;
    collect_moves(walker);
    section->moves.end = (uint32_t)decoded->moves.count;
    section->sites.end = (uint32_t)decoded->log.sites.count;
    section->blocks = (struct list_part){decoded->blocks_given, (uint32_t)decoded->blocks.count};
    section->jumps = (struct list_part){decoded->jumps_given, (uint32_t)decoded->jumps.count};
    decoded->blocks_given = section->blocks.end;
    decoded->jumps_given = section->jumps.end;
    walker->owes_counts = false;
    walker->uncollected = 0;
}
