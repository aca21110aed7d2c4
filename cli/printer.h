/* Runs an inquiry, and prints its answer in the form that its options ask for. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "cli/many_stores.h"

/* `stores` is NULL if the inquiry has its store, or needs none. A command without the option merge
 * always merges them. */
bool print_answer(struct inquiry *inquiry, const struct store_list *stores, struct error *error);

#endif
