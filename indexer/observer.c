#include <stdarg.h>
#include <stdio.h>

#include "indexer/indexer.h"

void observer_notify(const struct index_observer *observer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    if (observer->notice)
        observer->notice(observer->context, text);
    free(text);
}
