/* Child processes, in which a decoding library can crash without ending the run. */
#ifndef INDEXER_PIPELINE_CHILD_H
#define INDEXER_PIPELINE_CHILD_H

#include <sys/types.h>

#include "store/base/error.h"

/* As fork(), for a process with one thread; the child dies with its parent. */
pid_t child_start(struct error *error);

/* Returns the child's status, as waitpid() gives it. */
int child_wait(pid_t child);

#endif
