#include "store/counts/running.h"

#include "store/cache.h"
#include "store/span.h"
#include "store/writer.h"

enum { COLUMNS = 2 * COUNT_WORDS };

/* Each field is coded so that it is mostly small, or the same as a recent one. */
static void encode_item(enum count_kind kind, const struct count *item, struct count_key before,
                        struct buffer columns[COLUMNS])
{
    const uint64_t *values = item->values;
    buffer_varint(&columns[0], item->key.owner - before.owner);
    buffer_signed(&columns[1], (int64_t)(item->key.place - before.place));
    buffer_varint(&columns[2], item->key.detail);
    buffer_varint(&columns[3], values[0]);
    if (kind != COUNT_BLOCKS) {
        buffer_varint(&columns[4], values[1]);
        buffer_varint(&columns[5], values[2]);
        return;
    }
    uint64_t decided = values[BLOCK_NOT_TAKEN] + values[BLOCK_TAKEN];
    bool mostly_taken = values[BLOCK_TAKEN] > values[BLOCK_NOT_TAKEN];
    buffer_varint(&columns[4],
                  decided ? 1 + ((values[BLOCK_RUNS] - decided) << 1 | mostly_taken) : 0);
    if (decided)
        buffer_varint(&columns[5], values[BLOCK_TAKEN - mostly_taken]);
}

static struct count decode_item(enum count_kind kind, struct count_key before,
                                struct bytes columns[COLUMNS])
{
    struct count item = {0};
    uint64_t *values = item.values;
    item.key.owner = before.owner + bytes_varint(&columns[0]);
    item.key.place = before.place + (uint64_t)bytes_signed(&columns[1]);
    item.key.detail = bytes_varint(&columns[2]);
    values[0] = bytes_varint(&columns[3]);
    uint64_t second = bytes_varint(&columns[4]);
    if (kind != COUNT_BLOCKS) {
        values[1] = second;
        values[2] = bytes_varint(&columns[5]);
    } else if (second) {
        bool mostly_taken = (second - 1) & 1;
        uint64_t rarer = values[BLOCK_TAKEN - mostly_taken] = bytes_varint(&columns[5]);
        values[BLOCK_NOT_TAKEN + mostly_taken] = values[BLOCK_RUNS] - (second - 1) / 2 - rarer;
    }
    return item;
}

void write_running_counts(struct writer *writer, uint32_t thread, enum count_kind kind,
                          struct summary_point point, const struct count_table *table)
{
    struct count_order order = count_table_order(table);
    struct buffer columns[COLUMNS] = {0}, blob = {0};
    const uint64_t header[] = {thread, kind, point.ordinal, point.index, order.count};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        buffer_varint(&columns[0], header[i]);
    struct count_key before = {0};
    vec_each (each, &order) {
        encode_item(kind, each->item, before, columns);
        before = each->item->key;
    }
    for (size_t i = 0; i < COLUMNS; i++) {
        pack(&writer->compressor, &columns[i], &blob);
        vec_free(&columns[i]);
    }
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

static bool decode_row(struct bytes columns[COLUMNS], uint32_t thread, enum count_kind kind,
                       struct summary_point point, struct count_list *list)
{
    const uint64_t header[] = {thread, kind, point.ordinal, point.index};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        if (bytes_varint(&columns[0]) != header[i])
            return false;
    uint64_t count = bytes_varint(&columns[0]);
    if (count > bytes_left(&columns[0]))
        return false;
    vec_reserve(list, count);
    for (struct count_key before = {0}; count--; before = vec_last(list)->key)
        list->data[list->count++] = decode_item(kind, before, columns);
    for (size_t i = 0; i < COLUMNS; i++)
        if (columns[i].overrun || bytes_left(&columns[i]))
            return false;
    return true;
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
    struct bytes blob = found ? column_bytes(row, 0) : bytes_of(NULL, 0), columns[COLUMNS];
    struct buffer unpacked[COLUMNS] = {0};
    struct compressor compressor = {0};
    bool intact = true;
    for (size_t i = 0; i < COLUMNS; i++) {
        intact = intact && unpack(&compressor, &blob, &unpacked[i]);
        columns[i] = bytes_of(unpacked[i].data, unpacked[i].count);
    }
    sqlite3_reset(row);
    intact = intact && !bytes_left(&blob) && decode_row(columns, thread, kind, point, list);
    for (size_t i = 0; i < COLUMNS; i++)
        vec_free(&unpacked[i]);
    compressor_release(&compressor);
    return intact || report_corrupt(store, "the row of running_counts at", point.index, error);
}
