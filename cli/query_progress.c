#include "cli/query_progress.h"

#include "cli/progress.h"

#define QUIET_SECONDS 1.0

static void update(void *context, uint64_t done, uint64_t all)
{
    struct progress *progress = context;
    if (done == all)
        progress_clear(progress);
    else
        progress_show_share(progress, (double)done / (double)all);
}

void show_query_progress(struct store *store)
{
    static struct progress progress;
    progress = progress_start();
    progress.next = QUIET_SECONDS;
    store->progress = progress.terminal ? update : NULL;
    store->progress_context = &progress;
}
