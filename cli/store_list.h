/* The stores that some operands name: files, and those in folders. */
#ifndef CLI_STORE_LIST_H
#define CLI_STORE_LIST_H

#include "store/base/error.h"
#include "store/base/vec.h"

struct store_list {
    vec(char *) paths; /* each file once */
    bool is_many;      /* there were several operands, or a folder */
};

/* `operands` ends with NULL. Release the list also after a failure. */
bool store_list_read(const char *const *operands, struct store_list *list, struct error *error);
void store_list_release(struct store_list *list);

#endif
