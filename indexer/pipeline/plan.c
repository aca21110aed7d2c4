#include "indexer/pipeline/plan.h"

static int compare_pieces(const void *a, const void *b)
{
    const struct planned_piece *x = a, *y = b;
    return x->piece.tsc != y->piece.tsc ? ORDER_OF(x->piece.tsc, y->piece.tsc)
                                        : ORDER_OF(x->number, y->number);
}

static bool plan_buffer(const struct trace_buffer *buffer, const struct decoder *decoder,
                        struct plan *plan, struct error *error)
{
    struct piece_list pieces = {0};
    bool ok = true;
    vec_each (stretch, &buffer->stretches)
        ok = ok && decoder->plan(buffer, stretch, &pieces, error);
    vec_each (piece, &pieces) {
        if (piece > pieces.data) { /* a buffer's own order holds, whatever its times say */
            piece->tsc = MAX_OF(piece->tsc, piece[-1].tsc);
            vec_last(&plan->pieces)->next_tsc = piece->tsc;
        }
        vec_push(&plan->pieces,
                 (struct planned_piece){*piece, decoder, UNKNOWN, plan->pieces.count, 0});
        plan->bytes += piece->end - piece->start;
    }
    vec_free(&pieces);
    return ok;
}

bool plan_recording(const struct recording *recording, const struct decoder *for_pt,
                    struct plan *plan, struct error *error)
{
    vec_each (buffer, &recording->buffers)
        if (!plan_buffer(buffer, buffer->protocol == PROTOCOL_PT ? for_pt : &etm_decoder, plan,
                         error))
            return false;
    vec_sort(&plan->pieces, compare_pieces);
    return true;
}
