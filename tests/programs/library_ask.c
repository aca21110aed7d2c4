/* library_ask STORE [QUESTION [ARGUMENT]...]: prints each row as lines of key, type and text, with
 * an empty line after it. Without a question, lists them. $CANCEL_AT cancels at that report. */
#include <stdio.h>
#include <stdlib.h>
#include <tracedb.h>

static bool count_down(void *context, double share)
{
    return share >= 0 && share <= 1 && --*(long *)context > 0;
}

int main(int count, char **arguments)
{
    for (size_t i = 0; count == 2 && tracedb_question(i); i++)
        puts(tracedb_question(i));
    if (count == 2)
        return 0;
    tracedb_store *store = tracedb_open(arguments[1]);
    const char *cancel_at = getenv("CANCEL_AT");
    long reports = cancel_at ? strtol(cancel_at, NULL, 10) : 0;
    if (store && reports)
        tracedb_set_progress(store, count_down, &reports);
    tracedb_answer *answer =
        store ? tracedb_ask(store, arguments[2], (const char *const *)arguments + 3) : NULL;
    tracedb_status status = TRACEDB_ERROR;
    const tracedb_value *value;
    while (answer && (status = tracedb_next_row(answer)) == TRACEDB_OK) {
        for (size_t i = 0; tracedb_get_value(answer, i, &value) == TRACEDB_OK; i++)
            printf("%s\t%d\t%s\n", value->key, value->type, value->text ? value->text : "");
        puts("");
    }
    for (size_t i = 0; answer && tracedb_get_notice(answer, i); i++)
        fprintf(stderr, "%s\n", tracedb_get_notice(answer, i));
    if (status == TRACEDB_ERROR)
        fprintf(stderr, "%s\n", tracedb_error());
    tracedb_answer_close(answer);
    tracedb_close(store);
    return status == TRACEDB_ERROR ? (int)tracedb_error_cause() : 0;
}
