#include "indexer/input/arm/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <inttypes.h>
#include <string.h>

enum { MAX_LINE_BYTES = 16 << 10 };

struct parser {
    struct ini_file *file;
    const char *rest;
    int line;
    bool new_section, line_too_long;
};

/* Hands inih a line without what its dialect reads differently: indentation, comments that no
 * space precedes, and the brackets of a key such as TRCIDR0(id:0x78). */
static char *next_line(char *out, int size, void *context)
{
    struct parser *parser = context;
    if (!*parser->rest)
        return NULL;
    const char *at = parser->rest + strspn(parser->rest, " \t"), *end = at + strcspn(at, "\r\n");
    parser->rest = end + (strncmp(end, "\r\n", 2) ? *end != '\0' : 2);
    parser->line++;
    parser->new_section |= *at == '[';
    bool in_key = *at != '[', quoted = false;
    int length = 0;
    for (; at < end && (quoted || (*at != ';' && *at != '#')); at++) {
        const char *closing = at;
        if (in_key && *at == '(' && *(closing += strcspn(at + 1, "()=\r\n") + 1) == ')') {
            at = closing;
            continue;
        }
        in_key &= *at != '=';
        quoted ^= *at == '"';
        out[length++] = *at;
        if (length == size) {
            parser->line_too_long = true;
            return NULL;
        }
    }
    out[length] = '\0';
    return out;
}

char *ini_trim(char *text)
{
    text += strspn(text, " \t\"");
    for (size_t length = strlen(text); length && strchr(" \t\"", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static const char *keep_unquoted(struct arena *arena, const char *text)
{
    return ini_trim(arena_text(arena, text));
}

static int add_entry(void *context, const char *section, const char *key, const char *value)
{
    struct parser *parser = context;
    struct ini_file *file = parser->file;
    if (parser->new_section)
        vec_push(
            &file->sections,
            (struct ini_section){.path = file->path, .name = keep_unquoted(&file->arena, section)});
    parser->new_section = false;
    vec_push(&vec_last(&file->sections)->entries,
             (struct ini_entry){keep_unquoted(&file->arena, key),
                                keep_unquoted(&file->arena, value), parser->line});
    return true;
}

bool ini_file_read(struct ini_file *file, const struct source *source, struct error *error)
{
    *file = (struct ini_file){.path = source->path};
    char *text = source_text(source, error);
    if (!text)
        return false;
    struct parser parser = {.file = file, .rest = text, .new_section = true};
    ini_max_line = MAX_LINE_BYTES;
    int bad_line = ini_parse_stream(next_line, &parser, add_entry, &parser);
    free(text);
    if (bad_line)
        return fail(error, "%s:%d: expected [section] or key=value", file->path, bad_line);
    return !parser.line_too_long || fail(error, "%s:%d: a line must be shorter than %d bytes",
                                         file->path, parser.line, MAX_LINE_BYTES);
}

void ini_file_free(struct ini_file *file)
{
    vec_each (section, &file->sections)
        vec_free(&section->entries);
    vec_free(&file->sections);
    arena_free(&file->arena);
}

struct ini_section ini_file_section(struct ini_file *file, const char *name)
{
    struct ini_section whole = {.path = file->path, .name = name};
    vec_each (section, &file->sections)
        if (!strcasecmp(section->name, name))
            vec_each (entry, &section->entries)
                vec_push(&whole.entries, *entry);
    struct ini_entry *gathered = whole.entries.data;
    if (gathered)
        whole.entries.data =
            arena_copy(&file->arena, gathered, whole.entries.count * sizeof *gathered);
    free(gathered);
    return whole;
}

bool ini_blame(const struct ini_section *section, const struct ini_entry *entry,
               struct error *error)
{
    return fail_within(error, "%s:%d: [%s] %s", section->path, entry->line, section->name,
                       entry->key);
}

bool ini_find(const struct ini_section *section, const char *key, bool required,
              const struct ini_entry **entry, struct error *error)
{
    *entry = NULL;
    vec_each (candidate, &section->entries) {
        if (strcasecmp(candidate->key, key) != 0 || !*candidate->value)
            continue;
        if (*entry && strcmp((*entry)->value, candidate->value) != 0)
            return ini_fail(section, candidate, error, "line %d gives it another value",
                            (*entry)->line);
        *entry = candidate;
    }
    return *entry || !required ||
           fail(error, "%s: [%s] %s: missing", section->path, section->name, key);
}

bool ini_number(const struct ini_section *section, const char *key, bool required, uint64_t limit,
                uint64_t *value, struct error *error)
{
    const struct ini_entry *entry;
    if (!ini_find(section, key, required, &entry, error))
        return false;
    if (!entry)
        return true;
    char *end;
    errno = 0;
    *value = strtoull(entry->value, &end, 0);
    if (!isdigit((unsigned char)*entry->value) || *end || errno || *value > limit)
        return ini_fail(section, entry, error,
                        "expected a number as in C, such as 4096 or 0x1000, up to 0x%" PRIx64
                        ", not \"%s\"",
                        limit, entry->value);
    return true;
}

char *ini_path(const struct ini_section *section, const struct ini_entry *entry)
{
    char *name = text_copy(entry->value);
    /* Arm's debuggers also run on Windows. */
    for (char *at = name; (at = strchr(at, '\\'));)
        *at = '/';
    char *path = path_beside(section->path, name);
    free(name);
    return path;
}
