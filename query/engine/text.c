#include "query/engine/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void append_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

/* Listings are mostly numbers, and this is several times as fast as printf. */
static inline void append_digits(struct buffer *out, uint64_t value, unsigned base)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[value % base];
    while (value /= base);
    buffer_append(out, digits + first, sizeof digits - first);
}

void append_decimal(struct buffer *out, uint64_t value)
{
    append_digits(out, value, 10);
}

void append_hex(struct buffer *out, uint64_t value)
{
    append_text(out, "0x");
    append_digits(out, value, 16);
}

void append_format(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    append_text(out, text);
    alloc_free(text);
}

void append_json_separator(struct buffer *json)
{
    if (json->count && !strchr("[{", *vec_last(json)))
        vec_push(json, ',');
}

const char *buffer_string(struct buffer *buffer)
{
    vec_reserve(buffer, 1);
    buffer->data[buffer->count] = 0;
    return (const char *)buffer->data;
}

struct short_text time_text(uint64_t ns)
{
    enum { NS_PER_SECOND = 1000000000 };
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 ".%09" PRIu64 "s", ns / NS_PER_SECOND,
             ns % NS_PER_SECOND);
    return result;
}

/* Three digits, in the largest of four units that are each 1,000 times the one before. */
static struct short_text scaled_text(uint64_t value, const char *const units[4])
{
    unsigned dropped = 0;
    uint64_t digits = value;
    for (uint64_t power = 10; digits >= 1000 && dropped < 9; power *= 10, dropped++)
        digits = value / power + (value % power >= power / 2);
    unsigned unit = (dropped + 2) / 3, decimals = 3 * unit - dropped;
    struct short_text result;
    char *end = result.text + 1 + (decimals > 0);
    for (uint64_t rest = digits; rest /= 10;)
        end++;
    for (char *at = end; at > result.text; digits /= 10) { /* printf would slow a long table */
        if (decimals && at == end - decimals)
            *--at = '.';
        *--at = (char)('0' + digits % 10);
    }
    *end = ' ';
    memcpy(end + 1, units[unit], strlen(units[unit]) + 1);
    return result;
}

struct short_text duration_text(uint64_t ns)
{
    return scaled_text(ns, (const char *const[]){"ns", "µs", "ms", "s"});
}

struct short_text size_text(uint64_t bytes)
{
    return scaled_text(bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}

struct short_text count_text(uint64_t count)
{
    char digits[21];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct short_text result = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits[from];
    }
    return result;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
