/* What a store's blobs hold once they are unpacked: pages of blocks, details and frames, running
 * costs and counts, slowest calls, sources, and the streams of chunks. An input is a header, and
 * the bytes that take the place of the part that it names. */
#include "tests/fuzz/commands.h"
#include "tests/fuzz/support.h"

struct header {
    uint8_t sample, blob, part, command;
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static const struct sample_value *blob_named(const struct header *header)
{
    const struct sample *sample = sample_numbered(header->sample);
    return &sample->blobs.data[header->blob % sample->blobs.count];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct header *header = (const struct header *)data;
    if (size < sizeof *header)
        return 0;
    struct sample *sample = sample_numbered(header->sample);
    const struct buffer contents = {(uint8_t *)(header + 1), size - sizeof *header};
    sample_begin(sample);
    sample_set_part(sample, blob_named(header), header->part, &contents);
    run_command_on(sample, NULL, header->command);
    sample_undo(sample);
    return 0;
}

/* Takes any part as the sample has it. Returns its size. */
static size_t start_afresh(struct header *header, size_t room, unsigned *seed)
{
    *header = (struct header){rand_r(seed), rand_r(seed), rand_r(seed), rand_r(seed)};
    struct buffer contents = blob_part(blob_named(header)->value, header->part);
    size_t size = MIN_OF(contents.count, room);
    memcpy(header + 1, contents.data, size);
    vec_free(&contents);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct header *header = (struct header *)data;
    if (max_size <= sizeof *header)
        return size;
    size_t room = max_size - sizeof *header;
    int choice = rand_r(&seed) % 16;
    bool is_fresh = choice < 3 || size < sizeof *header;
    size = is_fresh ? start_afresh(header, room, &seed) : MIN_OF(size - sizeof *header, room);
    if (choice > 11) {
        header->command = (uint8_t)rand_r(&seed);
    } else if (choice % 2 && size) { /* most parts are refused unless they keep their size */
        uint8_t *byte = data + sizeof *header + rand_r(&seed) % size;
        *byte = (uint8_t)(choice % 4 == 1 ? *byte + rand_r(&seed) % 9 - 4 : rand_r(&seed));
    } else {
        size = LLVMFuzzerMutate(data + sizeof *header, size, room);
    }
    return sizeof *header + size;
}
