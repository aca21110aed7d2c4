/* What each source line cost under each path of calls. Counts hold no paths, so this replays. */
#ifndef QUERY_EXPORT_LINE_STACKS_H
#define QUERY_EXPORT_LINE_STACKS_H

#include "store/counts/table.h"
#include "store/reader.h"
#include "store/span.h"

/* A path ends in a call of `function`. Path 0 is the empty one, and a parent comes before its
 * children. */
struct call_path {
    uint32_t parent;
    uint32_t function; /* 0 stands for calls that are left out */
    union {
        uint64_t return_address; /* may be UNKNOWN */
        const struct source_location
            *call; /* may be NULL; instead, in stacks that refer to no store */
    };
    uint32_t thread; /* one in which that address holds */
    uint32_t depth;
};

/* The function is the path's, unless that is 0. */
struct line_sample {
    uint32_t path, function;
    const struct source_location *location; /* may be NULL */
    uint64_t instructions;
    uint64_t ns; /* the line's share, by instructions, of its function's own time on that path */
};

/* Set the first member, and zero the rest. */
struct line_stacks {
    uint64_t max_depth;

    /* What is left out are callers, never lines. */
    bool cut_by_depth;
    uint64_t light_parts; /* if not 0, a path can lack up to one part in so many of the whole */

    struct count_table paths, samples;
};

/* Release the stacks also after a failure. */
bool range_line_stacks(struct store *store, const struct range *range, struct line_stacks *stacks,
                       struct error *error);
void line_stacks_release(struct line_stacks *stacks);

/* Items of the two tables. */
struct call_path line_stacks_path(const struct line_stacks *stacks, size_t item);
struct line_sample line_stacks_sample(const struct line_stacks *stacks, size_t item);
/* These change the function and the place. No stacks can be added to these afterwards. */
void line_stacks_rename_path(struct line_stacks *stacks, size_t item, uint32_t function,
                             const struct source_location *call);
void line_stacks_rename_sample(struct line_stacks *stacks, size_t item, uint32_t function,
                               const struct source_location *location);
/* Releases `more`. */
void line_stacks_add(struct line_stacks *stacks, struct line_stacks *more);

#endif
