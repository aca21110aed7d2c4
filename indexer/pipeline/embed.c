#include "indexer/pipeline/embed.h"

#include "store/source_folder.h"

struct origins {
    const struct source_folder *folder;
    struct store *earlier;
};

static int read_source(void *context, const char *file, struct buffer *text, struct error *error)
{
    const struct origins *origins = context;
    if (origins->folder && source_folder_read(origins->folder, file, text))
        return 1;
    return origins->earlier ? store_source(origins->earlier, file, text, error) : 0;
}

void embed_sources(struct writer *writer, struct store *earlier,
                   const struct index_options *options, const struct index_observer *observer)
{
    struct source_folder folder;
    const char *given = options->embed_source;
    /* Whoever withholds the machine code does not mean to pass on its source. */
    struct origins origins = {given ? &folder : NULL, options->no_code ? NULL : earlier};
    if (writer->failed || (!origins.folder && !origins.earlier))
        return;
    writer->failed = given && !source_folder_find(given, &folder, &writer->error);
    size_t count = write_sources(writer, read_source, &origins);
    if (given && !writer->failed && !count)
        observer_notify(
            observer, "--embed-source: no code that ran is known to come from a file in %s", given);
}
