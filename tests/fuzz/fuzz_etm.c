/* The ETMv4 and ETE decoder against itself without its fused loop, and against what ran. An input
 * is the damage to do to the trace, and then a machine's choices. */
#include "tests/fuzz/decoding.h"
#include "tests/fuzz/support.h"
#include "tests/unit/etm_machine.h"

static void check_replay(const struct index_options *options, const struct etm_run *run,
                         bool is_intact)
{
    struct listing listing = decode_and_replay(options, &etm_decoder);
    if (is_intact) {
        check(listing.addresses.count == run->executed.count);
        check(!listing.has_gap || run->overflows);
        for (size_t i = 0; i < run->executed.count; i++)
            check(listing.addresses.data[i] == run->executed.data[i].ip);
    }
    listing_release(&listing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size), damage = take_damage(&input);
    struct etm_run run = etm_machine_run(input);
    apply_damage(damage, &run.trace, 0);
    struct index_options options = {0};
    set_raw_input(&options, &run.trace, &run.code, ETM_CODE_ADDRESS);
    etm_run_describe(&run, &options);
    bool is_intact = !bytes_left(&damage);
    if (is_for_replay(data, size))
        check_replay(&options, &run, is_intact);
    else
        check_decoders(&options, (struct decoders){&etm_decoder, &etm_plain_decoder},
                       is_intact ? run.executed.count : UNKNOWN);
    etm_run_free(&run);
    fuzz_clear();
    return 0;
}
