/* One session of the Debug Adapter Protocol. */
#ifndef CLI_DEBUG_SERVER_H
#define CLI_DEBUG_SERVER_H

#include <stdio.h>

#include "store/base/error.h"

/* For what `launch` leaves out. Each may be NULL. */
struct debug_defaults {
    const char *store, *source;
};

/* Returns when the editor disconnects, or the input ends. */
bool debug_serve(int input, FILE *output, struct debug_defaults defaults, struct error *error);

#endif
