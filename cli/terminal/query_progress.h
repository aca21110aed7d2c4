/* Shows on a terminal how far a question is, once it has taken a second. */
#ifndef CLI_TERMINAL_QUERY_PROGRESS_H
#define CLI_TERMINAL_QUERY_PROGRESS_H

#include "store/reader.h"

void show_query_progress(struct store *store);
/* For one that was started without a store. */
void show_share_done(double share);

/* Before anything else is printed. */
void hide_query_progress(void);

#endif
