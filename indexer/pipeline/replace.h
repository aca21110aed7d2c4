/* What a store inherits from the file that it replaces. */
#ifndef INDEXER_PIPELINE_REPLACE_H
#define INDEXER_PIPELINE_REPLACE_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "store/writer.h"

/* The file that `path` leads to through symbolic links, which need not exist. The caller frees. */
char *follow_links(const char *path);

/* Whether the file is a store, or else cannot be part of a recording: empty, or plain text. */
bool is_replaceable(const char *path);

/* Gives an open file the group and the mode of `model`, if that exists, and the mode bits `extra`.
 */
void inherit_access(int descriptor, const char *model, unsigned extra);

/* Writes those notes of the store at `path` that mean the same instructions in the new one. If that
 * leaves any out, the old store gets a second name, so that it outlives the replacement. */
bool inherit_notes(const char *path, struct writer *writer, const struct index_observer *observer,
                   struct error *error);

#endif
