/* How functions fail: they return false (or NULL) after describing the cause in a struct error. */
#ifndef STORE_BASE_ERROR_H
#define STORE_BASE_ERROR_H

#include <stdbool.h>

/* The numbers are those of the public header. */
enum error_code {
    ERROR_FAILED = 1,
    ERROR_USAGE, /* the request was wrong, not the data or the machine */
    ERROR_DAMAGED,
    ERROR_MEMORY,
    ERROR_CANCELLED,
};

struct error {
    enum error_code code;
    bool is_absence; /* what was named is not in this store, though it may be in another */
    char message[2048];
};

void error_set(struct error *error, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "<context>: " before the message. */
void error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* These evaluate to false, for `return fail(error, ...)`. */
#define fail(error, ...) (error_set(error, ERROR_FAILED, __VA_ARGS__), false)
#define fail_usage(error, ...) (error_set(error, ERROR_USAGE, __VA_ARGS__), false)
#define fail_for_memory(error) (error_set(error, ERROR_MEMORY, "out of memory"), false)
#define fail_within(error, ...) (error_prefix(error, __VA_ARGS__), false)

#endif
