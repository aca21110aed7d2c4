#include <math.h>

#include "query/analysis/chart/chart.h"
#include "query/analysis/resolution.h"
#include "query/engine/cursor.h"
#include "query/engine/disassemble.h"
#include "query/questions/questions.h"
#include "store/errors.h"
#include "store/notes.h"

static const struct column columns[] = {
    {"kind", COLUMN_TEXT, IN_ALL},          POSITION_COLUMNS,
    {"from", COLUMN_REAL, IN_ALL},          {"to", COLUMN_REAL, IN_ALL},
    {"depth", COLUMN_INTEGER, IN_ALL},      {"count", COLUMN_INTEGER, IF_KNOWN},
    {"end_index", COLUMN_INTEGER, IN_DATA}, {"ns", COLUMN_INTEGER, IN_DATA},
    {"estimated", COLUMN_BOOL, IN_DATA},    {"function", COLUMN_TEXT, IN_ALL},
    {"module", COLUMN_TEXT, IN_DATA},       {"text", COLUMN_TEXT, IF_KNOWN},
    {"density", COLUMN_JSON, IN_DATA},      {"names", COLUMN_JSON, IN_DATA},
    {"widest", COLUMN_JSON, IN_DATA},
};
static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

enum { DEFAULT_BINS = 100, MAX_BINS = 4000, DEFAULT_LEVELS = 64, MAX_LEVELS = 1024 };
enum { BINS_FOR_AN_INSTRUCTION = 2 };
enum { AXIS_TIME, AXIS_INSTRUCTIONS };

static const char *const pause_names[] = {NULL, "untraced", "switched_out", "gap"};

/* A row. Cells that stay zero are left out. */
struct item {
    const char *kind;
    uint64_t index;
    double from, to;
    struct cell depth, count, end_index, ns, estimated, function, module, text, density, names,
        widest;
};

struct lister {
    struct inquiry *inquiry;
    struct chart chart;
    struct error *error;
};

/* Finer than a hundredth of a bin, and short to print. */
static struct cell cell_place(const struct window *window, double place)
{
    double scale = pow(10, MAX_OF(ceil(log10(100 / window->bin_width)), 0));
    return cell_real(round(place * scale) / scale);
}

static struct cell or_absent(struct cell cell)
{
    return only_if(cell_is_known(cell), cell);
}

static void give(const struct lister *lister, struct item item)
{
    const struct thread_axis *axis = &lister->chart.axis;
    ANSWER_ROW(lister->inquiry, cell_text(item.kind), POSITION_CELLS(axis->thread, item.index),
               cell_place(&axis->window, item.from), cell_place(&axis->window, item.to),
               or_absent(item.depth), or_absent(item.count), or_absent(item.end_index),
               or_absent(item.ns), or_absent(item.estimated), or_absent(item.function),
               or_absent(item.module), or_absent(item.text), or_absent(item.density),
               or_absent(item.names), or_absent(item.widest));
}

/* In this file, a depth of UNKNOWN is the level of pauses. */
static bool name_of(const struct lister *lister, uint64_t depth, uint32_t what,
                    struct function_name *name)
{
    if (depth != UNKNOWN)
        return function_name(lister->inquiry->store, what, name, lister->error);
    *name = (struct function_name){pause_names[what], NULL};
    return true;
}

/* For the crowds of neighbouring bins. */
static bool give_crowds(const struct lister *lister, uint64_t depth, const struct crowd *crowds,
                        size_t count)
{
    double bin_width = lister->chart.axis.window.bin_width;
    struct arena memory = {0};
    struct cell *density = arena_alloc(&memory, 3 * count * sizeof *density),
                *widest = density + count, *names = widest + count;
    struct map numbers = {0};
    uint64_t all = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct cell *cell = map_get(&numbers, crowds[i].what);
        if (!cell) {
            struct function_name name;
            ok = name_of(lister, depth, crowds[i].what, &name);
            map_put(&numbers, crowds[i].what, cell = &names[numbers.count]);
            *cell = cell_kept_object(&memory, CELLS(keyed("name", cell_function(name.name)),
                                                    keyed("module", cell_text(name.module))));
        }
        widest[i] = cell_number((uint64_t)(cell - names));
        density[i] = cell_number((uint64_t)MIN_OF(ceil(100 * crowds[i].covered / bin_width), 100));
        all += crowds[i].count;
    }
    bool is_counted = !lister->chart.estimated;
    if (ok)
        give(lister, (struct item){depth == UNKNOWN ? "short_waits" : "short_calls", UNKNOWN,
                                   crowds->bin * bin_width, (crowds[count - 1].bin + 1) * bin_width,
                                   cell_number(depth), cell_number(is_counted ? all : UNKNOWN),
                                   .density = cell_list(density, count),
                                   .names = cell_list(names, numbers.count),
                                   .widest = cell_list(widest, count)});
    map_free(&numbers);
    arena_free(&memory);
    return ok;
}

static bool give_level(const struct lister *lister, uint64_t depth, const struct level *level)
{
    vec_each (bar, &level->bars) {
        struct function_name name;
        if (!name_of(lister, depth, bar->what, &name))
            return false;
        struct item item = {depth == UNKNOWN ? "wait" : "call",
                            bar->entry_index,
                            bar->from,
                            bar->to,
                            .depth = cell_number(depth),
                            .module = cell_text(name.module)};
        *(depth == UNKNOWN ? &item.text : &item.function) = cell_function(name.name);
        give(lister, item);
    }
    const struct crowd *crowds = level->crowds.data;
    for (size_t first = 0, end = 0; first < level->crowds.count; first = end) {
        while (end < level->crowds.count && crowds[end].bin - crowds[first].bin == end - first)
            end++;
        if (!give_crowds(lister, depth, crowds + first, end - first))
            return false;
    }
    return true;
}

/* The gaps of one bin share a row. */
struct gap_counter {
    const struct lister *lister;
    struct axis_walk walk;
    vec(struct item) items;
};

static bool count_gap(void *context, const struct error_row *gap)
{
    struct gap_counter *counter = context;
    const struct chart *chart = &counter->lister->chart;
    const struct window *window = &chart->axis.window;
    uint64_t ns = store_ns(counter->lister->inquiry->store, gap->event.tsc);
    double place = chart->estimated && chart->axis.timed && ns != UNKNOWN
                       ? axis_place(&chart->axis, ns)
                       : axis_place_of(&counter->walk, gap->event.index, false);
    place = MIN_OF(MAX_OF(place, 0), (double)window->length);
    struct item *last = counter->items.count ? vec_last(&counter->items) : NULL;
    if (last && window_bin(window, last->from) == window_bin(window, place))
        last->count.number++;
    else
        vec_push(&counter->items,
                 (struct item){"gap", gap->event.index, place, place, .count = cell_number(1),
                               .text = cell_text(event_name(gap->event.kind))});
    return true;
}

static bool give_gaps_and_notes(const struct lister *lister)
{
    struct store *store = lister->inquiry->store;
    struct span span = lister->chart.visible;
    span.to_tsc = UNKNOWN - 1; /* a span that ends at a time has the gaps at its end */
    struct gap_counter counter = {lister, .walk.axis = &lister->chart.axis};
    struct notes notes = {0};
    bool ok = span_each_gap(store, &span, count_gap, &counter, lister->error) &&
              store_notes(store, &span, &notes, lister->error);
    vec_each (item, &counter.items)
        give(lister, *item);
    vec_free(&counter.items);
    for (size_t i = 0; i < notes.count; i++) {
        double place = axis_place_of(&counter.walk, notes.data[i].index, true);
        give(lister, (struct item){"note", notes.data[i].index, place, place,
                                   .text = cell_text(notes.data[i].text)});
    }
    return ok;
}

static bool give_instructions(const struct lister *lister)
{
    const struct span *span = &lister->chart.visible;
    struct cursor cursor = {.scan.store = lister->inquiry->store,
                            .with_stacks = true,
                            .expected_steps = span->end - span->first};
    struct axis_walk walk = {.axis = &lister->chart.axis};
    struct disassembler *disassembler = NULL;
    bool ok = true;
    for (uint64_t index = span->first; ok && index < span->end; index++) {
        const struct traced_instruction *instruction;
        const char *text;
        size_t depth;
        ok = cursor_seek(&cursor, span->thread, index, false, lister->error) &&
             (instruction = cursor_instruction(&cursor, lister->error)) &&
             disassemble(&disassembler, instruction, &text, lister->error);
        if (!ok)
            break;
        cursor_top(&cursor, &depth);
        double from = axis_place_of(&walk, index, true);
        give(lister,
             (struct item){"instruction", index, from, axis_place_of(&walk, index + 1, false),
                           cell_number(depth), .text = cell_text(text),
                           .function = cell_function(instruction->function.name)});
    }
    disassembler_destroy(disassembler);
    cursor_release(&cursor);
    return ok;
}

static bool give_chart(const struct lister *lister)
{
    const struct chart *chart = &lister->chart;
    const struct window *window = &chart->axis.window;
    uint64_t instructions = chart->visible.end - chart->visible.first;
    give(lister, (struct item){"thread", chart->visible.first, 0, (double)window->length,
                               cell_number(chart->levels.count), cell_number(instructions),
                               cell_number(instructions ? chart->visible.end - 1 : UNKNOWN),
                               cell_time(chart->axis.timed ? window->origin : UNKNOWN),
                               .estimated = cell_bool(chart->estimated)});
    bool ok = give_gaps_and_notes(lister) && give_level(lister, UNKNOWN, &chart->axis.pauses);
    for (size_t depth = 0; ok && depth < chart->levels.count; depth++)
        ok = give_level(lister, depth, &chart->levels.data[depth]);
    return ok && (chart->estimated || instructions * BINS_FOR_AN_INSTRUCTION > window->bins ||
                  give_instructions(lister));
}

/* A time counts as it is typed, since the clock's ticks can be coarser. */
static bool time_of_edge(struct inquiry *inquiry, const struct span *span, uint64_t resolution_ns,
                         bool ends, uint64_t *ns, struct error *error)
{
    const char *typed = option_text(inquiry, ends ? "to" : "from");
    uint64_t tsc = ends ? span->to_tsc : span->from_tsc;
    if (typed && tsc == UNKNOWN)
        return chart_time_of(inquiry->store, span->thread, resolution_ns,
                             ends ? span->end - 1 : span->first, ends, ns, error);
    if (!typed)
        tsc = ends ? span->thread->last_tsc : span->thread->first_tsc;
    if (!typed || !parse_duration(typed, ns))
        *ns = store_ns(inquiry->store, tsc);
    *ns += ends;
    return true;
}

static bool has_times(const struct store *store, const struct span *span)
{
    return span->thread->instructions && span->thread->first_tsc != UNKNOWN &&
           thread_has_ns(store, span->thread);
}

/* All threads share it. */
static bool find_time_window(struct inquiry *inquiry, struct thread_axis *axis, struct error *error)
{
    uint64_t first = UNKNOWN, end = 0;
    if (!time_resolution(inquiry->store, &axis->resolution_ns, error))
        return false;
    vec_each (span, &inquiry->range) {
        uint64_t from, to;
        if (!has_times(inquiry->store, span))
            continue;
        if (!time_of_edge(inquiry, span, axis->resolution_ns, false, &from, error) ||
            !time_of_edge(inquiry, span, axis->resolution_ns, true, &to, error))
            return false;
        first = MIN_OF(first, from);
        end = MAX_OF(end, to);
    }
    axis->window.origin = first;
    axis->window.length = end > first ? MIN_OF(end - first, INT64_MAX / 2) : 1;
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct chart blank = {.axis.window.bins = option_number(inquiry, "bins", DEFAULT_BINS),
                          .max_levels = option_number(inquiry, "depth", DEFAULT_LEVELS),
                          .max_replayed = option_number(inquiry, "estimate-above", UNKNOWN)};
    struct thread_axis *axis = &blank.axis;
    if (axis->window.bins - 1 >= MAX_BINS || blank.max_levels - 1 >= MAX_LEVELS)
        return fail_usage(error, "%s takes a number from 1 to %d, and %s one from 1 to %d",
                          OPTION_NAME(inquiry, "bins"), MAX_BINS, OPTION_NAME(inquiry, "depth"),
                          MAX_LEVELS);
    uint64_t wanted = option_number(inquiry, "axis", UNKNOWN);
    vec_each (span, &inquiry->range)
        axis->timed |= wanted != AXIS_INSTRUCTIONS && has_times(inquiry->store, span);
    if (wanted == AXIS_TIME && !inquiry->store->clock.mult)
        return fail(error, "the trace has no time; use %s instructions",
                    OPTION_NAME(inquiry, "axis"));
    axis->timed |= wanted == AXIS_TIME;
    if (axis->timed && !find_time_window(inquiry, axis, error))
        return false;

    answer_begin(inquiry, shapes);
    bool ok = true;
    vec_each (span, &inquiry->range) {
        if (!ok || inquiry->stopped || !span->thread->instructions)
            continue;
        if (axis->timed && !has_times(inquiry->store, span)) {
            answer_notice(inquiry, "thread %s has no times, and is left out", span->thread->label);
            continue;
        }
        axis->thread = span->thread;
        if (!axis->timed) {
            axis->window.origin = span->first;
            axis->window.length = MAX_OF(span->end - span->first, 1);
        }
        axis->window.bin_width = (double)axis->window.length / (double)axis->window.bins;
        struct lister lister = {inquiry, blank, error};
        ok = chart_draw(&lister.chart, inquiry->store, span, error) && give_chart(&lister);
        chart_release(&lister.chart);
    }
    return ok;
}

const struct question timeline_question = {
    .name = "timeline",
    .table = "timeline",
    .summary = "give what a picture of a range needs, at any length",
    .description =
        "Give the rows from which `tracedb view` draws its lanes. The range is cut into bins. "
        "A call or a wait that is as wide as a bin has a row; narrower ones are given as each "
        "bin's density. Gaps and notes have rows, and so do instructions once they are wide "
        "enough.\n"
        "from and to count nanoseconds, or instructions, from the start of the range. Between two "
        "steps of the clock, instructions are spread evenly.",
    .examples = "tracedb timeline app.tracedb --from 16.84s --to 16.85s --depth 5",
    .traits = TAKES_RANGE,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"axis", OPTION_CHOICE, "time|instructions",
             "what to count (default: time, if the trace has it)", 0},
            {"bins", OPTION_COUNT, "N", "cut the range into N bins (default: 100)", 0},
            {"depth", OPTION_COUNT, "N", "only the outermost N levels (default: 64)", 0},
            {"estimate-above", OPTION_COUNT, "N",
             "estimate a thread from the index if it has more than N instructions in the range", 0},
            {0},
        },
    .run = run,
};
