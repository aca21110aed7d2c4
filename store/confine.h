/* For questions from someone who may read the store, and nothing else. */
#ifndef STORE_CONFINE_H
#define STORE_CONFINE_H

#include "store/reader.h"

/* From now on, SQL on the store's connection can only select from it, no question takes a path,
 * and source is read only under `source`, which may be NULL and must outlive the store. */
void store_confine(struct store *store, const char *source);

#endif
