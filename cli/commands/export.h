/* The parts of the command export. */
#ifndef CLI_COMMANDS_EXPORT_H
#define CLI_COMMANDS_EXPORT_H

#include "query/engine/question.h"
#include "query/export/sink.h"

/* In the order of the option's choices. */
enum export_format {
    EXPORT_CHROME,
    EXPORT_PERFETTO,
    EXPORT_FOLDED,
    EXPORT_LCOV,
    EXPORT_PPROF,
    EXPORT_CALLGRIND,
    EXPORT_AUTOFDO,
    EXPORT_PROFGEN,
    EXPORT_BOLT
};

enum { DEFAULT_DEPTH = 250 }; /* some viewers keep a slice's depth in a byte */

static inline enum export_format export_format(const struct inquiry *inquiry)
{
    return (enum export_format)option_number(inquiry, "format", EXPORT_CHROME);
}

static inline bool is_timeline(enum export_format format)
{
    return format == EXPORT_CHROME || format == EXPORT_PERFETTO;
}

/* A thread that runs in the range without a time, or NULL. */
const struct thread_row *untimed_thread(const struct inquiry *inquiry);
/* Fails if there is one. */
bool check_timed(const struct inquiry *inquiry, const char *instead, struct error *error);

bool write_timeline(struct inquiry *inquiry, struct sink *sink, struct error *error);

#endif
