/* The stubs through which a module calls other modules and its own ifuncs. */
#ifndef INDEXER_IMAGE_PLT_H
#define INDEXER_IMAGE_PLT_H

#include "indexer/image/binary.h"

struct stub {
    uint64_t offset;
    const char *target; /* the symbol that it leads to, or NULL */
    uint64_t resolver;  /* the offset of the ifunc that picks its target, or UNKNOWN */
    bool is_header;     /* leads to the dynamic linker */
};

struct plt {
    vec(struct stub) stubs;
    struct interval_map by_offset; /* the value is an index of `stubs` */
};

void plt_read(struct plt *plt, const struct binary *binary);
void plt_free(struct plt *plt);

#endif
