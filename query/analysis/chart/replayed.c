/* An exact chart, from the parts of all calls. */
#include "query/analysis/call_parts.h"
#include "query/analysis/chart/chart.h"
#include "query/engine/parallel_scan.h"

struct piece_builder {
    const struct chart *chart;
    const struct span *span;
    struct levels *levels;
    struct axis_walk walk;
    vec(struct bar) open; /* by depth */
};

static inline void open_bar(struct piece_builder *builder, uint32_t function, uint64_t index,
                            uint64_t entry_index)
{
    *vec_add(&builder->open) =
        (struct bar){axis_place_of(&builder->walk, index, true), .entry_index = entry_index,
                     .what = function, .cut_before = index == builder->span->first};
}

static inline void close_bar(struct piece_builder *builder, uint64_t end)
{
    size_t depth = --builder->open.count;
    struct bar *bar = &builder->open.data[depth];
    bar->to = axis_place_of(&builder->walk, end, false);
    bar->cut_after = end == builder->span->end;
    if (depth < builder->chart->max_levels)
        level_add(level_at(builder->levels, depth), &builder->chart->axis.window, *bar);
}

static void see_open(void *context, const struct call_part *part)
{
    open_bar(context, part->function, part->index, part->entry_index);
}

static void see_close(void *context, const struct call_part *part)
{
    close_bar(context, part->index + part->total.instructions);
}

static void see_batch(void *context, const struct replay_batch *batch)
{
    for (const struct replay_step *step = batch->steps; step < batch->steps + batch->count; step++)
        if (step->kind == BATCH_ENTER)
            open_bar(context, step->function, step->index, step->index);
        else if (step->kind == BATCH_LEAVE)
            close_bar(context, step->index);
}

static bool scan_piece(const void *context, void *levels, struct scan *scan,
                       const struct span *span, struct error *error)
{
    const struct chart *chart = context;
    struct piece_builder builder = {chart, span, levels, .walk.axis = &chart->axis};
    struct part_observer observer = {&builder, see_open, see_close, .batch = see_batch};
    bool ok = parts_of_span(scan, span, &observer, error);
    vec_free(&builder.open);
    return ok;
}

static void merge_piece(void *context, void *result)
{
    struct chart *chart = context;
    struct levels *piece = result;
    for (size_t depth = 0; depth < piece->count; depth++)
        level_append(level_at(&chart->levels, depth), &piece->data[depth]);
    vec_free(piece);
}

bool chart_replay(struct chart *chart, struct store *store, struct error *error)
{
    /* With the instructions on both sides of a pause at the window's edge. */
    const struct span *visible = &chart->visible;
    struct span span =
        span_of(visible->thread, visible->first - (visible->first > 0), visible->end + 1);
    struct parallel_scan question = {chart, sizeof(struct levels), scan_piece, merge_piece};
    return parallel_scan_run(store, &(struct range){&span, 1, 1}, &question, error);
}
