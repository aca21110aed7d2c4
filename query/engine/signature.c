#include "query/engine/signature.h"

#include <ctype.h>
#include <string.h>

#include "store/base/alloc.h"

#define ELLIPSIS "…"

size_t operator_length(const char *text)
{
    static const char word[] = "operator";
    static const char *const longer_symbols[] = {
        "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "->",
        "++",  "--",  "&&",  "||",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
    size_t length = strlen(word);
    if (strncmp(text, word, length) != 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(longer_symbols); i++)
        if (strncmp(text + length, longer_symbols[i], strlen(longer_symbols[i])) == 0)
            return length + strlen(longer_symbols[i]);
    return text[length] && strchr("<>=!+-*/%&|^~,", text[length]) ? length + 1 : 0;
}

static bool opens(char c)
{
    return c == '<' || c == '(' || c == '[';
}

static bool closes(char c)
{
    return c == '>' || c == ')' || c == ']';
}

/* The bracket that ends the list in which `at` lies, or the end of the text. */
static const char *end_of_list(const char *at)
{
    for (size_t depth = 0; *at && (depth || !closes(*at)); at++)
        depth = depth + opens(*at) - closes(*at);
    return at;
}

static const char *after_list(const char *opening)
{
    const char *end = end_of_list(opening + 1);
    return end + (*end != '\0');
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

/* Template arguments, an ABI tag, or the brackets of a scope such as (anonymous namespace). Any
 * other list is part of a type, and tells overloads apart. */
static bool is_optional_list(const char *at)
{
    return *at == '<' || strncmp(at, "[abi:", strlen("[abi:")) == 0 ||
           (*at == '(' && strncmp(after_list(at), "::", 2) == 0);
}

static bool fits_from(const char *typed, const char *name)
{
    /* A table leaves out only what it marks, and may tell two names apart by anything else. */
    bool is_from_table = strstr(typed, ELLIPSIS) && strchr(typed, '(');
    while (*(typed += strspn(typed, " "))) {
        name += strspn(name, " ");
        size_t word = word_length(name), length = word ? word : 1;
        if (strncmp(typed, ELLIPSIS, strlen(ELLIPSIS)) == 0 && *name != ')') {
            typed += strlen(ELLIPSIS);
            name = end_of_list(name);
        } else if (word == word_length(typed) && strncmp(typed, name, length) == 0) {
            typed += length;
            name += length;
        } else if (word && strncmp(name + word, "::", 2) == 0) {
            name += word + 2;
        } else if (!is_from_table && is_optional_list(name)) {
            name = after_list(name);
            name += *typed != ':' && strncmp(name, "::", 2) == 0 ? 2 : 0;
        } else if (*typed == '>' && *name == ',') {
            name = end_of_list(name);
        } else {
            return !*name && strcmp(typed, "()") == 0; /* as prose writes a C function */
        }
    }
    return !is_from_table || !*name;
}

bool signature_fits(const char *typed, const char *name)
{
    for (const char *at = name; *at; at = opens(*at) ? after_list(at) : at + 1)
        if ((at == name || at[-1] == ' ' || at[-1] == ':') && fits_from(typed, at))
            return true;
    return false;
}
