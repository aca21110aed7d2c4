/* Seeded properties of the codec and of slices. TRACEDB_SEEDS=N runs more of them. */
#include <inttypes.h>
#include <unistd.h>

#include "indexer/derive/derive.h"
#include "query/analysis/costs.h"
#include "query/analysis/verify_summaries.h"
#include "query/engine/calls.h"
#include "query/engine/scan.h"
#include "store/verify.h"
#include "tests/unit/random_trace.h"
#include "tests/unit/support.h"

enum { USUAL_SEEDS = 35, SLICES_OF_A_STORE = 4 };

static uint64_t seed; /* for messages */

#define assert_same(what, place, found, expected)                                                  \
    do {                                                                                           \
        if ((uint64_t)(found) != (uint64_t)(expected))                                             \
            fail_test("seed %" PRIu64 ", %s %" PRIu64 ": " #found " is %" PRId64 ", not %" PRId64, \
                      seed, what, (uint64_t)(place), (int64_t)(found), (int64_t)(expected));       \
    } while (0)

struct seen_instruction {
    uint64_t ip, tsc, cpu, stack;
};

/* All that a span shows. */
struct listing {
    struct scan scan;
    vec(struct seen_instruction) instructions;
    vec(struct event) events;
};

static uint64_t name_key(struct store *store, uint32_t function)
{
    struct error error;
    const struct function_row *row = function ? store_function(store, function, &error) : NULL;
    assert_ok(row || !function, error);
    return row ? (uint64_t)row->name[0] : 0;
}

static void see_execute(void *context, const struct placed_block *at, uint64_t index,
                        unsigned count)
{
    struct listing *listing = context;
    const struct replay *replay = listing->scan.replay;
    struct call_stack stack = scan_stack(&listing->scan);
    uint64_t hash = 0;
    for (const struct frame *frame = stack.frames; stack.depth--; frame++)
        hash = map_hash(map_hash(map_hash(hash + name_key(listing->scan.store, frame->function)) +
                                 frame->return_address + frame->shape.kind) +
                        (frame->entered ? frame->entry_index : UNKNOWN));
    for (uint64_t i = span_skip(&listing->scan.span, index); i < count; i++)
        vec_push(&listing->instructions,
                 (struct seen_instruction){at->ip + i * RANDOM_INSTRUCTION_BYTES,
                                           replay_tsc(replay), replay_cpu(replay), hash});
}

static void see_event(void *context, const struct event *event)
{
    if (event->kind != EVENT_UNMATCHED_RETURN) /* a verdict on the path, and no part of it */
        vec_push(&((struct listing *)context)->events, *event);
}

static void list(struct store *store, const struct span *span, struct listing *listing)
{
    struct error error;
    *listing = (struct listing){.scan.store = store};
    struct replay_observer observer = {listing, .execute = see_execute, .event = see_event};
    assert_ok(scan_run(&listing->scan, span, &observer, &error), error);
    scan_release(&listing->scan);
}

static void listing_free(struct listing *listing)
{
    vec_free(&listing->instructions);
    vec_free(&listing->events);
}

static void compare_events(const struct listing *found, const struct event *expected, size_t count)
{
    assert_same("events", 0, found->events.count, count);
    vec_each (event, &found->events) {
        assert_same("event at", expected->index, event->index, expected->index);
        assert_same("event at", expected->index, event->kind, expected->kind);
        assert_same("event at", expected->index, event->tsc, expected->tsc);
        assert_same("event at", expected->index, event->ip, expected->ip);
        assert_same("event at", expected->index, event->value, expected->value);
        expected++;
    }
}

static void report_damage(void *context, const char *part, const char *problem)
{
    (void)context;
    fail_test("seed %" PRIu64 ": %s: %s", seed, part, problem);
}

static struct store *open_verified(const char *path)
{
    struct error error;
    struct store *store = store_open(path, &error);
    assert_ok(store, error);
    struct verification checks = {.report = report_damage, .check_costs = verify_costs};
    assert_ok(verify_store(store, &checks, &error), error);
    return store;
}

/* Runs `check` on the store of each seed. */
static void for_each_seed(void (*check)(struct store *store, const struct fed_thread *fed))
{
    const char *path = scratch_path("random"), *setting = getenv("TRACEDB_SEEDS");
    uint64_t seeds = setting ? strtoull(setting, NULL, 10) : USUAL_SEEDS;
    for (seed = 0; seed < seeds; seed++) {
        struct fed_thread fed[RANDOM_THREADS] = {0};
        unlink(path);
        write_random_store(seed, path, fed);
        struct store *store = open_verified(path);
        check(store, fed);
        store_close(store);
        for (size_t i = 0; i < RANDOM_THREADS; i++) {
            vec_free(&fed[i].instructions);
            vec_free(&fed[i].events);
        }
    }
}

static void check_codec(struct store *store, const struct fed_thread *fed)
{
    struct replay *unused = replay_create(store);
    assert_non_null(replay_stack(unused).frames);
    replay_destroy(unused);
    size_t threads = 0;
    for (size_t i = 0; i < RANDOM_THREADS; i++)
        threads += fed[i].instructions.count || fed[i].events.count;
    assert_same("threads", 0, store->threads.count, threads);
    vec_each (thread, &store->threads) {
        const struct fed_thread *given = &fed[thread->tid - 1];
        struct span whole = span_of(thread, 0, UNKNOWN);
        struct listing listing;
        list(store, &whole, &listing);
        assert_same("thread", thread->id, listing.instructions.count, given->instructions.count);
        for (size_t i = 0; i < listing.instructions.count; i++) {
            const struct seen_instruction *seen = &listing.instructions.data[i];
            assert_same("instruction", i, seen->ip, given->instructions.data[i].ip);
            assert_same("instruction", i, seen->tsc, given->instructions.data[i].tsc);
        }
        compare_events(&listing, given->events.data, given->events.count);
        listing_free(&listing);
    }
}

static void any_path_survives_the_codec(void **state)
{
    (void)state;
    for_each_seed(check_codec);
}

static void compare_listings(struct store *part, const struct span *whole, struct store *source,
                             const struct span *span, bool with_stacks)
{
    struct listing found, expected;
    list(part, whole, &found);
    list(source, span, &expected);
    assert_same("span from", span->first, whole->first, span->first);
    assert_same("span from", span->first, found.instructions.count, expected.instructions.count);
    for (size_t i = 0; i < found.instructions.count; i++) {
        const struct seen_instruction *seen = &found.instructions.data[i];
        const struct seen_instruction *original = &expected.instructions.data[i];
        assert_same("instruction", span->first + i, seen->ip, original->ip);
        assert_same("instruction", span->first + i, seen->tsc, original->tsc);
        assert_same("instruction", span->first + i, seen->cpu, original->cpu);
        if (with_stacks)
            assert_same("instruction", span->first + i, seen->stack, original->stack);
    }
    compare_events(&found, expected.events.data, expected.events.count);
    listing_free(&found);
    listing_free(&expected);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    const uint64_t keys[][2] = {{a->index, b->index},     {a->function, b->function},
                                {a->caller, b->caller},   {a->kind, b->kind},
                                {a->entered, b->entered}, {a->end_index, b->end_index},
                                {a->ns, b->ns},           {a->duration_ns, b->duration_ns}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return ORDER_OF(keys[i][0], keys[i][1]);
    return 0;
}

static struct call_list calls_in(struct store *store, struct span *span)
{
    struct error error;
    struct call_list calls = {0};
    struct call_reader *reader =
        calls_open(store, &(struct range){span, 1, 1}, NULL, ANY_CALL, &error);
    assert_ok(reader, error);
    for (const struct call *call;;) {
        assert_ok(calls_next(reader, &call, &error), error);
        if (!call)
            break;
        vec_push(&calls, *call);
    }
    calls_close(reader);
    vec_sort(&calls, compare_calls);
    return calls;
}

static void compare_call_lists(struct store *part, struct span *whole, struct store *source,
                               struct span *span)
{
    struct call_list found = calls_in(part, whole), expected = calls_in(source, span);
    assert_same("calls from", span->first, found.count, expected.count);
    for (size_t i = 0; i < MIN_OF(found.count, expected.count); i++) {
        const struct call *call = &found.data[i], *original = &expected.data[i];
        assert_same("call at", original->index, call->index, original->index);
        assert_same("call at", original->index, call->function, original->function);
        assert_same("call at", original->index, call->caller, original->caller);
        assert_same("call at", original->index, call->ns, original->ns);
        if (original->end_index > span->end || original->moved) { /* the slice lacks its rest */
            assert_false(call->complete);
            assert_true(call->end_index <= span->end &&
                        call->instructions <= original->instructions);
        } else if (original->end_index < span->end || call->complete) {
            assert_same("call at", original->index, call->end_index, original->end_index);
            assert_same("call at", original->index, call->instructions, original->instructions);
            assert_same("call at", original->index, call->duration_ns, original->duration_ns);
            assert_same("call at", original->index, call->complete, original->complete);
        }
    }
    vec_free(&found);
    vec_free(&expected);
}

static int compare_functions(const void *a, const void *b)
{
    return ORDER_OF(((const struct function_costs *)a)->function,
                    ((const struct function_costs *)b)->function);
}

static struct cost_list costs_in(struct store *store, struct span *span)
{
    struct error error;
    struct cost_list costs;
    /* A slice holds its instructions' time, and not a window's waits around them. */
    struct span instructions = span_of(span->thread, span->first, span->end);
    assert_ok(range_costs(store, &(struct range){&instructions, 1, 1}, &costs, &error), error);
    size_t kept = 0;
    vec_each (function, &costs)
        if (function->costs.total_instructions)
            costs.data[kept++] = *function;
    costs.count = kept;
    vec_sort(&costs, compare_functions);
    return costs;
}

static uint64_t entries_of(const struct call_list *calls, uint32_t function)
{
    uint64_t entries = 0;
    vec_each (call, calls)
        entries += call->function == function && call->entered;
    return entries;
}

/* Entries are held to the calls, which also has those that end before their first instruction. */
static void compare_costs(struct store *part, struct span *whole, struct store *source,
                          struct span *span)
{
    struct cost_list found = costs_in(part, whole), expected = costs_in(source, span);
    struct call_list calls = calls_in(source, span);
    assert_same("functions from", span->first, found.count, expected.count);
    for (size_t i = 0; i < found.count; i++) {
        const struct costs *costs = &found.data[i].costs, *original = &expected.data[i].costs;
        uint32_t id = expected.data[i].function;
        assert_same("function", id, found.data[i].function, id);
        assert_same("function", id, costs->entries, entries_of(&calls, id));
        assert_same("function", id, costs->self_instructions, original->self_instructions);
        assert_same("function", id, costs->total_instructions, original->total_instructions);
        assert_same("function", id, costs->self_ns, original->self_ns);
        assert_same("function", id, costs->total_ns, original->total_ns);
        assert_same("function", id, costs->waits.kernel_ns, original->waits.kernel_ns);
        assert_same("function", id, costs->waits.switched_out_ns, original->waits.switched_out_ns);
    }
    vec_free(&calls);
    vec_free(&found);
    vec_free(&expected);
}

static struct store *derive(struct store *source, const struct range *range, bool rebuilds)
{
    struct index_options options = {.input = source->database.path,
                                    .output = scratch_path("derived"),
                                    .search.symfs = rebuilds ? scratch_path("nothing") : NULL,
                                    .force = true};
    struct index_progress result;
    struct error error;
    if (!index_store(source, range, &options, &(struct index_observer){0}, &result, &error))
        fail_test("seed %" PRIu64 ": %s", seed, error.message);
    return open_verified(options.output);
}

/* By index or by time, and mostly short, so that many ends meet something unusual. */
static struct range random_range(struct store *store, uint64_t *state)
{
    const struct thread_row *thread =
        &store->threads.data[random_below(state, store->threads.count)];
    bool by_time = thread->last_tsc != UNKNOWN && random_below(state, 2);
    uint64_t start = by_time ? thread->first_tsc : 0;
    uint64_t size = by_time ? thread->last_tsc - start + 1 : MAX_OF(thread->instructions, 1);
    uint64_t first = start + (random_below(state, 8) ? random_below(state, size) : 0);
    uint64_t length = random_below(state, (size >> random_below(state, 6)) + 1);
    char *from = text_format("%" PRIu64 "%s", first, by_time ? "tsc" : "");
    char *to = text_format("%" PRIu64 "%s", first + length, by_time ? "tsc" : "");
    struct range range;
    struct error error;
    assert_ok(range_resolve(store, (struct range_text){thread->label, from, to}, &range, &error),
              error);
    free(from);
    free(to);
    return range;
}

static void check_slices(struct store *store, const struct fed_thread *fed)
{
    (void)fed;
    uint64_t state = seed;
    for (int i = 0; i < SLICES_OF_A_STORE; i++) {
        struct range range = random_range(store, &state);
        struct listing listing = {0};
        if (range.count)
            list(store, range.data, &listing);
        if (listing.instructions.count || listing.events.count) {
            bool rebuilds = !i;
            struct store *part = derive(store, &range, rebuilds);
            struct span whole = span_of(part->threads.data, 0, UNKNOWN);
            compare_listings(part, &whole, store, range.data, !rebuilds);
            if (!rebuilds) {
                compare_call_lists(part, &whole, store, range.data);
                compare_costs(part, &whole, store, range.data);
            }
            store_close(part);
        }
        listing_free(&listing);
        vec_free(&range);
    }
}

static void a_slice_answers_as_its_source(void **state)
{
    (void)state;
    for_each_seed(check_slices);
}

static void check_rebuilding(struct store *store, const struct fed_thread *fed)
{
    (void)fed;
    struct store *rebuilt = derive(store, NULL, true);
    for (size_t i = 0; i < store->threads.count; i++) {
        struct span found = span_of(&rebuilt->threads.data[i], 0, UNKNOWN);
        struct span expected = span_of(&store->threads.data[i], 0, UNKNOWN);
        compare_listings(rebuilt, &found, store, &expected, false);
    }
    store_close(rebuilt);
}

static void rebuilding_the_calls_keeps_the_path(void **state)
{
    (void)state;
    for_each_seed(check_rebuilding);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_path_survives_the_codec),
        cmocka_unit_test(a_slice_answers_as_its_source),
        cmocka_unit_test(rebuilding_the_calls_keeps_the_path),
    };
    setenv("TRACEDB_SUMMARY_INSTRUCTIONS", "200", false);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
