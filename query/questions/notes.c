#include "store/notes.h"
#include "query/engine/question.h"

static const struct column columns[] = {
    {"id", COLUMN_INTEGER, IN_ALL},  POSITION_COLUMNS,
    {"text", COLUMN_TEXT, IN_ALL},   {"author", COLUMN_TEXT, IF_KNOWN},
    {"date", COLUMN_TEXT, IF_KNOWN},

};

static const struct shape shapes[] = {SHAPE_OF(columns), {0}};

static bool run(struct inquiry *inquiry, struct error *error)
{
    const char *position = option_text(inquiry, "position");
    struct range_text text = option_range(inquiry);
    if (position && (text.from || text.to))
        return fail_usage(error, "give a position or a range, not both");
    if (position) {
        vec_free(&inquiry->range);
        if (!position_resolve(inquiry->store, position, text.thread, &inquiry->range, error))
            return false;
    }
    answer_begin(inquiry, shapes);
    vec_each (span, &inquiry->range) {
        struct notes notes;
        if (!store_notes(inquiry->store, span, &notes, error))
            return false;
        for (const struct note *note = notes.data; note < notes.data + notes.count; note++)
            ANSWER_ROW(inquiry, cell_number(note->id), POSITION_CELLS(span->thread, note->index),
                       cell_text(note->text), cell_text(note->author), cell_text(note->date));
    }
    return true;
}

const struct question notes_question = {
    .name = "notes",
    .table = "note_list",
    .summary = "list the notes",
    .description = "List the notes at POSITION or in the range. `tracedb note` adds them.",
    .examples = "tracedb notes app.tracedb --thread 4711",
    .traits = TAKES_RANGE,
    .shapes = shapes,
    .options =
        (const struct option_spec[]){
            {"position", OPTION_TEXT, "POSITION", "only the notes there", OPTIONAL_OPERAND},
            {0},
        },
    .run = run,
};
