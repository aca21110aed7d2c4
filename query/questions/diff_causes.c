#include "query/questions/diff_causes.h"

#include <math.h>

#include "query/analysis/diff/lines.h"
#include "query/engine/cursor.h"
#include "query/questions/explanation_cells.h"
#include "query/questions/explanation_text.h"

enum { MOST_LINES = 3 };

/* A line is listed if it changed by this share of the one that changed most. */
static const double NOTABLE_LINE = 0.1;

/* The run in which the finding costs more. */
static enum run dearer_run(const struct finding *finding)
{
    return finding->extra < 0 ? RUN_OLD : RUN_NEW;
}

static const char *change_name(const struct finding *finding)
{
    static const char *const opposites[] = {"only_before", "less_often", "shorter", "faster"};
    return finding->extra < 0 && finding->cause < COUNT_OF(opposites) ? opposites[finding->cause]
                                                                      : cause_name(finding->cause);
}

static void append_work(struct buffer *text, const struct finding *finding)
{
    bool grew = finding->extra > 0;
    double calls = grew ? finding->calls : finding->typical_calls;
    if (finding->cause == CAUSE_ONLY_HERE)
        append_format(text, " ran only in the %s run: %s call%s", grew ? "new" : "old",
                      mean_text(calls).text, calls == 1 ? "" : "s");
    else if (finding->cause == CAUSE_MORE_OFTEN)
        append_format(text, " was called %s time%s instead of %s", mean_text(finding->calls).text,
                      finding->calls == 1 ? "" : "s", mean_text(finding->typical_calls).text);
    else if (finding->instructions * finding->extra > 0)
        append_format(text, "%s ran %s %s instructions",
                      finding->in_handler     ? ", a handler,"
                      : finding->with_callees ? " and its callees"
                                              : "",
                      mean_text(fabs(finding->instructions)).text, grew ? "more" : "fewer");
    else
        append_format(text, "%s ran %s", finding->in_handler ? ", a handler," : " and its callees",
                      grew ? "slower" : "faster");
}

static const char *detail_of(struct change_describer *describer, const struct finding *finding)
{
    const struct keyed_function *functions = describer->means->keys->functions.data;
    struct buffer text = {0};
    append_name(&text, "", functions[*vec_last(&finding->path)].name);
    if (finding->cause < CAUSE_SLOWER || finding->in_handler)
        append_work(&text, finding);
    else
        append_lost_time(&text, finding, describer->measure);
    if (finding->mostly_in)
        append_name(&text, ", mostly in ", functions[finding->mostly_in].name);
    const char *kept = arena_text(&describer->arena, buffer_string(&text));
    vec_free(&text);
    return kept;
}

struct line_order {
    enum run dearer;
    bool in_calls;  /* rather than instructions */
    bool by_change; /* rather than by the amount in the dearer run */
};

static double growth_of(const struct line_change *change, struct line_order order)
{
    const struct run_line *more = &change->of[order.dearer], *less = &change->of[!order.dearer];
    return order.in_calls ? more->calls - order.by_change * less->calls
                          : more->instructions - order.by_change * less->instructions;
}

/* Takes the first line in that order out of the list. False if none is above `least`. */
static bool take_line(struct line_changes *changes, struct line_order order, double least,
                      struct line_change *taken)
{
    struct line_change *best = NULL;
    vec_each (change, changes)
        if (growth_of(change, order) > (best ? growth_of(best, order) : least))
            best = change;
    if (best) {
        *taken = *best;
        *best = (struct line_change){0};
    }
    return best;
}

static struct cell position_cell(struct run_position position)
{
    return position.thread ? cell_position(position.thread, position.index) : cell_null();
}

/* In the new run, if that has the line. */
static const struct source_location *location_of(const struct line_change *change)
{
    return change->of[change->of[RUN_NEW].location ? RUN_NEW : RUN_OLD].location;
}

static struct cell line_cell(struct change_describer *describer, const struct line_change *change)
{
    const struct run_line *old = &change->of[RUN_OLD], *new = &change->of[RUN_NEW];
    return cell_kept_object(
        &describer->arena,
        CELLS(keyed("file", cell_text(location_file(location_of(change)))),
              keyed("old_line", cell_number(location_line(old->location))),
              keyed("new_line", cell_number(location_line(new->location))),
              keyed("inlined_function", cell_function(location_of(change)->inlined)),
              keyed("old_instructions", cell_real(old->instructions)),
              keyed("new_instructions", cell_real(new->instructions))));
}

/* Where to look. */
struct place {
    struct run_position positions[RUNS];
    const struct source_location *location, *call;
    struct cell lines;
};

static bool find_lines(struct change_describer *describer, const struct finding *finding,
                       struct place *place, struct error *error)
{
    enum run dearer = dearer_run(finding);
    struct line_changes changes = {0};
    struct line_change line;
    struct cell *cells = arena_alloc(&describer->arena, MOST_LINES * sizeof *cells);
    size_t count = 0;
    bool ok = lines_pair(describer->means, finding->node, 0, &changes, error);
    /* More calls run the same lines. A change that is spread over callees may be in no own line. */
    struct line_order order = {dearer, false, finding->cause != CAUSE_MORE_OFTEN};
    double calls = fmax(finding->calls, finding->typical_calls);
    double least = finding->cause == CAUSE_LONGER && finding->with_callees && calls > 0
                       ? NOTABLE_LINE * fabs(finding->instructions) / calls
                       : 0;
    while (count < MOST_LINES && take_line(&changes, order, least, &line)) {
        if (!count) {
            least = NOTABLE_LINE * growth_of(&line, order);
            place->location = location_of(&line);
            for (enum run run = 0; run < RUNS; run++)
                place->positions[run] =
                    line.of[run].location ? line.of[run].example : place->positions[run];
        }
        cells[count++] = line_cell(describer, &line);
    }
    place->lines = cell_list(cells, count);
    vec_free(&changes);
    return ok;
}

/* The caller's line whose calls changed most, or else the one that makes most. */
static bool find_call(const struct mean_calls *means, const struct finding *finding,
                      struct place *place, struct error *error)
{
    struct line_changes changes = {0};
    struct line_change line;
    enum run dearer = dearer_run(finding);
    bool ok = lines_pair(means, means->profile.nodes.data[finding->node]->parent, finding->node,
                         &changes, error);
    if ((finding->cause < CAUSE_LONGER &&
         take_line(&changes, (struct line_order){dearer, true, true}, 0, &line)) ||
        take_line(&changes, (struct line_order){dearer, true, false}, 0, &line))
        place->call = location_of(&line);
    vec_free(&changes);
    return ok;
}

static bool locate(struct store *store, struct run_position position,
                   const struct source_location **location, struct error *error)
{
    struct cursor cursor = {.scan.store = store};
    const struct traced_instruction *instruction =
        cursor_seek(&cursor, position.thread, position.index, false, error)
            ? cursor_instruction(&cursor, error)
            : NULL;
    *location = instruction ? instruction->location : NULL;
    cursor_release(&cursor);
    return instruction;
}

static bool find_place(struct change_describer *describer, const struct finding *finding,
                       struct place *place, struct error *error)
{
    const struct mean_calls *means = describer->means;
    for (enum run run = 0; run < RUNS; run++)
        place->positions[run] = means->code.data[finding->node].of[run].start;
    if (finding->extra > 0 && finding->index) /* the longest pause */
        place->positions[RUN_NEW] = means->positions.data[finding->index];
    enum run run = place->positions[RUN_NEW].thread ? RUN_NEW : RUN_OLD;
    return (finding->cause >= CAUSE_SLOWER || find_lines(describer, finding, place, error)) &&
           (!finding->node || find_call(means, finding, place, error)) &&
           (place->location || !place->positions[run].thread ||
            locate(means->keys->stores[run], place->positions[run], &place->location, error));
}

bool change_cell(struct change_describer *describer, const struct finding *finding,
                 struct cell *cell, struct error *error)
{
    const struct keyed_function *functions = describer->means->keys->functions.data;
    bool placed = finding->path.count;
    struct place place = {.lines = cell_list(NULL, 0)};
    if (placed && !find_place(describer, finding, &place, error))
        return false;
    struct cell *path = arena_alloc(&describer->arena, finding->path.count * sizeof *path);
    for (size_t i = 0; i < finding->path.count; i++)
        path[i] = cell_function(functions[finding->path.data[i]].name);
    const struct keyed_function *function = &functions[placed ? *vec_last(&finding->path) : 0];
    struct cell share = {fabs(describer->extra) >= 0.5 ? CELL_SHARE : CELL_NULL,
                         .real = finding->extra / describer->extra};
    *cell = cell_kept_object(
        &describer->arena,
        CELLS(
            keyed("cause", cell_text(change_name(finding))),
            keyed("extra_ns", cell_rounded(describer->measure == MEASURE_TIME, finding->extra)),
            keyed("extra_instructions", cell_rounded(true, finding_extra_instructions(finding))),
            keyed("share", share), keyed("calls", placed ? cell_real(finding->calls) : cell_null()),
            keyed("typical_calls", placed ? cell_real(finding->typical_calls) : cell_null()),
            keyed("path", cell_list(path, finding->path.count)),
            keyed("mostly_in", cell_function(functions[finding->mostly_in].name)),
            keyed("position", position_cell(place.positions[RUN_NEW])),
            keyed("old_position", position_cell(place.positions[RUN_OLD])),
            keyed("function", cell_function(function->name)),
            keyed("module", cell_text(function->module)),
            keyed("file", cell_text(location_file(place.location))),
            keyed("line", cell_number(location_line(place.location))),
            keyed("call_file", cell_text(location_file(place.call))),
            keyed("call_line", cell_number(location_line(place.call))), keyed("lines", place.lines),
            keyed("detail", cell_text(placed ? detail_of(describer, finding)
                                             : "smaller differences, either way"))));
    return true;
}
