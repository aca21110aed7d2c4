/* Indexes a recording on two workers, and gives the CPU time of what more workers cannot speed up:
 * the main thread's before and after the pieces, and meanwhile its own and the writing thread's. */
#include <glob.h>
#include <stdio.h>
#include <time.h>

#include "indexer/pipeline/identity.h"
#include "indexer/pipeline/job.h"
#include "store/write_queue.h"

static double cpu_seconds(clockid_t clock)
{
    struct timespec used;
    clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

struct line {
    char text[64];
};

static struct line first_line(const char *folder, const char *name)
{
    struct line line = {0};
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (file && !fgets(line.text, sizeof line.text, file))
        line.text[0] = 0;
    if (file)
        fclose(file);
    free(path);
    return line;
}

static double writing_seconds(void)
{
    double ns = 0;
    glob_t threads;
    glob("/proc/self/task/*", 0, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        if (!strcmp(first_line(threads.gl_pathv[i], "comm").text, WRITING_THREAD_NAME "\n"))
            ns = strtod(first_line(threads.gl_pathv[i], "schedstat").text, NULL);
    globfree(&threads);
    return ns / 1e9;
}

struct stages {
    double first_piece, stitching, writing;
};

static bool note_stages(void *context, const struct index_progress *progress)
{
    struct stages *stages = context;
    if (stages->first_piece == 0)
        stages->first_piece = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
    if (progress->bytes == progress->total_bytes) {
        stages->stitching = cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - stages->first_piece;
        stages->writing = writing_seconds();
    }
    return true;
}

static bool index_here(const struct index_options *options, struct stages *stages,
                       struct error *error)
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
             job_run(&order, &(struct index_observer){.context = stages, .progress = note_stages},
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
    struct stages stages = {0};
    if (argc != 3 || !index_here(&(struct index_options){.input = argv[1], .output = argv[2]},
                                 &stages, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("{\"ends\": %f, \"stitching\": %f, \"writing\": %f, \"seconds\": %f}\n",
           cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - stages.stitching, stages.stitching,
           stages.writing, cpu_seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
