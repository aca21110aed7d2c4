/* A replay that steps over the passages that come again tells what one of every block does. */
#include <unistd.h>

#include "store/replay.h"
#include "tests/unit/random_trace.h"
#include "tests/unit/support.h"

enum { SEEDS = SAMPLED(24), FUNCTIONS = 10, STOP_EVERY = 1500 };

enum way { BY_FUNCTION, IN_BATCHES, WATCHING, WAYS };

struct log {
    struct buffer bytes;
    struct replay *replay;
    const struct clock *clock;
    const struct block *watched;
};

static void note(struct log *log, unsigned kind, uint32_t function, uint64_t index, uint64_t ns)
{
    const uint64_t fields[] = {kind, function, index, ns};
    buffer_append(&log->bytes, fields, sizeof fields);
}

static uint64_t ns_now(const struct log *log)
{
    return clock_ns(log->clock, replay_tsc(log->replay));
}

static void see_enter(void *context, const struct frame *frame)
{
    if (!frame->shape.forwards)
        note(context, BATCH_ENTER, frame->function, frame->entry_index, frame->entry_ns);
}

static void see_leave(void *context, const struct frame *frame, const struct call *call)
{
    (void)call;
    struct log *log = context;
    note(log, BATCH_LEAVE, frame->function, replay_index(log->replay), ns_now(log));
    note(log, BATCH_LEAVE, frame->shape.kind, frame->entry_index, frame->entry_ns);
}

static void see_time(void *context, uint64_t index, uint64_t tsc)
{
    (void)tsc;
    note(context, BATCH_TIME, 0, index, ns_now(context));
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    for (const struct replay_step *step = batch->steps; step < batch->steps + batch->count;
         step++) {
        bool leaves = step->kind == BATCH_LEAVE || step->kind == BATCH_STUB;
        note(context, leaves ? BATCH_LEAVE : step->kind,
             step->kind == BATCH_TIME ? 0 : step->function, step->index, step->ns);
        if (leaves)
            note(context, BATCH_LEAVE, step->frame_kind, step->entry_index, step->entry_ns);
    }
}

static void see_block(void *context, const struct placed_block *at, uint64_t index, unsigned count)
{
    struct log *log = context;
    if (at->block == log->watched)
        note(log, count, 0, index, 0);
}

/* With `execute`, replay takes no short way. */
static struct replay_observer observer_for(struct log *log, enum way way, uint32_t function,
                                           bool is_plain)
{
    struct replay_observer observer = {log, .execute = is_plain ? see_block : NULL};
    if (way == WATCHING) {
        observer.watched = is_plain ? NULL : see_block;
        return observer;
    }
    observer.enter = see_enter;
    observer.leave = see_leave;
    observer.only_function = way == BY_FUNCTION ? function : 0;
    observer.time = way == IN_BATCHES ? see_time : NULL;
    observer.batch = way == IN_BATCHES && !is_plain ? see_batch : NULL;
    return observer;
}

static void note_stack(struct log *log)
{
    struct call_stack stack = replay_stack(log->replay);
    note(log, 0, (uint32_t)stack.depth, replay_index(log->replay), replay_tsc(log->replay));
    for (size_t i = stack.depth - MIN_OF(stack.depth, 8); i < stack.depth; i++)
        note(log, 0, stack.frames[i].function, stack.frames[i].entry_index,
             stack.frames[i].entry_ns);
}

/* Stops now and then, and goes on for another function. */
static struct buffer log_of(struct store *store, uint32_t thread, enum way way, bool is_plain)
{
    struct error error;
    struct log log = {.replay = replay_create(store), &store->clock};
    struct map watched = {0};
    struct chunk_row chunk;
    for (uint64_t ordinal = 0; store_chunk(store, thread, ordinal, &chunk, &error) > 0; ordinal++) {
        uint64_t stop = chunk.first_index + chunk.instructions / 2;
        if (way == WATCHING && !log.watched && chunk.instructions) {
            assert_ok(replay_load(log.replay, &chunk, &error) &&
                          replay_run(log.replay, stop, NULL, &error),
                      error);
            log.watched = replay_next_block(log.replay)->block;
            map_put(&watched, (uintptr_t)log.watched, &log);
            replay_watch(log.replay, &watched);
        }
        assert_ok(replay_load(log.replay, &chunk, &error), error);
        for (; !replay_finished(log.replay); stop += STOP_EVERY) {
            struct replay_observer observer =
                observer_for(&log, way, 1 + stop % FUNCTIONS, is_plain);
            assert_ok(replay_run(log.replay, stop, &observer, &error), error);
            note_stack(&log);
        }
    }
    replay_destroy(log.replay);
    map_free(&watched);
    return log.bytes;
}

static void passages_change_nothing(void **state)
{
    (void)state;
    const char *path = scratch_path("passages");
    size_t compared = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct fed_thread fed[RANDOM_THREADS] = {0};
        struct error error;
        unlink(path);
        write_repetitive_store(seed, path, fed);
        struct store *store = store_open(path, &error);
        assert_ok(store, error);
        vec_each (thread, &store->threads) {
            for (enum way way = 0; way < WAYS; way++) {
                struct buffer plain = log_of(store, thread->id, way, true),
                              quick = log_of(store, thread->id, way, false);
                assert_int_equal(quick.count, plain.count);
                assert_true(!plain.count || !memcmp(quick.data, plain.data, plain.count));
                compared += plain.count;
                vec_free(&plain);
                vec_free(&quick);
            }
        }
        store_close(store);
        for (size_t i = 0; i < RANDOM_THREADS; i++) {
            vec_free(&fed[i].instructions);
            vec_free(&fed[i].events);
        }
    }
    assert_true(compared > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(passages_change_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
