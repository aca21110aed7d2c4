/* The ETMv4 and ETE decoder against itself without its fused loop, also on damaged trace. An input
 * is a count of bytes to damage, their places and values, and then a machine's choices. */
#include "indexer/decode/decoder.h"
#include "indexer/decode/walker_state.h"
#include "tests/fuzz/support.h"
#include "tests/unit/etm_machine.h"

enum { MAX_DAMAGE = 8 };

static struct decoded_piece decode(const struct decoder *decoder, const struct recording *recording,
                                   struct blocks *blocks)
{
    const struct trace_buffer *buffer = recording->buffers.data;
    struct walker *walker = walker_create(recording, blocks);
    struct piece_list pieces = {0};
    struct decoded_piece decoded;
    struct error error;
    check(decoder->plan(buffer, buffer->stretches.data, UINT64_MAX, &pieces, &error));
    walker_begin(walker, buffer, &decoded);
    check(decoder->decode(recording, pieces.data, walker, &error));
    walker_end(walker);
    walker_destroy(walker);
    vec_free(&pieces);
    return decoded;
}

static void check_whole(const struct decoded_piece *decoded, const struct etm_run *run)
{
    size_t instructions = 0;
    vec_each (section, &decoded->sections)
        instructions += section->instructions;
    check(instructions == run->executed.count);
    vec_each (step, &decoded->log.steps)
        check(step->kind != STEP_GAP || run->overflows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    unsigned count = bytes_u8(&input);
    struct bytes damage = bytes_slice(&input, count & 1 ? 3 * (1 + count / 2 % MAX_DAMAGE) : 0);
    bool intact = !bytes_left(&damage);
    struct etm_run run = etm_machine_run(input);
    while (bytes_left(&damage)) {
        size_t place = bytes_u16(&damage) % run.trace.count;
        run.trace.data[place] = bytes_u8(&damage);
    }

    char *code = text_format("%s:0:%zu:%d", fuzz_file("code", run.code.data, run.code.count),
                             run.code.count, ETM_CODE_ADDRESS);
    struct index_options options = {.input = fuzz_file("trace", run.trace.data, run.trace.count),
                                    .bin_files = (const char *[]){code, NULL}};
    etm_run_describe(&run, &options);
    struct error error;
    struct recording *recording = recording_open(&options, &error);
    check(recording && module_open(modules_get(recording->modules, 1)));
    struct blocks *blocks = blocks_create();
    struct decoded_piece fused = decode(&etm_decoder, recording, blocks);
    struct decoded_piece plain = decode(&etm_plain_decoder, recording, blocks);
    check(fused.log.steps.count == plain.log.steps.count && fused.bytes.count == plain.bytes.count);
    check(!fused.bytes.count || !memcmp(fused.bytes.data, plain.bytes.data, fused.bytes.count));
    if (intact)
        check_whole(&fused, &run);

    decoded_piece_release(&fused);
    decoded_piece_release(&plain);
    blocks_destroy(blocks);
    recording_close(recording);
    free(code);
    etm_run_free(&run);
    fuzz_clear();
    return 0;
}
