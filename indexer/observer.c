#include "indexer/observer.h"

#include <stdarg.h>

#include "store/base/alloc.h"

void observer_notify(const struct index_observer *observer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    if (observer->notice)
        observer->notice(observer->context, text);
    free(text);
}
