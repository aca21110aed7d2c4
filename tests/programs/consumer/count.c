/* Prints the number of instructions in a store's first thread. */
#include <inttypes.h>
#include <stdio.h>
#include <tracedb.h>

int main(int count, char **arguments)
{
    tracedb_store *store = count == 2 ? tracedb_open(arguments[1]) : NULL;
    if (!store)
        return 1;
    printf("%" PRIu64 "\n", tracedb_get_thread(store, 1)->instructions);
    tracedb_close(store);
    return 0;
}
