#include "query/export/code_names.h"

#include <inttypes.h>
#include <xxhash.h>

const char *code_names_text(struct code_names *names, const char *text)
{
    if (!text)
        return NULL;
    uint64_t key = text_key(text);
    char *copy = map_get(&names->texts, key);
    if (!copy)
        map_put(&names->texts, key, copy = arena_text(&names->memory, text));
    return copy;
}

const struct source_location *code_names_location(struct code_names *names,
                                                  const struct source_location *location)
{
    struct source_location *copy = map_get(&names->copies, (uintptr_t)location);
    if (copy || !location)
        return copy;
    struct source_location own = *location;
    own.file = code_names_text(names, own.file);
    own.inlined = code_names_text(names, own.inlined);
    own.caller = code_names_location(names, own.caller);
    const uint64_t fields[] = {(uintptr_t)own.file, (uintptr_t)own.inlined, (uintptr_t)own.caller,
                               own.line, own.call_number == CALL_OF_OWN_PART};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    if (!(copy = map_get(&names->locations, key)))
        map_put(&names->locations, key, copy = arena_copy(&names->memory, &own, sizeof own));
    map_put(&names->copies, (uintptr_t)location, copy);
    return copy;
}

static const struct named_function *add_function(struct code_names *names, uint64_t key,
                                                 const char *name, uint32_t binary)
{
    struct named_function *function = arena_alloc(&names->memory, sizeof *function);
    vec_push(&names->functions, function);
    *function = (struct named_function){code_names_text(names, name), binary,
                                        (uint32_t)names->functions.count};
    map_put(&names->by_key, key, function);
    return function;
}

bool code_names_start(struct code_names *names, struct store *store, struct error *error)
{
    return binaries_of_store(store, &names->binaries, error);
}

bool code_names_take(struct code_names *names, struct store *store, uint32_t *function,
                     struct error *error)
{
    if (!*function)
        return true;
    const struct named_function *known = map_get(&names->by_key, *function);
    if (!known) {
        const struct function_row *row = store_function(store, *function, error);
        if (!row)
            return false;
        const struct known_binary *binary = binary_of_module(&names->binaries, row->module);
        if (!binary)
            return store_damaged(store, error, "module %" PRIu32 " is missing", row->module);
        known = add_function(names, *function, row->name, binary->row.id);
    }
    *function = known->number;
    return true;
}

uint32_t *code_names_add(struct code_names *total, const struct code_names *part,
                         bool by_name_alone)
{
    uint32_t *binaries = binaries_add(&total->binaries, &part->binaries);
    uint32_t *numbers = alloc_zeroed(part->functions.count + 1, sizeof *numbers);
    struct buffer text = {0};
    map_free(&total->copies);
    vec_each (item, &part->functions) {
        const struct named_function *function = *item;
        uint32_t binary = binaries[function->binary];
        const char *name =
            merged_function_name(function->name, &part->binaries.list.data[function->binary - 1],
                                 &total->binaries.list.data[binary - 1], &text);
        uint64_t key = text_key(name) + (by_name_alone ? 0 : binary);
        const struct named_function *known = map_get(&total->by_key, key);
        numbers[function->number] =
            (known ? known : add_function(total, key, name, binary))->number;
    }
    vec_free(&text);
    alloc_free(binaries);
    return numbers;
}

void code_names_release(struct code_names *names)
{
    binaries_release(&names->binaries);
    vec_free(&names->functions);
    map_free(&names->by_key);
    map_free(&names->texts);
    map_free(&names->locations);
    map_free(&names->copies);
    arena_free(&names->memory);
}
