/* A profile for pprof, in its protobuf: stacks with their lines and inlined frames. */
#ifndef QUERY_EXPORT_PPROF_H
#define QUERY_EXPORT_PPROF_H

#include "query/export/code_names.h"
#include "query/export/line_stacks.h"
#include "query/export/sink.h"

/* It refers to no store: the functions and locations of its stacks are the names'. */
struct stack_profile {
    struct line_stacks stacks;
    struct code_names names;
    bool lacks_time;
};

/* Set the stacks' max_depth and lacks_time first, and zero the rest. */
bool stack_profile_read(struct stack_profile *profile, struct store *store,
                        const struct range *range, struct error *error);
/* `total` starts zeroed. Afterwards `part` can only be released. */
void stack_profile_add(struct stack_profile *total, struct stack_profile *part);
void stack_profile_release(struct stack_profile *profile);

bool export_pprof(const struct stack_profile *profile, struct sink *sink, struct error *error);

#endif
