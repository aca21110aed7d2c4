/* One offline HTML page about a range: page/ holds its text, and the parts here write its data as
 * JSON. Every list has a limit, which keeps any report under 5 MB; the page says what is left out.
 */
#ifndef QUERY_REPORT_REPORT_H
#define QUERY_REPORT_REPORT_H

#include "query/engine/range.h"
#include "query/export/sink.h"

/* `typed` is the range as the user gave it, for the commands that the page offers. */
bool report_write(struct store *store, const struct range *range, struct range_text typed,
                  struct sink *sink, struct error *error);

#endif
