/* The file that a command's -o names. It appears, or is replaced, only when it is whole. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include "cli/command.h"
#include "cli/terminal/output.h"
#include "query/export/sink.h"

struct destination {
    struct sink sink;
    char *target, *temporary; /* NULL for standard output, a pipe or a device */
};

/* "-" is standard output. Call destination_close() also after a failure. */
bool destination_open(struct destination *destination, const struct inquiry *inquiry,
                      struct error *error);

/* Whether it could be opened, for work that takes long before it writes. */
bool destination_check(const struct inquiry *inquiry, struct error *error);
/* Keeps the file if `ok`. Returns whether all went well. */
bool destination_close(struct destination *destination, bool ok, struct error *error);

#endif
