/* Puts marks that arrive callee first into the order that viewers want, caller first. They wait in
 * a temporary file, where a caller's place is reserved until it ends. */
#ifndef QUERY_EXPORT_SPOOL_H
#define QUERY_EXPORT_SPOOL_H

#include <stdio.h>

#include "query/export/marks.h"

/* A zeroed spool is empty. */
struct spool {
    FILE *file;                       /* NULL while all fits in `recent` */
    uint64_t stored;                  /* marks in the file */
    vec(struct timeline_mark) recent; /* those after them */
    vec(uint64_t) reserved;           /* places, by depth */
};

/* Each mark around it must be added later. Sets *place. */
bool spool_add(struct spool *spool, const struct timeline_mark *mark, uint64_t *place,
               struct error *error);

bool spool_replace(struct spool *spool, uint64_t place, const struct timeline_mark *mark,
                   struct error *error);

bool spool_read(struct spool *spool, struct mark_visitor visitor, struct error *error);
void spool_release(struct spool *spool);

#endif
