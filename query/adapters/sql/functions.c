#include "query/adapters/sql/functions.h"

#include <math.h>
#include <regex.h>

static void free_pattern(void *pattern)
{
    regfree(pattern);
    sqlite3_free(pattern);
}

static regex_t *compile(sqlite3_context *context, const char *text)
{
    regex_t *pattern = sqlite3_malloc(sizeof *pattern);
    int status = pattern ? regcomp(pattern, text, REG_EXTENDED | REG_NOSUB) : REG_ESPACE;
    if (!status)
        return pattern;
    char message[128] = "REGEXP: ";
    regerror(status, pattern, message + strlen(message), sizeof message - strlen(message));
    if (status == REG_ESPACE)
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_error(context, message, -1);
    sqlite3_free(pattern);
    return NULL;
}

/* SQLite calls regexp(pattern, text) for `text REGEXP pattern`. */
static void regexp(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *source = (const char *)sqlite3_value_text(values[0]),
               *text = (const char *)sqlite3_value_text(values[1]);
    if (!source || !text)
        return;
    regex_t *known = sqlite3_get_auxdata(context, 0),
            *pattern = known ? known : compile(context, source);
    if (!pattern)
        return;
    sqlite3_result_int(context, regexec(pattern, text, 0, NULL, 0) == 0);
    if (!known)
        sqlite3_set_auxdata(context, 0, pattern, free_pattern);
}

/* A long double holds any 64-bit integer, such as a time in nanoseconds, exactly. */
struct sample {
    long double *values;
    size_t count, capacity;
    double percent;
    bool has_reals;
};

static void add_value(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct sample *sample = sqlite3_aggregate_context(context, sizeof *sample);
    int type = sqlite3_value_numeric_type(values[0]);
    double percent = count == 1 ? 50
                     : sqlite3_value_numeric_type(values[1]) > SQLITE_FLOAT
                         ? -1
                         : sqlite3_value_double(values[1]);
    if (sample && sample->count == sample->capacity) {
        size_t capacity = 2 * sample->capacity + 16;
        long double *larger = reallocarray(sample->values, capacity, sizeof *larger);
        *sample = larger ? (struct sample){larger, sample->count, capacity, sample->percent,
                                           sample->has_reals}
                         : *sample;
    }
    if (!sample || sample->count == sample->capacity) {
        sqlite3_result_error_nomem(context);
    } else if (percent < 0 || percent > 100 || (sample->count && percent != sample->percent)) {
        sqlite3_result_error(context, "percentile() takes one percentage, from 0 to 100", -1);
    } else if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
        sqlite3_result_error(context, "median() and percentile() take numbers", -1);
    } else if (type != SQLITE_NULL) {
        sample->percent = percent;
        sample->has_reals |= type == SQLITE_FLOAT;
        sample->values[sample->count++] = type == SQLITE_FLOAT
                                              ? (long double)sqlite3_value_double(values[0])
                                              : (long double)sqlite3_value_int64(values[0]);
    }
}

static int compare_values(const void *left, const void *right)
{
    return ORDER_OF(*(const long double *)left, *(const long double *)right);
}

/* By nearest rank, as `latency` does: the result is a value that occurred. */
static void give_percentile(sqlite3_context *context)
{
    enum { PARTS = 1000000 }; /* of a percent, so that 99.9 is exact */
    struct sample *sample = sqlite3_aggregate_context(context, 0);
    if (sample && sample->count) {
        qsort(sample->values, sample->count, sizeof *sample->values, compare_values);
        __uint128_t scaled =
                        (__uint128_t)sample->count * (uint64_t)llround(sample->percent * PARTS),
                    whole = (__uint128_t)100 * PARTS;
        long double value = sample->values[MAX_OF((scaled + whole - 1) / whole, 1) - 1];
        if (sample->has_reals)
            sqlite3_result_double(context, (double)value);
        else
            sqlite3_result_int64(context, (int64_t)value);
    }
    free(sample ? sample->values : NULL);
}

/* 0 if the host knows the function. */
static int probe(sqlite3 *connection, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int status = sqlite3_prepare_v2(connection, sql, -1, &statement, NULL);
    sqlite3_finalize(statement);
    return status;
}

int sql_functions_register(sqlite3 *connection)
{
    enum { PURE = SQLITE_UTF8 | SQLITE_DETERMINISTIC };
    int status = SQLITE_OK;
    if (probe(connection, "SELECT regexp(1, 1)"))
        status = sqlite3_create_function(connection, "regexp", 2, PURE, NULL, regexp, NULL, NULL);
    if (!status && probe(connection, "SELECT median(1)"))
        status = sqlite3_create_function(connection, "median", 1, PURE, NULL, NULL, add_value,
                                         give_percentile);
    if (!status && probe(connection, "SELECT percentile(1, 1)"))
        status = sqlite3_create_function(connection, "percentile", 2, PURE, NULL, NULL, add_value,
                                         give_percentile);
    return status;
}
