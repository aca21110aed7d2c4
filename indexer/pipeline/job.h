/* One run of the pipeline, from the start or from a checkpoint, to the store or to a checkpoint. */
#ifndef INDEXER_PIPELINE_JOB_H
#define INDEXER_PIPELINE_JOB_H

#include "indexer/observer.h"
#include "indexer/options.h"
#include "indexer/pipeline/identity.h"
#include "indexer/pipeline/merge.h"
#include "indexer/pipeline/output.h"

/* What every attempt at a job is given. */
struct job_order {
    const struct index_options *options;
    const struct recording *recording;
    const struct output *output;
    struct plan plan;
    unsigned jobs;
    uint64_t key, input_version, input_stamp; /* set by supervise_job() */
};

struct job {
    const struct job_order *order;
    const struct index_observer *observer;
    struct input_hash hash;
    struct writer writer;
    struct blocks *blocks;
    struct stitcher stitcher;
    struct merge merge;
    struct index_progress progress;
    double commit_seconds; /* of the last checkpoint */
    bool finished;         /* all rows are written */
    bool worth_keeping;    /* the partial file holds work, of this job or another */
};

bool job_run(const struct job_order *order, const struct index_observer *observer,
             struct index_progress *result, struct error *error);

/* checkpoint.c */

/* Connects to the partial file, and restores its checkpoint or starts it afresh. */
bool checkpoint_open(struct job *job, struct error *error);

/* Writes what a checkpoint needs; the caller commits. */
void checkpoint_write(struct job *job);

/* Writes the last rows, and drops the checkpoint. */
void checkpoint_finish(struct job *job);

/* diagnosis.c: NULL unless the run has decoded nothing or mostly gaps. The caller frees. */
char *diagnose(struct job *job);

/* provenance.c: the rows that describe the recording. */
void write_provenance(struct writer *writer, const struct job_order *order);

#endif
