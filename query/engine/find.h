/* Where some code ran, in order of time. Only chunks in which its functions ran are opened. */
#ifndef QUERY_ENGINE_FIND_H
#define QUERY_ENGINE_FIND_H

#include "query/engine/instruction.h"
#include "query/engine/time_order.h"

/* What to look for. Start with it zeroed, and release it even after a failure. */
struct target {
    enum { TARGET_ENTRIES, TARGET_FUNCTIONS, TARGET_INSTRUCTIONS } kind;
    struct function_set functions;
    struct map marks; /* TARGET_INSTRUCTIONS: from a block to a bool for each instruction */
    struct arena mark_memory;
    bool has_address;
    /* May be set before parsing. A line then means only where its statements begin. */
    bool line_starts;
    uint64_t address;
};

/* ADDRESS is the instruction there, FUNCTION its entries, and FILE:LINE each instruction of that
 * line, with what is inlined into it. */
bool target_parse(struct store *store, const char *text, struct target *target,
                  struct error *error);
/* For whoever looks a FUNCTION up in another way, into a zeroed target. The second follows a failed
 * lookup: it tries FUNCTION+0x10, and otherwise improves the error. */
bool target_is_function(const char *text);
bool target_of_other_name(struct store *store, const char *text, struct target *target,
                          struct error *error);

bool target_address(struct store *store, uint64_t address, struct target *target,
                    struct error *error);

/* Adds a line of the file that the store names exactly so. */
bool target_add_line(struct store *store, const char *file, uint64_t line, struct target *target,
                     struct error *error);

/* As the columns of the table `instructions`; NULL or 0 allows anything. */
struct code_filter {
    const char *class, *file;
    uint64_t line;
};

/* The instructions that pass the filter, in these functions, or in any for NULL. */
bool target_filtered(struct store *store, const struct code_filter *filter,
                     const struct function_set *functions, struct target *target,
                     struct error *error);

void target_release(struct target *target);

struct hit {
    const struct thread_row *thread;
    struct execution execution;
    uint64_t index;
};

/* It must not move between opening and closing. Close it even if opening fails. */
struct finder {
    struct time_order order;
    struct replay *replay;
    const struct target *target;
    const struct span *span;
    struct buffer *gathered;
};

/* `target` must outlive the finder. */
bool find_open(struct finder *finder, struct store *store, const struct target *target,
               const struct range *range, bool reverse, struct error *error);

/* Sets *hit, valid until the next call; NULL after the last. */
bool find_next(struct finder *finder, const struct hit **hit, struct error *error);

void find_close(struct finder *finder);

#endif
