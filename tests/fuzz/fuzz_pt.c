/* The Intel PT fast path against itself without its fused loop and against libipt's decoder, and
 * both against what ran. An input is the damage to do to the trace, and then a machine's choices.
 */
#include <inttypes.h>

#include "tests/fuzz/decoding.h"
#include "tests/fuzz/pt_machine.h"
#include "tests/fuzz/support.h"

enum { FIRST_PSB_BYTES = 16 };

/* The caller frees. */
static char *describe_event(const struct listing *listing, size_t number)
{
    if (number >= listing->events.count)
        return text_copy("no more events");
    const struct event *event = &listing->events.data[number];
    return text_format("%s before instruction %" PRIu64 " (ip %" PRIx64 ", value %" PRIx64
                       ", time %" PRIu64 ")",
                       event_name(event->kind), event->index, event->ip, event->value, event->tsc);
}

static bool is_same_event(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && a->index == b->index && a->ip == b->ip && a->value == b->value &&
           a->tsc == b->tsc;
}

static void check_same_events(const struct listing *fast, const struct listing *reference)
{
    size_t same = 0;
    while (same < MIN_OF(fast->events.count, reference->events.count) &&
           is_same_event(&fast->events.data[same], &reference->events.data[same]))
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

static void check_replay(const struct index_options *options, const struct pt_run *run,
                         bool is_intact)
{
    struct listing fast = decode_and_replay(options, &pt_decoder);
    if (is_intact) {
        struct listing reference = decode_and_replay(options, &pt_reference_decoder);
        check_true("the fast path", &fast, run);
        check_true("libipt", &reference, run);
        check_same_events(&fast, &reference);
        listing_release(&reference);
    }
    listing_release(&fast);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size), damage = take_damage(&input);
    struct pt_run run = pt_machine_run(input);
    apply_damage(damage, &run.trace, FIRST_PSB_BYTES);
    struct index_options options = {.kind = INPUT_RAW_PT,
                                    .mtc_period = MTC_PERIOD,
                                    .tsc_ctc_ratio = TSC_CTC_RATIO,
                                    .nominal_ratio = NOMINAL_RATIO,
                                    .tsc_hz = "2400000000"};
    set_raw_input(&options, &run.trace, &run.code, CODE_ADDRESS);
    /* Damage can leave a trace that no CPU writes, and that has no one right reading. */
    bool is_intact = !bytes_left(&damage);
    if (is_for_replay(data, size))
        check_replay(&options, &run, is_intact);
    else
        check_decoders(&options,
                       (struct decoders){&pt_decoder, &pt_plain_decoder, &pt_reference_decoder},
                       is_intact ? run.addresses.count : UNKNOWN);
    pt_run_free(&run);
    fuzz_clear();
    return 0;
}
