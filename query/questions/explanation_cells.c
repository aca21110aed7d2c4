#include "query/questions/explanation_cells.h"

#include <math.h>

#include "query/analysis/wakers.h"
#include "query/questions/explanation_text.h"

const char *cause_name(enum cause cause)
{
    static const char *const names[] = {"only_here", "more_often", "longer",       "slower",
                                        "kernel",    "interrupt",  "switched_out", "other_stacks",
                                        "untraced",  "rest"};
    return names[cause];
}

/* A finding or the divergence, with the names and the line that the store has for it. */
struct described {
    struct function_name function;
    const struct source_location *location;
    const char *detail;
};

static bool describe_finding(struct describer *describer, const struct finding *finding,
                             struct described *described, struct error *error)
{
    struct store *store = describer->cursor.scan.store;
    *described = (struct described){0};
    if (finding->path.count) {
        const struct traced_instruction *instruction;
        if (!function_name(store, *vec_last(&finding->path), &described->function, error) ||
            !cursor_seek(&describer->cursor, describer->thread, finding->index, false, error) ||
            !(instruction = cursor_instruction(&describer->cursor, error)))
            return false;
        described->location = instruction->location;
    }
    described->detail =
        finding_text(store, finding, describer->explanation->measure, &describer->arena, error);
    return described->detail;
}

static bool describe_branch(struct describer *describer, struct described *described,
                            struct error *error)
{
    struct store *store = describer->cursor.scan.store;
    const struct divergence *divergence = &describer->explanation->divergence;
    return function_name(store, divergence->branch.block->function, &described->function, error) &&
           place_location(store, &divergence->branch, &described->location, error) &&
           (described->detail = divergence_text(store, divergence, &describer->arena, error));
}

struct cell cell_rounded(bool known, double value)
{
    return known ? cell_signed(llround(value)) : cell_null();
}

static struct cell cell_fraction(const struct describer *describer, const struct finding *finding)
{
    return (struct cell){CELL_SHARE, .real = finding->extra / describer->explanation->extra};
}

#define PLACE_CELLS(describer, index, described)                         \
    keyed("position", cell_position((describer)->thread, index)),        \
        keyed("function", cell_function((described).function.name)),     \
        keyed("module", cell_text((described).function.module)),         \
        keyed("file", cell_text(location_file((described).location))),   \
        keyed("line", cell_number(location_line((described).location))), \
        keyed("detail", cell_text((described).detail))

static struct cell waker_cell(struct describer *describer, const struct wait_story *story)
{
    if (!story->waker)
        return cell_null();
    const struct shown_frame *caller = &story->waking_caller;
    return cell_kept_object(
        &describer->arena,
        CELLS(keyed("inferred", cell_bool(true)), keyed("thread", cell_text(story->waker->label)),
              keyed("position", cell_position(story->waker, story->waker_index)),
              keyed("ns", cell_time(story->waker_ns)),
              keyed("function", cell_function(story->waking.function.name)),
              keyed("caller", cell_function(caller->function.name)),
              keyed("file", cell_text(caller->file)),
              keyed("line", cell_number(caller->file ? caller->line : UNKNOWN))));
}

static bool wait_cell(struct describer *describer, const struct finding *finding, struct cell *cell,
                      struct error *error)
{
    struct store *store = store_base(describer->cursor.scan.store);
    struct wait_story story;
    *cell = cell_absent();
    if (finding->cause != CAUSE_SWITCHED_OUT)
        return true;
    if (!wait_story_read(store, describer->thread, finding->index, &story, error))
        return false;
    struct cell *runners = arena_alloc(&describer->arena, story.runner_count * sizeof *runners);
    for (size_t i = 0; i < story.runner_count; i++) {
        const struct runner *runner = &story.runners[i];
        struct function_name function;
        if (!function_name(store, runner->function, &function, error))
            return false;
        runners[i] = cell_kept_object(
            &describer->arena, CELLS(keyed("thread", cell_text(runner->thread->label)),
                                     keyed("instructions", cell_number(runner->instructions)),
                                     keyed("mostly_in", cell_function(function.name))));
    }
    if (story.from_ns != UNKNOWN)
        *cell = cell_kept_object(&describer->arena,
                                 CELLS(keyed("from_ns", cell_time(story.from_ns)),
                                       keyed("to_ns", cell_time(story.to_ns)),
                                       keyed("other_threads", cell_number(story.other_threads)),
                                       keyed("meanwhile", cell_list(runners, story.runner_count)),
                                       keyed("waker", waker_cell(describer, &story))));
    return true;
}

bool finding_cell(struct describer *describer, const struct finding *finding, struct cell *cell,
                  struct error *error)
{
    struct store *store = describer->cursor.scan.store;
    struct described described;
    struct function_name name;
    struct cell *path = arena_alloc(&describer->arena, finding->path.count * sizeof *path);
    size_t length = 0;
    vec_each (function, &finding->path) {
        if (!function_name(store, *function, &name, error))
            return false;
        if (*function)
            path[length++] = cell_function(name.name);
    }
    struct cell wait;
    if (!function_name(store, finding->mostly_in, &name, error) ||
        !describe_finding(describer, finding, &described, error) ||
        !wait_cell(describer, finding, &wait, error))
        return false;
    bool placed = finding->path.count;
    *cell = cell_kept_object(
        &describer->arena,
        CELLS(keyed("cause", cell_text(cause_name(finding->cause))),
              keyed("extra_ns",
                    cell_rounded(describer->explanation->measure == MEASURE_TIME, finding->extra)),
              keyed("extra_instructions", cell_rounded(true, finding_extra_instructions(finding))),
              keyed("share", cell_fraction(describer, finding)),
              keyed("calls", cell_number(placed ? (uint64_t)finding->calls : UNKNOWN)),
              keyed("typical_calls", placed ? cell_real(finding->typical_calls) : cell_null()),
              keyed("path", cell_list(path, length)), keyed("mostly_in", cell_function(name.name)),
              PLACE_CELLS(describer, finding->index, described), keyed("wait", wait)));
    return true;
}

bool branch_cell(struct describer *describer, struct cell *cell, struct error *error)
{
    const struct divergence *divergence = &describer->explanation->divergence;
    struct described described;
    *cell = cell_null();
    if (!divergence->found)
        return true;
    if (!describe_branch(describer, &described, error))
        return false;
    *cell = cell_kept_object(
        &describer->arena,
        CELLS(keyed("ip", cell_address(divergence->ip)),
              keyed("taken", cell_bool(divergence->taken)),
              keyed("typical_times", cell_number(divergence->typical_most)),
              PLACE_CELLS(describer, divergence->index, described),
              keyed("inlined_function",
                    cell_function(described.location ? described.location->inlined : NULL))));
    return true;
}

void describer_release(struct describer *describer)
{
    cursor_release(&describer->cursor);
    arena_free(&describer->arena);
}
