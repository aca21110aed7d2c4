/* For questions that take inlined functions. */
#ifndef QUERY_ENGINE_INLINING_H
#define QUERY_ENGINE_INLINING_H

#include "query/engine/lookup.h"
#include "query/engine/question.h"
#include "store/inlined/view.h"

// clang-format off
#define INLINE_OPTION(help) {"inline", OPTION_FLAG, NULL, help, 0}
// clang-format on

#define NO_INLINED_CODE \
    "no inlined function is known to have run; they come from debug information when indexing"

/* As functions_find(), but with the inlined functions of that name if the inquiry has INLINE_OPTION
 * set, or if no real function has the name. Otherwise a notice says if there are any. Where the set
 * has some, inquiry->store becomes a view that shows their calls, each in one piece. */
bool inquiry_find_functions(struct inquiry *inquiry, const char *name, struct function_set *set,
                            struct error *error);

/* A function with its inlined copies. Where there are any, *store becomes such a view. */
bool functions_find_with_copies(struct store **store, const char *name, struct function_set *set,
                                struct error *error);

/* Makes inquiry->store a view of all inlined calls, if INLINE_OPTION is set or it is a view. */
bool inquiry_show_inlined(struct inquiry *inquiry, enum inline_style style, struct error *error);

static inline bool function_set_has_inlined(const struct function_set *set)
{
    return set->count && function_is_inlined(*vec_last(set));
}

#endif
