/* A callgrind profile, from the counts: instructions by line, and each call with its cost. */
#ifndef QUERY_EXPORT_CALLGRIND_H
#define QUERY_EXPORT_CALLGRIND_H

#include "query/export/sink.h"
#include "store/span.h"

bool export_callgrind(struct store *store, const struct range *range, struct sink *sink,
                      struct error *error);

#endif
