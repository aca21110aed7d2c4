#include "indexer/pipeline/plan.h"

#include <sys/mman.h>
#include <unistd.h>

#include "indexer/pipeline/child.h"

/* A piece of every buffer is in memory at once, and each switch in it starts a section. A
 * mapping brings new functions, whose first calls are all among their slowest. */
enum {
    USUAL_PIECE_BYTES = 1 << 20,
    LARGEST_PIECE_BYTES = 1 << 22,
    ENOUGH_PIECES = 64, /* of a buffer; larger ones then spare the stitcher some of the counts */
    SMALLEST_PIECE_BYTES = 1 << 16,
    OPEN_PIECES_BYTES = 32 << 20,
    SWITCHES_PER_PIECE = 1 << 10,
    MAPPINGS_PER_PIECE = 1 << 8,
};

/* Shared with the child that finds the pieces' times. */
struct timing {
    volatile size_t next;
    bool failed;
    struct error error;
    uint64_t tsc[];
};

static int compare_pieces(const void *a, const void *b)
{
    const struct planned_piece *x = a, *y = b;
    return x->piece.tsc != y->piece.tsc ? ORDER_OF(x->piece.tsc, y->piece.tsc)
                                        : ORDER_OF(x->number, y->number);
}

static uint64_t buffer_bytes(const struct trace_buffer *buffer)
{
    uint64_t bytes = 0;
    vec_each (stretch, &buffer->stretches)
        bytes += stretch->size;
    return bytes;
}

static uint64_t largest_piece_bytes(const struct recording *recording)
{
    uint64_t bytes = 0;
    vec_each (buffer, &recording->buffers)
        bytes += buffer_bytes(buffer);
    const struct mapping *mappings;
    uint64_t by_mappings =
        bytes / (spaces_mappings(recording->spaces, &mappings) + 1) * MAPPINGS_PER_PIECE;
    uint64_t by_buffers = OPEN_PIECES_BYTES / MAX_OF(recording->buffers.count, 1);
    return MIN_OF(MIN_OF(by_mappings, by_buffers), LARGEST_PIECE_BYTES);
}

static uint64_t choose_piece_bytes(const struct trace_buffer *buffer, uint64_t largest)
{
    const char *setting = getenv("TRACEDB_PIECE_BYTES"); /* tests need many small pieces */
    if (setting)
        return strtoul(setting, NULL, 10);
    uint64_t bytes = buffer_bytes(buffer);
    uint64_t by_switches = bytes / (buffer->switches.count + 1) * SWITCHES_PER_PIECE;
    uint64_t by_size = MAX_OF(bytes / ENOUGH_PIECES, USUAL_PIECE_BYTES);
    return MAX_OF(MIN_OF(MIN_OF(by_switches, by_size), largest), SMALLEST_PIECE_BYTES);
}

static bool plan_buffer(const struct trace_buffer *buffer, uint64_t piece_bytes,
                        const struct decoder *decoder, struct plan *plan, struct error *error)
{
    struct piece_list pieces = {0};
    bool ok = true;
    vec_each (stretch, &buffer->stretches)
        ok = ok && decoder->plan(buffer, stretch, piece_bytes, &pieces, error);
    vec_each (piece, &pieces) {
        vec_push(&plan->pieces,
                 (struct planned_piece){*piece, decoder, UNKNOWN, plan->pieces.count, 0});
        plan->bytes += piece->end - piece->start;
    }
    vec_free(&pieces);
    return ok;
}

static _Noreturn void find_times_in_child(const struct plan *plan, struct timing *timing)
{
    for (; !timing->failed && timing->next < plan->pieces.count; timing->next++) {
        const struct planned_piece *planned = &plan->pieces.data[timing->next];
        timing->failed = planned->decoder->find_time &&
                         !planned->decoder->find_time(&planned->piece, &timing->tsc[timing->next],
                                                      &timing->error);
    }
    _exit(EXIT_SUCCESS);
}

/* A piece on which the library crashes keeps the time that it was planned with. */
static bool find_times(struct plan *plan, struct error *error)
{
    size_t size = sizeof(struct timing) + plan->pieces.count * sizeof(uint64_t);
    struct timing *timing =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (timing == MAP_FAILED)
        return fail(error, "out of memory");
    for (; !timing->failed && timing->next < plan->pieces.count; timing->next++) {
        if (!plan->pieces.data[timing->next].decoder->find_time)
            continue;
        pid_t child = child_start(&timing->error);
        if (!child)
            find_times_in_child(plan, timing);
        if (child > 0)
            child_wait(child);
        else
            timing->failed = true;
    }
    vec_each (planned, &plan->pieces)
        if (timing->tsc[planned->number])
            planned->piece.tsc = timing->tsc[planned->number];
    bool ok = !timing->failed;
    *error = timing->error;
    munmap(timing, size);
    return ok;
}

/* A buffer's own order holds, whatever its times say. */
static void chain_times(struct plan *plan)
{
    for (size_t i = 1; i < plan->pieces.count; i++) {
        struct planned_piece *planned = &plan->pieces.data[i], *before = planned - 1;
        if (planned->piece.buffer == before->piece.buffer)
            before->next_tsc = planned->piece.tsc = MAX_OF(planned->piece.tsc, before->piece.tsc);
    }
}

static const struct decoder *choose_decoder(enum protocol protocol, enum decoder_choice choice)
{
    if (protocol == PROTOCOL_PT)
        return choice == DECODER_LIBIPT  ? &pt_reference_decoder
               : choice == DECODER_PLAIN ? &pt_plain_decoder
                                         : &pt_decoder;
    return choice == DECODER_OPENCSD ? &etm_reference_decoder
           : choice == DECODER_PLAIN ? &etm_plain_decoder
                                     : &etm_decoder;
}

bool plan_recording(const struct recording *recording, enum decoder_choice choice,
                    struct plan *plan, struct error *error)
{
    uint64_t largest = largest_piece_bytes(recording);
    vec_each (buffer, &recording->buffers)
        if (!plan_buffer(buffer, choose_piece_bytes(buffer, largest),
                         choose_decoder(buffer->protocol, choice), plan, error))
            return false;
    if (!find_times(plan, error))
        return false;
    chain_times(plan);
    vec_sort(&plan->pieces, compare_pieces);
    return true;
}
