#include "cli/debug/session.h"

#include <inttypes.h>
#include <stdarg.h>

const char *answer_text(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    const char *kept = arena_text(&session->work.memory, text);
    alloc_free(text);
    return kept;
}

const struct thread_row *thread_argument(struct session *session, json_object *arguments,
                                         struct error *error)
{
    int64_t id = integer_member(arguments, "threadId", session->debugger.place.thread->id);
    const struct thread_row *thread = store_thread(session->store, (uint64_t)id);
    if (thread && thread->instructions)
        return thread;
    error_set(error, ERROR_USAGE, "there is no thread with the ID %" PRId64, id);
    return NULL;
}

bool address_argument(json_object *arguments, const char *key, uint64_t *address,
                      struct error *error)
{
    const char *text = text_member(arguments, key);
    if (!text || !(parse_address(text, address) || parse_count(text, address)))
        return fail_usage(error, "\"%s\" must be an address, such as \"0x401000\"", key);
    *address += (uint64_t)integer_member(arguments, "offset", 0);
    return true;
}
