/* Line, function and branch coverage as an LCOV tracefile. A store knows only the code that ran,
 * so no line or function has a count of 0. */
#ifndef QUERY_EXPORT_LCOV_H
#define QUERY_EXPORT_LCOV_H

#include "query/engine/range.h"
#include "query/export/sink.h"

struct lcov {
    const char *folder; /* if set, only the files under it */

    /* Set by export_lcov(). */
    uint64_t files, absent_files; /* the latter are not on this machine, where genhtml looks */
};

bool export_lcov(struct store *store, const struct range *range, struct lcov *lcov,
                 struct sink *sink, struct error *error);

#endif
