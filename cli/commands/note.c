#include <pwd.h>
#include <time.h>
#include <unistd.h>

#include "cli/command.h"
#include "query/questions/questions.h"
#include "store/notes.h"

static const struct option_spec options[] = {
    {"store", OPTION_TEXT, "STORE", "the store", OPERAND},
    {"position", OPTION_TEXT, "POSITION", "where the note is", OPTIONAL_OPERAND},
    {"text", OPTION_TEXT, "TEXT", "what it says", OPTIONAL_OPERAND},
    {"author", OPTION_TEXT, "NAME", "who wrote it (default: your login name)", 0},
    {"remove", OPTION_COUNT, "ID", "remove the note with this ID", 0},
    {0},
};

static bool list_notes(struct inquiry *inquiry, struct error *error)
{
    return (inquiry->store = store_open(option_text(inquiry, "store"), error)) &&
           store_allow_new_notes(inquiry->store, error) &&
           range_resolve(inquiry->store, option_range(inquiry), &inquiry->range, error) &&
           notes_question.run(inquiry, error);
}

static bool add_note(struct inquiry *inquiry, struct error *error)
{
    const char *position = option_text(inquiry, "position"), *text = option_text(inquiry, "text");
    struct range *range = &inquiry->range;
    if (!position_resolve(inquiry->store, position, option_range(inquiry).thread, range, error))
        return false;
    const struct span *span = range->data;
    if (range->count > 1)
        return fail_usage(error, "%zu threads ran at or after %s; name one, as in %s:%s",
                          range->count, position, span->thread->label, position);
    const struct passwd *user = getpwuid(getuid());
    const char *author = option_given(inquiry, "author") ? option_text(inquiry, "author")
                         : user                          ? user->pw_name
                                                         : NULL;
    char date[sizeof "2000-01-01T00:00:00Z"];
    strftime(date, sizeof date, "%FT%TZ", gmtime(&(time_t){time(NULL)}));
    struct note note = {0,   span->thread->id, span->first, text, author && *author ? author : NULL,
                        date};
    if (!store_add_note(inquiry->store, &note, error))
        return false;
    answer_begin(inquiry, notes_question.shapes);
    ANSWER_ROW(inquiry, cell_number(note.id), POSITION_CELLS(span->thread, span->first),
               cell_text(text), cell_text(note.author), cell_text(note.date));
    if (!note.date && option_given(inquiry, "author"))
        answer_notice(
            inquiry, "a store of format 1 keeps no author; `tracedb index OLD -o NEW` upgrades it");
    return true;
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    const char *position = option_text(inquiry, "position"), *text = option_text(inquiry, "text");
    struct range_text range = option_range(inquiry);
    bool removes = option_given(inquiry, "remove");
    if (removes && (position || range.thread || range.from || range.to))
        return fail_usage(error, "--remove takes a note's ID, and no position");
    if (position && (range.from || range.to))
        return fail_usage(error, "give a POSITION or --from and --to, not both");
    if (text && !*text)
        return fail_usage(error, "TEXT is empty");
    if (!text && !removes)
        return list_notes(inquiry, error);
    return (inquiry->store = store_open_for_notes(option_text(inquiry, "store"), error)) &&
           (removes ? store_remove_note(inquiry->store, option_number(inquiry, "remove", 0), error)
                    : add_note(inquiry, error));
}

const struct question note_command = {
    .name = "note",
    .summary = "attach a comment to a position, or list or remove notes",
    .description = "With TEXT, attach it to the instruction at POSITION. Without, list the notes "
                   "at POSITION or in the range. Notes are kept in the store, appear in `insns` "
                   "and travel with slices.",
    .examples = "tracedb note app.tracedb 4711:250000 'the lock is taken twice here'\n"
                "tracedb note app.tracedb\n"
                "tracedb note app.tracedb --remove 1",
    .traits = TAKES_RANGE,
    .options = options,
    .run = run,
};
