#include "query/analysis/diff/binaries.h"

#include "query/analysis/diff/keys.h"
#include "query/engine/modules.h"
#include "query/engine/text.h"

bool binaries_of_store(struct store *store, struct binaries *binaries, struct error *error)
{
    struct module_list rows = {0};
    struct buffer text = {0};
    bool ok = store_list_modules(store_base(store), &binaries->memory, &rows, error);
    for (size_t i = 0; ok && i < rows.count; i++) {
        const struct module_row *row = &rows.data[i];
        uint64_t build = module_label(row, BY_BUILD_ID, &text);
        vec_push(&binaries->list,
                 (struct known_binary){*row, build ? build : text_key(row->path), false, row->id});
        vec_last(&binaries->list)->row.id = (uint32_t)i + 1;
    }
    vec_free(&text);
    vec_free(&rows);
    return ok;
}

static int compare_modules(const void *left, const void *right)
{
    const struct known_binary *a = left, *b = right;
    return ORDER_OF(a->module, b->module);
}

const struct known_binary *binary_of_module(const struct binaries *binaries, uint32_t module)
{
    struct known_binary wanted = {.module = module};
    return binaries->list.count ? bsearch(&wanted, binaries->list.data, binaries->list.count,
                                          sizeof wanted, compare_modules)
                                : NULL;
}

/* 0 if there is none. */
static uint64_t label_of(const struct known_binary *binary, enum evidence evidence,
                         struct buffer *text)
{
    bool is_too_weak = evidence > BY_FILE_NAME && module_is_program(binary->row.path);
    uint64_t label = is_too_weak ? 0 : module_label(&binary->row, evidence, text);
    return label ? label + evidence : 0;
}

static uint32_t find(const struct binaries *total, const struct known_binary *binary,
                     enum evidence evidence, struct buffer *text)
{
    const uint32_t *number = map_get(&total->by_label, label_of(binary, evidence, text));
    return number ? *number : 0;
}

/* Returns its number, which is a new one unless it has one or shares a file name with another. */
static uint32_t enter(struct binaries *total, const struct known_binary *binary, uint32_t number,
                      struct buffer *text)
{
    for (enum evidence evidence = 0; !number && evidence <= BY_FILE_NAME; evidence++)
        number = find(total, binary, evidence, text);
    if (!number) {
        vec_push(&total->list, *binary);
        struct module_row *row = &vec_last(&total->list)->row;
        row->id = number = (uint32_t)total->list.count;
        row->path = arena_text(&total->memory, row->path);
        row->build_id = arena_text(&total->memory, row->build_id);
        row->status = arena_text(&total->memory, row->status);
    }
    struct known_binary *known = &total->list.data[number - 1];
    known->has_other_builds |= known->build != binary->build;
    for (enum evidence evidence = 0; evidence < BY_BEING_A_PROGRAM; evidence++) {
        uint64_t label = label_of(binary, evidence, text);
        if (label && !map_get(&total->by_label, label))
            map_put(&total->by_label, label, arena_copy(&total->memory, &number, sizeof number));
    }
    return number;
}

uint32_t *binaries_add(struct binaries *total, const struct binaries *part)
{
    uint32_t *numbers = alloc_zeroed(part->list.count + 1, sizeof *numbers);
    /* Two libraries of one run are not versions of each other, however alike their names. */
    bool *is_taken = alloc_zeroed(total->list.count + 1, sizeof *is_taken);
    struct buffer text = {0};
    for (enum evidence evidence = 0; evidence < BY_BEING_A_PROGRAM; evidence++)
        vec_each (binary, &part->list) {
            uint32_t number = numbers[binary->row.id] ? 0 : find(total, binary, evidence, &text);
            if (number && (evidence <= BY_FILE_NAME || !is_taken[number])) {
                numbers[binary->row.id] = number;
                is_taken[number] = true;
            }
        }
    vec_each (binary, &part->list)
        numbers[binary->row.id] = enter(total, binary, numbers[binary->row.id], &text);
    alloc_free(is_taken);
    vec_free(&text);
    return numbers;
}

void binaries_release(struct binaries *binaries)
{
    vec_free(&binaries->list);
    map_free(&binaries->by_label);
    arena_free(&binaries->memory);
}

const char *merged_function_name(const char *name, const struct known_binary *own,
                                 const struct known_binary *known, struct buffer *out)
{
    if (function_has_name(name)) {
        const char *plain = name_without_suffixes(name, out);
        if (!strstr(name + strlen(plain), ".part."))
            return plain;
        append_text(out, ".part");
        return buffer_string(out);
    }
    if (!own || own->build == known->build)
        return name;
    out->count = 0;
    if (*own->row.build_id)
        append_format(out, "%s@%.12s", name, own->row.build_id);
    else
        append_format(out, "%s@%s", name, own->row.path);
    return buffer_string(out);
}
