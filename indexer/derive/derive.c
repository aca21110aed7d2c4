#include "indexer/derive/derive.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/derive/rebuild.h"
#include "indexer/derive/slice.h"
#include "indexer/pipeline/advice.h"
#include "indexer/pipeline/embed.h"
#include "indexer/pipeline/output.h"
#include "store/digests.h"
#include "store/making/checkpoint.h"
#include "store/notes.h"

static bool adds_symbols(const struct search_paths *search)
{
    return search->symfs || search->caches || search->debug_dirs || search->switch_functions ||
           search->files || search->debuginfod;
}

/* New digests must not vouch for damage. A slice checks its chunks, pages and frames as it reads.
 */
static bool check_source(struct store *source, bool whole, struct error *error)
{
    return source->finished ? check_copied_tables(source, whole, error)
                            : fail(error, "%s is partial; finish it first", source->database.path);
}

static bool check_given_files(const struct search_paths *search, struct error *error)
{
    for (const char *const *path = search->files; path && *path; path++) {
        const char *problem = elf_file_problem(*path);
        if (problem)
            return fail(error, "--elf %s: %s", *path, problem);
    }
    return true;
}

static void plan_work(struct derivation *derivation, const struct range *range)
{
    struct stat file = {0};
    uint64_t all = 0;
    stat(derivation->source->database.path, &file);
    vec_each (thread, &derivation->source->threads)
        all += thread->instructions;
    derivation->work = range ? 0 : all;
    for (size_t i = 0; range && i < range->count; i++)
        derivation->work += range->data[i].end - range->data[i].first;
    derivation->bytes = (uint64_t)((double)file.st_size * (double)MIN_OF(derivation->work, all) /
                                   (double)MAX_OF(all, 1));
    if (range && adds_symbols(&derivation->options->search))
        derivation->work *= 2;
}

/* What the recording says of itself stays, and each step since adds a line to derived_from. */
static bool write_origin(struct derivation *derivation, bool sliced)
{
    const struct index_options *options = derivation->options;
    const char *earlier = store_meta_text(derivation->source, "derived_from");
    char *lines =
        text_format("%s%s%s by tracedb " TRACEDB_VERSION "%s%s%s%s", earlier ? earlier : "",
                    earlier ? "\n" : "", options->input, sliced ? ", sliced" : "",
                    adds_symbols(&options->search) ? ", calls rebuilt" : "",
                    options->no_code ? ", code left out" : "",
                    options->search.no_lines ? ", lines left out" : "");
    struct row_copy copy = derivation_copy(derivation);
    bool ok = copy_meta(&copy);
    write_meta_text(derivation->writer, "derived_from", lines);
    free(lines);
    if (sliced)
        write_meta_number(derivation->writer, "is_slice", true);
    if (store_lacks_statements(derivation->source))
        write_meta_number(derivation->writer, "lacks_statements", true);
    if (options->no_code)
        write_meta_number(derivation->writer, "has_code", false);
    return ok;
}

/* The slice goes to a temporary database first, so that the rebuilding costs as little. */
static bool rebuild_slice(struct derivation *derivation, const struct range *range)
{
    struct writer writer = {.clock = derivation->writer->clock};
    struct index_options with_everything = {.input = derivation->options->input,
                                            .jobs = derivation->options->jobs};
    struct derivation cutting = *derivation;
    cutting.writer = &writer;
    cutting.options = &with_everything;
    struct store *slice = NULL;
    bool ok = writer_connect_temporary(&writer, derivation->error);
    if (ok)
        write_schema(&writer);
    ok = ok && write_origin(&cutting, true) && write_slice(&cutting, range) &&
         (slice = store_borrow(writer.database.connection, "main", derivation->error));
    if (ok) {
        struct derivation rebuilding = *derivation;
        rebuilding.source = slice;
        rebuilding.done = cutting.done;
        ok = write_rebuilt(&rebuilding);
    }
    store_close(slice);
    writer_disconnect(&writer);
    return ok;
}

static bool write_store(struct derivation *derivation, const struct range *range)
{
    write_schema(derivation->writer);
    if (!write_origin(derivation, range))
        return false;
    bool ok = adds_symbols(&derivation->options->search)
                  ? (range ? rebuild_slice(derivation, range) : write_rebuilt(derivation))
                  : (range ? write_slice(derivation, range) : write_copy_of_store(derivation));
    struct notes notes = {0};
    ok = ok && store_notes(derivation->source, NULL, &notes, derivation->error);
    for (size_t i = 0; ok && i < notes.count; i++)
        ok = write_note_author(&derivation->writer->database, &notes.data[i], derivation->error);
    return ok;
}

/* Whether the partial file has the checkpoint of a run that indexes a recording. */
static bool holds_other_work(const struct output *output)
{
    struct writer writer = {0};
    struct error ignored;
    struct job_marks marks = {0};
    bool found = !output_is_empty(output) && output_connect(output, &writer, &ignored) &&
                 read_job_marks(&writer.database, &marks, &ignored) && marks.key != UNKNOWN;
    free(marks.input_hash);
    writer_disconnect(&writer);
    return found;
}

bool index_store(struct store *source, const struct range *range,
                 const struct index_options *options, const struct index_observer *observer,
                 struct index_progress *result, struct error *error)
{
    struct output output;
    if (!output_check(options->output, options->input, options->force, error) ||
        !check_source(source, !range, error) || !check_given_files(&options->search, error) ||
        !advise_on_options(options, observer, error) ||
        !output_lock(&output, options->output, options->force, error))
        return false;
    if (!options->force && holds_other_work(&output)) {
        error_set(error, ERROR_FAILED, "%s holds unfinished work; replace it with --force",
                  output.partial);
        output_unlock(&output);
        return false;
    }
    struct writer writer = {.clock = source->clock};
    struct derivation derivation = {source, &writer, options, observer, .error = error};
    plan_work(&derivation, range);
    output_clear(&output);
    bool ok = output_connect(&output, &writer, error) && write_store(&derivation, range);
    if (ok) {
        embed_sources(&writer, source, options, observer);
        write_finished(&writer);
    }
    ok = ok && output_totals(&writer, result, error) &&
         output_publish(&output, &writer, observer, error);
    writer_disconnect(&writer);
    output_remove(&output);
    output_unlock(&output);
    return ok;
}
