/* One ELF file apart from any recording, with all of its code and not only what ran. */
#ifndef INDEXER_IMAGE_WHOLE_BINARY_H
#define INDEXER_IMAGE_WHOLE_BINARY_H

#include "indexer/image/module.h"
#include "store/base/bytes.h"
#include "store/base/error.h"

struct whole_binary {
    struct modules *set;
    struct module *module;
    struct bytes contents;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
};

/* Close it also after a failure. */
bool whole_binary_open(struct whole_binary *whole, const char *path, struct error *error);
void whole_binary_close(struct whole_binary *whole);

struct located_instruction {
    uint64_t offset;
    const struct function *function;
    const struct source_location *location; /* lives until the binary is closed */
    bool conditional;
    struct empty_statements empty; /* the list lasts only for the visit */
};

typedef void located_visitor(void *context, const struct located_instruction *instruction);

/* Visits the instructions that have a source line, by offset. Fails if there are none. */
bool whole_binary_each_instruction(const struct whole_binary *whole, located_visitor *visit,
                                   void *context, struct error *error);

#endif
