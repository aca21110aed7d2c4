/* Tells what kind of recording an input is, and hands it to that kind's reader. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/input/input.h"

enum { HEAD_BYTES = 1 << 16 };

static const char unpack[] = "unpack it first";

/* What people pass by mistake. */
static const struct {
    size_t offset;
    const char *magic, *what, *advice;
} other_files[] = {
    {0, "2ELIFREP", "a byte-swapped perf.data file, from a big-endian machine",
     "that is not supported"},
    {0, "PERFFILE", "a version 1 perf.data file", "that format cannot hold an instruction trace"},
    {0, "\177ELF", "an ELF file", "record it first, with: perf record -e intel_pt//u PROGRAM"},
    {0, "SQLite format 3", "an SQLite database", "a store must be named by its own path"},
    {0, "\x1f\x8b", "compressed with gzip", unpack},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd", unpack},
    {0, "\3757zXZ", "compressed with xz", unpack},
    {0, "BZh", "compressed with bzip2",
     "if it is a perf archive, unpack it beside perf.data and index that"},
    {0, "PK\3\4", "a zip archive", unpack},
    {257, "ustar", "a tar archive", unpack},
};

static bool has_magic(const char *head, size_t size, size_t offset, const char *magic)
{
    return size >= offset + strlen(magic) && !memcmp(head + offset, magic, strlen(magic));
}

/* NULL if the text is neither kind of description. */
static input_reader *description_reader(const char *text)
{
    if (!strncmp(text, "\xef\xbb\xbf", 3))
        text += 3;
    while (isspace((unsigned char)*text))
        text++;
    if (*text == '{' || strcasestr(text, "\"intel-pt\""))
        return lldb_open;
    return strcasestr(text, "snapshot") && strchr(text, '[') ? snapshot_open : NULL;
}

static bool refuse(const char *path, const char *head, size_t size, struct error *error)
{
    if (!size)
        return fail(error, "%s: the file is empty", path);
    if (size < 8 && !memcmp(head, "PERFILE2", size))
        return fail(error, "%s: the file is cut short inside its header", path);
    for (size_t i = 0; i < COUNT_OF(other_files); i++)
        if (has_magic(head, size, other_files[i].offset, other_files[i].magic))
            return fail(error, "%s: this is %s; %s", path, other_files[i].what,
                        other_files[i].advice);
    if (memmem(head, size, PT_SYNC_PACKET, sizeof PT_SYNC_PACKET - 1))
        return fail(error, "%s: this looks like a bare Intel PT buffer; index it with --raw-pt",
                    path);
    if (has_magic(head, size, 0, "\xff\xfe") || has_magic(head, size, 0, "\xfe\xff"))
        return fail(error, "%s: the text is UTF-16; save it as UTF-8", path);
    return fail(error,
                "%s: not a recording; expected perf.data, an LLDB trace bundle or an Arm "
                "snapshot (a bare buffer needs --raw-pt or --raw-etm)",
                path);
}

static bool choose_reader(const struct source *source, input_reader **reader, struct error *error)
{
    size_t size = (size_t)MIN_OF(source->size, HEAD_BYTES);
    char *head = alloc_zeroed(size + 1, 1);
    bool ok = source_read(source, 0, head, size, error);
    *reader = has_magic(head, size, 0, "PERFILE2") ? perf_open
              : strlen(head) == size               ? description_reader(head)
                                                   : NULL;
    if (ok && !*reader)
        refuse(source->path, head, size, error);
    free(head);
    return ok && *reader;
}

/* The files that can stand for a folder, in order of preference; any other JSON file comes last. */
static const char *const main_files[] = {"snapshot.ini", "trace.json", "data", "perf.data"};

enum { OTHER_JSON = COUNT_OF(main_files), UNRELATED };

static size_t preference(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(main_files); i++)
        if (!strcasecmp(name, main_files[i]))
            return i;
    const char *dot = strrchr(name, '.');
    return dot && name[0] != '.' && !strcasecmp(dot, ".json") ? OTHER_JSON : UNRELATED;
}

static int is_related(const struct dirent *entry)
{
    /* perf.data is a folder after --kcore, but a folder called data is something else. */
    return preference(entry->d_name) != UNRELATED &&
           (entry->d_type != DT_DIR || !strcmp(entry->d_name, "perf.data"));
}

static int compare_entries(const struct dirent **a, const struct dirent **b)
{
    size_t first = preference((*a)->d_name), second = preference((*b)->d_name);
    return first != second ? ORDER_OF(first, second) : strcmp((*a)->d_name, (*b)->d_name);
}

/* The path of the file that describes a folder's recording; the caller frees. */
static char *find_in_folder(const char *folder, struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_related, compare_entries);
    char *path = NULL;
    if (count < 0)
        error_set(error, ERROR_FAILED, "%s: %s", folder, strerror(errno));
    else if (!count)
        error_set(error, ERROR_FAILED,
                  "%s: not a recording; the folder has no snapshot.ini (Arm), "
                  "trace.json (LLDB), data (perf --kcore) or perf.data",
                  folder);
    else if (count > 1 && preference(entries[0]->d_name) == preference(entries[1]->d_name))
        error_set(error, ERROR_FAILED,
                  "%s: holds both %s and %s; name the file that describes the trace", folder,
                  entries[0]->d_name, entries[1]->d_name);
    else
        path = text_format("%s%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                           entries[0]->d_name, entries[0]->d_type == DT_DIR ? "/data" : "");
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return path;
}

static bool open_input(struct recording *recording, const struct index_options *options,
                       struct source *source, struct error *error)
{
    struct stat status;
    if (options->kind != INPUT_BY_CONTENT || stat(options->input, &status) ||
        !S_ISDIR(status.st_mode))
        return source_open_input(recording, options, source, error);
    char *path = find_in_folder(options->input, error);
    bool ok = path && source_open(recording, path, source, error);
    free(path);
    return ok;
}

static bool holds_trace(const struct recording *recording)
{
    vec_each (buffer, &recording->buffers)
        vec_each (stretch, &buffer->stretches)
            if (stretch->size || (stretch->loss && buffer->protocol == PROTOCOL_ETM))
                return true;
    return false;
}

static bool read_input(struct recording *recording, const struct index_options *options,
                       struct error *error)
{
    struct source source;
    input_reader *reader = options->kind == INPUT_RAW_PT ? raw_pt_open : raw_etm_open;
    if (!open_input(recording, options, &source, error) ||
        (options->kind == INPUT_BY_CONTENT && !choose_reader(&source, &reader, error)) ||
        !reader(recording, options, &source, error))
        return false;
    if (options->etm_tpiu && reader != raw_etm_open && reader != snapshot_open)
        return fail_usage(error, "--etm-tpiu goes only with --raw-etm or an Arm snapshot");
    return holds_trace(recording) ||
           fail(error, "%s: holds no trace: its buffers are empty", source.path);
}

struct recording *recording_open(const struct index_options *options, struct error *error)
{
    struct recording *recording = alloc_zeroed(1, sizeof *recording);
    recording->modules = modules_create(&options->search);
    recording->spaces = spaces_create();
    if (!read_input(recording, options, error)) {
        recording_close(recording);
        return NULL;
    }
    recording_sort_threads(recording);
    spaces_seal(recording->spaces);
    return recording;
}
