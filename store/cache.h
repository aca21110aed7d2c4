/* What an open store has read so far. Private to the reader. */
#ifndef STORE_CACHE_H
#define STORE_CACHE_H

#include "store/compress.h"
#include "store/reader.h"

struct store_cache {
    bool owns_connection;
    struct arena arena;
    struct map meta, functions, modules, pages;
    struct compressor compressor;
    struct buffer unpacked;
};

#endif
