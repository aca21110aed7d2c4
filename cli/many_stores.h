/* Asks several stores at once, and passes their answers on in the order of the list. Each thread
 * has one store open, and holds back a bounded part of its answer until its turn comes. */
#ifndef CLI_MANY_STORES_H
#define CLI_MANY_STORES_H

#include "cli/store_list.h"
#include "query/engine/question.h"

struct many_stores {
    const struct store_list *list;
    bool merges;
    /* Unless it merges: called before a store's answer, which goes to the inquiry's reader, and
     * with a NULL path after it, and a NULL inquiry if that failed. The store is open in between.
     */
    void (*turn)(void *context, const char *path, const struct inquiry *own);
    void *context;
};

/* The inquiry has no store. One that fails gets a notice and is skipped; the result is then false,
 * after the answer. */
bool ask_many_stores(struct inquiry *inquiry, const struct many_stores *many, struct error *error);

/* Opens a store for the inquiry, as its option jobs and its question ask. */
bool open_store_for(struct inquiry *inquiry, const char *path, struct error *error);

#endif
