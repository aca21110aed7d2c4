#include "query/engine/modules.h"

#include <string.h>

#include "query/engine/text.h"

/* perf pads short IDs with zeros. */
bool same_build_id(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return !a[strspn(a, "0")] && !b[strspn(b, "0")];
}

bool module_is_program(const char *path)
{
    static const char *const endings[] = {".so", ".ko"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        for (const char *at = path_base(path); (at = strstr(at, endings[i])); at++)
            if (!at[3] || at[3] == '.')
                return false;
    return path[0] != '[' && strncmp(path, "//", 2) != 0;
}

bool module_is_loader(const char *path)
{
    const char *name = path_base(path);
    return (!strncmp(name, "ld", 2) && name[2] && strchr("-.6", name[2]) && strstr(name, ".so")) ||
           !strcmp(name, "linker") || !strcmp(name, "linker64");
}
