#include "cli/command.h"
#include "store/notes.h"

static const struct option_spec options[] = {
    {"remove", OPTION_COUNT, "ID", "remove the note with this ID", 0},
    {0},
};

static void begin_table(struct output *output)
{
    static const struct column columns[] = {{"id", IN_ALL}, POSITION_COLUMNS, {"text", IN_ALL}};
    OUTPUT_COLUMNS(output, columns);
}

static bool list_span(struct invocation *invocation, const struct span *span, struct error *error)
{
    struct notes notes;
    if (!store_notes(invocation->store, span, &notes, error))
        return false;
    for (const struct note *note = notes.data; note < notes.data + notes.count; note++)
        OUTPUT_ROW(invocation->output, cell_number(note->id),
                   POSITION_CELLS(span->thread, note->index), cell_text(note->text));
    return true;
}

static bool list_notes(struct invocation *invocation, struct error *error)
{
    const char *position = invocation->operands[1];
    struct range_text text = option_range(invocation);
    if (!(invocation->store = store_open(invocation->operands[0], error)) ||
        !store_allow_new_notes(invocation->store, error) ||
        !(position ? position_resolve(invocation->store, position, text.thread, &invocation->range,
                                      error)
                   : range_resolve(invocation->store, text, &invocation->range, error)))
        return false;
    begin_table(invocation->output);
    vec_each (span, &invocation->range)
        if (!list_span(invocation, span, error))
            return false;
    return true;
}

static bool add_note(struct invocation *invocation, struct error *error)
{
    const char *position = invocation->operands[1], *text = invocation->operands[2];
    struct range *range = &invocation->range;
    if (!position_resolve(invocation->store, position, option_range(invocation).thread, range,
                          error))
        return false;
    const struct span *span = range->data;
    if (range->count > 1)
        return fail_usage(error, "%zu threads ran at or after %s; name one, as in %s:%s",
                          range->count, position, span->thread->label, position);
    struct note note = {0, span->thread->id, span->first, text};
    if (!store_add_note(invocation->store, &note, error))
        return false;
    begin_table(invocation->output);
    OUTPUT_ROW(invocation->output, cell_number(note.id), POSITION_CELLS(span->thread, span->first),
               cell_text(text));
    return true;
}

static bool run(struct invocation *invocation, struct error *error)
{
    const char *position = invocation->operands[1], *text = invocation->operands[2];
    struct range_text range = option_range(invocation);
    bool removes = option_given(invocation, "remove");
    if (removes && (position || range.thread || range.from || range.to))
        return fail_usage(error, "--remove takes a note's ID, and no position");
    if (position && (range.from || range.to))
        return fail_usage(error, "give a POSITION or --from and --to, not both");
    if (text && !*text)
        return fail_usage(error, "TEXT is empty");
    if (!text && !removes)
        return list_notes(invocation, error);
    return (invocation->store = store_open_for_notes(invocation->operands[0], error)) &&
           (removes ? store_remove_note(invocation->store, option_number(invocation, "remove", 0),
                                        error)
                    : add_note(invocation, error));
}

const struct command note_command = {
    .name = "note",
    .operands = "STORE [POSITION] [TEXT]",
    .summary = "attach a comment to a position, or list or remove notes",
    .description = "With TEXT, attach it to the instruction at POSITION. Without, list the notes "
                   "at POSITION or in the range. Notes are kept in the store, appear in `insns` "
                   "and travel with slices.",
    .examples = "tracedb note app.tracedb 4711:250000 'the lock is taken twice here'\n"
                "tracedb note app.tracedb\n"
                "tracedb note app.tracedb --remove 1",
    .traits = TAKES_RANGE | PRINTS_ROWS,
    .options = options,
    .run = run,
};
