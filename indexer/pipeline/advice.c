#include "indexer/pipeline/advice.h"

#include <errno.h>
#include <sys/stat.h>

#include "indexer/image/debuginfod.h"
#include "indexer/image/demangle.h"
#include "indexer/image/roles.h"
#include "store/making/written.h"
#include "store/unnamed.h"

struct folder_option {
    const char *name;
    const char *const *folders;
};

/* NULL if it is one. */
static const char *folder_problem(const char *path)
{
    struct stat status;
    return stat(path, &status) ? strerror(errno) : S_ISDIR(status.st_mode) ? NULL : "not a folder";
}

static void each_folder(const struct search_paths *search, const void *context,
                        void (*visit)(const void *context, const char *option, const char *folder))
{
    const struct folder_option options[] = {{"--symfs", (const char *[]){search->symfs, NULL}},
                                            {"--build-id-cache", search->caches},
                                            {"--debug-dir", search->debug_dirs}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        for (const char *const *folder = options[i].folders; folder && *folder; folder++)
            visit(context, options[i].name, *folder);
}

static void warn_if_absent(const void *observer, const char *option, const char *folder)
{
    const char *problem = folder_problem(folder);
    if (problem)
        observer_notify(observer, "%s %s has no effect: %s", option, folder, problem);
}

bool advise_on_options(const struct index_options *options, const struct index_observer *observer,
                       struct error *error)
{
    each_folder(&options->search, observer, warn_if_absent);
    if (!options->search.debuginfod)
        return true;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers)
        observer_notify(observer, "--debuginfod has no effect: DEBUGINFOD_URLS names no server");
    return debuginfod_load(error);
}

struct review {
    const struct modules *modules;
    const struct index_observer *observer;
    struct database *database;
    vec(const char *) files; /* that code or names were taken from */
};

static void list_files(struct review *review)
{
    for (uint32_t id = 1; id <= modules_count(review->modules); id++) {
        struct module_files files = module_files(modules_get(review->modules, id));
        if (files.code)
            vec_push(&review->files, files.code);
        if (files.debug)
            vec_push(&review->files, files.debug);
    }
}

static bool was_used(const struct review *review, const char *place)
{
    size_t length = strlen(place);
    vec_each (file, &review->files)
        if (!strncmp(*file, place, length) && strchr("/", (*file)[length]))
            return true;
    return false;
}

static void warn_if_unused(const void *context, const char *option, const char *folder)
{
    const struct review *review = context;
    if (!folder_problem(folder) && !was_used(review, folder))
        observer_notify(review->observer, "%s %s had no effect: no file was taken from there",
                        option, folder);
}

/* What the user typed may go on with a colon and a number. */
static void warn_of_idle_files(const struct review *review, const char *const *typed)
{
    struct id_list ids = {0};
    struct error ignored;
    if (typed && *typed)
        written_modules_with_functions(review->database, &ids, &ignored);
    for (; typed && *typed; typed++) {
        bool used = false;
        vec_each (id, &ids) {
            const struct module *module = modules_get(review->modules, (uint32_t)*id);
            struct module_files files = module ? module_files(module) : (struct module_files){0};
            for (const char *const *file = (const char *[]){files.code, files.debug, NULL}; *file;
                 file++)
                used |=
                    !strncmp(*typed, *file, strlen(*file)) && strchr(":", (*typed)[strlen(*file)]);
        }
        if (!used)
            observer_notify(review->observer, "--elf %s had no effect: none of its code ran",
                            *typed);
    }
    vec_free(&ids);
}

struct switch_search {
    char *pattern;
    bool found;
};

static void try_name(void *context, const char *name)
{
    struct switch_search *search = context;
    search->found =
        search->found || names_switch_function((const char *[]){search->pattern, NULL}, name);
}

static void warn_of_idle_switches(const struct review *review, const char *const *patterns)
{
    struct error ignored;
    for (; patterns && *patterns; patterns++) {
        struct switch_search search = {demangle(*patterns), false};
        written_names(review->database, try_name, &search, &ignored);
        written_aliases(review->database, try_name, &search, &ignored);
        free(search.pattern);
        if (!search.found)
            observer_notify(review->observer,
                            "--switch-function %s had no effect: no such function ran", *patterns);
    }
}

static void warn_of_unnamed_code(const struct review *review)
{
    struct unnamed_modules unnamed = unnamed_modules_read(review->database);
    struct buffer text = {0};
    vec_each (item, &unnamed) {
        const struct module *module = modules_get(review->modules, item->id);
        const char *refusal = module ? module_files(module).refusal : NULL;
        char *line = text_format("\n  %s (%u%% of the instructions)%s%s", item->path, item->percent,
                                 refusal ? ": " : "", refusal ? refusal : "");
        buffer_append(&text, line, strlen(line));
        free(line);
    }
    if (unnamed.count)
        observer_notify(review->observer,
                        "functions are named by their offsets where symbols are "
                        "missing:%.*s\n" HOW_TO_ADD_SYMBOLS,
                        (int)text.count, text.data);
    vec_free(&text);
    unnamed_modules_free(&unnamed);
}

void advise_on_store(const struct index_options *options, const struct modules *modules,
                     struct database *database, const struct index_observer *observer)
{
    const struct search_paths *search = &options->search;
    struct review review = {modules, observer, database, {0}};
    if (search->symfs || search->caches || search->debug_dirs)
        list_files(&review);
    each_folder(search, &review, warn_if_unused);
    warn_of_idle_files(&review, search->files);
    warn_of_idle_switches(&review, search->switch_functions);
    warn_of_unnamed_code(&review);
    vec_free(&review.files);
}
