#ifndef INDEXER_IMAGE_DECOMPRESS_H
#define INDEXER_IMAGE_DECOMPRESS_H

#include "store/base/bytes.h"

/* What xz, zstd or gzip data holds, as a new mapping of `*size` bytes. NULL for any other data,
 * and for more than 256 MiB. */
uint8_t *decompress(struct bytes packed, size_t *size);

#endif
