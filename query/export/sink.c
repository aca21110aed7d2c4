#include "query/export/sink.h"

#include <errno.h>

#include "query/engine/text.h"

enum { DRAIN_BYTES = 1 << 16 };

bool sink_flush(struct sink *sink, struct error *error)
{
    size_t size = sink->text.count;
    sink->text.count = 0;
    sink->written += size;
    return !size || (fwrite(sink->text.data, 1, size, sink->file) == size && !fflush(sink->file)) ||
           fail(error, "cannot write %s: %s", sink->path, strerror(errno));
}

bool sink_drain(struct sink *sink, struct error *error)
{
    return sink->text.count < DRAIN_BYTES || sink_flush(sink, error);
}

void append_exported_name(struct buffer *out, const char *name)
{
    int kept = MAX_EXPORTED_NAME_BYTES;
    if (strlen(name) <= (size_t)kept) {
        escape_terminal(out, name);
        return;
    }
    while (kept && (name[kept] & 0xc0) == 0x80) /* inside a character */
        kept--;
    char *cut = text_format("%.*s...#%08x", kept, name, (unsigned)text_key(name));
    escape_terminal(out, cut);
    alloc_free(cut);
}

const char *exported_position(struct buffer *text, const struct thread_row *thread, uint64_t index)
{
    append_exported_name(text, thread->label);
    vec_push(text, ':');
    append_decimal(text, index);
    return buffer_string(text);
}

const char *exported_name(struct exported_names *names, uint32_t function, struct error *error)
{
    const char *known = map_get(&names->by_function, function);
    if (known)
        return known;
    const struct function_row *row = store_function(names->store, function, error);
    if (!row)
        return NULL;
    struct buffer name = {0};
    append_exported_name(&name, row->name);
    known = buffer_string(&name);
    map_put(&names->by_function, function, name.data);
    return known;
}

void exported_names_release(struct exported_names *names)
{
    map_free_all(&names->by_function);
}
