#include "cli/store_list.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "store/reader.h"

/* Takes the path over. */
static void add_file(struct store_list *list, struct map *seen, char *path)
{
    struct stat status;
    uint64_t key = stat(path, &status) ? text_key(path) : map_hash(status.st_dev) + status.st_ino;
    if (map_get(seen, key)) {
        free(path);
        return;
    }
    map_put(seen, key, path);
    vec_push(&list->paths, path);
}

/* A damaged store counts by its name. Unfinished and replaced ones would count a run twice. */
static bool belongs(const char *name, const char *path)
{
    return *name != '.' && fnmatch("*.partial", name, 0) != 0 &&
           fnmatch("*.with-notes*", name, 0) != 0 &&
           (fnmatch("*.tracedb", name, 0) == 0 || looks_like_store(path));
}

static bool add_folder(struct store_list *list, struct map *seen, const char *folder,
                       struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return fail(error, "%s: %s", folder, strerror(errno));
    bool found = false;
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                                 entries[i]->d_name);
        if (belongs(entries[i]->d_name, path)) {
            found = true;
            add_file(list, seen, path);
        } else {
            free(path);
        }
        free(entries[i]);
    }
    free(entries);
    return found ||
           fail(error, "the folder %s holds no store; make one with `tracedb index`", folder);
}

bool store_list_read(const char *const *operands, struct store_list *list, struct error *error)
{
    struct map seen = {0};
    bool ok = true;
    *list = (struct store_list){.is_many = operands[1]};
    for (struct stat status; ok && *operands; operands++) {
        if (stat(*operands, &status) == 0 && S_ISDIR(status.st_mode))
            ok = list->is_many = add_folder(list, &seen, *operands, error);
        else
            add_file(list, &seen, text_copy(*operands));
    }
    map_free(&seen);
    return ok;
}

void store_list_release(struct store_list *list)
{
    vec_each (path, &list->paths)
        free(*path);
    vec_free(&list->paths);
}
