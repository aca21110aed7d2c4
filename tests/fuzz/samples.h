/* The small stores that seeds.py makes, and changes to them.
 *
 * Whoever crafts a store can also give it right checksums. So in the targets that use this, the
 * linker makes every checksum 0 and every digest pass. */
#ifndef TESTS_FUZZ_SAMPLES_H
#define TESTS_FUZZ_SAMPLES_H

#include "store/base/bytes.h"
#include "store/database.h"
#include "store/model.h"

struct sample_value {
    const char *update, *delete; /* statements that take the row; the first then takes a value */
    uint32_t row;
    sqlite3_value *value;
};

struct sample {
    struct database database; /* a copy in memory, which store_open() gives for the sample's path */
    const char *function;     /* the one with the most calls */
    const char *thread;       /* the first */
    vec(struct sample_value) values, blobs;
};

/* Any number names one. */
struct sample *sample_numbered(unsigned number);

/* Changes last from the first of these to the second. */
void sample_begin(struct sample *sample);
void sample_undo(struct sample *sample);

/* For what needs a connection of its own: writes the sample as it is to a file, and gives its path.
 * The byte at `place`, modulo the size, has the bits of `flipped` inverted. */
const char *sample_file(const struct sample *sample, size_t place, uint8_t flipped);

/* With the `types` of database_query(). The schema may refuse a value, which then stays. */
#define sample_set(sample, place, type, value)                                             \
    (void)database_run(&(sample)->database, &(struct error){0}, (place)->update, "d" type, \
                       (place)->row, value)

/* A blob's parts are its packed strings and their columns, or if it has none, all of it. Any number
 * names one. The caller releases the result. */
struct buffer blob_part(sqlite3_value *value, unsigned number);
void sample_set_part(struct sample *sample, const struct sample_value *place, unsigned number,
                     const struct buffer *contents);

#endif
