#include "query/analysis/coverage.h"

#include "query/engine/parallel_scan.h"

/* Counts executions of a block's instructions [skip, end). */
struct block_runs {
    const struct block *block;
    uint32_t module;
    unsigned skip, end;
    uint64_t runs, entries, outcomes[2];
};

struct counter {
    struct scan *scan;
    struct map block_runs;
    struct block_runs *branch; /* the last execution, if its outcome is still to be seen */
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
    struct block_runs *runs = map_get(&counter->block_runs, key);
    if (unlikely(!runs)) {
        runs = alloc_zeroed(1, sizeof *runs);
        *runs = (struct block_runs){at->block, at->module, skip, .end = count};
        map_put(&counter->block_runs, key, runs);
    }
    see_outcome(counter, at->ip);
    runs->runs++;
    runs->entries += counter->entering;
    counter->entering = false;
    if (at->block->conditional && count == at->block->count) {
        counter->branch = runs;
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

static bool add_instructions(struct store *store, const struct block_runs *runs,
                             struct coverage *coverage, struct error *error)
{
    const struct block *block = runs->block;
    const struct block_detail *detail = store_block_detail(store, runs->module, block, error);
    if (!detail)
        return false;
    uint64_t offset = block->offset;
    for (unsigned i = 0; detail->locations && i < runs->end; offset += detail->sizes[i++]) {
        if (i < runs->skip || !detail->locations[i])
            continue;
        bool branches = block->conditional && i + 1 == block->count;
        vec_push(coverage, (struct covered_instruction){
                               runs->module,
                               block->function,
                               offset,
                               detail->locations[i],
                               runs->runs,
                               i ? 0 : runs->entries,
                               {branches ? runs->outcomes[0] : 0, branches ? runs->outcomes[1] : 0},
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

static void merge_part(void *block_runs, void *part)
{
    struct counter *counter = part;
    map_each (entry, &counter->block_runs) {
        struct block_runs *runs = entry->value, *sum = map_get(block_runs, entry->key);
        if (!sum) {
            map_put(block_runs, entry->key, runs);
            continue;
        }
        sum->runs += runs->runs;
        sum->entries += runs->entries;
        sum->outcomes[0] += runs->outcomes[0];
        sum->outcomes[1] += runs->outcomes[1];
        alloc_free(runs);
    }
    map_free(&counter->block_runs);
}

bool range_coverage(struct store *store, const struct range *range, struct coverage *coverage,
                    struct error *error)
{
    struct map block_runs = {0};
    struct parallel_scan question = {&block_runs, sizeof(struct counter), scan_part, merge_part};
    bool ok = parallel_scan_run(store, range, &question, error);
    map_each (entry, &block_runs)
        ok = ok && add_instructions(store, entry->value, coverage, error);
    merge_instructions(coverage);
    map_free_all(&block_runs);
    return ok;
}
