#include "cli/terminal/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "query/engine/text.h"
#include "store/base/seconds.h"

#define REDRAW_SECONDS 0.1
#define LOG_SECONDS 10.0

enum { MAX_BAR_WIDTH = 30, USUAL_COLUMNS = 80 };

struct progress progress_start(void)
{
    const char *type = getenv("TERM");
    bool terminal = isatty(STDERR_FILENO) && !(type && strcmp(type, "dumb") == 0);
    return (struct progress){terminal, .start = seconds_now(), .next = terminal ? 0 : LOG_SECONDS};
}

double progress_seconds(const struct progress *progress)
{
    return seconds_now() - progress->start;
}

static void describe(struct buffer *line, const struct index_progress *state, double share,
                     double seconds)
{
    append_format(line, "%3d%% of %s", (int)(100 * share), size_text(state->total_bytes).text);
    if (state->bytes <= state->resumed_bytes || state->bytes > state->total_bytes)
        return;
    double rate = (double)(state->bytes - state->resumed_bytes) / seconds;
    unsigned left = (unsigned)MIN_OF((double)(state->total_bytes - state->bytes) / rate + 0.5, 1e9);
    append_format(line, ", %s/s, %u:%02u:%02u left", size_text((uint64_t)rate).text, left / 3600,
                  left / 60 % 60, left % 60);
}

static void draw(const char *text, double share)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int room = (window.ws_col ? window.ws_col : USUAL_COLUMNS) - 1;
    int width = MIN_OF(MAX_BAR_WIDTH, MAX_OF(room - 50, 0));
    char bar[MAX_BAR_WIDTH + 1] = {0};
    for (int i = 0; i < width; i++)
        bar[i] = i < (int)(share * width) ? '#' : '.';
    fprintf(stderr, "\r%s %.*s\033[K", bar, MAX_OF(room - width - 1, 0), text);
}

void progress_update(struct progress *progress, const struct index_progress *state)
{
    double seconds = progress_seconds(progress);
    if (seconds < progress->next)
        return;
    double share =
        state->total_bytes ? MIN_OF((double)state->bytes / (double)state->total_bytes, 1) : 0;
    struct buffer line = {0};
    describe(&line, state, share, seconds);
    if (progress->terminal) {
        draw(buffer_string(&line), share);
        progress->drawn = true;
        progress->next = seconds + REDRAW_SECONDS;
    } else {
        fprintf(stderr, "tracedb: %s, %s instructions so far\n", buffer_string(&line),
                count_text(state->instructions).text);
        /* Ever rarer, so that a night's run leaves a short log. */
        progress->next = seconds + MAX_OF(LOG_SECONDS, seconds / 10);
    }
    vec_free(&line);
}

void progress_show_share(struct progress *progress, double share)
{
    double seconds = progress_seconds(progress);
    if (seconds < progress->next)
        return;
    char text[8];
    snprintf(text, sizeof text, "%3d%%", (int)(100 * share));
    draw(text, share);
    progress->drawn = true;
    progress->next = seconds + REDRAW_SECONDS;
}

void progress_clear(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
