/* A profile for pprof, in its protobuf: stacks with their lines and inlined frames. */
#ifndef QUERY_EXPORT_PPROF_H
#define QUERY_EXPORT_PPROF_H

#include "query/export/line_stacks.h"
#include "query/export/sink.h"

bool export_pprof(struct store *store, const struct line_stacks *stacks, bool with_time,
                  struct sink *sink, struct error *error);

#endif
