#include "tests/unit/indexed.h"

#include <inttypes.h>

#include "indexer/pipeline/identity.h"
#include "indexer/pipeline/job.h"
#include "store/replay.h"
#include "tests/unit/support.h"

static bool go_on(void *context, const struct index_progress *progress)
{
    (void)context, (void)progress;
    return true;
}

const char *index_buffer(const struct buffer *trace, const struct buffer *code, uint64_t address,
                         struct index_options options)
{
    char *bin = text_format("%s:0:%zu:%" PRIu64, scratch_file("code", code->data, code->count),
                            code->count, address);
    const char *bin_files[] = {bin, NULL};
    options.input = scratch_file("trace", trace->data, trace->count);
    options.output = scratch_path("trace.tracedb");
    options.bin_files = bin_files;
    struct error error;
    struct output output;
    struct recording *recording = recording_open(&options, &error);
    assert_ok(recording, error);
    module_open(modules_get(recording->modules, 1));
    assert_ok(output_lock(&output, options.output, true, &error), error);
    struct job_order order = {&options, recording, &output, .jobs = 1,
                              .input_version = input_version(recording)};
    assert_ok(plan_recording(recording, options.decoder, &order.plan, &error), error);
    assert_ok(job_run(&order, &(struct index_observer){.progress = go_on},
                      &(struct index_progress){0}, &error),
              error);
    vec_free(&order.plan.pieces);
    output_unlock(&output);
    recording_close(recording);
    free(bin);
    return options.output;
}

struct lister {
    struct store *store;
    struct replay *replay;
    struct buffer text;
    bool times;
    uint64_t tsc;
};

static void add_word(struct lister *lister, char *word)
{
    uint64_t tsc = replay_tsc(lister->replay);
    char *timed =
        lister->times && tsc != lister->tsc ? text_format("%s@%" PRIx64, word, tsc) : NULL;
    lister->tsc = tsc;
    if (lister->text.count)
        *vec_last(&lister->text) = ' ';
    buffer_text(&lister->text, timed ? timed : word);
    free(timed);
    free(word);
}

static void list_execution(void *context, const struct placed_block *at, uint64_t index,
                           unsigned count)
{
    struct lister *lister = context;
    struct error error;
    const struct block_detail *detail =
        store_block_detail(lister->store, at->module, at->block, &error);
    (void)index;
    assert_ok(detail, error);
    for (uint64_t i = 0, ip = at->ip; detail && i < count; ip += detail->sizes[i++])
        add_word(lister, text_format("%" PRIx64, ip));
}

static void list_event(void *context, const struct event *event)
{
    if (event->kind == EVENT_UNMATCHED_RETURN) /* a verdict on the path, and no part of it */
        return;
    bool has_value = event->value != UNKNOWN && !event_is_gap(event->kind);
    add_word(context, has_value ? text_format("%s=%" PRIx64, event_name(event->kind), event->value)
                                : text_copy(event_name(event->kind)));
}

void replay_first_thread(struct store *store, struct replay *replay,
                         const struct replay_observer *observer)
{
    struct error error;
    struct chunk_row chunk;
    for (uint64_t n = 0; store_chunk(store, 1, n, &chunk, &error) == 1; n++)
        assert_ok(replay_load(replay, &chunk, &error) &&
                      replay_run(replay, UNKNOWN, observer, &error),
                  error);
}

char *store_listing(const char *path, bool times)
{
    struct error error;
    struct lister lister = {.store = store_open(path, &error), .times = times, .tsc = UNKNOWN};
    assert_ok(lister.store, error);
    lister.replay = replay_create(lister.store);
    struct replay_observer observer = {&lister, list_execution, list_event};
    replay_first_thread(lister.store, lister.replay, &observer);
    replay_destroy(lister.replay);
    store_close(lister.store);
    return lister.text.count ? (char *)lister.text.data : text_copy("");
}

uint64_t store_fingerprint(const char *path)
{
    struct error error;
    struct store *store = store_open(path, &error);
    assert_ok(store, error);
    sqlite3_stmt *row = database_query(
        &store->database, &error,
        "SELECT sum(digest >> 8) FROM digests WHERE name IN ('chunks', 'chunk_data', 'frames', "
        "'errors', 'function_costs', 'slowest_calls', 'running_counts', 'function_waits')",
        "");
    assert_int_equal(database_step(&store->database, row, &error), 1);
    uint64_t sum = column_u64(row, 0);
    sqlite3_reset(row);
    store_close(store);
    assert_int_not_equal(sum, UNKNOWN);
    return sum;
}

void assert_same_text(char *actual, const char *expected, const char *what, unsigned seed)
{
    size_t at = 0;
    while (actual[at] && actual[at] == expected[at])
        at++;
    size_t from = at - MIN_OF(at, 40);
    if (actual[at] != expected[at])
        fail_test("seed %u, %s:\n...%.80s\nshould be\n...%.80s", seed, what, actual + from,
                  expected + from);
    free(actual);
}
