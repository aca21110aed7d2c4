/* The names and arguments of tracks and marks, the same in both timeline formats. */
#ifndef QUERY_EXPORT_LABELS_H
#define QUERY_EXPORT_LABELS_H

#include "query/export/marks.h"
#include "query/export/sink.h"

enum argument_key {
    ARGUMENT_POSITION,
    ARGUMENT_INSTRUCTIONS,
    ARGUMENT_CALL,
    ARGUMENT_KIND,
    ARGUMENT_COMPLETE,
    ARGUMENT_GAPS,
    ARGUMENT_MESSAGE,
    ARGUMENT_KEY_COUNT
};

extern const char *const argument_names[ARGUMENT_KEY_COUNT];

struct argument {
    enum argument_key key;
    enum { VALUE_TEXT, VALUE_NUMBER, VALUE_TRUTH } type;
    const char *text;
    uint64_t number;
};

/* Start with {.names.store = store}. The texts last until the next call. */
struct labels {
    struct exported_names names;
    const char *name, *category;
    vec(struct argument) arguments;
    struct buffer title, position, detail;
};

bool label_mark(struct labels *labels, const struct timeline_mark *mark, struct error *error);

/* Viewers need both numbers. A thread without them, such as cpu3, gets ones that Linux never uses.
 */
struct track {
    uint64_t pid, tid;
    const char *name;
};

struct track label_track(struct labels *labels, const struct thread_row *thread);

void labels_release(struct labels *labels);

#endif
