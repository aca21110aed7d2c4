/* A chart without a replay, from the stacks on which its chunks open. */
#include "query/analysis/chart/chart.h"
#include "query/analysis/opening_stacks.h"

/* Where a sampled chunk starts, and where those before and after it do. */
struct sample {
    double before, start, after;
};

static struct bar bar_of(const struct thread_axis *axis, const struct call *call)
{
    struct bar bar = {.entry_index = call->index, .what = call->function};
    if (axis->timed && call->ns && !call->moved) {
        bar.from = axis_place(axis, call->ns);
        bar.to = axis_place(axis, call->ns + call->duration_ns);
    } else {
        struct axis_walk walk = {.axis = axis};
        bar.from = axis_place_of(&walk, call->index, true);
        bar.to = axis_place_of(&walk, call->end_index, false);
    }
    return bar;
}

/* Another stack may have run for a while, so a bar reaches no further than to the next sample. */
static void add_bar(struct level *level, struct bar bar, struct sample sample)
{
    struct bar *last = level->bars.count ? vec_last(&level->bars) : NULL;
    bar.from = MAX_OF(bar.from, sample.before);
    bar.to = MIN_OF(bar.to, sample.after);
    if (last && last->entry_index == bar.entry_index && last->what == bar.what &&
        last->to >= bar.from) {
        last->to = bar.to;
        return;
    }
    if (last && last->to > bar.from)
        last->to = MAX_OF(last->from, bar.from);
    vec_push(&level->bars, bar);
}

/* The calls that are too short for a bar stand for all that ran until the next sample. */
static void add_stack(struct chart *chart, const struct opening_frame *top, struct sample sample)
{
    const struct window *window = &chart->axis.window;
    const struct opening_frame *innermost_bar = NULL;
    double inner_end = sample.after, outer_end = sample.start;
    for (const struct opening_frame *frame = top; frame; frame = frame->parent) {
        struct bar bar = bar_of(&chart->axis, &frame->call);
        if (!innermost_bar && bar.to - bar.from < window->bin_width)
            continue;
        add_bar(level_at(&chart->levels, frame->call.depth), bar, sample);
        innermost_bar = innermost_bar ? innermost_bar : frame;
        inner_end = MIN_OF(inner_end, bar.to);
        outer_end = bar.to;
    }
    for (const struct opening_frame *frame = top; frame != innermost_bar; frame = frame->parent)
        level_fill(level_at(&chart->levels, frame->call.depth), window, sample.start, inner_end,
                   frame->call.function);
    /* That one moment had no short call does not mean that the others had none. */
    if (top && top == innermost_bar && top->call.depth + 1 < chart->max_levels)
        level_fill(level_at(&chart->levels, top->call.depth + 1), window, sample.start, inner_end,
                   0);
    /* Something ran, even where no stack tells what. */
    if (innermost_bar || !top)
        level_fill(level_at(&chart->levels, 0), window, outer_end, sample.after, 0);
}

bool chart_estimate(struct chart *chart, struct store *store, const struct chunk_list *chunks,
                    struct error *error)
{
    struct opening_stacks stacks = {store, .levels = chart->max_levels};
    struct axis_walk walk = {.axis = &chart->axis};
    struct sample sample = {0};
    sample.start = sample.after = axis_place_of(&walk, chunks->data->first_index, true);
    bool ok = true;
    vec_each (chunk, chunks) {
        bool is_last = chunk == vec_last(chunks);
        uint64_t end = is_last ? chunk->first_index + chunk->instructions : chunk[1].first_index;
        sample = (struct sample){sample.start, sample.after, axis_place_of(&walk, end, !is_last)};
        const struct opening_frame *top;
        if (!(ok = opening_stack(&stacks, chunk, &top, error)))
            break;
        add_stack(chart, top, sample);
    }
    opening_stacks_release(&stacks);
    return ok;
}
