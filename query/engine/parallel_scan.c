#include "query/engine/parallel_scan.h"

#include "query/engine/chunks.h"

/* A cut makes a chunk be unpacked three times, and a part be merged. */
enum { LEAST_PIECE_INSTRUCTIONS = 1 << 24, MOST_PIECES = 256, SHORT_PIECE_INSTRUCTIONS = 1 << 23 };

struct piece {
    size_t first_span, end_span;
    void *part;
};

struct plan {
    struct store *store;
    const struct parallel_scan *question;
    struct range spans;
    vec(struct piece) pieces;
};

static void end_piece(struct plan *plan)
{
    size_t first = plan->pieces.count ? vec_last(&plan->pieces)->end_span : 0;
    if (first < plan->spans.count)
        vec_push(&plan->pieces, (struct piece){first, plan->spans.count, NULL});
}

static bool cut_range(struct store *store, const struct range *range, uint64_t size,
                      struct plan *plan, struct error *error)
{
    uint64_t filled = 0;
    struct scan scan = {.store = store};
    bool ok = true;
    vec_each (span, range) {
        struct span rest = *span;
        for (uint64_t near = span->first + size; ok && near + size / 2 < span->end; near += size) {
            struct chunk_row chunk;
            uint64_t cut = UNKNOWN;
            ok = chunk_by_index(store, span->thread, near, &chunk, error) &&
                 scan_find_cut(&scan, &chunk, &cut, error);
            if (cut <= rest.first || cut >= rest.end)
                continue;
            vec_push(&plan->spans, rest);
            vec_last(&plan->spans)->end = rest.first = cut;
            end_piece(plan);
            filled = 0;
        }
        vec_push(&plan->spans, rest);
        if ((filled += rest.end - rest.first) >= size) {
            end_piece(plan);
            filled = 0;
        }
    }
    end_piece(plan);
    scan_release(&scan);
    return ok;
}

static bool scan_piece(void *context, struct worker *worker, size_t task)
{
    struct plan *plan = context;
    const struct parallel_scan *question = plan->question;
    struct piece *piece = &plan->pieces.data[task];
    piece->part = alloc_zeroed(1, question->part_size);
    struct scan scan = {.store = plan->store, .replay = worker->replay};
    for (size_t i = piece->first_span; i < piece->end_span; i++)
        if (!question->scan(question->context, piece->part, &scan, &plan->spans.data[i],
                            &worker->error))
            return false;
    return true;
}

static void merge_piece(void *context, size_t task)
{
    struct plan *plan = context;
    plan->question->merge(plan->question->context, plan->pieces.data[task].part);
    alloc_free(plan->pieces.data[task].part);
}

static bool run_pieces(struct store *store, const struct range *range, uint64_t size,
                       const struct parallel_scan *question, struct error *error)
{
    struct plan plan = {.store = store, .question = question};
    bool ok =
        cut_range(store, range, size, &plan, error) &&
        workers_run(store, &(struct tasks){&plan, plan.pieces.count, 1, scan_piece, merge_piece},
                    error);
    vec_free(&plan.spans);
    vec_free(&plan.pieces);
    return ok;
}

bool parallel_scan_run(struct store *store, const struct range *range,
                       const struct parallel_scan *question, struct error *error)
{
    uint64_t all = 0;
    vec_each (span, range)
        all += span->end - span->first;
    uint64_t size = MAX_OF(all / MOST_PIECES, LEAST_PIECE_INSTRUCTIONS);
    return run_pieces(store, range, size, question, error);
}

bool parallel_scan_run_short(struct store *store, const struct range *range,
                             const struct parallel_scan *question, struct error *error)
{
    return run_pieces(store, range, SHORT_PIECE_INSTRUCTIONS, question, error);
}

static int compare_threads(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return ORDER_OF(a->thread->id, b->thread->id);
}

const struct span *span_before_cutting(const struct range *range, const struct span *cut)
{
    return bsearch(cut, range->data, range->count, sizeof *cut, compare_threads);
}
