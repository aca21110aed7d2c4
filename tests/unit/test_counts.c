/* Counts on random ranges of random stores, held to a plain walk over every instruction.
 * TRACEDB_SEEDS=N runs more of them. */
#include <inttypes.h>
#include <unistd.h>

#include "indexer/derive/derive.h"
#include "indexer/pipeline/counting.h"
#include "query/analysis/call_sites.h"
#include "query/analysis/costs.h"
#include "query/analysis/counts.h"
#include "query/analysis/wait_places.h"
#include "query/engine/scan.h"
#include "store/counts/range.h"
#include "store/counts/running.h"
#include "tests/unit/random_trace.h"
#include "tests/unit/support.h"

enum { USUAL_SEEDS = 12, RANGES_OF_A_STORE = 6 };

static uint64_t seed; /* for messages */

/* By single instructions, so that it does not matter where a slice starts a block. */
struct walk {
    struct scan scan;
    struct count_table instructions, jumps, sites;
    struct placed_block last; /* whose last instruction has just run, if it has a block */
    bool left_trace;
};

static void add(struct count_table *table, struct count_key key, size_t value, uint64_t amount)
{
    uint32_t item = count_table_find(table, key);
    table->items.data[item].values[value] += amount;
}

static struct count_key instruction_key(uint32_t module, const struct block *block, unsigned number)
{
    return (struct count_key){module, block->offset + (uint64_t)number * RANDOM_INSTRUCTION_BYTES,
                              0};
}

static struct count_key last_key(uint32_t module, const struct block *block)
{
    return instruction_key(module, block, block->count - 1U);
}

static void decide_branch(struct walk *walk, uint64_t ip, const struct placed_block *target)
{
    const struct block *block = walk->last.block;
    walk->last.block = NULL;
    if (!block || ip == UNKNOWN)
        return;
    struct count_key key = last_key(walk->last.module, block);
    bool taken = ip != walk->last.ip + block->size;
    if (block->conditional)
        add(&walk->instructions, key, taken ? BLOCK_TAKEN : BLOCK_NOT_TAKEN, 1);
    if (target && !walk->left_trace && block->flow == FLOW_INDIRECT &&
        block->effect == EFFECT_NONE && (taken || !block->conditional)) {
        key.detail = target->block->offset;
        add(&walk->jumps, key, 0, 1);
    }
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct walk *walk = context;
    unsigned skip = span_skip(&walk->scan.span, index);
    decide_branch(walk, at->ip, at);
    for (unsigned i = skip; i < count; i++)
        add(&walk->instructions, instruction_key(at->module, at->block, i), BLOCK_RUNS, 1);
    if (count == at->block->count)
        walk->last = *at;
    walk->left_trace = false;

    struct call_stack stack = scan_stack(&walk->scan);
    for (size_t i = 0; i < stack.depth; i++) {
        const struct frame *frame = &stack.frames[i];
        add(&walk->sites,
            site_key(1, i ? frame[-1].function : 0, frame->function, frame->shape.kind,
                     frame->return_address),
            SITE_INSTRUCTIONS, count - skip);
    }
}

static void see_event(void *context, const struct event *event)
{
    struct walk *walk = context;
    walk->left_trace |= event->kind == EVENT_DISABLED;
    if (event->kind == EVENT_INTERRUPT)
        decide_branch(walk, event->ip, NULL);
    else if (event_is_gap(event->kind) || event->kind == EVENT_TX_ABORT)
        decide_branch(walk, UNKNOWN, NULL);
}

static void assert_same_counts(struct count_table *found, const struct count_table *expected,
                               const char *what, const struct span *span)
{
    count_table_add(found, expected->items.data, expected->items.count, -1);
    struct count_list wrong = count_table_sorted(found);
    vec_each (item, &wrong)
        fail_test("seed %" PRIu64 ", %s from %" PRIu64 " to %" PRIu64 ": %#" PRIx64 " %#" PRIx64
                  " %#" PRIx64 " is off by %" PRId64 ", %" PRId64 ", %" PRId64,
                  seed, what, span->first, span->end, item->key.owner, item->key.place,
                  item->key.detail, (int64_t)item->values[0], (int64_t)item->values[1],
                  (int64_t)item->values[2]);
    vec_free(&wrong);
    count_table_release(found);
}

static void check_blocks(struct store *store, struct span *span, const struct walk *walk)
{
    struct error error;
    struct block_counts blocks = {0};
    struct jump_counts jumps = {0};
    struct count_table found = {0};
    assert_ok(range_block_counts(store, &(struct range){span, 1, 1}, &blocks, &error), error);
    vec_each (item, &blocks) {
        assert_true(item->outcomes[0] + item->outcomes[1] <= item->runs);
        for (unsigned i = item->first; i < item->end; i++)
            add(&found, instruction_key(item->module, item->block, i), BLOCK_RUNS, item->runs);
        add(&found, last_key(item->module, item->block), BLOCK_NOT_TAKEN, item->outcomes[0]);
        add(&found, last_key(item->module, item->block), BLOCK_TAKEN, item->outcomes[1]);
    }
    assert_same_counts(&found, &walk->instructions, "instructions", span);

    assert_ok(range_jump_counts(store, &(struct range){span, 1, 1}, &jumps, &error), error);
    vec_each (item, &jumps) {
        struct count_key key = last_key(item->module, item->block);
        key.detail = item->target_offset;
        add(&found, key, 0, item->jumps);
    }
    assert_same_counts(&found, &walk->jumps, "jumps", span);
    vec_free(&blocks);
    vec_free(&jumps);
}

static void check_sites(struct store *store, struct span *span, const struct walk *walk)
{
    struct error error;
    struct count_list sites = {0};
    struct count_table found = {0};
    assert_ok(store_range_counts(store, &(struct range){span, 1, 1}, COUNT_SITES, &sites, &error),
              error);
    vec_each (site, &sites) {
        site->key.owner = UINT64_C(1) << 32 | (uint32_t)site->key.owner;
        add(&found, site->key, SITE_INSTRUCTIONS, site->values[SITE_INSTRUCTIONS]);
    }
    assert_same_counts(&found, &walk->sites, "call sites", span);
    vec_free(&sites);
}

/* The outermost frames have all the time, and a function's sites all its entries. */
static void check_against_costs(struct store *store, struct span *span)
{
    struct error error;
    struct range range = {span, 1, 1};
    struct call_site_counts sites = {0};
    struct cost_list costs = {0};
    struct count_table found = {0}, expected = {0};
    assert_ok(range_call_sites(store, &range, &sites, &error), error);
    assert_ok(range_costs(store, &range, &costs, &error), error);
    vec_each (site, &sites) {
        add(&found, (struct count_key){.owner = site->callee}, SITE_CALLS, site->calls);
        if (!site->caller && site->ns != UNKNOWN)
            add(&found, (struct count_key){0}, SITE_NS, site->ns);
        if (site->block)
            assert_true(site->block->function == site->caller &&
                        site->block->offset + site->block->size == site->return_offset);
    }
    vec_each (item, &costs) {
        add(&expected, (struct count_key){.owner = item->function}, SITE_CALLS,
            item->costs.entries);
        if (item->costs.self_ns != UNKNOWN)
            add(&expected, (struct count_key){0}, SITE_NS, item->costs.self_ns);
    }
    assert_same_counts(&found, &expected, "entries and time", span);
    count_table_release(&expected);
    vec_free(&sites);
    vec_free(&costs);
}

struct wait_walk {
    struct scan scan;
    struct wait_meter meter;
    uint64_t ns;
    struct count_table waits; /* by function */
};

static void add_waits(struct count_table *table, uint32_t function, struct waits waits)
{
    count_table_add(table,
                    &(struct count){{.owner = function}, {waits.kernel_ns, waits.switched_out_ns}},
                    1, 1);
}

static void meter_execution(void *context, const struct placed_block *at, uint64_t index,
                            unsigned count)
{
    (void)index;
    struct wait_walk *walk = context;
    wait_meter_run(&walk->meter, count == at->block->count ? at->block : NULL);
    walk->ns = store_ns(walk->scan.store, replay_tsc(walk->scan.replay));
}

static void meter_event(void *context, const struct event *event)
{
    wait_meter_event(&((struct wait_walk *)context)->meter, event->kind);
}

static void meter_time(void *context, uint64_t index, uint64_t tsc)
{
    struct wait_walk *walk = context;
    const struct span *span = &walk->scan.span;
    struct call_stack stack = scan_stack(&walk->scan);
    uint64_t ns = store_ns(walk->scan.store, tsc);
    if (ns > walk->ns && !replay_in_gap(walk->scan.replay) && stack.depth && index > span->first &&
        wait_meter_waits(&walk->meter))
        add_waits(&walk->waits, stack.frames[stack.depth - 1].function,
                  waits_of_kind(walk->meter.switched_out, ns - walk->ns));
    walk->ns = ns;
}

static uint64_t waited_ns, placed_ns;

static void check_waits(struct store *store, struct span *span)
{
    struct error error;
    struct range range = {span, 1, 1};
    struct wait_walk walk = {.scan.store = store, .ns = UNKNOWN};
    struct replay_observer observer = {&walk, meter_execution, meter_event, .time = meter_time};
    struct span with_last_events = *span;
    with_last_events.to_tsc = UNKNOWN - 1;
    assert_ok(scan_run(&walk.scan, &with_last_events, &observer, &error), error);
    scan_release(&walk.scan);

    struct cost_list costs = {0};
    struct waiting_instructions places = {0};
    struct count_table found = {0}, unplaced = {0};
    assert_ok(range_costs(store, &range, &costs, &error), error);
    assert_ok(range_waiting_instructions(store, &range, &places, &error), error);
    vec_each (item, &costs) {
        if (item->costs.self_ns == UNKNOWN)
            continue;
        assert_true(waits_sum(item->costs.waits) <= item->costs.self_ns);
        add_waits(&found, item->function, item->costs.waits);
        add_waits(&unplaced, item->function, item->costs.waits);
        waited_ns += waits_sum(item->costs.waits);
    }
    vec_each (place, &places) {
        add_waits(&unplaced, place->block->function, waits_less((struct waits){0}, place->waits));
        placed_ns += waits_sum(place->waits);
    }
    /* The index also has the time before a thread's first instruction, and in frames entered after
     * its last. */
    bool is_inside =
        span->first > span->thread->first_index && span->end < thread_end(span->thread);
    if (!span_is_whole(span))
        assert_same_counts(&found, &walk.waits, "waits", span);
    vec_each (item, &unplaced.items)
        if ((span_is_whole(span) || is_inside) && (int64_t)(item->values[0] | item->values[1]) < 0)
            fail_test("seed %" PRIu64 ", from %" PRIu64 " to %" PRIu64
                      ": the instructions of function %" PRIu64 " wait longer than it does",
                      seed, span->first, span->end, item->key.owner);
    count_table_release(&found);
    count_table_release(&unplaced);
    count_table_release(&walk.waits);
    vec_free(&places);
    vec_free(&costs);
}

static void check_span(struct store *store, struct span *span)
{
    struct error error;
    struct walk walk = {.scan.store = store};
    struct replay_observer observer = {&walk, .execute = see_execute, .event = see_event};
    assert_ok(scan_run(&walk.scan, span, &observer, &error), error);
    scan_release(&walk.scan);
    check_blocks(store, span, &walk);
    check_sites(store, span, &walk);
    check_waits(store, span);
    if (span_is_whole(span))
        check_against_costs(store, span);
    count_table_release(&walk.instructions);
    count_table_release(&walk.jumps);
    count_table_release(&walk.sites);
}

static struct span random_span(const struct thread_row *thread, uint64_t *state)
{
    uint64_t a = thread->first_index + random_below(state, thread->instructions);
    uint64_t b = thread->first_index + random_below(state, thread->instructions);
    return span_of(thread, random_below(state, 4) ? MIN_OF(a, b) : 0,
                   random_below(state, 4) ? MAX_OF(a, b) + 1 : UNKNOWN);
}

/* Returns the number of rows that the answers could use. */
static size_t check_store(struct store *store, uint64_t *state)
{
    struct error error;
    struct count_points points = {0};
    vec_each (thread, &store->threads) {
        for (int i = 0; thread->instructions && i < RANGES_OF_A_STORE; i++) {
            struct span span = i ? random_span(thread, state) : span_of(thread, 0, UNKNOWN);
            check_span(store, &span);
        }
        assert_ok(store_count_points(store, thread, COUNT_BLOCKS, &points, &error), error);
    }
    size_t rows = points.count;
    vec_free(&points);
    return rows;
}

static size_t check_slice(struct store *store, uint64_t *state)
{
    struct range range = {0};
    vec_each (thread, &store->threads)
        if (thread->instructions)
            vec_push(&range, random_span(thread, state));
    struct index_options options = {
        .input = store->database.path, .output = scratch_path("slice"), .force = true};
    struct index_progress result;
    struct error error;
    assert_ok(index_store(store, &range, &options, &(struct index_observer){0}, &result, &error),
              error);
    struct store *slice = store_open(options.output, &error);
    assert_ok(slice, error);
    size_t rows = check_store(slice, state);
    store_close(slice);
    vec_free(&range);
    return rows;
}

static void counts_are_those_of_a_walk(void **unused)
{
    (void)unused;
    const char *path = scratch_path("random"), *setting = getenv("TRACEDB_SEEDS");
    uint64_t seeds = setting ? strtoull(setting, NULL, 10) : USUAL_SEEDS;
    size_t rows = 0, rows_of_slices = 0;
    for (seed = 0; seed < seeds; seed++) {
        struct fed_thread fed[RANDOM_THREADS] = {0};
        struct error error;
        uint64_t state = seed;
        unlink(path);
        write_random_store(seed, path, fed);
        struct store *store = store_open(path, &error);
        assert_ok(store, error);
        rows += check_store(store, &state);
        rows_of_slices += check_slice(store, &state);
        store_close(store);
        for (size_t i = 0; i < RANDOM_THREADS; i++) {
            vec_free(&fed[i].instructions);
            vec_free(&fed[i].events);
        }
    }
    assert_true(rows > seeds * RANDOM_THREADS && rows_of_slices > seeds);
    assert_true(placed_ns > waited_ns / 2);
}

static void count_blocks(struct stacks *thread, uint64_t blocks, uint64_t instructions)
{
    thread->thread.index = instructions;
    for (uint64_t offset = 0; offset < blocks; offset++)
        thread_counts_add(&thread->counts, COUNT_BLOCKS,
                          &(struct count){block_key(1, offset, ISA_X86_64, 0, 1), {1}}, 1);
}

static void too_many_threads_give_up_the_counts_that_save_least(void **unused)
{
    (void)unused;
    enum { THREADS = 8, BLOCKS = 50000, BUSY = 3 };
    struct stacks threads[THREADS] = {0}, *all[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        count_blocks(all[i] = &threads[i], BLOCKS, i < BUSY ? 1000000000 : 100000);
    limit_counts(all, THREADS);
    size_t items = 0;
    for (size_t i = 0; i < THREADS; i++) {
        count_blocks(&threads[i], BLOCKS, 0);
        size_t kept = count_items(&threads[i].counts.sums);
        assert_int_equal(kept, threads[i].counts.given_up ? 0 : BLOCKS);
        assert_true(kept || i >= BUSY);
        items += kept;
        stacks_release(&threads[i]);
    }
    assert_in_range(items, 1, 1 << 18);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_those_of_a_walk),
        cmocka_unit_test(too_many_threads_give_up_the_counts_that_save_least),
    };
    setenv("TRACEDB_SUMMARY_INSTRUCTIONS", "200", true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
