/* Line, function and branch coverage as an LCOV tracefile. */
#ifndef QUERY_EXPORT_LCOV_H
#define QUERY_EXPORT_LCOV_H

#include "query/analysis/coverage.h"
#include "query/export/code_names.h"
#include "query/export/sink.h"

/* It starts zeroed, and refers to no store. */
struct lcov {
    struct code_names names;
    struct map by_path;
    vec(struct source_file *) all;
    /* A branch is known by its offset, so a line has only those of the first store's builds. */
    uint64_t stores_lacking_branches;

    /* Set by export_lcov(). */
    uint64_t files, absent_files; /* the latter are not on this machine, where genhtml looks */
};

/* With a `folder`, takes only the files under it. Fails if there is none. */
bool lcov_read(struct lcov *lcov, struct store *store, const struct coverage *coverage,
               const char *folder, struct error *error);
void lcov_add(struct lcov *total, const struct lcov *part);
bool export_lcov(struct lcov *lcov, struct sink *sink, struct error *error);
void lcov_release(struct lcov *lcov);

#endif
