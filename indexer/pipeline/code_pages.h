/* Moves the executed code between the block cache and the store's pages. */
#ifndef INDEXER_PIPELINE_CODE_PAGES_H
#define INDEXER_PIPELINE_CODE_PAGES_H

#include "indexer/calls/summary.h"
#include "indexer/graph/blocks.h"

/* Writes each page that has gained blocks, whole, with source lines and perhaps code bytes. */
void write_code_pages(struct writer *writer, struct blocks *blocks, const struct modules *modules,
                      bool with_code, unsigned jobs);

/* On resuming: puts the stored blocks back in the cache and gives their functions their IDs. Fails
 * if the binaries no longer give the same blocks. */
bool restore_code_pages(struct writer *writer, struct blocks *blocks, const struct modules *modules,
                        struct summary *summary, struct error *error);

#endif
