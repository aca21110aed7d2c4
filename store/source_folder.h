/* Reads source files under a folder, by paths that come from another machine and may be hostile. */
#ifndef STORE_SOURCE_FOLDER_H
#define STORE_SOURCE_FOLDER_H

#include <limits.h>

#include "store/base/bytes.h"
#include "store/base/error.h"

struct source_folder {
    char path[PATH_MAX]; /* absolute, without links, and with a last slash */
};

bool source_folder_find(const char *path, struct source_folder *folder, struct error *error);

/* Replaces the contents of `text` with the file that the longest end of `file` names in the folder.
 * False if there is none, or if it is not a regular file of at most MAX_SOURCE_BYTES that lies in
 * the folder once its links are followed. */
bool source_folder_read(const struct source_folder *folder, const char *file, struct buffer *text);

/* Sets `real` to the path of that file instead. */
bool source_folder_locate(const struct source_folder *folder, const char *file,
                          char real[PATH_MAX]);

#endif
