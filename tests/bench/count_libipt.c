/* The peer for PT indexing: libipt's block decoder, merely counting the instructions of a perf.data
 * file of one process. It runs at its best: longest blocks, cached sections, no time, and the trace
 * in memory. tracedb only reads the file; `seconds` is the time without that. */
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "indexer/input/recording.h"

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void add_code(const struct recording *recording, struct pt_image_section_cache *cache,
                     struct pt_image *image)
{
    const struct mapping *mappings;
    size_t count = spaces_mappings(recording->spaces, &mappings);
    for (const struct mapping *mapping = mappings; count--; mapping++) {
        const struct region *region = &mapping->region;
        int section =
            pt_iscache_add_file(cache, modules_get(recording->modules, region->module)->path,
                                region->offset, region->end - region->start, region->start);
        pt_image_add_cached(image, cache, section, NULL);
    }
}

static uint64_t count_instructions(struct pt_config *config, struct pt_image *image)
{
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    pt_blk_set_image(decoder, image);
    uint64_t instructions = 0;
    for (int status = pt_blk_sync_forward(decoder); status >= 0;) {
        struct pt_event event;
        struct pt_block block;
        if (status & pts_event_pending) {
            status = pt_blk_event(decoder, &event, sizeof event);
        } else {
            status = pt_blk_next(decoder, &block, sizeof block);
            instructions += block.ninsn;
        }
    }
    pt_blk_free_decoder(decoder);
    return instructions;
}

int main(int argc, char **argv)
{
    struct error error = {.message = "usage: count_libipt PERF_DATA"};
    struct index_options options = {.input = argv[argc - 1], .output = "."};
    struct recording *recording = argc == 2 ? recording_open(&options, &error) : NULL;
    if (!recording) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    struct pt_image *image = pt_image_alloc(NULL);
    pt_iscache_set_limit(cache, UINT64_C(1) << 32);
    add_code(recording, cache, image);

    uint64_t instructions = 0;
    double seconds = 0;
    vec_each (buffer, &recording->buffers)
        vec_each (stretch, &buffer->stretches) {
            uint8_t *trace = alloc_zeroed(stretch->size + 1, 1);
            if (stretch_read(buffer, stretch, 0, trace, stretch->size, &error)) {
                struct pt_config config = {
                    .size = sizeof config, .begin = trace, .end = trace + stretch->size};
                double start = seconds_now();
                instructions += count_instructions(&config, image);
                seconds += seconds_now() - start;
            }
            free(trace);
        }
    printf("{\"instructions\": %" PRIu64 ", \"seconds\": %f}\n", instructions, seconds);
    pt_image_free(image);
    pt_iscache_free(cache);
    recording_close(recording);
    return 0;
}
