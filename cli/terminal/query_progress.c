#include "cli/terminal/query_progress.h"

#include "cli/terminal/progress.h"

#define QUIET_SECONDS 1.0

static struct progress bar;

static bool update(void *context, double share)
{
    progress_show_share(context, share);
    return true;
}

void show_query_progress(struct store *store)
{
    bar = progress_start();
    bar.next = QUIET_SECONDS;
    if (!store)
        return;
    store->progress.listener = (struct progress_listener){bar.terminal ? update : NULL, &bar};
    progress_attend(&store->progress);
}

void hide_query_progress(void)
{
    progress_clear(&bar);
}

void show_share_done(double share)
{
    if (bar.terminal)
        progress_show_share(&bar, share);
}
