/* The Intel PT fast path against libipt's decoder, and both against what ran. An input is a count
 * of bytes to damage in the trace, their places and values, and then a machine's choices. */
#include <inttypes.h>

#include "indexer/indexer.h"
#include "indexer/pipeline/identity.h"
#include "indexer/pipeline/job.h"
#include "query/tracedb.h"
#include "tests/fuzz/pt_machine.h"
#include "tests/fuzz/support.h"

enum { MAX_DAMAGE = 8, FIRST_PSB_BYTES = 16, MAX_LISTED = 20000 };

struct listed_event {
    const char *name; /* a constant */
    uint64_t index, ip, value, tsc;
};

struct listing {
    vec(uint64_t) addresses;
    vec(struct listed_event) events;
    bool has_gap;
};

static bool go_on(void *context, const struct index_progress *progress)
{
    (void)context, (void)progress;
    return true;
}

/* The linker puts this in the supervisor's place: a child process would keep its coverage to
 * itself, and have its crashes turned into gaps. */
bool __wrap_supervise_job(struct job_order *order, const struct index_observer *observer,
                          struct index_progress *result, struct error *error)
{
    order->input_version = input_version(order->recording);
    return job_run(order, observer, result, error);
}

static void list_position(tracedb_cursor *cursor, struct listing *listing)
{
    const tracedb_event *event;
    for (size_t i = 0; tracedb_get_event(cursor, i, &event) == TRACEDB_OK; i++) {
        /* Its packet belongs to no instruction, and libipt may report it early. */
        if (!strcmp(event->name, "frequency"))
            continue;
        vec_push(&listing->events, (struct listed_event){event->name, listing->addresses.count,
                                                         event->ip, event->value, event->tsc});
        listing->has_gap |= event->gap;
    }
    const tracedb_instruction *instruction;
    tracedb_status status = tracedb_get_instruction(cursor, &instruction);
    check(status != TRACEDB_ERROR);
    if (status == TRACEDB_OK)
        vec_push(&listing->addresses, instruction->ip);
}

static struct listing decode(struct index_options options, const char *name)
{
    options.output = fuzz_path(name);
    struct error error;
    struct index_progress result;
    if (!index_recording(&options, &(struct index_observer){.progress = go_on}, &result, &error))
        fuzz_fail(error.message);

    struct listing listing = {0};
    tracedb_store *store = tracedb_open(options.output);
    check(store && tracedb_thread_count(store) <= 1);
    tracedb_cursor *cursor = tracedb_cursor_open(store);
    tracedb_status status = tracedb_thread_count(store) ? tracedb_seek(cursor, 1, 0) : TRACEDB_END;
    for (; status == TRACEDB_OK && listing.addresses.count < MAX_LISTED;
         status = tracedb_next(cursor, TRACEDB_INSTRUCTION))
        list_position(cursor, &listing);
    if (status == TRACEDB_ERROR)
        fuzz_fail(tracedb_error());
    if (tracedb_thread_count(store))
        list_position(cursor, &listing);
    tracedb_cursor_close(cursor);
    tracedb_close(store);
    return listing;
}

static void free_listing(struct listing *listing)
{
    vec_free(&listing->events);
    vec_free(&listing->addresses);
}

/* The caller frees. */
static char *describe_event(const struct listing *listing, size_t number)
{
    if (number >= listing->events.count)
        return text_copy("no more events");
    const struct listed_event *event = &listing->events.data[number];
    return text_format("%s before instruction %" PRIu64 " (ip %" PRIx64 ", value %" PRIx64
                       ", time %" PRIu64 ")",
                       event->name, event->index, event->ip, event->value, event->tsc);
}

static void check_same_events(const struct listing *fast, const struct listing *reference)
{
    size_t same = 0;
    while (
        same < MIN_OF(fast->events.count, reference->events.count) &&
        !memcmp(&fast->events.data[same], &reference->events.data[same], sizeof *fast->events.data))
        same++;
    if (same < MAX_OF(fast->events.count, reference->events.count))
        fuzz_fail(text_format("the fast path has %s, and libipt %s", describe_event(fast, same),
                              describe_event(reference, same)));
}

static void check_true(const char *decoder, const struct listing *listing, const struct pt_run *run)
{
    size_t same = 0, count = listing->addresses.count;
    while (same < MIN_OF(count, run->addresses.count) &&
           listing->addresses.data[same] == run->addresses.data[same])
        same++;
    if (listing->has_gap || same < MAX_OF(count, run->addresses.count))
        fuzz_fail(text_format(
            "%s gives %zu instructions%s, of which the first %zu are right; %zu ran", decoder,
            count, listing->has_gap ? " and a gap" : "", same, run->addresses.count));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    unsigned count = bytes_u8(&input);
    struct bytes damage = bytes_slice(&input, count & 1 ? 3 * (1 + count / 2 % MAX_DAMAGE) : 0);
    bool intact = !bytes_left(&damage);
    struct pt_run run = pt_machine_run(input);
    while (bytes_left(&damage)) {
        size_t place = FIRST_PSB_BYTES + bytes_u16(&damage) % (run.trace.count - FIRST_PSB_BYTES);
        run.trace.data[place] = bytes_u8(&damage);
    }

    char *code = text_format("%s:0:%zu:%d", fuzz_file("code", run.code.data, run.code.count),
                             run.code.count, CODE_ADDRESS);
    struct index_options options = {
        .input = fuzz_file("trace", run.trace.data, run.trace.count),
        .kind = INPUT_RAW_PT,
        .jobs = 1,
        .bin_files = (const char *[]){code, NULL},
        .mtc_period = MTC_PERIOD,
        .tsc_ctc_ratio = TSC_CTC_RATIO,
        .nominal_ratio = NOMINAL_RATIO,
    };
    struct listing fast = decode(options, "fast");
    options.decoder = DECODER_LIBIPT;
    struct listing reference = decode(options, "reference");
    /* Damage can leave a trace that no CPU writes, and that has no one right reading. */
    if (intact) {
        check_true("the fast path", &fast, &run);
        check_true("libipt", &reference, &run);
        check_same_events(&fast, &reference);
    }
    free_listing(&fast);
    free_listing(&reference);
    free(code);
    pt_run_free(&run);
    fuzz_clear();
    return 0;
}
