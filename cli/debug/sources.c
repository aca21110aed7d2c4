#include "cli/debug/sources.h"

#include <sys/stat.h>

#include "store/lists.h"
#include "store/sources.h"

static void add_file(void *context, const char *recorded)
{
    struct sources *sources = context;
    vec_push(&sources->files,
             (struct source_file_name){.recorded = arena_text(&sources->memory, recorded)});
}

bool sources_open(struct sources *sources, struct store *store, const char *folder, bool is_given,
                  struct error *error)
{
    *sources = (struct sources){store, .folder_is_given = is_given};
    sources->has_folder = source_folder_find(folder, &sources->folder, error);
    if ((is_given && !sources->has_folder) ||
        !store_each_source_file(store, add_file, sources, error))
        return false;
    vec_each (file, &sources->files)
        map_put(&sources->by_path, text_key(file->recorded), file);
    return true;
}

void sources_release(struct sources *sources)
{
    vec_free(&sources->files);
    map_free(&sources->by_path);
    arena_free(&sources->memory);
}

static bool find_local(const struct sources *sources, const char *recorded, char real[PATH_MAX])
{
    struct stat status;
    if (sources->folder_is_given && source_folder_locate(&sources->folder, recorded, real))
        return true;
    return (*recorded == '/' && realpath(recorded, real) && !stat(real, &status) &&
            S_ISREG(status.st_mode)) ||
           (sources->has_folder && source_folder_locate(&sources->folder, recorded, real));
}

static bool has_contents(const char *path, const struct buffer *expected)
{
    struct buffer text = {0};
    bool same = source_folder_read(&(struct source_folder){"/"}, path, &text) &&
                text.count == expected->count &&
                (!text.count || !memcmp(text.data, expected->data, text.count));
    vec_free(&text);
    return same;
}

static bool set_local(struct sources *sources, struct source_file_name *file, const char *real,
                      struct error *error)
{
    struct buffer text = {0};
    int found = store_source(sources->store, file->recorded, &text, error);
    file->local = real ? arena_text(&sources->memory, real) : NULL;
    file->is_embedded = found > 0;
    file->is_edited = found > 0 && real && !has_contents(real, &text);
    vec_free(&text);
    return (file->is_located = found >= 0);
}

static bool locate(struct sources *sources, struct source_file_name *file, struct error *error)
{
    char real[PATH_MAX];
    return file->is_located ||
           set_local(sources, file, find_local(sources, file->recorded, real) ? real : NULL, error);
}

bool source_cell(struct sources *sources, const char *recorded, struct arena *arena,
                 struct cell *cell, struct error *error)
{
    struct source_file_name *file =
        recorded ? map_get(&sources->by_path, text_key(recorded)) : NULL;
    *cell = cell_absent();
    if (!file)
        return true;
    if (!locate(sources, file, error))
        return false;
    bool is_local = file->local && !file->is_edited, by_reference = !is_local && file->is_embedded;
    const char *path = !is_local ? recorded : file->given ? file->given : file->local;
    /* Editors would open an empty file for a relative path, such as the C library's. */
    bool has_path = by_reference || *path == '/';
    *cell = cell_kept_object(
        arena,
        CELLS(keyed("name", cell_text(path_base(recorded))),
              keyed("path", only_if(has_path, cell_text(path))),
              keyed("sourceReference",
                    only_if(by_reference, cell_signed(file - sources->files.data + 1))),
              keyed("origin", only_if(!is_local, cell_text(by_reference ? "embedded in the store"
                                                                        : "not found"))),
              keyed("presentationHint",
                    only_if(!is_local && !by_reference, cell_text("deemphasize")))));
    return true;
}

struct source_file_name *source_by_reference(struct sources *sources, int64_t reference)
{
    return reference > 0 && (size_t)reference <= sources->files.count
               ? &sources->files.data[reference - 1]
               : NULL;
}

/* How many names two paths end with alike. */
static size_t common_end(const char *a, const char *b)
{
    size_t names = 0;
    for (size_t i = strlen(a), j = strlen(b);; i--, j--) {
        bool a_ends = !i || a[i - 1] == '/', b_ends = !j || b[j - 1] == '/';
        names += a_ends && b_ends;
        if (!i || !j || a[i - 1] != b[j - 1])
            return names;
    }
}

bool sources_match(struct sources *sources, const char *path, struct source_matches *matches,
                   struct error *error)
{
    char real[PATH_MAX];
    bool exists = realpath(path, real);
    size_t best = 1;
    vec_each (file, &sources->files) {
        size_t names =
            MAX_OF(common_end(path, file->recorded), exists ? common_end(real, file->recorded) : 0);
        if (names && !locate(sources, file, error))
            return false;
        if (!strcmp(path, file->recorded) ||
            (names && exists && file->local && !strcmp(real, file->local)))
            names = SIZE_MAX;
        /* The folder has another file for it, so this one only shares its name. */
        else if (names && file->local && sources->has_folder && exists &&
                 !strncmp(real, sources->folder.path, strlen(sources->folder.path)) &&
                 !strncmp(file->local, sources->folder.path, strlen(sources->folder.path)))
            names = 0;
        matches->count = names > best ? 0 : matches->count;
        best = MAX_OF(best, names);
        if (names == best)
            vec_push(matches, file);
    }
    if (!sources->files.count)
        return fail(
            error, "the store has no source lines; they come from debug information when indexing");
    if (!matches->count)
        return fail(error, "no code of this file ran in the trace");
    if (best != SIZE_MAX && matches->count > 1)
        return fail(error,
                    "this file could be %s or %s; set \"source\" to the folder of the checkout",
                    matches->data[0]->recorded, matches->data[1]->recorded);
    vec_each (match, matches) {
        struct source_file_name *file = *match;
        if (!exists || (file->given && !strcmp(file->given, path)))
            continue;
        file->given = arena_text(&sources->memory, path);
        if (!set_local(sources, file, real, error))
            return false;
    }
    return true;
}
