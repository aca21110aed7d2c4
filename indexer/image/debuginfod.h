/* Files by build ID, from the servers in DEBUGINFOD_URLS. */
#ifndef INDEXER_IMAGE_DEBUGINFOD_H
#define INDEXER_IMAGE_DEBUGINFOD_H

#include "indexer/image/module.h"

enum debuginfod_file { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_FILE };

/* Fails if libdebuginfod is not installed. Call it before any fetch. */
bool debuginfod_load(struct error *error);

/* The path of the file in libdebuginfod's cache, or NULL. The caller frees. */
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_file kind);

#endif
