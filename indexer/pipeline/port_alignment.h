/* Settles where the frames start in a capture of a trace port that has no sync word. Nothing in the
 * frames says, so each way is tried: the right one gives trace that fits the code. */
#ifndef INDEXER_PIPELINE_PORT_ALIGNMENT_H
#define INDEXER_PIPELINE_PORT_ALIGNMENT_H

#include "indexer/input/recording.h"

/* Open the modules first. Fails if two ways fit equally well. */
bool align_port_captures(struct recording *recording, struct error *error);

#endif
