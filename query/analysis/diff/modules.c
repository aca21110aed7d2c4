/* Modules are paired in rounds, from the surest evidence to the weakest. Each round gives a label
 * to those that are left, and pairs all that share a label which both runs have. */
#include "query/analysis/diff/modules.h"

#include <ctype.h>

#include "query/engine/modules.h"
#include "query/engine/text.h"

/* Rust ends the name of a library with a hash of so many digits. */
enum { HASH_DIGITS = 16 };

/* Those with one label, of each run the first. */
struct group {
    struct paired_module *first[RUNS];
    uint32_t number;
};

static void append_letters(struct buffer *label, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (strspn(name + i, "0123456789abcdef") >= HASH_DIGITS)
            i += HASH_DIGITS - 1;
        else if (isalpha((uint8_t)name[i]))
            vec_push(label, (uint8_t)name[i]);
}

uint64_t module_label(const struct module_row *module, enum evidence evidence, struct buffer *label)
{
    const char *name = path_base(module->path), *ending = strstr(name, ".so");
    size_t length = ending ? (size_t)(ending - name) : strlen(name);
    label->count = 0;
    switch (evidence) {
    case BY_BUILD_ID:
        append_text(label, module->build_id);
        while (label->count && *vec_last(label) == '0') /* as in same_build_id() */
            label->count--;
        break;
    case BY_PATH:
        return text_key(module->path);
    case BY_FILE_NAME:
        return text_key(name);
    case BY_LIBRARY_NAME:
        buffer_append(label, name, ending ? length : 0);
        break;
    case BY_LETTERS:
        append_letters(label, name, length);
        break;
    default:
        return module_is_program(module->path);
    }
    return label->count ? text_key(buffer_string(label)) : 0;
}

/* Returns 1 if the runs have blocks at the same offsets of the modules and all those agree, else 0,
 * or -1. */
static int have_same_blocks(struct store *const stores[RUNS], const struct id_list pages[RUNS],
                            const struct group *group, struct error *error)
{
    uint32_t old_id = group->first[RUN_OLD]->row.id, new_id = group->first[RUN_NEW]->row.id;
    int same = 0;
    vec_each (id, &pages[RUN_OLD]) {
        if (*id >> 32 != old_id)
            continue;
        uint64_t wanted = (uint64_t)new_id << 32 | (uint32_t)*id;
        bool in_both = false;
        vec_each (other, &pages[RUN_NEW])
            in_both |= *other == wanted;
        if (!in_both)
            continue;
        const struct page *old = store_page(stores[RUN_OLD], *id, error);
        const struct page *new = old ? store_page(stores[RUN_NEW], wanted, error) : NULL;
        if (!new)
            return -1;
        for (size_t i = 0, j = 0; i < old->count && j < new->count;) {
            const struct block *a = &old->blocks[i], *b = &new->blocks[j];
            i += a->offset <= b->offset;
            j += b->offset <= a->offset;
            if (a->offset != b->offset || a->flow == FLOW_NEXT || b->flow == FLOW_NEXT)
                continue; /* where a block without a branch ends depends on the symbols */
            if (a->size != b->size || a->count != b->count || a->displacement != b->displacement)
                return 0;
            same = 1;
        }
    }
    return same;
}

struct pairing {
    struct store *const *stores;
    struct module_pairs *pairs;
    struct id_list pages[RUNS]; /* listed when they are first needed */
};

/* Without a build ID, the code that ran has to tell. */
static bool compare_code(struct pairing *pairing, const struct group *group, struct error *error)
{
    struct paired_module *old = group->first[RUN_OLD], *new = group->first[RUN_NEW];
    if (*old->row.build_id && *new->row.build_id)
        return true;
    for (enum run run = 0; run < RUNS; run++)
        if (!pairing->pages[run].count &&
            !store_list_pages(pairing->stores[run], NULL, &pairing->pages[run], error))
            return false;
    int same = have_same_blocks(pairing->stores, pairing->pages, group, error);
    if (same > 0) {
        new->build = old->build = ++pairing->pairs->builds;
        new->same_build = old->same_build = true;
    }
    return same >= 0;
}

static bool pair_by(struct pairing *pairing, enum evidence evidence, struct error *error)
{
    struct module_pairs *pairs = pairing->pairs;
    struct map groups = {0};
    struct buffer text = {0};
    for (enum run run = 0; run < RUNS; run++)
        vec_each (module, &pairs->of[run]) {
            uint64_t label = module->in_both ? 0 : module_label(&module->row, evidence, &text);
            struct group *group = map_get(&groups, label);
            if (label && !group)
                map_put(&groups, label, group = alloc_zeroed(1, sizeof *group));
            if (group && !group->first[run])
                group->first[run] = module;
        }
    bool ok = true;
    for (enum run run = 0; run < RUNS; run++)
        vec_each (module, &pairs->of[run]) {
            struct group *group =
                module->in_both ? NULL
                                : map_get(&groups, module_label(&module->row, evidence, &text));
            if (!group || !group->first[RUN_OLD] || !group->first[RUN_NEW])
                continue;
            if (!group->number) {
                group->number = ++pairs->binaries;
                ok = ok && compare_code(pairing, group, error);
            }
            module->binary = group->number;
            module->path = run == RUN_OLD ? group->first[RUN_NEW]->row.path : module->path;
            module->in_both = true;
            if (evidence == BY_BUILD_ID) { /* the first round, so the two numbers keep in step */
                pairs->builds = pairs->binaries;
                module->build = group->number;
                module->same_build = true;
            }
        }
    map_free_all(&groups);
    vec_free(&text);
    return ok;
}

static bool list_modules(struct store *store, struct module_pairs *pairs, enum run run,
                         struct error *error)
{
    struct module_list rows = {0};
    bool ok = store_list_modules(store, &pairs->texts, &rows, error);
    vec_each (row, &rows)
        vec_push(&pairs->of[run], (struct paired_module){*row, .path = row->path});
    vec_free(&rows);
    return ok;
}

bool modules_pair(struct store *const stores[RUNS], struct module_pairs *pairs, struct error *error)
{
    struct pairing pairing = {stores, .pairs = pairs};
    bool ok = list_modules(stores[RUN_OLD], pairs, RUN_OLD, error) &&
              list_modules(stores[RUN_NEW], pairs, RUN_NEW, error);
    for (enum evidence evidence = 0; ok && evidence < EVIDENCE_COUNT; evidence++)
        ok = pair_by(&pairing, evidence, error);
    for (enum run run = 0; run < RUNS; run++) {
        vec_each (module, &pairs->of[run]) {
            module->binary = module->binary ? module->binary : ++pairs->binaries;
            module->build = module->build ? module->build : ++pairs->builds;
        }
        vec_free(&pairing.pages[run]);
    }
    return ok;
}

void module_pairs_release(struct module_pairs *pairs)
{
    for (enum run run = 0; run < RUNS; run++)
        vec_free(&pairs->of[run]);
    arena_free(&pairs->texts);
}

static int compare_with_module(const void *id, const void *module)
{
    return ORDER_OF(*(const uint32_t *)id, ((const struct paired_module *)module)->row.id);
}

const struct paired_module *paired_module(const struct module_pairs *pairs, enum run run,
                                          uint32_t id)
{
    return pairs->of[run].count ? bsearch(&id, pairs->of[run].data, pairs->of[run].count,
                                          sizeof *pairs->of[run].data, compare_with_module)
                                : NULL;
}

static bool is_called(const char *path, const char *name, bool in_full)
{
    const char *file = path_base(path);
    size_t length = strlen(name);
    if (in_full)
        return !strcmp(path, name) || !strcmp(file, name);
    return !strncmp(file, name, length) && (file[length] == '.' || file[length] == '-');
}

bool modules_choose(const struct module_pairs *pairs, const char *name, bool *chosen,
                    struct error *error)
{
    bool found = false;
    for (int in_full = 1; in_full >= 0 && !found; in_full--)
        for (enum run run = 0; run < RUNS; run++)
            vec_each (module, &pairs->of[run])
                if (is_called(module->row.path, name, in_full))
                    found = chosen[module->binary] = true;
    return found ||
           fail(error, "neither run has a module called %s; `tracedb info` lists them", name);
}
