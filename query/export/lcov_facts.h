/* What the parts of lcov.h share: lcov.c finds and adds up facts, and lcov_format.c writes them. */
#ifndef QUERY_EXPORT_LCOV_FACTS_H
#define QUERY_EXPORT_LCOV_FACTS_H

#include "query/export/lcov.h"

/* In the order of a file's section. */
enum fact_kind { FACT_FUNCTION, FACT_BRANCH, FACT_LINE, FACT_KINDS };

struct fact {
    const char *function; /* "" unless it is about one */
    uint32_t line;
    bool is_statement;
    uint64_t copy; /* tells apart the places where a line was compiled or inlined */
    uint64_t count, not_taken;
    uint64_t build; /* of a branch */
};

struct facts {
    struct fact *data;
    size_t count, capacity;
};

/* Once they are added up, facts are in order, and there is one for each function, branch and line.
 * A line has two if it also ran in copies without a statement. */
struct source_file {
    const char *path;
    bool wanted;
    struct facts facts[FACT_KINDS];
};

/* Whether a line's first fact, once added up, tells how often it ran. */
static inline bool line_is_known(const struct facts *lines, const struct fact *fact)
{
    bool may_have_run = fact + 1 < lines->data + lines->count && fact[1].line == fact->line;
    return fact->is_statement && (fact->count || !may_have_run);
}

static inline bool has_known_line(const struct source_file *file)
{
    vec_each (fact, &file->facts[FACT_LINE])
        if (line_is_known(&file->facts[FACT_LINE], fact))
            return true;
    return false;
}

#endif
