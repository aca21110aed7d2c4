/* A simulated core runs random code and writes its trace. The store must hold what ran. The fused
 * loop and the plain decoder must write the same bytes, and so must OpenCSD where it is right. */
#include <inttypes.h>

#include "store/replay.h"
#include "tests/unit/etm_machine.h"
#include "tests/unit/indexed.h"
#include "tests/unit/support.h"

enum { SEEDS = SAMPLED(240), CHOICES = 12000, LONG_SEEDS = SAMPLED(12), LONG_CHOICES = 600000 };

struct checker {
    const struct etm_run *run;
    unsigned seed;
    struct store *store;
    struct replay *replay;
    unsigned overflows, timestamps;
};

static void check_execution(void *context, const struct placed_block *at, uint64_t index,
                            unsigned count)
{
    struct checker *checker = context;
    const struct etm_executed *truth = checker->run->executed.data + index;
    struct call_stack stack = replay_stack(checker->replay);
    size_t depth = 0;
    for (size_t i = 1; i < stack.depth; i++)
        depth += stack.frames[i].shape.kind != FRAME_TAIL;
    if (index + count > checker->run->executed.count || truth->ip != at->ip ||
        (!checker->run->overflows && truth->depth != depth))
        fail_test("seed %u: instruction %" PRIu64 " is at %" PRIx64 " and depth %zu", checker->seed,
                  index, at->ip, depth);
}

static void check_event(void *context, const struct event *event)
{
    struct checker *checker = context;
    checker->overflows += event->kind == EVENT_OVERFLOW;
    checker->timestamps += event->kind == EVENT_TIMESTAMP;
    if (event_is_gap(event->kind) && event->kind != EVENT_OVERFLOW &&
        (event->kind != EVENT_TRACE_ON || !checker->overflows))
        fail_test("seed %u: %s at %" PRIu64, checker->seed, event_name(event->kind), event->index);
}

static void check_truth(const char *path, const struct etm_run *run, unsigned seed)
{
    struct error error;
    struct checker checker = {run, seed, store_open(path, &error)};
    assert_ok(checker.store, error);
    checker.replay = replay_create(checker.store);
    struct replay_observer observer = {&checker, check_execution, check_event};
    replay_first_thread(checker.store, checker.replay, &observer);
    assert_int_equal(checker.store->threads.data->instructions, run->executed.count);
    assert_int_equal(checker.overflows, run->overflows);
    /* Those after the last branch may be cancelled with what they follow. */
    assert_in_range(run->timestamps - checker.timestamps, 0, 3);
    replay_destroy(checker.replay);
    store_close(checker.store);
}

static const char *index_run(const struct etm_run *run, enum decoder_choice decoder)
{
    struct index_options options = {.decoder = decoder};
    etm_run_describe(run, &options);
    return index_buffer(&run->trace, &run->code, ETM_CODE_ADDRESS, options);
}

static void check_same(const struct etm_run *run, enum decoder_choice decoder, uint64_t fingerprint,
                       unsigned seed)
{
    const char *name = decoder == DECODER_PLAIN ? "plain" : "OpenCSD";
    const char *store = index_run(run, decoder);
    if (store_fingerprint(store) == fingerprint)
        return;
    char *listing = store_listing(store, true);
    assert_same_text(listing, store_listing(index_run(run, DECODER_AUTO), true), name, seed);
    fail_test("seed %u: %s lists the same, but stores other bytes", seed, name);
}

/* True if OpenCSD took part. */
static bool check_seed(unsigned seed, size_t choices)
{
    uint8_t *bytes = alloc_resize(NULL, choices, 1);
    unsigned state = seed;
    for (size_t i = 0; i < choices; i++)
        bytes[i] = (uint8_t)(rand_r(&state) >> 8);
    struct etm_run run = etm_machine_run(bytes_of(bytes, choices));
    const char *store = index_run(&run, DECODER_AUTO);
    check_truth(store, &run, seed);
    uint64_t fingerprint = store_fingerprint(store);
    check_same(&run, DECODER_PLAIN, fingerprint, seed);
    bool compared = run.suits_opencsd;
    if (compared)
        check_same(&run, DECODER_OPENCSD, fingerprint, seed);
    etm_run_free(&run);
    free(bytes);
    return compared;
}

static void random_programs(void **state)
{
    (void)state;
    unsigned compared = 0;
    for (unsigned seed = 1; seed <= SEEDS; seed++)
        compared += check_seed(seed, CHOICES);
    assert_in_range(compared, SEEDS / 3, SEEDS * 2 / 3);
}

static void in_many_pieces(void **state)
{
    (void)state;
    setenv("TRACEDB_PIECE_BYTES", "20000", true);
    for (unsigned seed = 1; seed <= LONG_SEEDS; seed++)
        check_seed(seed, LONG_CHOICES);
    unsetenv("TRACEDB_PIECE_BYTES");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs),
                                       cmocka_unit_test(in_many_pieces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
