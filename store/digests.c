#include "store/digests.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// clang-format off
#define TABLE(name) {name, "the table " name, "SELECT * FROM " name " NOT INDEXED"}
// clang-format on

static const struct subject {
    const char *name, *description, *rows;
} subjects[] = {
    {"schema", "the schema",
     "SELECT type, name, sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'"},
    /* Every answer depends on these rows, and none on the rest of meta. */
    {"clock", "the clock in the table meta",
     "SELECT * FROM meta WHERE key IN ('time_shift', 'time_mult', 'time_zero')"},
    TABLE("meta"),
    TABLE("threads"),
    TABLE("modules"),
    TABLE("mappings"),
    TABLE("chunks"),
    TABLE("chunk_data"),
    TABLE("block_pages"),
    TABLE("detail_pages"),
    TABLE("page_sources"),
    TABLE("errors"),
    TABLE("frames"),
    TABLE("function_names"),
    TABLE("function_aliases"),
    TABLE("function_costs"),
    TABLE("function_stretches"),
    TABLE("slowest_calls"),
    /* From format 2 on. */
    TABLE("source_files"),
    TABLE("frame_pages"),
    TABLE("frame_page_functions"),
    TABLE("thread_lives"),
    TABLE("running_costs"),
    TABLE("running_counts"),
    TABLE("function_waits"),
};

enum { SUBJECTS_OF_FORMAT_1 = 18 };

const char *digest_name(const struct store *store, size_t number)
{
    return number < (store->format_version < 2 ? SUBJECTS_OF_FORMAT_1 : COUNT_OF(subjects))
               ? subjects[number].name
               : NULL;
}

static uint64_t hash_value(sqlite3_value *value, uint64_t seed)
{
    int type = sqlite3_value_type(value);
    seed += (uint64_t)type;
    if (type == SQLITE_INTEGER) {
        int64_t number = sqlite3_value_int64(value);
        return XXH3_64bits_withSeed(&number, sizeof number, seed);
    }
    const void *data = sqlite3_value_blob(value);
    return XXH3_64bits_withSeed(data, data ? (size_t)sqlite3_value_bytes(value) : 0, seed);
}

/* A sum over the rows, so that their order does not matter. */
static bool compute(struct database *database, const struct subject *subject, uint64_t *digest,
                    struct error *error)
{
    sqlite3_stmt *row = database_query(database, error, subject->rows, "");
    uint64_t sum = 0;
    int step;
    while ((step = database_step(database, row, error)) > 0) {
        uint64_t hash = 0;
        for (int i = 0, count = sqlite3_column_count(row); i < count; i++)
            hash = hash_value(sqlite3_column_value(row, i), hash);
        sum += hash;
    }
    *digest = sum & INT64_MAX;
    return !step;
}

void write_finished(struct writer *writer)
{
    write_meta_number(writer, "finished", true);
    for (size_t i = 0; i < COUNT_OF(subjects) && !writer->failed; i++) {
        uint64_t digest;
        writer->failed = !compute(&writer->database, &subjects[i], &digest, &writer->error);
        writer_run(writer, "REPLACE INTO digests VALUES(?, ?)", "tu", subjects[i].name, digest);
    }
}

bool digest_check(struct store *store, const char *name, struct error *error)
{
    const struct subject *subject = subjects;
    while (strcmp(subject->name, name) != 0)
        subject++;
    struct database *database = &store->database;
    sqlite3_stmt *row = database_query(
        database, error, "SELECT digest FROM digests WHERE name = ? AND typeof(digest) = 'integer'",
        "t", name);
    int found = database_step(database, row, error);
    if (found != 1)
        return !found &&
               (!store->finished ||
                store_damaged(store, error, "the digest of %s is missing", subject->description));
    uint64_t stored = column_u64(row, 0), digest;
    sqlite3_reset(row);
    if (!compute(database, subject, &digest, error))
        return fail_within(error, "%s cannot be read", subject->description);
    return digest == stored ||
           store_damaged(store, error, "%s does not match its digest", subject->description);
}
