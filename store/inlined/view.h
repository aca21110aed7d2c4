/* A view is a store as it would be if inlined calls had frames. Its replays report them, with the
 * kind FRAME_INLINE, and those that outlive a chunk have rows. So whatever replays a store shows
 * inlined calls when it is given a view. The summary tables still know only real functions, and
 * the `caller` of a real call is the real function that made it. */
#ifndef STORE_INLINED_VIEW_H
#define STORE_INLINED_VIEW_H

#include "store/inlined/plan.h"

/* Of the `count` functions, the view has at least the inlined ones; with a count of 0, all. It is
 * quicker the fewer it has. It lasts until `store` is closed. NULL on failure. */
struct store *store_view_inlined(struct store *store, enum inline_style style,
                                 const uint32_t *functions, size_t count, struct error *error);

/* The rest is for the store's readers. */

struct inline_view {
    struct store store;
    const struct inline_catalog *catalog;
    enum inline_style style;
    struct map hosts;     /* those that it has inlined calls in; empty for all */
    struct map histories; /* by thread */
};

/* NULL if the view has no inlined calls in the function. */
const struct inline_plan *view_plan(const struct inline_view *view, uint32_t function);

void views_destroy(struct map *views);

#endif
