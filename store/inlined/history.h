/* The inlined calls that outlive a chunk. The store does not hold them, so a view finds them by
 * replaying a thread from its start, once, and only as far as it is asked. These functions take the
 * store's lock. */
#ifndef STORE_INLINED_HISTORY_H
#define STORE_INLINED_HISTORY_H

#include "store/inlined/layer.h"

#define FIRST_INLINED_FRAME (UINT64_C(1) << 62)

/* The thread's history, known at least up to the start of that chunk. NULL on failure. */
struct inline_history *history_until(struct inline_view *view, uint32_t thread, uint64_t ordinal,
                                     struct error *error);

/* Of the real frame with that key, at the start of the chunk. NULL if it has not run. */
const struct host_state *history_state(const struct inline_history *history, uint64_t key,
                                       uint64_t ordinal);

/* For the history's own layer. */
void history_end_row(struct inline_history *history, uint64_t id, const struct call *call);

/* As store_frame() and store_list_frames(). A row has its caller, and no parent. */
bool history_frame(struct inline_view *view, uint64_t id, struct frame_row *row,
                   struct error *error);
bool history_list_frames(struct inline_view *view, const struct frame_filter *filter,
                         struct frame_keys *keys, struct error *error);

void histories_destroy(struct map *histories);

#endif
