#include "store/sources.h"

#include "store/cache.h"

int store_source(struct store *store, const char *file, struct buffer *text, struct error *error)
{
    if (store->format_version < 2)
        return 0;
    STORE_LOCKED(store);
    sqlite3_stmt *row = database_query(&store->database, error,
                                       "SELECT text FROM source_files WHERE file = ?", "t", file);
    int found = database_step(&store->database, row, error);
    if (found != 1)
        return found;
    struct buffer *unpacked = &store->cache->unpacked;
    struct bytes blob = column_bytes(row, 0);
    bool intact = unpack(&store->cache->compressor, &blob, unpacked) && !bytes_left(&blob);
    sqlite3_reset(row);
    struct bytes contents = bytes_of(unpacked->data, intact ? unpacked->count : 0);
    if (strcmp(bytes_text(&contents), file) != 0 || contents.overrun ||
        bytes_left(&contents) > MAX_SOURCE_BYTES) {
        (void)store_damaged(store, error, "a source file fails its check");
        return -1;
    }
    text->count = 0;
    buffer_append(text, contents.at, bytes_left(&contents));
    return 1;
}

size_t write_sources(struct writer *writer, source_reader *read, void *context)
{
    struct database *database = &writer->database;
    sqlite3_stmt *rows = writer->failed
                             ? NULL
                             : database_query(database, &writer->error,
                                              "SELECT DISTINCT file FROM page_sources", "");
    struct buffer text = {0}, plain = {0}, packed = {0};
    size_t count = 0;
    int step = 0;
    while (!writer->failed && (step = database_step(database, rows, &writer->error)) > 0) {
        const char *file = column_text(rows, 0);
        int found = read(context, file, &text, &writer->error);
        writer->failed = found < 0;
        if (found != 1)
            continue;
        plain.count = packed.count = 0;
        buffer_text(&plain, file);
        buffer_append(&plain, text.data, text.count);
        pack(&writer->compressor, &plain, &packed);
        writer_run(writer, "REPLACE INTO source_files VALUES(?, ?)", "tb", file, &packed);
        count++;
    }
    sqlite3_reset(rows);
    writer->failed |= step < 0;
    vec_free(&text);
    vec_free(&plain);
    vec_free(&packed);
    return count;
}
