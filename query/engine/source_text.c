#include "query/engine/source_text.h"

#include "store/sources.h"

/* Once so much is held, further files count as absent: a store can name one file in many ways. */
enum { MAX_HELD_BYTES = 1 << 29 };

struct source_file {
    const char *text; /* with each line terminated */
    uint32_t *starts;
    size_t count;
};

bool source_text_open(struct source_text *source, struct store *store, const char *folder,
                      struct error *error)
{
    *source = (struct source_text){.store = store};
    if (store_base(store)->confined && !(folder = store_base(store)->confined_source))
        return true;
    source->has_folder = source_folder_find(folder ? folder : ".", &source->folder, error);
    return source->has_folder || !folder;
}

static void split_lines(struct source_file *file, struct bytes contents, struct arena *memory)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (bytes_left(&contents) >= 3 && !memcmp(contents.at, byte_order_mark, 3))
        bytes_take(&contents, 3);
    size_t size = bytes_left(&contents), most = 1;
    char *text = memcpy(arena_alloc(memory, size + 1), contents.at, size);
    for (size_t i = 0; i < size; i++)
        most += text[i] == '\n';
    file->text = text;
    file->starts = arena_alloc(memory, most * sizeof *file->starts);
    for (size_t start = 0, end; start < size; start = end + 1) {
        for (end = start; end < size && text[end] != '\n'; end++)
            if (!text[end])
                text[end] = ' ';
        text[end > start && text[end - 1] == '\r' ? end - 1 : end] = '\0';
        file->starts[file->count++] = (uint32_t)start;
    }
}

static const struct source_file *load(struct source_text *source, const char *path,
                                      struct error *error)
{
    struct source_file *file = arena_alloc(&source->memory, sizeof *file);
    if (source->memory.total > MAX_HELD_BYTES)
        return file;
    struct buffer contents = {0};
    int found = store_source(source->store, path, &contents, error);
    if (found > 0 ||
        (!found && source->has_folder && source_folder_read(&source->folder, path, &contents)))
        split_lines(file, bytes_of(contents.data, contents.count), &source->memory);
    vec_free(&contents);
    return found < 0 ? NULL : file;
}

bool source_text_line(struct source_text *source, const char *path, uint64_t line,
                      const char **text, struct error *error)
{
    *text = NULL;
    if (!path)
        return true;
    uint64_t key = text_key(path);
    const struct source_file *file = map_get(&source->files, key);
    if (!file) {
        if (!(file = load(source, path, error)))
            return false;
        map_put(&source->files, key, (void *)file);
    }
    if (line - 1 < file->count)
        *text = file->text + file->starts[line - 1];
    return true;
}

void source_text_release(struct source_text *source)
{
    map_free(&source->files);
    arena_free(&source->memory);
}
