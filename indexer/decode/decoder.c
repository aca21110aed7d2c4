#include "indexer/decode/decoder.h"

uint64_t piece_bytes(void)
{
    const char *setting = getenv("TRACEDB_PIECE_BYTES");
    return setting ? strtoul(setting, NULL, 10) : 1 << 20;
}
