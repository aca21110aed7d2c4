#include "query/analysis/chart/level.h"

#include <stdlib.h>

static void join_crowd(struct crowd *crowd, const struct crowd *more)
{
    crowd->count += more->count;
    crowd->covered += more->covered;
    if (more->widest > crowd->widest) {
        crowd->widest = more->widest;
        crowd->what = more->what;
    }
}

static void add_crowd(struct level *level, struct crowd crowd)
{
    if (level->crowds.count && vec_last(&level->crowds)->bin == crowd.bin)
        join_crowd(vec_last(&level->crowds), &crowd);
    else
        vec_push(&level->crowds, crowd);
}

void level_add(struct level *level, const struct window *window, struct bar bar)
{
    double length = (double)window->length;
    if (bar.from > length || bar.to < 0 ||
        (bar.from < bar.to && (bar.from == length || bar.to == 0)))
        return;
    bar.from = MAX_OF(bar.from, 0);
    bar.to =
        MAX_OF(MIN_OF(bar.to, length), bar.from); /* a store's rows may contradict each other */
    double width = bar.to - bar.from;
    if (width >= window->bin_width || bar.cut_before || bar.cut_after)
        vec_push(&level->bars, bar);
    else
        add_crowd(level, (struct crowd){window_bin(window, bar.from + width / 2), bar.what, 1,
                                        width, width});
}

void level_fill(struct level *level, const struct window *window, double from, double to,
                uint32_t what)
{
    for (uint32_t bin = window_bin(window, from); bin <= window_bin(window, to); bin++) {
        double width =
            MIN_OF(to, (bin + 1) * window->bin_width) - MAX_OF(from, bin * window->bin_width);
        if (width > 0)
            add_crowd(level, (struct crowd){bin, what, 0, width, width});
    }
}

void level_append(struct level *level, struct level *piece)
{
    vec_each (bar, &piece->bars) {
        struct bar *last = level->bars.count ? vec_last(&level->bars) : NULL;
        if (last && last->cut_after && bar->cut_before && last->entry_index == bar->entry_index &&
            last->what == bar->what) {
            last->to = bar->to;
            last->cut_after = bar->cut_after;
        } else {
            vec_push(&level->bars, *bar);
        }
    }
    vec_each (crowd, &piece->crowds)
        add_crowd(level, *crowd);
    level_release(piece);
}

static int compare_crowds(const void *left, const void *right)
{
    const struct crowd *a = left, *b = right;
    return a->bin != b->bin ? ORDER_OF(a->bin, b->bin) : ORDER_OF(a->what, b->what);
}

void level_finish(struct level *level, const struct window *window)
{
    struct level uncut = {0}, finished = {0};
    vec_each (bar, &level->bars)
        level_add(&uncut, window,
                  (struct bar){bar->from, bar->to, bar->entry_index, .what = bar->what});
    vec_each (crowd, &level->crowds)
        vec_push(&uncut.crowds, *crowd);
    vec_sort(&uncut.crowds, compare_crowds);
    level_append(&finished, &uncut);
    level_release(level);
    *level = finished;
}

void level_release(struct level *level)
{
    vec_free(&level->bars);
    vec_free(&level->crowds);
}
