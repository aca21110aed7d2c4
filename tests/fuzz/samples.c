#include "tests/fuzz/samples.h"

#include <unistd.h>

#include "store/columns.h"
#include "store/compress.h"
#include "store/reader.h"
#include "tests/fuzz/statements.h"
#include "tests/fuzz/support.h"

enum { MAX_SAMPLE_BYTES = 1 << 18, MAX_REPLAYED_CHUNK = 1 << 13, MAX_PACKED = 8, MAX_COLUMNS = 32 };

static vec(struct sample *) samples;
static struct compressor compressor;

__typeof__(store_open) __real_store_open;
__typeof__(progress_advance) __real_progress_advance;

uint64_t __wrap_XXH3_64bits_withSeed(void)
{
    return 0;
}

uint32_t __wrap_XXH32(void)
{
    return 0;
}

uint32_t __wrap_frame_checksum(void)
{
    return 0;
}

bool __wrap_digest_check(void)
{
    return true;
}

/* Like open(), it finds nothing outside the target's folder. Any other path is the first sample. */
struct store *__wrap_store_open(const char *path, struct error *error)
{
    if (is_fuzz_path(path))
        return __real_store_open(path, error);
    const struct sample *named = sample_numbered(0);
    vec_each (sample, &samples)
        named = strcmp((*sample)->database.path, path) ? named : *sample;
    return store_borrow(named->database.connection, "main", error);
}

/* A chunk may claim millions of instructions, whose replay would be slow but no fault. */
bool __wrap_progress_advance(struct progress_meter *meter, uint64_t instructions,
                             struct error *error)
{
    meter->cancelled |= instructions > MAX_REPLAYED_CHUNK;
    return __real_progress_advance(meter, instructions, error);
}

static sqlite3_stmt *prepare(const struct sample *sample, const char *sql)
{
    sqlite3_stmt *statement;
    check(!sqlite3_prepare_v2(sample->database.connection, sql, -1, &statement, NULL));
    return statement;
}

static void list_column(struct sample *sample, const char *table, const char *column)
{
    char *select = text_format("SELECT \"%s\" FROM %s NOT INDEXED", column, table);
    sqlite3_stmt *rows = prepare(sample, select);
    struct sample_value place = {0};
    for (; sqlite3_step(rows) == SQLITE_ROW; place.row++) {
        if (!place.row) {
            place.update =
                text_format("UPDATE OR REPLACE %s NOT INDEXED SET \"%s\" = ?2 LIMIT 1 OFFSET ?1",
                            table, column);
            place.delete = text_format("DELETE FROM %s NOT INDEXED LIMIT 1 OFFSET ?1", table);
        }
        place.value = sqlite3_value_dup(sqlite3_column_value(rows, 0));
        vec_push(&sample->values, place);
        if (sqlite3_value_type(place.value) == SQLITE_BLOB)
            vec_push(&sample->blobs, place);
    }
    sqlite3_finalize(rows);
    free(select);
}

static sqlite3 *read_database(const char *path)
{
    FILE *file = fopen(path, "rb");
    uint8_t *bytes = sqlite3_malloc(MAX_SAMPLE_BYTES);
    check(file && bytes);
    size_t size = fread(bytes, 1, MAX_SAMPLE_BYTES, file);
    check(size < MAX_SAMPLE_BYTES / 2 && !fclose(file));
    sqlite3 *connection = lasting_connection();
    check(!sqlite3_deserialize(connection, "main", bytes, size, MAX_SAMPLE_BYTES, 0));
    return connection;
}

static struct sample *load(char *path)
{
    struct sample *sample = alloc_zeroed(1, sizeof *sample);
    sample->database = (struct database){read_database(path), path};
    struct error error;
    check_ok(
        database_exec(&sample->database,
                      "UPDATE chunks SET checksum = 0; UPDATE frames SET checksum = 0;"
                      "UPDATE function_names SET checksum = 0; UPDATE slowest_calls SET calls ="
                      " CAST(substr(calls, 1, length(calls) - 4) || zeroblob(4) AS BLOB)"
                      " WHERE (SELECT user_version FROM pragma_user_version) = 1",
                      &error),
        error);

    sqlite3_stmt *rows = prepare(sample, "SELECT functions.name, thread FROM functions, threads "
                                         " ORDER BY entries DESC, threads.id");
    check(sqlite3_step(rows) == SQLITE_ROW);
    sample->function = text_copy(column_text(rows, 0));
    sample->thread = text_copy(column_text(rows, 1));
    sqlite3_finalize(rows);
    rows = prepare(sample, "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
                           " WHERE t.type = 'table' AND t.name != 'digests'"
                           " AND c.name != 'checksum'");
    while (sqlite3_step(rows) == SQLITE_ROW)
        list_column(sample, column_text(rows, 0), column_text(rows, 1));
    sqlite3_finalize(rows);
    return sample;
}

struct sample *sample_numbered(unsigned number)
{
    for (bool more = !samples.count; more;) {
        char *path = text_format(SAMPLES "/%zu", samples.count);
        if ((more = !access(path, F_OK)))
            vec_push(&samples, load(path));
        else
            free(path);
    }
    check(samples.count);
    return samples.data[number % samples.count];
}

void sample_begin(struct sample *sample)
{
    struct error error;
    check_ok(database_run(&sample->database, &error, "BEGIN", ""), error);
}

void sample_undo(struct sample *sample)
{
    struct error error;
    check_ok(database_run(&sample->database, &error, "ROLLBACK", ""), error);
}

const char *sample_file(const struct sample *sample, size_t place, uint8_t flipped)
{
    sqlite3_int64 size;
    check(!sqlite3_db_cacheflush(sample->database.connection));
    uint8_t *bytes = sqlite3_serialize(sample->database.connection, "main", &size, 0);
    check(bytes);
    bytes[place % (size_t)size] ^= flipped;
    const char *path = fuzz_file("store", bytes, (size_t)size);
    sqlite3_free(bytes);
    return path;
}

/* A blob, taken apart around one of its parts. */
struct open_blob {
    struct bytes before, after;
    bool is_packed;
    struct buffer columns[MAX_COLUMNS]; /* the first alone, if there are none */
    size_t column_count;
    struct buffer *part;
};

/* Returns 0 unless it is all packed strings. */
static size_t find_packed(struct bytes blob, const uint8_t *starts[MAX_PACKED + 1])
{
    static const uint8_t zstd_magic[] = {0x28, 0xb5, 0x2f, 0xfd};
    size_t count = 0;
    for (starts[0] = blob.at; bytes_left(&blob); starts[++count] = blob.at) {
        struct bytes frame = bytes_slice(&blob, bytes_varint(&blob));
        if (blob.overrun || count == MAX_PACKED ||
            (bytes_left(&frame) && memmem(frame.at, bytes_left(&frame), zstd_magic, 4) != frame.at))
            return 0;
    }
    return count;
}

static void split_into_columns(struct open_blob *blob, unsigned number)
{
    struct buffer joined = *blob->columns;
    struct bytes columns[MAX_COLUMNS];
    size_t count = joined.count ? *joined.data : 0;
    if (count > MAX_COLUMNS || number % (count + 1) == count ||
        !columns_split(bytes_of(joined.data, joined.count), columns, count))
        return;
    *blob->columns = (struct buffer){0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&blob->columns[i], columns[i].at, bytes_left(&columns[i]));
    blob->column_count = count;
    blob->part = &blob->columns[number % (count + 1)];
    vec_free(&joined);
}

static void open_blob(sqlite3_value *value, unsigned number, struct open_blob *blob)
{
    const void *data = sqlite3_value_blob(value);
    struct bytes all = bytes_of(data, (size_t)sqlite3_value_bytes(value));
    const uint8_t *starts[MAX_PACKED + 1];
    size_t count = find_packed(all, starts);
    *blob = (struct open_blob){.is_packed = count, .part = blob->columns};
    if (!count) {
        buffer_append(blob->part, all.at, bytes_left(&all));
        return;
    }
    blob->before = (struct bytes){all.at, starts[number % count]};
    blob->after = (struct bytes){blob->before.end, all.end};
    check(unpack(&compressor, &blob->after, blob->part));
    split_into_columns(blob, number / count);
}

struct buffer blob_part(sqlite3_value *value, unsigned number)
{
    struct open_blob blob;
    open_blob(value, number, &blob);
    for (size_t i = 0; i < blob.column_count; i++)
        if (&blob.columns[i] != blob.part)
            vec_free(&blob.columns[i]);
    return *blob.part;
}

void sample_set_part(struct sample *sample, const struct sample_value *place, unsigned number,
                     const struct buffer *contents)
{
    struct open_blob blob;
    open_blob(place->value, number, &blob);
    blob.part->count = 0;
    buffer_append(blob.part, contents->data, contents->count);
    struct buffer plain = {0}, changed = {0};
    if (blob.column_count)
        columns_join(blob.columns, blob.column_count, &plain);
    else
        plain = *blob.part;
    if (blob.is_packed) {
        buffer_append(&changed, blob.before.at, bytes_left(&blob.before));
        pack_quickly(&compressor, &plain, &changed);
        buffer_append(&changed, blob.after.at, bytes_left(&blob.after));
    }
    sample_set(sample, place, "b", blob.is_packed ? &changed : &plain);
    vec_free(&plain);
    vec_free(&changed);
}
