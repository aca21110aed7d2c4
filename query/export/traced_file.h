/* The one binary that an export is about, and its place in a store. The caller reads the file. */
#ifndef QUERY_EXPORT_TRACED_FILE_H
#define QUERY_EXPORT_TRACED_FILE_H

#include "store/lists.h"
#include "store/span.h"

struct traced_file {
    const char *path, *build_id; /* the latter in hex, or "" */
    struct bytes contents;
    vec(struct region) segments; /* of its code, at their link-time addresses */
    uint64_t first_address;      /* of anything that is loaded */
    struct id_list modules;      /* set by traced_file_match(): a file can run under many paths */
};

/* Fails unless the file is of the very build that was traced. Where the recording has no build ID,
 * it must hold all the code that ran. The error is then an absence. */
bool traced_file_match(struct store *store, struct traced_file *file, struct error *error);
void traced_file_release(struct traced_file *file);

bool traced_file_is(const struct traced_file *file, uint32_t module);

/* Sets *path to that of the program that ran nine tenths of all that programs ran in the range. */
bool find_main_program(struct store *store, const struct range *range, const char **path,
                       struct error *error);

#endif
