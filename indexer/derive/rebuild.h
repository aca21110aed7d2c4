/* Replays a store into the walker and the stitcher, which decide its calls again with the symbols
 * that are found now. Positions, times and events stay as they are. */
#ifndef INDEXER_DERIVE_REBUILD_H
#define INDEXER_DERIVE_REBUILD_H

#include "indexer/derive/derivation.h"

bool write_rebuilt(struct derivation *derivation);

#endif
