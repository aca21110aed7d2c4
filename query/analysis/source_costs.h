/* What the code of each binary, source file or line cost in a range, without its callees. */
#ifndef QUERY_ANALYSIS_SOURCE_COSTS_H
#define QUERY_ANALYSIS_SOURCE_COSTS_H

#include "query/analysis/costs.h"
#include "store/reader.h"
#include "store/span.h"

enum cost_unit { BY_MODULE, BY_FILE, BY_LINE };

/* Code without lines has a row for each binary. Only a binary has a time. */
struct source_cost {
    const char *module, *file;
    uint64_t line;
    uint32_t function; /* of a line: the one in which it ran most */
    uint64_t instructions, ns;
    struct waits waits; /* within that time; may be UNKNOWN */
    uint64_t runs;      /* of a line: of its most frequent instruction */
};

struct source_costs {
    struct source_cost *data;
    size_t count, capacity;
};

/* Fills an empty list, in no order. A file of several binaries has the first one's name. */
bool range_source_costs(struct store *store, const struct range *range, enum cost_unit unit,
                        costs_finder *find_costs, struct source_costs *list, struct error *error);

#endif
