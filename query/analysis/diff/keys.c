#include "query/analysis/diff/keys.h"

#include <inttypes.h>

#include "query/engine/text.h"
#include "store/inlined/view.h"

/* Of GCC and LLVM. A number alone is none: Go's main.init.0 and main.init.1 are two functions. */
static const char *const suffixes[] = {".isra",       ".constprop",   ".part",    ".lto_priv",
                                       ".localalias", ".cold",        ".clone",   ".llvm",
                                       ".__uniq",     ".specialized", ".argprom", ".argelim"};

/* Whether the text is nothing but such suffixes and their numbers. */
static bool are_suffixes(const char *text)
{
    while (*text) {
        size_t i = 0, length = 1 + strcspn(text + 1, ".");
        while (i < COUNT_OF(suffixes) &&
               (strlen(suffixes[i]) != length || strncmp(text, suffixes[i], length) != 0))
            i++;
        if (i == COUNT_OF(suffixes))
            return false;
        bool may_lack_number =
            !strcmp(suffixes[i], ".localalias") || !strncmp(suffixes[i], ".arg", 4);
        const char *number = text += length;
        while (*text == '.' && (length = strspn(text + 1, "0123456789")))
            text += 1 + length;
        if (text == number && !may_lack_number) /* such as Go's method mime.part */
            return false;
    }
    return true;
}

const char *name_without_suffixes(const char *name, struct buffer *out)
{
    enum { RUST_HASH_DIGITS = 16, MOST_SUFFIX_BYTES = 256 };
    if (!strpbrk(name, ".:"))
        return name;
    const char *end = strstr(name, " [clone .");
    end = end ? end : name + strlen(name);
    const char *dot = end - MIN_OF(end - name, MOST_SUFFIX_BYTES);
    while ((dot = memchr(dot, '.', (size_t)(end - dot))) && (dot == name || !are_suffixes(dot)))
        dot++;
    end = dot ? dot : end;
    const char *hash = end - MIN_OF(end - name, RUST_HASH_DIGITS + 3);
    if (hash > name && !strncmp(hash, "::h", 3) &&
        strspn(hash + 3, "0123456789abcdef") == RUST_HASH_DIGITS)
        end = hash;
    if (!*end)
        return name;
    out->count = 0;
    buffer_append(out, name, (size_t)(end - name));
    return buffer_string(out);
}

bool function_has_name(const char *name)
{
    return !strstr(name, "+0x");
}

/* The maps hold keys in place of pointers. */
static uint32_t key_in(const struct map *map, uint64_t label)
{
    return (uint32_t)map_get_number(map, label);
}

static bool add_function(struct function_keys *keys, enum run run,
                         const struct function_row *function, struct error *error)
{
    const struct paired_module *module = paired_module(&keys->modules, run, function->module);
    if (!module)
        return store_damaged(keys->stores[run], error, "module %" PRIu32 " is missing",
                             function->module);
    struct buffer text = {0};
    bool named = function_has_name(function->name);
    const char *name = name_without_suffixes(function->name, &text);
    uint64_t place = map_hash(module->build) + function->offset;
    uint64_t label = named ? text_key(name) + module->binary : place;
    struct map *known = named ? &keys->by_name : &keys->by_offset;
    uint32_t key = key_in(known, label);
    if (!key) {
        key = (uint32_t)keys->functions.count;
        vec_push(&keys->functions,
                 (struct keyed_function){
                     name == function->name ? name : arena_text(&keys->arena, name), module->path,
                     module->binary, !named && module->in_both && !module->same_build});
        map_put_number(known, label, key);
    }
    if (named && module->same_build && !function_is_inlined(function->id))
        map_put_number(&keys->by_offset, place, key);
    map_put_number(&keys->by_id[run], function->id, key);
    vec_free(&text);
    return true;
}

bool function_keys_make(struct store *old, struct store *new, struct function_keys *keys,
                        struct error *error)
{
    *keys = (struct function_keys){.stores = {old, new}};
    vec_push(&keys->functions, (struct keyed_function){0});
    struct function_list lists[RUNS] = {0};
    bool ok = modules_pair(keys->stores, &keys->modules, error) &&
              store_list_functions(store_base(old), &lists[RUN_OLD], error) &&
              store_list_functions(store_base(new), &lists[RUN_NEW], error);
    /* Names come first: one store may have symbols for a build that the other has none for. */
    for (int named = 1; named >= 0; named--)
        for (enum run run = RUNS; run--;)
            vec_each (function, &lists[run])
                ok = ok && (function_has_name((*function)->name) != named ||
                            add_function(keys, run, *function, error));
    vec_free(&lists[RUN_OLD]);
    vec_free(&lists[RUN_NEW]);
    return ok;
}

void function_keys_release(struct function_keys *keys)
{
    module_pairs_release(&keys->modules);
    vec_free(&keys->functions);
    map_free(&keys->by_id[RUN_OLD]);
    map_free(&keys->by_id[RUN_NEW]);
    map_free(&keys->by_name);
    map_free(&keys->by_offset);
    arena_free(&keys->arena);
}

bool function_key(struct function_keys *keys, enum run run, uint32_t function, uint32_t *key,
                  struct error *error)
{
    if ((*key = key_in(&keys->by_id[run], function)) || !function)
        return true;
    const struct function_row *row = store_function(keys->stores[run], function, error);
    if (!row || !add_function(keys, run, row, error))
        return false;
    *key = key_in(&keys->by_id[run], function);
    return true;
}
