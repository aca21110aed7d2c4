/* The notes of a store that is about to be replaced. */
#ifndef STORE_MAKING_OLD_NOTES_H
#define STORE_MAKING_OLD_NOTES_H

#include "store/writer.h"

/* Adds those whose instruction is the same in the new store, and returns how many others there
 * are. A store that cannot be read has none. */
size_t carry_notes(const char *path, struct writer *writer);

#endif
