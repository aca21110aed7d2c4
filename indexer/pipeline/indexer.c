#include "indexer/indexer.h"

#include <sched.h>

#include "indexer/pipeline/advice.h"
#include "indexer/pipeline/port_alignment.h"
#include "indexer/pipeline/supervisor.h"

enum { MAX_LISTED_BINARIES = 50 };

static void append_line(struct buffer *text, char *line)
{
    buffer_append(text, line, strlen(line));
    free(line);
}

/* Finds the binaries before decoding starts, so that nobody learns of a missing one at dawn. */
static void open_modules(const struct recording *recording, const struct index_observer *observer)
{
    struct buffer list = {0};
    size_t missing = 0, listed = 0, additions = 0;
    for (uint32_t id = 1; id <= modules_count(recording->modules); id++) {
        struct module *module = modules_get(recording->modules, id);
        if (module_open(module))
            continue;
        missing++;
        if (module->kernel_addition)
            additions++;
        else if (listed++ < MAX_LISTED_BINARIES)
            append_line(&list, text_format("  %s: %s\n", module->path,
                                           module->problem ? module->problem : "not found"));
    }
    if (additions)
        append_line(&list, text_format("  kernel modules and BPF programs: %zu\n", additions));
    if (listed > MAX_LISTED_BINARIES)
        append_line(&list, text_format("  and %zu more; the store's modules table has them all\n",
                                       listed - MAX_LISTED_BINARIES));
    if (missing && observer->notice) {
        char *text = text_format("%zu %s missing, and whatever ran there will be a gap:\n%.*s"
                                 "Supply the recording machine's files with --symfs DIR, or run "
                                 "`perf archive` there and "
                                 "pass the unpacked folder with --build-id-cache DIR.",
                                 missing, missing == 1 ? "binary is" : "binaries are",
                                 (int)list.count, list.data);
        observer->notice(observer->context, text);
        free(text);
    }
    vec_free(&list);
}

static void warn_of_other_protocols(const struct index_options *options,
                                    const struct recording *recording,
                                    const struct index_observer *observer)
{
    const struct trace_buffer *buffer = recording->buffers.data;
    if (buffer->protocol == PROTOCOL_ETM && options->decoder == DECODER_LIBIPT)
        observer_notify(observer, "--decoder libipt has no effect on a CoreSight trace");
    else if (buffer->protocol == PROTOCOL_PT && options->decoder == DECODER_OPENCSD)
        observer_notify(observer, "--decoder opencsd has no effect on Intel PT");
    else if (options->decoder == DECODER_LIBIPT &&
             (buffer->pt.no_branches || recording->filters.count))
        observer_notify(observer, "--decoder libipt has no effect on a trace with address filters "
                                  "or without branches");
    if (buffer->protocol == PROTOCOL_PT && options->etm_tpiu)
        observer_notify(observer, "--etm-tpiu has no effect on Intel PT");
}

static unsigned available_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
}

static bool index_opened(const struct index_options *options, struct recording *recording,
                         const struct index_observer *observer, struct index_progress *result,
                         struct error *error)
{
    struct output output;
    if (!output_lock(&output, options->output, options->force, error))
        return false;
    if (observer->notice)
        vec_each (warning, &recording->warnings)
            observer->notice(observer->context, *warning);
    warn_of_other_protocols(options, recording, observer);
    open_modules(recording, observer);
    struct job_order order = {.options = options,
                              .recording = recording,
                              .output = &output,
                              .jobs = options->jobs ? options->jobs : available_cores()};
    bool ok = align_port_captures(recording, error) &&
              plan_recording(recording, options->decoder, &order.plan, error) &&
              supervise_job(&order, observer, result, error);
    if (!ok && output_is_empty(&output))
        output_remove(&output);
    vec_free(&order.plan.pieces);
    output_unlock(&output);
    return ok;
}

bool index_recording(const struct index_options *options, const struct index_observer *observer,
                     struct index_progress *result, struct error *error)
{
    if (!output_check(options->output, options->input, options->force, error) ||
        !advise_on_options(options, observer, error))
        return false;
    struct recording *recording = recording_open(options, error);
    if (!recording)
        return false;
    bool ok = index_opened(options, recording, observer, result, error);
    recording_close(recording);
    return ok;
}
