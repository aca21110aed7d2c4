/* Preparing a store's statements takes longer than most inputs. So the linker sends those calls
 * here, and a connection that outlives the inputs keeps its statements too. */
#ifndef TESTS_FUZZ_STATEMENTS_H
#define TESTS_FUZZ_STATEMENTS_H

#include <sqlite3.h>

/* An empty database in memory, which is never closed. */
sqlite3 *lasting_connection(void);

#endif
