/* The modules in which much code ran that has no names. */
#ifndef STORE_UNNAMED_H
#define STORE_UNNAMED_H

#include "store/database.h"

#define HOW_TO_ADD_SYMBOLS                                                                 \
    "Add them with `tracedb index STORE -o NEW` and --elf UNSTRIPPED, --debug-dir DIR or " \
    "--debuginfod."

struct unnamed_module {
    uint32_t id;
    char *path;
    unsigned percent; /* of all instructions, those in its functions without a symbol */
};

struct unnamed_modules {
    struct unnamed_module *data;
    size_t count, capacity;
};

/* The few that matter, the largest first; none if the store cannot be read. */
struct unnamed_modules unnamed_modules_read(struct database *database);
void unnamed_modules_free(struct unnamed_modules *modules);

#endif
