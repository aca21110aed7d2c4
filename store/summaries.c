#include "store/summaries.h"

#include "store/cache.h"
#include "store/columns.h"
#include "store/digests.h"

/* A row of running_costs has a header, and wide numbers. */
enum { COST_FIELDS = 8, COST_COLUMNS = 1 + 2 * COST_FIELDS };

static int by_function(const void *left, const void *right)
{
    const struct function_costs *a = left, *b = right;
    return ORDER_OF(a->function, b->function);
}

void cost_list_sort(struct cost_list *list)
{
    vec_sort(list, by_function);
}

bool store_summary_point(struct store *store, uint32_t thread, uint64_t index, bool before,
                         struct summary_point *point, struct error *error)
{
#define SELECT_POINT "SELECT insn_index, ordinal FROM running_costs WHERE thread_id = ? AND "
    *point = (struct summary_point){0};
    if (store->format_version < 2)
        return true;
    sqlite3_stmt *row =
        database_query(&store->database, error,
                       before ? SELECT_POINT "insn_index <= ? ORDER BY 1 DESC LIMIT 1"
                              : SELECT_POINT "insn_index >= ? ORDER BY 1 LIMIT 1",
                       "du", thread, index);
    int found = database_step(&store->database, row, error);
    if (found == 1)
        *point = (struct summary_point){column_u64(row, 0), column_u64(row, 1)};
    sqlite3_reset(row);
    return found >= 0;
}

void write_running_costs(struct writer *writer, uint32_t thread, struct summary_point point,
                         struct cost_list *list)
{
    struct buffer columns[COST_COLUMNS] = {0}, plain = {0}, packed = {0};
    buffer_varint(columns, thread);
    buffer_varint(columns, point.index);
    buffer_varint(columns, point.ordinal);
    cost_list_sort(list);
    uint32_t previous = 0;
    vec_each (item, list) {
        const struct costs *costs = &item->costs;
        const uint64_t fields[COST_FIELDS] = {item->function - previous,
                                              costs->entries,
                                              costs->self_instructions,
                                              costs->total_instructions - costs->self_instructions,
                                              costs->self_ns,
                                              costs->total_ns - costs->self_ns,
                                              costs->waits.kernel_ns,
                                              costs->waits.switched_out_ns};
        for (size_t i = 0; i < COST_FIELDS; i++)
            wide_write(&columns[1 + 2 * i], fields[i]);
        previous = item->function;
    }
    columns_join(columns, COST_COLUMNS, &plain);
    pack_columns(&writer->compressor, &plain, &packed);
    writer_run(writer, "REPLACE INTO running_costs VALUES(?, ?, ?, ?)", "duub", thread, point.index,
               point.ordinal, &packed);
    vec_free(&plain);
    vec_free(&packed);
}

void erase_running_costs(struct writer *writer, uint32_t thread, uint64_t index)
{
    writer_run(writer, "DELETE FROM running_costs WHERE thread_id = ? AND insn_index >= ?", "du",
               thread, index);
}

static bool decode_costs(struct bytes in, uint32_t thread, struct summary_point point,
                         struct cost_list *list)
{
    struct bytes columns[COST_COLUMNS];
    if (!columns_split(in, columns, COST_COLUMNS) || bytes_varint(columns) != thread ||
        bytes_varint(columns) != point.index || bytes_varint(columns) != point.ordinal)
        return false;
    for (uint32_t function = 0; bytes_left(&columns[1]);) {
        uint64_t fields[COST_FIELDS];
        for (size_t i = 0; i < COST_FIELDS; i++)
            fields[i] = wide_read(&columns[1 + 2 * i]);
        if (fields[0] - 1 >= UINT32_MAX - function)
            return false;
        function += (uint32_t)fields[0];
        struct costs costs = {.entries = fields[1],
                              .self_instructions = fields[2],
                              .total_instructions = fields[2] + fields[3],
                              .self_ns = fields[4],
                              .total_ns = fields[4] + fields[5],
                              .waits = {fields[6], fields[7]}};
        vec_push(list, (struct function_costs){function, costs});
    }
    return columns_ended(columns, COST_COLUMNS);
}

bool store_running_costs(struct store *store, uint32_t thread, struct summary_point point,
                         struct cost_list *list, struct error *error)
{
    STORE_LOCKED(store);
    struct store_cache *cache = store->cache;
    sqlite3_stmt *row =
        database_query(&store->database, error,
                       "SELECT costs FROM running_costs WHERE thread_id = ? AND insn_index = ?",
                       "du", thread, point.index);
    int found = database_step(&store->database, row, error);
    if (found < 0)
        return false;
    struct bytes blob = found ? column_bytes(row, 0) : bytes_of(NULL, 0);
    bool intact =
        found && unpack(&cache->compressor, &blob, &cache->unpacked) &&
        decode_costs(bytes_of(cache->unpacked.data, cache->unpacked.count), thread, point, list);
    sqlite3_reset(row);
    return intact || report_corrupt(store, "the row of running_costs at", point.index, error);
}

bool store_each_cost(struct store *store, cost_visitor *visit, void *context, struct error *error)
{
#define SELECT_COSTS                                                                  \
    "SELECT function_id, thread_id, entries, self_instructions, total_instructions, " \
    "ifnull(self_ns, 0), ifnull(total_ns, 0), "
    bool has_waits = store_costs_have_waits(store);
    if (!digest_check(store, "function_costs", error) ||
        (has_waits && !digest_check(store, "function_waits", error)))
        return false;
    sqlite3_stmt *rows =
        database_query(&store->database, error,
                       has_waits ? SELECT_COSTS
                           "ifnull(kernel_ns, 0), ifnull(switched_out_ns, 0) FROM function_costs"
                           " LEFT JOIN function_waits USING (function_id, thread_id)"
                                 : SELECT_COSTS "NULL, NULL FROM function_costs",
                       "");
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        const struct thread_row *thread = store_thread(store, column_u64(rows, 1));
        struct costs costs = {column_u64(rows, 2), column_u64(rows, 3),
                              column_u64(rows, 4), column_u64(rows, 5),
                              column_u64(rows, 6), {column_u64(rows, 7), column_u64(rows, 8)}};
        if (thread)
            visit(context, thread, column_id(rows, 0), &costs);
    }
    return !step;
}

bool store_sum_stretch_entries(struct store *store, uint64_t *entries, struct error *error)
{
    sqlite3_stmt *rows =
        database_query(&store->database, error, "SELECT entries FROM function_stretches", "");
    int step;
    for (*entries = 0; (step = database_step(&store->database, rows, error)) > 0;)
        *entries += column_u64(rows, 0);
    return !step;
}
