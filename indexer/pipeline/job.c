#include "indexer/pipeline/job.h"

#include "indexer/pipeline/advice.h"
#include "store/base/seconds.h"
#include "store/write_queue.h"

/* A slow disk or a large state makes checkpoints rarer, so that they never take over. */
#define CHECKPOINT_SECONDS 2.0
#define WORK_PER_CHECKPOINT 10
#define REPORT_SECONDS 0.1

/* For tests, which need a checkpoint after every piece. */
static double checkpoint_seconds(void)
{
    const char *setting = getenv("TRACEDB_CHECKPOINT_SECONDS");
    return setting ? strtod(setting, NULL) : CHECKPOINT_SECONDS;
}

static bool report_progress(struct job *job)
{
    const struct totals *totals = &job->stitcher.totals;
    job->progress.bytes = totals->bytes;
    job->progress.total_bytes = job->order->plan.bytes;
    job->progress.instructions = totals->instructions;
    job->progress.threads = job->stitcher.threads.count;
    job->progress.errors = totals->errors;
    return job->observer->progress(job->observer->context, &job->progress);
}

/* What was read before and after a change would not belong together. */
static bool check_input(const struct job_order *order, struct error *error)
{
    return input_version(order->recording) == order->input_version ||
           fail(error, "%s changed while it was being indexed", order->options->input);
}

static bool commit_checkpoint(void *context, struct database *database, struct error *error)
{
    struct job *job = context;
    double start = seconds_now();
    if (!output_commit(database, true, error))
        return false;
    job->worth_keeping = true;
    job->commit_seconds = seconds_now() - start;
    return true;
}

/* Returns the time that it costs. Stitching need not wait for the disk, so the last commit's time
 * stands in for this one's. */
static double take_checkpoint(struct job *job)
{
    write_queue_drain(&job->writer);
    double start = seconds_now(), last_commit = job->writer.queue ? job->commit_seconds : 0;
    checkpoint_write(job);
    write_queue_call(&job->writer, commit_checkpoint, job);
    return seconds_now() - start + last_commit;
}

static bool decode_pieces(struct job *job, struct workers *workers, struct error *error)
{
    const struct plan *plan = &job->order->plan;
    double interval = checkpoint_seconds(), due = seconds_now() + interval, report_due = 0;
    while (job->merge.collected < plan->pieces.count) {
        bool crashed = plan->pieces.data[job->merge.collected].crashes;
        if (!merge_next_piece(&job->merge, workers, error))
            return false;
        double now = seconds_now();
        bool more = job->merge.collected < plan->pieces.count, go_on = true;
        if (!more || now >= MIN_OF(due, report_due)) {
            go_on = report_progress(job);
            report_due = now + REPORT_SECONDS;
        }
        if (more && (now >= due || crashed || !go_on)) {
            if (!check_input(job->order, error))
                return false;
            double took = take_checkpoint(job);
            due = now + (interval > 0 ? took + MAX_OF(interval, took * WORK_PER_CHECKPOINT) : 0);
        }
        if (!more || crashed || !go_on)
            write_queue_drain(&job->writer);
        if (!writer_check(&job->writer, error))
            return false;
        if (more && !go_on)
            return fail(error, "stopped at a checkpoint; the same command goes on from there");
    }
    return check_input(job->order, error);
}

static bool found_no_trace(const struct job *job)
{
    vec_each (planned, &job->order->plan.pieces)
        if (planned->crashes)
            return false;
    return job->order->plan.bytes && !job->stitcher.totals.decoded_bytes;
}

static bool decode(struct job *job, struct error *error)
{
    const struct job_order *order = job->order;
    job->progress.resumed_bytes = job->stitcher.totals.bytes;
    if (job->merge.collected) {
        char *text = text_format(
            "going on from the checkpoint in %s, at %.0f%%", order->output->partial,
            100.0 * (double)job->progress.resumed_bytes / (double)MAX_OF(order->plan.bytes, 1));
        job->observer->notice(job->observer->context, text);
        free(text);
    }
    struct workers *workers = workers_start(order->recording, job->blocks, &order->plan,
                                            job->merge.collected, order->jobs);
    if (order->jobs > 1)
        write_queue_start(&job->writer);
    bool ok = merge_reopen(&job->merge, workers, error) && decode_pieces(job, workers, error);
    workers_stop(workers);
    write_queue_stop(&job->writer);
    if (ok && found_no_trace(job)) {
        job->worth_keeping = false;
        return fail(error, "%s holds no trace that can be decoded: it has no sync point",
                    order->options->input);
    }
    if (!ok)
        return false;
    char *diagnosis = diagnose(job);
    if (diagnosis && job->observer->notice)
        job->observer->notice(job->observer->context, diagnosis);
    free(diagnosis);
    checkpoint_finish(job);
    advise_on_store(order->options, order->recording->modules, &job->writer.database,
                    job->observer);
    return true;
}

bool job_run(const struct job_order *order, const struct index_observer *observer,
             struct index_progress *result, struct error *error)
{
    struct job job = {.order = order,
                      .observer = observer,
                      .writer.clock = order->recording->clock,
                      .blocks = blocks_create()};
    job.stitcher = (struct stitcher){
        .recording = order->recording, .writer = &job.writer, .summary.writer = &job.writer};
    job.merge = (struct merge){.plan = &order->plan, .stitcher = &job.stitcher};
    input_hash_start(&job.hash, order->recording, "");

    bool ok = checkpoint_open(&job, error) && (job.finished || decode(&job, error)) &&
              output_publish(order->output, &job.writer, observer, error);
    *result = job.progress;
    input_hash_stop(&job.hash);
    writer_disconnect(&job.writer);
    if (ok || !job.worth_keeping)
        output_remove(order->output);
    merge_release(&job.merge);
    stitcher_release(&job.stitcher);
    blocks_destroy(job.blocks);
    return ok;
}
