#include "indexer/input/input.h"

bool lldb_open(struct recording *recording, const struct index_options *options,
               const struct source *source, struct error *error)
{
    (void)recording, (void)options;
    return fail(error, "%s: LLDB bundles are not supported", source->path);
}
