#include "store/unnamed.h"

enum { NOTABLE_PERCENT = 5 };

struct unnamed_modules unnamed_modules_read(struct database *database)
{
    struct unnamed_modules found = {0};
    struct error ignored;
    sqlite3_stmt *rows = database_query(
        database, &ignored,
        "SELECT module_id, (SELECT path FROM modules WHERE id = module_id), round(100 *"
        " total(self_instructions) / (SELECT total(instructions) FROM threads)) AS percent"
        " FROM function_names JOIN function_costs ON function_id = id WHERE instr(name, '+0x')"
        " GROUP BY module_id HAVING percent >= ? ORDER BY percent DESC, module_id LIMIT 5",
        "d", (uint32_t)NOTABLE_PERCENT);
    while (database_step(database, rows, &ignored) > 0)
        vec_push(&found,
                 (struct unnamed_module){column_id(rows, 0), text_copy(column_text(rows, 1)),
                                         column_id(rows, 2)});
    return found;
}

void unnamed_modules_free(struct unnamed_modules *modules)
{
    vec_each (module, modules)
        alloc_free(module->path);
    vec_free(modules);
}
