#include "query/questions/explanation_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "query/engine/instruction.h"

enum { LONGEST_WHOLE_NAME = 40 };

struct short_text amount_text(double amount, enum measure measure)
{
    uint64_t rounded = (uint64_t)llround(fmax(amount, 0));
    return measure == MEASURE_TIME ? duration_text(rounded) : count_text(rounded);
}

struct short_text mean_text(double mean)
{
    struct short_text text = amount_text(mean, MEASURE_INSTRUCTIONS);
    if (mean < 10)
        snprintf(text.text, sizeof text.text, "%.2g", mean);
    return text;
}

static const char *kept(struct buffer *text, bool ok, struct arena *arena)
{
    const char *copy = ok ? arena_text(arena, buffer_string(text)) : NULL;
    vec_free(text);
    return copy;
}

/* A C++ name in full can be longer than the sentence around it. */
void append_name(struct buffer *out, const char *before, const char *name)
{
    struct buffer bare = {0};
    bool shorten = strlen(name) > LONGEST_WHOLE_NAME && *bare_name(name, &bare);
    append_format(out, "%s%s", before, shorten ? buffer_string(&bare) : name);
    vec_free(&bare);
}

static bool append_function(struct buffer *out, const char *before, struct store *store,
                            uint32_t id, struct error *error)
{
    if (!id) { /* the root of a marked span */
        append_name(out, before, "the span");
        return true;
    }
    const struct function_row *function = store_function(store, id, error);
    if (function)
        append_name(out, before, function->name);
    return function;
}

static void append_instructions(struct buffer *out, const char *before, const char *qualifier,
                                const struct finding *finding)
{
    uint64_t count = (uint64_t)llround(fmax(finding->instructions, 0));
    append_format(out, "%s %s %sinstruction%s", before, count_text(count).text, qualifier,
                  plural(count));
}

/* These go on from the function's name. */
static void append_extra_work(struct buffer *out, const struct finding *finding)
{
    struct short_text calls = count_text((uint64_t)finding->calls);
    if (finding->cause == CAUSE_ONLY_HERE) {
        append_format(out, " ran only here: %s call%s", calls.text,
                      plural((uint64_t)finding->calls));
        append_instructions(out, ",", "", finding);
    } else if (finding->cause == CAUSE_MORE_OFTEN) {
        append_format(out, " was called %s time%s instead of %s", calls.text,
                      plural((uint64_t)finding->calls), mean_text(finding->typical_calls).text);
    } else if (finding->instructions >= 0.5) {
        append_instructions(out, finding->with_callees ? " and its callees ran" : " ran", "more ",
                            finding);
    } else {
        append_text(out, " and its callees ran other, slower instructions");
    }
}

static void append_handler(struct buffer *out, const struct finding *finding)
{
    append_text(out, finding->cause == CAUSE_KERNEL ? ", in the kernel," : ", a handler,");
    if (finding->instructions >= 0.5)
        append_instructions(out, " ran", "more ", finding);
    else
        append_text(out, " ran slower");
}

void append_lost_time(struct buffer *out, const struct finding *finding, enum measure measure)
{
    static const char *const ways[] = {
        [CAUSE_KERNEL] = "in system calls",
        [CAUSE_INTERRUPT] = "in interrupts",
        [CAUSE_SWITCHED_OUT] = "switched out",
        [CAUSE_OTHER_STACKS] = "waiting for other stacks",
        [CAUSE_UNTRACED] = "where nothing was traced",
    };
    struct short_text spent = amount_text(finding->usual + finding->extra, measure);
    append_text(out, finding->with_callees ? " and its callees" : "");
    if (finding->cause == CAUSE_SLOWER) {
        append_format(out, " took %s", spent.text);
        append_instructions(out, " for the same", "", finding);
    } else {
        append_format(out, " spent %s%s %s", spent.text,
                      measure == MEASURE_TIME ? "" : " instructions", ways[finding->cause]);
    }
    append_format(out, ", instead of %s",
                  finding->usual < 0.5 ? "none" : amount_text(finding->usual, measure).text);
}

const char *finding_text(struct store *store, const struct finding *finding, enum measure measure,
                         struct arena *arena, struct error *error)
{
    if (finding->cause == CAUSE_REST)
        return "smaller differences, either way";
    struct buffer text = {0};
    bool ok = append_function(&text, "", store, *vec_last(&finding->path), error);
    if (finding->in_handler)
        append_handler(&text, finding);
    else if (finding->cause < CAUSE_SLOWER)
        append_extra_work(&text, finding);
    else
        append_lost_time(&text, finding, measure);
    if (ok && finding->mostly_in)
        ok = append_function(&text, ", mostly in ", store, finding->mostly_in, error);
    return kept(&text, ok, arena);
}

static bool has_line(const struct source_location *location)
{
    return location_file(location) && location_line(location) != UNKNOWN;
}

/* As little as tells a branch's targets apart: another function, or else the line or the offset. */
static bool append_target(struct buffer *out, struct store *store, const struct code_place *branch,
                          const struct code_place *target, bool with_offset, struct error *error)
{
    const struct source_location *location;
    const struct function_row *function = store_function(store, target->block->function, error);
    if (!function || !place_location(store, target, &location, error))
        return false;
    int64_t offset = (int64_t)(target->block->offset - function->offset);
    bool is_entry = !offset && function->id != branch->block->function;
    if (has_line(location) && !is_entry)
        append_format(out, "%s:%u", path_base(location->file), location->line);
    else
        append_name(out, "", function->name);
    if (has_line(location) && !is_entry && with_offset)
        append_format(out, " at %c0x%" PRIx64, offset < 0 ? '-' : '+',
                      offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
    if (!has_line(location) && !is_entry)
        append_format(out, " %c 0x%" PRIx64, offset < 0 ? '-' : '+',
                      offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
    return true;
}

static const char *ordinal_suffix(uint64_t number)
{
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    return suffixes[number % 10 < COUNT_OF(suffixes) && number % 100 / 10 != 1 ? number % 10 : 0];
}

const char *divergence_text(struct store *store, const struct divergence *divergence,
                            struct arena *arena, struct error *error)
{
    struct buffer text = {0};
    uint64_t most = divergence->typical_most;
    append_text(&text, !divergence->taken                              ? "it fell through to "
                       : divergence->branch.block->class == CLASS_CALL ? "it called "
                                                                       : "it jumped to ");
    struct buffer went = {0}, usually = {0};
    bool ok =
        append_target(&went, store, &divergence->branch, &divergence->went, false, error) &&
        append_target(&usually, store, &divergence->branch, &divergence->usually, false, error);
    bool alike = strcmp(buffer_string(&went), buffer_string(&usually)) == 0;
    vec_free(&went);
    vec_free(&usually);
    ok = ok && append_target(&text, store, &divergence->branch, &divergence->went, alike, error);
    if (most)
        append_format(
            &text,
            " for the %s%s time; typical calls do so at most %s time%s, and otherwise go to ",
            count_text(most + 1).text, ordinal_suffix(most + 1), count_text(most).text,
            plural(most));
    else
        append_text(&text, ", where typical calls go to ");
    ok = ok && append_target(&text, store, &divergence->branch, &divergence->usually, alike, error);
    return kept(&text, ok, arena);
}
