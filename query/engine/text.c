#include "query/engine/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <wchar.h>

#define NS_PER_SECOND UINT64_C(1000000000)

struct character {
    size_t size; /* in bytes; 0 if the text does not start with UTF-8 */
    int width;   /* in columns; negative if a terminal would act on it */
};

static bool changes_direction(wchar_t code)
{
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static struct character next_character(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return (struct character){1, *text >= ' ' && *text < 0x7f ? 1 : -1};

    if (strncmp(text, "│", 3) == 0) /* most of a tree's text */
        return (struct character){3, 1};

    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    wchar_t code = 0;
    size_t size = mbrtowc(&code, text, strnlen(text, 4), &(mbstate_t){0});
    struct character character = {0, -1};
    if (size <= 4 && code <= 0x10ffff)
        character = (struct character){size, changes_direction(code) ? -1 : wcwidth(code)};
    uselocale(previous);
    return character;
}

/* Nearly all text is ASCII that no form escapes; this takes a run of it at once. */
static size_t copy_plain(struct buffer *out, const char **text)
{
    const unsigned char *start = (const unsigned char *)*text, *end = start;
    while (*end >= ' ' && *end < 0x7f && *end != '"' && *end != '\\')
        end++;
    buffer_append(out, start, (size_t)(end - start));
    *text = (const char *)end;
    return (size_t)(end - start);
}

size_t escape_terminal(struct buffer *out, const char *text)
{
    size_t width = 0;
    while (width += copy_plain(out, &text), *text) {
        struct character character = next_character(text);
        if (character.width < 0) {
            append_format(out, "\\x%02x", (unsigned char)*text++);
            width += 4;
        } else {
            buffer_append(out, text, character.size);
            text += character.size;
            width += (size_t)character.width;
        }
    }
    return width;
}

void escape_json(struct buffer *out, const char *text)
{
    vec_push(out, '"');
    while (copy_plain(out, &text), *text) {
        size_t size = next_character(text).size;
        if (!size)
            append_text(out, "\\ufffd");
        else if (*text == '"' || *text == '\\')
            append_format(out, "\\%c", *text);
        else if (iscntrl((unsigned char)*text))
            append_format(out, "\\u%04x", *text);
        else
            buffer_append(out, text, size);
        text += MAX_OF(size, 1);
    }
    vec_push(out, '"');
}

void escape_csv(struct buffer *out, const char *text)
{
    /* Spreadsheets in many countries split at semicolons. */
    bool quoted = strpbrk(text, "\",;\t\r\n");
    char first = text[strspn(text, " ")];
    if (quoted)
        vec_push(out, '"');
    if (first && strchr("=+-@\t\r\n", first))
        vec_push(out, '\'');
    while (copy_plain(out, &text), *text) {
        struct character character = next_character(text);
        if (character.width < 0 && !strchr("\t\r\n", *text)) {
            append_format(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (*text == '"')
            vec_push(out, '"');
        buffer_append(out, text, character.size);
        text += character.size;
    }
    if (quoted)
        vec_push(out, '"');
}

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

const char *buffer_string(struct buffer *buffer)
{
    vec_reserve(buffer, 1);
    buffer->data[buffer->count] = 0;
    return (const char *)buffer->data;
}

struct short_text time_text(uint64_t ns)
{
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
    int length = snprintf(result.text, sizeof result.text, "%" PRIu64, digits);
    char *end = result.text + length;
    if (decimals) {
        memmove(end - decimals + 1, end - decimals, decimals);
        *(end++ - decimals) = '.';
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

#define DIGITS "0123456789"

/* Returns what follows the digits, or NULL. A comma counts only between groups of three. */
static const char *read_count(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return NULL;
    for (*value = 0;; text++) {
        if (*text == ',' && strspn(text + 1, DIGITS) == 3)
            text++;
        if (!isdigit((unsigned char)*text))
            return text;
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *text - '0', value))
            return NULL;
    }
}

bool parse_count(const char *text, uint64_t *value)
{
    const char *rest = read_count(text, value);
    return rest && !*rest;
}

bool parse_address(const char *text, uint64_t *value)
{
    if (strncasecmp(text, "0x", 2) != 0 || !isxdigit((unsigned char)text[2]))
        return false;
    char *rest;
    errno = 0;
    *value = strtoull(text, &rest, 16);
    return !errno && !*rest;
}

bool parse_duration(const char *text, uint64_t *ns)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ns", 1}, {"us", 1000}, {"µs", 1000}, {"ms", 1000000}, {"s", NS_PER_SECOND}};

    /* "1,500ms" is 1.5 s to some people and 1.5 ms to others. */
    const char *fraction = strchr(text, ',') ? NULL : read_count(text, ns);
    if (!fraction)
        return false;
    if (!*fraction)
        return *ns == 0;
    fraction += *fraction == '.';
    size_t digits = strspn(fraction, DIGITS);
    const char *unit = fraction + digits + (fraction[digits] == ' ');
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) != 0)
            continue;
        uint64_t part = 0;
        for (uint64_t place = units[i].ns / 10, digit = 0; digit < digits; place /= 10, digit++)
            part += place * (uint64_t)(fraction[digit] - '0');
        return !__builtin_mul_overflow(*ns, units[i].ns, ns) &&
               !__builtin_add_overflow(*ns, part, ns);
    }
    return false;
}
