/* Notes, the only part of a finished store that changes. */
#ifndef STORE_NOTES_H
#define STORE_NOTES_H

#include "store/reader.h"
#include "store/span.h"

struct note {
    uint64_t id, thread, index;
    const char *text;
    const char *author, *date; /* may be NULL, as in format 1; the date is ISO 8601, in UTC */
};

struct notes {
    const struct note *data; /* by thread, index and ID */
    size_t count;
};

/* The notes at the span's instructions, or all for NULL, as they were when first asked for. */
bool store_notes(struct store *store, const struct span *span, struct notes *notes,
                 struct error *error);

/* Lets others add notes while the store stays open. After this the table must not be read with
 * SQL, nor the file as a whole. A partial store is left as it is. */
bool store_allow_new_notes(struct store *store, struct error *error);

/* These commit the transaction of store_open_for_notes(). Adding sets the note's ID, and drops an
 * author and a date that the format cannot keep. */
bool store_add_note(struct store *store, struct note *note, struct error *error);
/* For the note with that ID in another store, if it is there. */
bool write_note_author(struct database *database, const struct note *note, struct error *error);
bool store_remove_note(struct store *store, uint64_t id, struct error *error);

#endif
