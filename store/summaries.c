#include "store/summaries.h"

#include "store/digests.h"

bool store_each_cost(struct store *store, cost_visitor *visit, void *context, struct error *error)
{
    if (!digest_check(store, "function_costs", error))
        return false;
    sqlite3_stmt *rows = database_query(
        &store->database, error,
        "SELECT function_id, thread_id, entries, self_instructions, total_instructions, "
        "ifnull(self_ns, 0), ifnull(total_ns, 0) FROM function_costs",
        "");
    int step;
    while ((step = database_step(&store->database, rows, error)) > 0) {
        const struct thread_row *thread = store_thread(store, column_u64(rows, 1));
        struct costs costs = {column_u64(rows, 2), column_u64(rows, 3), column_u64(rows, 4),
                              column_u64(rows, 5), column_u64(rows, 6)};
        if (thread)
            visit(context, thread, column_id(rows, 0), &costs);
    }
    return !step;
}
