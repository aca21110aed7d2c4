/* The formats of export that add up over stores. One store's is read and then written. */
#ifndef CLI_COMMANDS_EXPORT_PROFILE_H
#define CLI_COMMANDS_EXPORT_PROFILE_H

#include "cli/commands/export.h"
#include "query/export/branch_profile.h"
#include "query/export/callgrind.h"
#include "query/export/folded.h"
#include "query/export/lcov.h"
#include "query/export/pprof.h"

/* It starts zeroed, and only the format's member is used. */
struct exported_profile {
    enum export_format format;
    struct folded folded;
    struct lcov lcov;
    struct stack_profile pprof;
    struct callgrind callgrind;
    struct branch_profile branches;
};

bool exported_profile_read(struct inquiry *inquiry, struct exported_profile *profile,
                           struct error *error);
/* These two are as in struct merging. */
bool exported_profile_add(void *total, void *more, struct error *error);
void exported_profile_release(void *total);
/* It needs only the inquiry's options. */
bool exported_profile_write(const struct inquiry *inquiry, struct exported_profile *profile,
                            struct sink *sink, struct error *error);

bool read_folded_options(struct inquiry *inquiry, struct folded *folded, struct error *error);
void report_folded_limits(const struct folded *folded);
bool write_folded_with_base(struct inquiry *inquiry, struct sink *sink, struct error *error);

#endif
