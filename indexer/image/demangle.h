#ifndef INDEXER_IMAGE_DEMANGLE_H
#define INDEXER_IMAGE_DEMANGLE_H

/* The C++ or Rust name that `symbol` stands for; a copy of `symbol` if there is none, or if it is
 * longer than MAX_NAME_BYTES. Thread-safe. The caller frees. */
char *demangle(const char *symbol);

#endif
