/* The store's source files as an editor knows them: by a path on this machine, which can differ
 * from the recorded one, or by a reference to the text that the store holds. */
#ifndef CLI_DEBUG_SOURCES_H
#define CLI_DEBUG_SOURCES_H

#include "query/engine/cell.h"
#include "store/reader.h"
#include "store/source_folder.h"

struct source_file_name {
    const char *recorded;
    bool is_located;   /* the rest is known */
    const char *local; /* without links; NULL if the file is not on this machine */
    const char *given; /* its path in the editor's breakpoints, or NULL */
    bool is_embedded;
    bool is_edited; /* the local file is not the embedded one */
};

struct sources {
    struct store *store;
    struct source_folder folder;
    bool has_folder, folder_is_given;
    vec(struct source_file_name) files; /* a file's reference is its place + 1 */
    struct map by_path;
    struct arena memory;
};

/* A folder that the user gave comes before the recorded paths, and any other after them. Release
 * `sources` also after a failure. */
bool sources_open(struct sources *sources, struct store *store, const char *folder, bool is_given,
                  struct error *error);
void sources_release(struct sources *sources);

/* The protocol's Source, kept in the arena; absent for NULL. */
bool source_cell(struct sources *sources, const char *recorded, struct arena *arena,
                 struct cell *cell, struct error *error);

/* NULL if there is none. */
struct source_file_name *source_by_reference(struct sources *sources, int64_t reference);

struct source_matches {
    struct source_file_name **data;
    size_t count, capacity;
};

/* Fills an empty list with the store's names for an editor's file, or fails. */
bool sources_match(struct sources *sources, const char *path, struct source_matches *matches,
                   struct error *error);

#endif
