#include "indexer/pipeline/merge.h"

static void close_piece(struct open_piece *open)
{
    decoded_piece_release(&open->decoded);
    vec_free(&open->held);
    free(open);
}

void merge_release(struct merge *merge)
{
    vec_each (open, &merge->heap)
        close_piece(*open);
    vec_free(&merge->heap);
}

static bool is_earlier(const struct open_piece *a, const struct open_piece *b)
{
    return a->tsc != b->tsc ? a->tsc < b->tsc : a->piece < b->piece;
}

static void heap_add(struct merge *merge, struct open_piece *open)
{
    size_t at = merge->heap.count;
    vec_push(&merge->heap, open);
    struct open_piece **heap = merge->heap.data;
    for (; at && is_earlier(open, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = open;
}

static struct open_piece *heap_take(struct merge *merge)
{
    struct open_piece **heap = merge->heap.data, *first = heap[0];
    size_t count = --merge->heap.count, at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

static void queue_next_section(struct merge *merge, struct open_piece *open)
{
    if (open->section >= open->decoded.sections.count) {
        close_piece(open);
        return;
    }
    uint64_t tsc = open->decoded.sections.data[open->section].first_tsc;
    if (tsc != UNKNOWN)
        open->tsc = MAX_OF(open->tsc, MIN_OF(tsc, merge->plan->pieces.data[open->piece].next_tsc));
    heap_add(merge, open);
}

static void count_piece(struct totals *totals, const struct piece *piece,
                        const struct decoded_piece *decoded)
{
    uint64_t bytes = piece->end - piece->start;
    uint64_t understood = bytes - MIN_OF(bytes, decoded->skipped_bytes);
    totals->bytes += bytes;
    totals->decoded_bytes += understood;
    totals->fast_path_bytes += decoded->on_fast_path ? understood : 0;
    totals->time_corrections += decoded->time_corrections;
}

/* The piece has crashed the decoder since the checkpoint, and what is left of it is a gap. */
static void skip_stitched_time(struct open_piece *open)
{
    const struct section *sections = open->decoded.sections.data;
    open->section = 0;
    while (open->section + 1 < open->decoded.sections.count &&
           sections[open->section + 1].first_tsc <= open->tsc)
        open->section++;
}

static bool decode_again(struct open_piece *open, struct workers *workers, struct error *error)
{
    bool was_given_up = open->decoded.given_up;
    decoded_piece_release(&open->decoded);
    if (!workers_decode(workers, open->piece, was_given_up, open->held, &open->decoded, error))
        return false;
    if (open->decoded.given_up && !was_given_up)
        skip_stitched_time(open);
    return open->section < open->decoded.sections.count ||
           fail(error, "the trace decodes differently than before");
}

/* Only here is it known that a clock was behind. A worker's longest calls cannot be corrected
 * afterwards, so the piece is then decoded again. */
static bool stitch_next_section(struct merge *merge, struct open_piece *open,
                                struct workers *workers, struct error *error)
{
    const struct trace_buffer *buffer = merge->plan->pieces.data[open->piece].piece.buffer;
    uint64_t ns = stitcher_time_to_hold(merge->stitcher, buffer, &open->decoded,
                                        &open->decoded.sections.data[open->section]);
    if (ns) {
        vec_push(&open->held, (struct held_time){open->section, ns});
        if (!decode_again(open, workers, error))
            return false;
    }
    stitch_section(merge->stitcher, buffer, &open->decoded,
                   &open->decoded.sections.data[open->section++]);
    return true;
}

bool merge_next_piece(struct merge *merge, struct workers *workers, struct error *error)
{
    const struct planned_piece *pieces = merge->plan->pieces.data;
    struct open_piece *open = alloc_zeroed(1, sizeof *open);
    open->piece = merge->collected++;
    open->tsc = pieces[open->piece].piece.tsc;
    if (!workers_collect(workers, &open->decoded, error)) {
        close_piece(open);
        return false;
    }
    count_piece(&merge->stitcher->totals, &pieces[open->piece].piece, &open->decoded);
    queue_next_section(merge, open);

    bool last = merge->collected == merge->plan->pieces.count;
    while (merge->heap.count &&
           (last || merge->heap.data[0]->tsc <= pieces[merge->collected].piece.tsc)) {
        open = heap_take(merge);
        if (!stitch_next_section(merge, open, workers, error)) {
            close_piece(open);
            return false;
        }
        queue_next_section(merge, open);
    }
    return true;
}

void merge_save(const struct merge *merge, struct buffer *out)
{
    buffer_varint(out, merge->collected);
    buffer_varint(out, merge->heap.count);
    vec_each (open, &merge->heap) {
        buffer_varint(out, (*open)->piece);
        buffer_varint(out, (*open)->section);
        buffer_varint(out, (*open)->tsc);
        buffer_varint(out, (*open)->decoded.given_up);
        buffer_varint(out, (*open)->held.count);
        buffer_append(out, (*open)->held.data, (*open)->held.count * sizeof(struct held_time));
    }
}

void merge_restore(struct merge *merge, struct bytes *in)
{
    merge->collected = bytes_varint(in);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--) {
        struct open_piece *open = alloc_zeroed(1, sizeof *open);
        open->piece = bytes_varint(in);
        open->section = bytes_varint(in);
        open->tsc = bytes_varint(in);
        open->decoded.given_up = bytes_varint(in);
        for (uint64_t held = bytes_varint(in); held && !in->overrun; held--)
            bytes_copy(in, vec_add(&open->held), sizeof(struct held_time));
        heap_add(merge, open);
    }
}

bool merge_reopen(struct merge *merge, struct workers *workers, struct error *error)
{
    vec_each (open, &merge->heap)
        if (!decode_again(*open, workers, error))
            return false;
    return true;
}
