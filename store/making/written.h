/* Reads back what a writer has written, in its transaction. */
#ifndef STORE_MAKING_WRITTEN_H
#define STORE_MAKING_WRITTEN_H

#include "store/lists.h"

struct written_totals {
    uint64_t instructions, threads, gap_rows;
};

bool written_totals(struct database *database, struct written_totals *totals, struct error *error);

/* Counts the gaps of one kind. Unless `example` is NULL, it gets the message of the most repeated
 * row, or "", for the caller to free; after a failure it gets NULL. */
bool written_gaps(struct database *database, enum event_kind kind, uint64_t *count, char **example,
                  struct error *error);

bool written_modules_with_functions(struct database *database, struct id_list *modules,
                                    struct error *error);

/* In the order of the functions' IDs. */
bool written_names(struct database *database, text_visitor *visit, void *context,
                   struct error *error);
bool written_aliases(struct database *database, text_visitor *visit, void *context,
                     struct error *error);

/* The page lasts for the call. Returns 1 after the last page, 0 at one that is refused or does not
 * decode, and -1 on failure. */
typedef bool page_visitor(void *context, uint32_t module, const struct page *page);
int written_pages(struct database *database, page_visitor *visit, void *context,
                  struct error *error);

#endif
