/* Reads numbers as people type them. */
#include "query/engine/text.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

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
    } units[] = {{"ns", 1}, {"us", 1000}, {"µs", 1000}, {"ms", 1000000}, {"s", 1000000000}};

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
