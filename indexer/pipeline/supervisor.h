/* Runs a job in a child process, so that a decoding library that crashes on a damaged piece costs
 * a restart from the last checkpoint, and in the end that piece. */
#ifndef INDEXER_PIPELINE_SUPERVISOR_H
#define INDEXER_PIPELINE_SUPERVISOR_H

#include "indexer/pipeline/job.h"

/* The observer is called in this process, which must have no other threads. */
bool supervise_job(struct job_order *order, const struct index_observer *observer,
                   struct index_progress *result, struct error *error);

#endif
