#include "cli/terminal/short_names.h"

#include <ctype.h>
#include <xxhash.h>

#include "query/engine/signature.h"
#include "query/engine/text.h"
#include "store/lists.h"

enum { LONGEST_WHOLE_NAME = 60, MOST_DETAIL = 8 };

struct relative {
    const char *name;
    struct relative *next; /* an older one */
    unsigned details;      /* so many of its abbreviations are among the bearers */
};

static const char SEVERAL[] = "";

static bool is_notable(const char *at)
{
    return *at == '(' || *at == ')' || *at == '<' || *at == '>' || *at == '-' ||
           (*at == 'o' && at[1] == 'p');
}

/* Text without a bracket of a list of arguments. An operator's, an arrow and two fixed phrases are
 * not such brackets. */
static size_t plain_length(const char *name, const char *at)
{
    size_t length = 0;
    while (at[length] && !is_notable(at + length))
        length++;
    if (length)
        return length;
    static const char *const phrases[] = {"(anonymous namespace)", "->", "()"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strncmp(at, phrases[i], strlen(phrases[i])) == 0)
            return strlen(phrases[i]);
    return at == name || (!isalnum((uint8_t)at[-1]) && at[-1] != '_') ? operator_length(at) : 0;
}

/* At detail 0 all brackets are emptied. At 1 the parameters stay, and from 2 on, one more level of
 * template arguments each. Rust's leading <Type as Trait> is part of the name. */
static const char *abbreviate(const char *name, unsigned detail, struct buffer *out)
{
    unsigned depth = 0, hidden_from = 0, templates = 0;
    out->count = 0;
    for (const char *at = name; *at;) {
        size_t plain = plain_length(name, at);
        if (!plain && depth && (*at == '>' || *at == ')')) {
            hidden_from = depth-- == hidden_from ? 0 : hidden_from;
            templates -= *at == '>' && templates;
        }
        if (!hidden_from)
            buffer_append(out, at, MAX_OF(plain, 1));
        if (!plain && (*at == '<' || *at == '(')) {
            depth++;
            templates += *at == '<' && at != name;
            if (!hidden_from && at != name &&
                (*at == '<' ? templates >= MAX_OF(detail, 1) : !detail)) {
                hidden_from = depth;
                append_text(out, "…");
            }
        }
        at += MAX_OF(plain, 1);
    }
    return depth ? name : buffer_string(out);
}

static struct relative *join_family(struct short_names *names, const char *name)
{
    uint64_t key = XXH3_64bits(name, strcspn(name, "<("));
    struct relative *first = arena_alloc(&names->memory, sizeof *first);
    *first = (struct relative){arena_text(&names->memory, name), map_get(&names->families, key), 0};
    map_put(&names->families, key, first);
    return first;
}

static void see_name(void *context, const char *name)
{
    if (strpbrk(name, "<("))
        join_family(context, name);
}

/* Each relative is abbreviated once for a detail, since a template can have thousands. */
static bool is_distinct(struct short_names *names, const char *brief, unsigned detail,
                        struct relative *family)
{
    struct buffer other = {0};
    for (; family && family->details <= detail; family = family->next) {
        uint64_t key = text_key(abbreviate(family->name, detail, &other)) + detail;
        const char *bearer = map_get(&names->bearers, key);
        map_put(&names->bearers, key,
                (char *)(bearer && strcmp(bearer, family->name) != 0 ? SEVERAL : family->name));
        family->details++;
    }
    vec_free(&other);
    return map_get(&names->bearers, text_key(brief) + detail) != SEVERAL;
}

const char *short_name(struct short_names *names, const char *name)
{
    if (strnlen(name, LONGEST_WHOLE_NAME + 1) <= LONGEST_WHOLE_NAME || !strpbrk(name, "<("))
        return name;
    char *chosen = map_get(&names->chosen, text_key(name));
    if (chosen)
        return chosen;
    /* If the others cannot be read, the whole name is still right. */
    if (!names->loaded &&
        !(names->loaded = store_each_name(names->store, "", see_name, names, &(struct error){0})))
        return name;
    struct relative *family = join_family(names, name);
    struct buffer brief = {0};
    unsigned detail = 0;
    while (detail <= MOST_DETAIL &&
           !is_distinct(names, abbreviate(name, detail, &brief), detail, family))
        detail++;
    chosen =
        arena_text(&names->memory, detail <= MOST_DETAIL ? abbreviate(name, detail, &brief) : name);
    vec_free(&brief);
    map_put(&names->chosen, text_key(name), chosen);
    return chosen;
}

void short_names_release(struct short_names *names)
{
    map_free(&names->families);
    map_free(&names->bearers);
    map_free(&names->chosen);
    arena_free(&names->memory);
}
