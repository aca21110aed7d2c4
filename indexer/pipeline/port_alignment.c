#include "indexer/pipeline/port_alignment.h"

#include <sys/mman.h>
#include <unistd.h>

#include "indexer/decode/decoder.h"
#include "indexer/decode/walker_state.h"
#include "indexer/input/arm/etm_reader.h"
#include "indexer/pipeline/child.h"

enum { WAYS = ETM_FRAME_BYTES / 2, FIRST_SAMPLE_BYTES = 1 << 16, LAST_SAMPLE_BYTES = 1 << 24 };

struct fit {
    uint64_t instructions, gaps, bad_packets;
};

/* NULL unless it is the capture of that file, and is still to be aligned. */
static struct etm_stretch *unaligned_settings(const struct trace_buffer *buffer, const char *file)
{
    return buffer->file == file && buffer->etm && buffer->etm->stretches->unaligned
               ? buffer->etm->stretches
               : NULL;
}

static void add_piece(struct fit *fit, const struct decoded_piece *decoded)
{
    vec_each (section, &decoded->sections)
        fit->instructions += section->instructions;
    vec_each (step, &decoded->log.steps) {
        if (step->kind != STEP_GAP)
            continue;
        fit->gaps += step->gap.count;
        fit->bad_packets += step->gap.event.kind == EVENT_BAD_PACKET ? step->gap.count : 0;
    }
}

/* The child's recording is a copy, which it can cut short. */
static _Noreturn void try_in_child(struct recording *recording, const char *file, size_t way,
                                   uint64_t sample_bytes, struct fit *result)
{
    struct walker *walker = walker_create(recording, blocks_create());
    struct fit fit = {0};
    vec_each (buffer, &recording->buffers) {
        struct etm_stretch *settings = unaligned_settings(buffer, file);
        if (!settings)
            continue;
        struct stretch *stretch = buffer->stretches.data;
        struct decoded_piece decoded;
        struct error ignored;
        settings->missed_bytes = (uint8_t)(2 * way);
        stretch->size = MIN_OF(stretch->size, sample_bytes);
        walker_begin(walker, buffer, &decoded);
        etm_decoder.decode(recording, &(struct piece){buffer, stretch, .end = stretch->size},
                           walker, &ignored);
        walker_end(walker);
        add_piece(&fit, &decoded);
        decoded_piece_release(&decoded);
    }
    *result = fit;
    _exit(EXIT_SUCCESS);
}

/* By instructions between gaps. Where there is no code, the packets alone have to tell. */
static int compare_fits(const struct fit *a, const struct fit *b)
{
    int order = ORDER_OF((__uint128_t)a->instructions * (b->gaps + 1),
                         (__uint128_t)b->instructions * (a->gaps + 1));
    return order ? order : ORDER_OF(b->bad_packets, a->bad_packets);
}

/* Sets `*best`, and `*clear` if no other way fits as well. */
static bool try_all_ways(struct recording *recording, const char *file, uint64_t sample_bytes,
                         struct fit *fits, size_t *best, bool *clear, struct error *error)
{
    for (size_t way = *best = 0; way < WAYS; way++) {
        fits[way] = (struct fit){.bad_packets = UNKNOWN}; /* if OpenCSD crashes */
        pid_t child = child_start(error);
        if (child < 0)
            return false;
        if (!child)
            try_in_child(recording, file, way, sample_bytes, &fits[way]);
        child_wait(child);
        int order = way ? compare_fits(&fits[way], &fits[*best]) : 1;
        *clear = order > 0 || (order < 0 && *clear);
        *best = order > 0 ? way : *best;
    }
    return true;
}

static bool align_capture(struct recording *recording, const char *file, uint64_t size,
                          struct fit *fits, struct error *error)
{
    size_t best;
    bool clear = false;
    for (uint64_t sample = FIRST_SAMPLE_BYTES;; sample *= 16) {
        if (!try_all_ways(recording, file, sample, fits, &best, &clear, error))
            return false;
        if ((clear && fits[best].instructions) || sample >= MIN_OF(size, LAST_SAMPLE_BYTES))
            break;
    }
    if (!clear && fits[best].instructions)
        return fail(error,
                    "%s: has no sync word, and too little trace to tell where its frames start. If "
                    "it starts with a whole frame, read it with --etm-formatted",
                    file);
    vec_each (buffer, &recording->buffers) {
        struct etm_stretch *settings = unaligned_settings(buffer, file);
        if (!settings)
            continue;
        settings->missed_bytes = (uint8_t)(2 * best);
        settings->unaligned = false;
    }
    return true;
}

bool align_port_captures(struct recording *recording, struct error *error)
{
    bool ok = true;
    vec_each (buffer, &recording->buffers) {
        if (!ok || !unaligned_settings(buffer, buffer->file))
            continue;
        size_t size = WAYS * sizeof(struct fit);
        struct fit *fits =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (fits == MAP_FAILED)
            return fail(error, "out of memory");
        ok = align_capture(recording, buffer->file, buffer->stretches.data->size, fits, error);
        munmap(fits, size);
    }
    return ok;
}
