/* The file that --binary names. Only the indexer can read one, and only query/ can use it. */
#ifndef CLI_BINARY_OPTION_H
#define CLI_BINARY_OPTION_H

#include "query/analysis/coverage.h"
#include "query/engine/question.h"
#include "query/export/traced_file.h"

/* Start with it zeroed. */
struct binary_option {
    struct traced_file file;
    struct whole_binary *whole;
};

/* Opens the file and checks it against the store. Without the option, it is the main program at its
 * recorded path. Close it also after a failure. */
bool binary_option_open(struct binary_option *binary, const struct inquiry *inquiry,
                        struct error *error);
void binary_option_close(struct binary_option *binary);

/* Fills an empty list with all instructions that have a line. */
bool binary_option_list(struct binary_option *binary, struct coverage *coverage,
                        struct error *error);

#endif
