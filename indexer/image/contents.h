/* The private side of module.h. */
#ifndef INDEXER_IMAGE_CONTENTS_H
#define INDEXER_IMAGE_CONTENTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "indexer/image/binary.h"
#include "store/base/map.h"

struct given_file {
    const char *path;
    struct build_id build_id;
};

struct modules {
    const struct search_paths *search;
    vec(char *) caches; /* beside the recording */
    vec(struct given_file) given;
    vec(struct module *) all;
    struct map by_identity;
    struct roles *roles;
    char *release;      /* of the recorded kernel, or NULL */
    bool recorded_here; /* on this host, with the kernel that runs now */
    struct loaded_modules *loaded;
};

/* Each is held once, so that pointers can be compared. */
struct locations {
    struct map texts;   /* by text_key() */
    struct map by_hash; /* of their fields */
    struct arena memory;
};

struct module_contents {
    const struct modules *set;
    char *only_file; /* if not NULL, no other file is tried */
    bool is_elf;
    char *kallsyms;
    char *fetched_debug_file;
    char *problem;
    struct binary *binary;

    /* The module's own bytes: all of `binary`, or a copy that lies at `offset`. */
    uint8_t *bytes;
    uint64_t offset, size;
    struct module *base; /* what this is a patch of */
    struct module *root; /* the end of the chain of bases; the module itself without one */

    atomic_bool is_loaded;   /* see loaded.h */
    atomic_bool lacks_lines; /* known to have no DWARF */

    pthread_mutex_t lock; /* guards what follows, and the tables of the two binaries */
    bool debug_sought;
    uint8_t unloads;
    struct binary *debug;
    char *debug_refusal;
    struct arena symbol_names; /* those that are not in a binary */
    struct map functions_by_entry;
    struct functions *functions; /* the tables that lead to them, or NULL */

    /* Reading DWARF takes long, and must not hold up the decoders. Take this lock first. */
    pthread_mutex_t lines_lock;
    struct locations locations;
    struct lines *lines; /* the tables that lead to them, or NULL */
};

/* The module's own bytes in `range`, as far as they go. */
struct bytes contents_bytes(const struct module_contents *contents, struct interval range);

/* Looks for the module's file; sets `binary`, or else `problem`, and returns the status. */
enum module_status search_code(const struct module *module);

/* Asks debuginfod for an open module's debug file, if that is allowed and there is none here. */
void search_fetch_debug_file(const struct module *module);

/* The separate debug file of an open module, or NULL. Needs the lock. */
struct binary *search_debug_file(const struct module *module);

/* The same for a module whose binary is not found. The caller closes it. */
struct binary *search_debug_file_alone(const struct module *module);

/* The file into which dwz moved what `debug` shares with others, or NULL. The caller closes it. */
struct binary *search_shared_debug_file(const struct modules *set, const struct binary *debug);

void functions_destroy(struct functions *functions);
void lines_destroy(struct lines *lines);

#endif
