/* Text for people and for other programs. Names come from the trace and can hold any bytes; the
 * escape_ functions append them to a buffer, unterminated, so that they stay text. */
#ifndef QUERY_ENGINE_TEXT_H
#define QUERY_ENGINE_TEXT_H

#include "store/base/bytes.h"

/* Control characters and invalid UTF-8 become \xNN. Returns the width in columns. */
size_t escape_terminal(struct buffer *out, const char *text);

/* A JSON string with its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void escape_json(struct buffer *out, const char *text);

/* A CSV field. What a spreadsheet would take for a formula gets a leading apostrophe. */
void escape_csv(struct buffer *out, const char *text);

/* These append without a terminator. */
void append_text(struct buffer *out, const char *text);
void append_decimal(struct buffer *out, uint64_t value);
void append_hex(struct buffer *out, uint64_t value); /* with 0x */
void append_format(struct buffer *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A comma, unless the next JSON value is the first of its list or object. */
void append_json_separator(struct buffer *json);

/* The buffer's content as a string; valid until the buffer changes. */
const char *buffer_string(struct buffer *buffer);

/* Returned by value, for use in an argument list: duration_text(ns).text */
struct short_text {
    char text[32];
};

struct short_text time_text(uint64_t ns);     /* 16.848655151s, as a position spells it */
struct short_text duration_text(uint64_t ns); /* 12.1 µs */
struct short_text count_text(uint64_t count); /* 53,248 */
struct short_text size_text(uint64_t bytes);  /* 1.4 MB */

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* What follows the last slash. */
const char *path_base(const char *path);

/* Each returns false unless the whole of `text` has the form, and its value is below 2^64. */
bool parse_count(const char *text, uint64_t *value);   /* 123456 or 123,456 */
bool parse_address(const char *text, uint64_t *value); /* 0x401000 */
bool parse_duration(const char *text, uint64_t *ns);   /* 1.5s, 20ms, 3us, 3 µs, 100ns or 0 */

#endif
