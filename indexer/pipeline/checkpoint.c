/* A checkpoint is one transaction: the rows so far, and in a table of its own the state of the
 * stitcher and the merge. It changes nothing that the finished store depends on. */
#include "store/making/checkpoint.h"
#include "indexer/pipeline/code_pages.h"
#include "indexer/pipeline/embed.h"
#include "indexer/pipeline/job.h"
#include "store/digests.h"

enum partial_state { PARTIAL_UNREADABLE, PARTIAL_EMPTY, PARTIAL_OF_OTHER_JOB, PARTIAL_OF_THIS_JOB };

static void write_rows(struct job *job, bool final)
{
    const struct job_order *order = job->order;
    struct writer *writer = &job->writer;
    stitcher_write(&job->stitcher, final);
    write_code_pages(writer, job->blocks, order->recording->modules, !order->options->no_code,
                     order->jobs);
    write_meta_text(writer, "input_hash", input_hash_text(&job->hash, final));
    write_meta_number(writer, "job_key", order->key);
    write_meta_number(writer, "input_stamp", final ? UNKNOWN : order->input_stamp);
}

void checkpoint_write(struct job *job)
{
    write_rows(job, false);
    struct buffer state = {0};
    merge_save(&job->merge, &state);
    stitcher_save(&job->stitcher, &state);
    write_checkpoint(&job->writer, &state);
    vec_free(&state);
}

void checkpoint_finish(struct job *job)
{
    write_rows(job, true);
    erase_checkpoint(&job->writer);
    embed_sources(&job->writer, NULL, job->order->options, job->observer);
    write_finished(&job->writer);
}

static bool restore(struct job *job, struct error *error)
{
    struct buffer state = {0};
    bool ok = read_checkpoint(&job->writer, &state, error) &&
              restore_code_pages(&job->writer, job->blocks, job->order->recording->modules,
                                 &job->stitcher.summary, error);
    if (ok) {
        struct bytes in = bytes_of(state.data, state.count);
        merge_restore(&job->merge, &in);
        stitcher_restore(&job->stitcher, &in);
        ok = (!in.overrun && !bytes_left(&in) &&
              job->merge.collected <= job->order->plan.pieces.count) ||
             fail(error, "its checkpoint is damaged");
    }
    vec_free(&state);
    return ok;
}

/* The stamp spares reading a large input again, and stands in for a hash that was not ready. */
static bool is_same_input(struct job *job, const char *hash, uint64_t stamp)
{
    if (stamp != job->order->input_stamp)
        return *hash && !strcmp(hash, input_hash_text(&job->hash, true));
    if (*hash) {
        input_hash_stop(&job->hash);
        input_hash_start(&job->hash, job->order->recording, hash);
    }
    return true;
}

/* Describes in `error` why it is not this job's. */
static enum partial_state examine(struct job *job, struct error *error)
{
    struct job_marks marks;
    enum partial_state state = PARTIAL_OF_OTHER_JOB;
    if (!read_job_marks(&job->writer.database, &marks, error))
        state = PARTIAL_UNREADABLE;
    else if (marks.key == UNKNOWN)
        state = PARTIAL_EMPTY;
    else if (!is_same_input(job, marks.input_hash, marks.input_stamp))
        error_set(error, ERROR_FAILED, "the input has changed");
    else if (marks.key != job->order->key)
        error_set(error, ERROR_FAILED, "the options, the binaries or tracedb itself have changed");
    else
        state = PARTIAL_OF_THIS_JOB;
    job->finished = state == PARTIAL_OF_THIS_JOB && marks.finished;
    free(marks.input_hash);
    return state;
}

static bool start_afresh(struct job *job, struct error *error)
{
    writer_disconnect(&job->writer);
    output_clear(job->order->output);
    job->worth_keeping = false;
    if (!output_connect(job->order->output, &job->writer, error))
        return false;
    write_schema(&job->writer);
    write_provenance(&job->writer, job->order);
    return writer_check(&job->writer, error) && output_commit(&job->writer.database, false, error);
}

bool checkpoint_open(struct job *job, struct error *error)
{
    const struct output *output = job->order->output;
    job->worth_keeping = true;
    enum partial_state state =
        output_connect(output, &job->writer, error) ? examine(job, error) : PARTIAL_UNREADABLE;
    if (state == PARTIAL_UNREADABLE) {
        /* A power cut before the first checkpoint can leave anything. Other causes can pass. */
        job->worth_keeping = !output_is_empty(output);
        if (!database_is_ruined(&job->writer.database))
            return false;
        state = PARTIAL_EMPTY;
    }
    if (state == PARTIAL_EMPTY)
        return start_afresh(job, error);
    if (state == PARTIAL_OF_THIS_JOB &&
        (job->finished ? output_totals(&job->writer, &job->progress, error) : restore(job, error)))
        return true;
    struct error cause = *error;
    if (state == PARTIAL_OF_THIS_JOB || !output->replaces)
        return fail(error, "cannot go on with the unfinished %s: %s; %s to start again",
                    output->partial, cause.message,
                    state == PARTIAL_OF_OTHER_JOB ? "use --force" : "delete it");
    error_prefix(&cause, "starting %s again", output->partial);
    job->observer->notice(job->observer->context, cause.message);
    return start_afresh(job, error);
}
