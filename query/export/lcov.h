/* Line, function and branch coverage as an LCOV tracefile. */
#ifndef QUERY_EXPORT_LCOV_H
#define QUERY_EXPORT_LCOV_H

#include "query/analysis/coverage.h"
#include "query/export/sink.h"

struct lcov {
    const char *folder; /* if set, only the files under it */

    /* Set by export_lcov(). */
    uint64_t files, absent_files; /* the latter are not on this machine, where genhtml looks */
};

bool export_lcov(const struct coverage *coverage, struct lcov *lcov, struct sink *sink,
                 struct error *error);

#endif
