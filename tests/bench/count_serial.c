/* Indexes a recording on two workers, and says how much of the CPU time only one thread can do:
 * reading the side-band records, planning, stitching, SQLite, and half of the final code pages. */
#include <stdio.h>
#include <time.h>

#include "indexer/pipeline/identity.h"
#include "indexer/pipeline/job.h"

static double cpu_seconds(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static bool go_on(void *context, const struct index_progress *progress)
{
    (void)context, (void)progress;
    return true;
}

static bool index_here(const struct index_options *options, struct error *error)
{
    struct output output;
    struct recording *recording = recording_open(options, error);
    bool ok = recording && output_lock(&output, options->output, true, error);
    if (ok) {
        for (uint32_t id = 1; id <= modules_count(recording->modules); id++)
            module_open(modules_get(recording->modules, id));
        output_clear(&output);
        struct job_order order = {options, recording, &output, .jobs = 2,
                                  .input_version = input_version(recording)};
        ok = plan_recording(recording, DECODER_AUTO, &order.plan, error) &&
             job_run(&order, &(struct index_observer){.progress = go_on},
                     &(struct index_progress){0}, error);
        vec_free(&order.plan.pieces);
        output_unlock(&output);
    }
    if (recording)
        recording_close(recording);
    return ok;
}

int main(int argc, char **argv)
{
    struct error error = {.message = "usage: count_serial INPUT STORE"};
    if (argc != 3 ||
        !index_here(&(struct index_options){.input = argv[1], .output = argv[2]}, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("{\"serial_seconds\": %f, \"seconds\": %f}\n", cpu_seconds(CLOCK_THREAD_CPUTIME_ID),
           cpu_seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
