/* The text of source lines: from the store if it has the file, and otherwise from a folder. */
#ifndef QUERY_ENGINE_SOURCE_TEXT_H
#define QUERY_ENGINE_SOURCE_TEXT_H

#include "store/reader.h"
#include "store/source_folder.h"

/* For one thread at a time. */
struct source_text {
    struct store *store;
    struct source_folder folder;
    bool has_folder;
    struct map files; /* by text_key() of the path */
    struct arena memory;
};

/* `folder` is NULL for the current one. Release `source` also after a failure. */
bool source_text_open(struct source_text *source, struct store *store, const char *folder,
                      struct error *error);

/* Sets *text to the line without its end, valid until the release; NULL if the file or the line is
 * not there. It can hold any byte but 0. `path` may be NULL. Fails only for a damaged store. */
bool source_text_line(struct source_text *source, const char *path, uint64_t line,
                      const char **text, struct error *error);

void source_text_release(struct source_text *source);

#endif
