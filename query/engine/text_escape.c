/* Keeps any bytes text, for a terminal, JSON and CSV. */
#include "query/engine/text.h"

#include <ctype.h>
#include <locale.h>
#include <wchar.h>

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
