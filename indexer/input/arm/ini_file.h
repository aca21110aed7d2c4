/* An INI file of a snapshot, as read. Names match in any letter case. */
#ifndef INDEXER_INPUT_ARM_INI_FILE_H
#define INDEXER_INPUT_ARM_INI_FILE_H

#include "indexer/input/input.h"

struct ini_entry {
    const char *key, *value;
    int line;
};

/* Each heading starts one, even if its name repeats. */
struct ini_section {
    const char *path; /* of its file */
    const char *name;
    vec(struct ini_entry) entries;
};

struct ini_file {
    const char *path;
    vec(struct ini_section) sections;
    struct arena arena;
};

/* Release the file whether or not this succeeds. */
bool ini_file_read(struct ini_file *file, const struct source *source, struct error *error);
void ini_file_free(struct ini_file *file);

/* The entries under every heading of this name, if any. They live as long as the file. */
struct ini_section ini_file_section(struct ini_file *file, const char *name);

/* `*entry` is NULL if an optional key is absent. A key with two values is an error. */
bool ini_find(const struct ini_section *section, const char *key, bool required,
              const struct ini_entry **entry, struct error *error);

/* Leaves `*value` alone if an optional key is absent. */
bool ini_number(const struct ini_section *section, const char *key, bool required, uint64_t limit,
                uint64_t *value, struct error *error);

/* Cuts spaces and quotation marks off both ends. */
char *ini_trim(char *text);

/* The file that an entry names; the caller frees. */
char *ini_path(const struct ini_section *section, const struct ini_entry *entry);

/* Puts the entry's file, line, section and key before the message, and returns false. */
bool ini_blame(const struct ini_section *section, const struct ini_entry *entry,
               struct error *error);

#define ini_fail(section, entry, error, ...) \
    (error_set(error, ERROR_FAILED, __VA_ARGS__), ini_blame(section, entry, error), false)

#endif
