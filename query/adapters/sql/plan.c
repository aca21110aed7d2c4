#include <math.h>

#include "query/adapters/sql/table.h"
#include "query/engine/text.h"

/* A plan is two characters for each value that SQLite passes on: the key, and the comparison. */
static const char key_letters[] = "-tTicnFfaNDCSL";
enum comparison { EQUAL = '=', AT_LEAST = '>', AT_MOST = '<' };
enum { PLAN_REVERSE = 1, PLAN_LONGEST_SHIFT = 1 };

static enum key key_of(const struct sql_table *table, int column)
{
    return column < 0 ? KEY_NONE : table->columns[column].key;
}

/* 0 if the constraint is of no use. */
static char comparison_of(const struct sql_table *table, sqlite3_index_info *info, int number)
{
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[number];
    enum key key = key_of(table, constraint->iColumn);
    unsigned char op = constraint->op;
    if (!constraint->usable || key == KEY_NONE || key == KEY_COMPLETE)
        return 0;
    if (op == SQLITE_INDEX_CONSTRAINT_EQ)
        return sqlite3_stricmp(sqlite3_vtab_collation(info, number), "BINARY") == 0 ? EQUAL : 0;
    if (key == KEY_INSTRUCTIONS || key == KEY_DURATION)
        return op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ? AT_LEAST : 0;
    if (table->needs_position || (key != KEY_INDEX && key != KEY_TSC && key != KEY_NS))
        return 0;
    if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE)
        return AT_LEAST;
    return op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE ? AT_MOST : 0;
}

static double share_left(enum key key, char comparison)
{
    if (comparison != EQUAL)
        return 0.01;
    if (key >= KEY_INSTRUCTIONS)
        return 0.1;
    return key == KEY_THREAD || key == KEY_THREAD_ID ? 0.25 : key > KEY_NS ? 1e-3 : 1e-8;
}

/* Within one thread, rows come in order of index. */
static void use_order(const struct sql_table *table, sqlite3_index_info *info)
{
    if (info->nOrderBy == 1 && key_of(table, info->aOrderBy[0].iColumn) == KEY_INDEX &&
        (table->reverses || !info->aOrderBy[0].desc)) {
        info->orderByConsumed = true;
        info->idxNum = info->aOrderBy[0].desc ? PLAN_REVERSE : 0;
    }
}

/* It pays only if SQLite stops early, which it may not if it drops most rows itself. */
static void use_length_order(const struct sql_table *table, sqlite3_index_info *info)
{
    enum key key = info->nOrderBy == 1 ? key_of(table, info->aOrderBy[0].iColumn) : KEY_NONE;
    if ((key != KEY_INSTRUCTIONS && key != KEY_DURATION) || !info->aOrderBy[0].desc)
        return;
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        enum key other = key_of(table, constraint->iColumn);
        if (constraint->op != SQLITE_INDEX_CONSTRAINT_LIMIT &&
            constraint->op != SQLITE_INDEX_CONSTRAINT_OFFSET && other != KEY_COMPLETE &&
            (!info->aConstraintUsage[i].argvIndex || other == KEY_FUNCTION ||
             other == KEY_FUNCTION_ID))
            return;
    }
    info->orderByConsumed = true;
    info->idxNum = (int)key << PLAN_LONGEST_SHIFT;
}

static int choose(const struct sql_table *table, sqlite3_index_info *info, struct error *error)
{
    char *plan = sqlite3_malloc(2 * info->nConstraint + 1);
    if (!plan)
        return SQLITE_NOMEM;
    double rows = table->rows;
    unsigned fixed = 0, offered = 0;
    int used = 0;
    for (int i = 0; i < info->nConstraint; i++) {
        enum key key = key_of(table, info->aConstraint[i].iColumn);
        char comparison = comparison_of(table, info, i);
        offered |= (unsigned)(info->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ) << key;
        if (!comparison || (key == KEY_IP && fixed & 1U << KEY_IP))
            continue;
        plan[2 * used] = key_letters[key];
        plan[2 * used + 1] = comparison;
        info->aConstraintUsage[i].argvIndex = ++used;
        info->aConstraintUsage[i].omit = key >= KEY_FUNCTION && key <= KEY_IP;
        fixed |= (unsigned)(comparison == EQUAL) << key;
        rows *= share_left(key, comparison);
    }
    plan[2 * used] = 0;

    const unsigned position = 1U << KEY_THREAD_ID | 1U << KEY_INDEX;
    if (table->needs_position && (fixed & position) != position) {
        sqlite3_free(plan);
        error_set(error, ERROR_USAGE, "write %s(thread_id, insn_index)", table->name);
        return (offered & position) == position ? SQLITE_CONSTRAINT : SQLITE_ERROR;
    }
    if (fixed & 1U << KEY_THREAD_ID)
        use_order(table, info);
    use_length_order(table, info);
    info->idxStr = plan;
    info->needToFreeIdxStr = true;
    info->estimatedRows = (int64_t)rows + 1;
    /* Every search replays part of a chunk, however few rows it gives. */
    info->estimatedCost = rows + 1e4;
    return SQLITE_OK;
}

/* Both ends are included. They may be wider than the constraints, never narrower. */
struct bounds {
    uint64_t low, high;
};

struct constraints {
    struct bounds of[KEY_COUNT];
    bool impossible;
};

static void narrow(struct constraints *constraints, enum key key, char comparison,
                   sqlite3_value *value)
{
    int type = sqlite3_value_numeric_type(value);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) { /* text sorts after every number */
        constraints->impossible |= type == SQLITE_NULL || comparison != AT_MOST;
        return;
    }
    /* A real number is cut to a whole one, which loses no whole number inside the bound. */
    int64_t number = sqlite3_value_int64(value);
    struct bounds *bounds = &constraints->of[key];
    if (number < 0) { /* times from 2^63 on are negative in SQL */
        constraints->impossible |= comparison != AT_LEAST && key != KEY_TSC && key != KEY_NS;
        return;
    }
    if (comparison != AT_MOST)
        bounds->low = MAX_OF(bounds->low, (uint64_t)number);
    if (comparison != AT_LEAST)
        bounds->high = MIN_OF(bounds->high, (uint64_t)number);
}

static void restrict_functions(struct request *request, const struct function_set *allowed)
{
    struct function_set both = {0};
    vec_each (id, allowed)
        if (!request->by_function || function_set_has(&request->functions, *id))
            vec_push(&both, *id);
    vec_free(&request->functions);
    request->functions = both;
    request->by_function = true;
}

/* A name that commands accept would otherwise match nothing, in silence. */
static bool suggest_full_name(const struct request *request, const char *name, struct error *error)
{
    struct function_set meant;
    struct function_name full;
    if (!request_wants_notices(request))
        return true;
    if (!functions_find(request->store, name, &meant, error))
        return error->code == ERROR_FAILED;
    bool ok = function_name(request->store, *meant.data, &full, error);
    vec_free(&meant);
    if (!ok)
        return false;
    char *text = text_format("no function has the full name '%s'; write '%s', or full_name('%s')",
                             name, full.name, name);
    request_notice(request, text);
    alloc_free(text);
    return true;
}

static bool add_function(struct request *request, enum key key, sqlite3_value *value,
                         struct error *error)
{
    struct function_set set = {0};
    bool ok = true;
    if (key == KEY_FUNCTION && sqlite3_value_type(value) == SQLITE_TEXT) {
        ok = functions_named(request->store, value_text(value), &set, error) &&
             (set.count || suggest_full_name(request, value_text(value), error));
    } else if (key == KEY_FUNCTION_ID && sqlite3_value_numeric_type(value) <= SQLITE_FLOAT) {
        double id = sqlite3_value_double(value);
        if (id >= 1 && id <= UINT32_MAX && id == floor(id))
            vec_push(&set, (uint32_t)id);
    }
    restrict_functions(request, &set);
    vec_free(&set);
    return ok;
}

/* An address can be written as the commands print it, too. */
static bool read_address(sqlite3_value *value, uint64_t *address)
{
    int type = sqlite3_value_numeric_type(value);
    if (type == SQLITE_TEXT)
        return parse_address(value_text(value), address);
    int64_t number = sqlite3_value_int64(value);
    *address = (uint64_t)number;
    return type == SQLITE_INTEGER ||
           (type == SQLITE_FLOAT && (double)number == sqlite3_value_double(value));
}

static void add_thread_label(const struct store *store, struct constraints *constraints,
                             sqlite3_value *value)
{
    /* A tid written as a number compares equal too, by SQL's rules of affinity. */
    if (sqlite3_value_type(value) != SQLITE_TEXT && sqlite3_value_type(value) != SQLITE_INTEGER)
        return;
    struct bounds found = {UNKNOWN, 0};
    vec_each (thread, &store->threads)
        if (strcmp(thread->label, value_text(value)) == 0)
            found = (struct bounds){MIN_OF(found.low, thread->id), thread->id};
    struct bounds *ids = &constraints->of[KEY_THREAD_ID];
    *ids = (struct bounds){MAX_OF(ids->low, found.low), MIN_OF(ids->high, found.high)};
}

static struct bounds ticks_of(const struct store *store, const struct constraints *constraints)
{
    struct bounds ticks = constraints->of[KEY_TSC], ns = constraints->of[KEY_NS];
    if (store->clock.mult && ns.low)
        ticks.low = MAX_OF(ticks.low, store_tsc(store, ns.low));
    if (store->clock.mult && ns.high < INT64_MAX / 2)
        ticks.high = MIN_OF(ticks.high, clock_tsc(&store->clock, ns.high + 1));
    return ticks;
}

static bool add_span(const struct sql_table *table, struct request *request,
                     const struct thread_row *thread, struct bounds indexes, struct bounds ticks,
                     struct error *error)
{
    uint64_t first = 0, end = UNKNOWN;
    if (ticks.low && (thread->last_tsc == UNKNOWN || thread->last_tsc < ticks.low))
        return true;
    if ((ticks.low && !thread_index_at(request->store, thread, ticks.low, &first, error)) ||
        (ticks.high < INT64_MAX &&
         !thread_index_at(request->store, thread, ticks.high + 1, &end, error)))
        return false;
    end += table->has_events && end != UNKNOWN;
    first = MAX_OF(first, indexes.low);
    end = MIN_OF(end, indexes.high + 1);
    struct span span = span_of(thread, first, end);
    if (first < end && (span.first < span.end || table->has_events))
        vec_push(&request->range, span);
    return true;
}

static bool fill_request(int flags, struct request *request, struct error *error)
{
    const struct sql_table *table = request->table;
    const char *plan = request->plan;
    sqlite3_value **values = request->values;
    struct constraints constraints = {0};
    for (size_t key = 0; key < COUNT_OF(constraints.of); key++)
        constraints.of[key].high = INT64_MAX;
    request->reverse = flags & PLAN_REVERSE;
    request->longest_first = (enum key)(flags >> PLAN_LONGEST_SHIFT);
    for (; *plan; plan += 2, values++) {
        enum key key = (enum key)(strchr(key_letters, plan[0]) - key_letters);
        if (key == KEY_THREAD) {
            add_thread_label(request->store, &constraints, *values);
        } else if (key == KEY_IP) {
            request->by_address = true;
            constraints.impossible |= !read_address(*values, &request->address);
        } else if (key == KEY_CLASS || key == KEY_FILE) {
            if (sqlite3_value_type(*values) == SQLITE_TEXT)
                *(key == KEY_CLASS ? &request->code.class : &request->code.file) =
                    value_text(*values);
        } else if (key < KEY_FUNCTION || key > KEY_IP) {
            narrow(&constraints, key, plan[1], *values);
        } else if (!add_function(request, key, *values, error)) {
            return false;
        }
    }
    if (constraints.impossible || (request->by_function && !request->functions.count))
        return true;
    request->calls = (struct call_filter){constraints.of[KEY_INSTRUCTIONS].low,
                                          .ns = constraints.of[KEY_DURATION].low};
    request->code.line = constraints.of[KEY_LINE].low;
    struct bounds ids = constraints.of[KEY_THREAD_ID];
    struct bounds ticks = ticks_of(request->store, &constraints);
    const struct thread_row *thread;
    for (uint64_t id = MAX_OF(ids.low, 1);
         id <= ids.high && (thread = store_thread(request->store, id)); id++)
        if (!add_span(table, request, thread, constraints.of[KEY_INDEX], ticks, error))
            return false;
    return true;
}

static int make_request(int flags, struct request *request, struct error *error)
{
    return fill_request(flags, request, error) ? request->range.count > 0 : -1;
}

static void declare(const struct sql_table *table, struct buffer *columns)
{
    for (size_t i = 0; i < table->column_count; i++)
        append_format(columns, "%s%s", i ? ", " : "", table->columns[i].declaration);
}

const struct planner key_planner = {declare, choose, make_request};

void request_release(struct request *request)
{
    vec_free(&request->range);
    vec_free(&request->functions);
}
