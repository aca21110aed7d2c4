#include "store/counts/running.h"

#include "store/cache.h"
#include "store/columns.h"
#include "store/span.h"
#include "store/writer.h"

/* Those with a step of two hold wide numbers. */
enum column {
    HEADER,
    OWNERS,
    FLAGS,
    PLACES,
    DETAILS = PLACES + 2,
    VALUES = DETAILS + 2,
    COLUMNS = VALUES + 2 * COUNT_WORDS
};

/* A block's flags say which of its values need no number. */
enum { HAS_RUNS = 1, HAS_OUTCOMES = 2, MOSTLY_TAKEN = 4, HAS_RARER = 8, HAS_UNDECIDED = 16 };
enum { RUNS = VALUES, RARER = VALUES + 2, UNDECIDED = VALUES + 4 };

/* A block mostly starts where the one before ends, and an instruction has about four bytes. */
static uint64_t expected_place(enum count_kind kind, const struct count *before)
{
    return before->key.place + (kind == COUNT_BLOCKS ? 4 * (before->key.detail & UINT8_MAX) : 0);
}

static uint64_t expected_runs(const struct count *before)
{
    return before->values[BLOCK_RUNS] - before->values[BLOCK_TAKEN];
}

static void encode_block(const uint64_t *values, const struct count *before, struct buffer *columns)
{
    uint64_t decided = values[BLOCK_NOT_TAKEN] + values[BLOCK_TAKEN];
    bool mostly_taken = values[BLOCK_TAKEN] > values[BLOCK_NOT_TAKEN];
    uint64_t rarer = values[BLOCK_TAKEN - mostly_taken];
    uint8_t flags = mostly_taken ? MOSTLY_TAKEN : 0;
    if (values[BLOCK_RUNS] != expected_runs(before)) {
        flags |= HAS_RUNS;
        wide_write(&columns[RUNS], values[BLOCK_RUNS]);
    }
    if (values[BLOCK_NOT_TAKEN] || values[BLOCK_TAKEN])
        flags |= HAS_OUTCOMES;
    if (rarer) {
        flags |= HAS_RARER;
        wide_write(&columns[RARER], rarer);
    }
    if (flags & HAS_OUTCOMES && decided != values[BLOCK_RUNS]) {
        flags |= HAS_UNDECIDED;
        wide_write(&columns[UNDECIDED], values[BLOCK_RUNS] - decided);
    }
    vec_push(&columns[FLAGS], flags);
}

static void decode_block(struct bytes *columns, const struct count *before, uint64_t *values)
{
    uint8_t flags = bytes_u8(&columns[FLAGS]);
    values[BLOCK_RUNS] = flags & HAS_RUNS ? wide_read(&columns[RUNS]) : expected_runs(before);
    if (!(flags & HAS_OUTCOMES))
        return;
    bool mostly_taken = flags & MOSTLY_TAKEN;
    uint64_t rarer = flags & HAS_RARER ? wide_read(&columns[RARER]) : 0;
    uint64_t undecided = flags & HAS_UNDECIDED ? wide_read(&columns[UNDECIDED]) : 0;
    values[BLOCK_TAKEN - mostly_taken] = rarer;
    values[BLOCK_NOT_TAKEN + mostly_taken] = values[BLOCK_RUNS] - undecided - rarer;
}

static void encode_item(enum count_kind kind, const struct count *item, const struct count *before,
                        struct buffer *columns)
{
    buffer_varint(&columns[OWNERS], item->key.owner - before->key.owner);
    wide_write(&columns[PLACES], zigzag((int64_t)(item->key.place - expected_place(kind, before))));
    if (kind == COUNT_BLOCKS) {
        wide_write(&columns[DETAILS], item->key.detail);
        encode_block(item->values, before, columns);
        return;
    }
    wide_write(&columns[DETAILS], zigzag((int64_t)(item->key.detail - before->key.detail)));
    for (size_t i = 0; i < COUNT_WORDS; i++)
        wide_write(&columns[VALUES + 2 * i], item->values[i]);
}

static struct count decode_item(enum count_kind kind, const struct count *before,
                                struct bytes *columns)
{
    struct count item = {0};
    item.key.owner = before->key.owner + bytes_varint(&columns[OWNERS]);
    item.key.place = expected_place(kind, before) + (uint64_t)unzigzag(wide_read(&columns[PLACES]));
    item.key.detail = wide_read(&columns[DETAILS]);
    if (kind == COUNT_BLOCKS) {
        decode_block(columns, before, item.values);
        return item;
    }
    item.key.detail = before->key.detail + (uint64_t)unzigzag(item.key.detail);
    for (size_t i = 0; i < COUNT_WORDS; i++)
        item.values[i] = wide_read(&columns[VALUES + 2 * i]);
    return item;
}

void write_running_counts(struct writer *writer, uint32_t thread, enum count_kind kind,
                          struct summary_point point, const struct count_table *table)
{
    struct count_order order = count_table_order(table);
    struct buffer columns[COLUMNS] = {0}, plain = {0}, blob = {0};
    const uint64_t header[] = {thread, kind, point.ordinal, point.index};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        buffer_varint(&columns[HEADER], header[i]);
    const struct count none = {0}, *before = &none;
    vec_each (each, &order) {
        encode_item(kind, each->item, before, columns);
        before = each->item;
    }
    columns_join(columns, COLUMNS, &plain);
    pack_columns(&writer->compressor, &plain, &blob);
    vec_free(&plain);
    writer_run(writer, "REPLACE INTO running_counts VALUES(?, ?, ?, ?, ?)", "dduub", thread,
               (uint32_t)kind, point.ordinal, point.index, &blob);
    vec_free(&blob);
    vec_free(&order);
}

void erase_running_sites(struct writer *writer, uint32_t thread, uint64_t index)
{
    writer_run(writer,
               "DELETE FROM running_counts WHERE thread_id = ? AND kind = ? AND insn_index >= ?",
               "ddu", thread, (uint32_t)COUNT_SITES, index);
}

bool store_count_points(struct store *store, const struct thread_row *thread, enum count_kind kind,
                        struct count_points *points, struct error *error)
{
    if (store->format_version < 2)
        return true;
    sqlite3_stmt *rows = database_query(&store->database, error,
                                        "SELECT insn_index, ordinal FROM running_counts"
                                        " WHERE thread_id = ? AND kind = ? ORDER BY ordinal",
                                        "dd", thread->id, (uint32_t)kind);
    int step;
    for (struct summary_point last = {thread->first_index, 0};
         (step = database_step(&store->database, rows, error)) > 0; last = *vec_last(points)) {
        struct summary_point point = {column_u64(rows, 0), column_u64(rows, 1)};
        if (point.index < last.index || point.index > thread_end(thread) ||
            point.ordinal <= last.ordinal || point.ordinal > INT64_MAX) {
            sqlite3_reset(rows);
            return report_corrupt(store, "the row of running_counts at", point.index, error);
        }
        vec_push(points, point);
    }
    return !step;
}

static bool decode_row(struct bytes in, uint32_t thread, enum count_kind kind,
                       struct summary_point point, struct count_list *list)
{
    struct bytes columns[COLUMNS];
    if (!columns_split(in, columns, COLUMNS))
        return false;
    const uint64_t header[] = {thread, kind, point.ordinal, point.index};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        if (bytes_varint(&columns[HEADER]) != header[i])
            return false;
    size_t count = bytes_left(&columns[PLACES]);
    vec_reserve(list, count);
    const struct count none = {0};
    for (const struct count *before = &none; count--; before = vec_last(list))
        list->data[list->count++] = decode_item(kind, before, columns);
    return columns_ended(columns, COLUMNS);
}

bool store_running_counts(struct store *store, uint32_t thread, enum count_kind kind,
                          struct summary_point point, struct count_list *list, struct error *error)
{
    sqlite3_stmt *row = database_query(
        &store->database, error,
        "SELECT counts FROM running_counts WHERE thread_id = ? AND kind = ? AND ordinal = ?", "ddu",
        thread, (uint32_t)kind, point.ordinal);
    int found = database_step(&store->database, row, error);
    if (found < 0)
        return false;
    struct bytes blob = found ? column_bytes(row, 0) : bytes_of(NULL, 0);
    struct buffer plain = {0};
    struct compressor compressor = {0};
    bool intact = unpack(&compressor, &blob, &plain) && !bytes_left(&blob);
    sqlite3_reset(row);
    intact = intact && decode_row(bytes_of(plain.data, plain.count), thread, kind, point, list);
    vec_free(&plain);
    compressor_release(&compressor);
    return intact || report_corrupt(store, "the row of running_counts at", point.index, error);
}
