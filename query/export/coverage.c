#include "query/export/coverage.h"

#include "query/engine/parallel_scan.h"

/* Counts executions of a block's instructions [skip, end). */
struct tally {
    const struct block *block;
    uint32_t module;
    unsigned skip, end;
    uint64_t runs, entries, outcomes[2];
};

struct counter {
    struct scan *scan;
    struct map tallies;
    struct tally *branch; /* the last execution, if its outcome is still to be seen */
    uint64_t not_taken_ip;
    bool entering;
};

static void see_outcome(struct counter *counter, uint64_t ip)
{
    if (counter->branch && ip != UNKNOWN)
        counter->branch->outcomes[ip != counter->not_taken_ip]++;
    counter->branch = NULL;
}

static void see_execution(void *context, const struct placed_block *at, uint64_t index,
                          unsigned count)
{
    struct counter *counter = context;
    unsigned skip = span_skip(&counter->scan->span, index);
    uint64_t key = map_hash((uintptr_t)at->block) + (skip << 8 | count);
    struct tally *tally = map_get(&counter->tallies, key);
    if (unlikely(!tally)) {
        tally = alloc_zeroed(1, sizeof *tally);
        *tally = (struct tally){at->block, at->module, skip, .end = count};
        map_put(&counter->tallies, key, tally);
    }
    see_outcome(counter, at->ip);
    tally->runs++;
    tally->entries += counter->entering;
    counter->entering = false;
    if (at->block->conditional && count == at->block->count) {
        counter->branch = tally;
        counter->not_taken_ip = at->ip + at->block->size;
    }
}

static void see_event(void *context, const struct event *event)
{
    if (event->kind == EVENT_INTERRUPT)
        see_outcome(context, event->ip);
    else if (event_is_gap(event->kind) || event->kind == EVENT_TX_ABORT)
        see_outcome(context, UNKNOWN);
}

static void see_enter(void *context, const struct frame *frame)
{
    struct counter *counter = context;
    counter->entering = frame->entered;
}

static void see_suspend(void *context)
{
    struct counter *counter = context;
    see_outcome(counter, UNKNOWN);
    counter->entering = false;
}

static void see_resume(void *context)
{
    struct counter *counter = context;
    struct call_stack stack = scan_stack(counter->scan);
    if (stack.depth && stack.frames[stack.depth - 1].entry_index == scan_index(counter->scan))
        see_enter(counter, &stack.frames[stack.depth - 1]);
}

static bool add_instructions(struct store *store, const struct tally *tally,
                             struct coverage *coverage, struct error *error)
{
    const struct block *block = tally->block;
    const struct block_detail *detail = store_block_detail(store, tally->module, block, error);
    if (!detail)
        return false;
    uint64_t offset = block->offset;
    for (unsigned i = 0; detail->locations && i < tally->end; offset += detail->sizes[i++]) {
        if (i < tally->skip || !detail->locations[i])
            continue;
        bool branches = block->conditional && i + 1 == block->count;
        vec_push(coverage, (struct covered_instruction){tally->module,
                                                        block->function,
                                                        offset,
                                                        detail->locations[i],
                                                        tally->runs,
                                                        i ? 0 : tally->entries,
                                                        {branches ? tally->outcomes[0] : 0,
                                                         branches ? tally->outcomes[1] : 0},
                                                        branches});
    }
    return true;
}

static int compare_places(const void *left, const void *right)
{
    const struct covered_instruction *a = left, *b = right;
    return a->module != b->module ? ORDER_OF(a->module, b->module) : ORDER_OF(a->offset, b->offset);
}

/* Blocks overlap, so an instruction can be in several. */
static void merge_instructions(struct coverage *coverage)
{
    vec_sort(coverage, compare_places);
    size_t kept = 0;
    vec_each (instruction, coverage) {
        if (!kept || compare_places(&coverage->data[kept - 1], instruction) != 0) {
            coverage->data[kept++] = *instruction;
            continue;
        }
        struct covered_instruction *same = &coverage->data[kept - 1];
        same->runs += instruction->runs;
        same->entries += instruction->entries;
        same->outcomes[0] += instruction->outcomes[0];
        same->outcomes[1] += instruction->outcomes[1];
    }
    coverage->count = kept;
}

static bool scan_part(const void *context, void *part, struct scan *scan, const struct span *span,
                      struct error *error)
{
    (void)context;
    struct counter *counter = part;
    counter->scan = scan;
    struct replay_observer observer = {counter,   see_execution,          see_event,
                                       see_enter, .suspend = see_suspend, .resume = see_resume};
    return scan_run(scan, span, &observer, error);
}

static void merge_part(void *tallies, void *part)
{
    struct counter *counter = part;
    map_each (entry, &counter->tallies) {
        struct tally *tally = entry->value, *sum = map_get(tallies, entry->key);
        if (!sum) {
            map_put(tallies, entry->key, tally);
            continue;
        }
        sum->runs += tally->runs;
        sum->entries += tally->entries;
        sum->outcomes[0] += tally->outcomes[0];
        sum->outcomes[1] += tally->outcomes[1];
        free(tally);
    }
    map_free(&counter->tallies);
}

bool range_coverage(struct store *store, const struct range *range, struct coverage *coverage,
                    struct error *error)
{
    struct map tallies = {0};
    struct parallel_scan question = {&tallies, sizeof(struct counter), scan_part, merge_part};
    bool ok = parallel_scan_run(store, range, &question, error);
    map_each (entry, &tallies)
        ok = ok && add_instructions(store, entry->value, coverage, error);
    merge_instructions(coverage);
    map_free_all(&tallies);
    return ok;
}
