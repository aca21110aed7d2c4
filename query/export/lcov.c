#include "query/export/lcov.h"

#include <inttypes.h>
#include <unistd.h>

#include "query/analysis/coverage.h"
#include "query/engine/text.h"

/* In the order of a file's section. */
enum fact_kind { FACT_FUNCTION, FACT_BRANCH, FACT_LINE };

struct fact {
    const char *file;
    enum fact_kind kind;
    const char *function; /* "" unless it is about one */
    uint32_t line;
    uint64_t copy; /* tells apart the places where a line was compiled or inlined */
    uint64_t count, not_taken;
};

struct facts {
    struct fact *data;
    size_t count, capacity;
};

static int compare_facts(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    int order = strcmp(a->file, b->file);
    order = order ? order : ORDER_OF(a->kind, b->kind);
    order = order ? order : strcmp(a->function, b->function);
    order = order ? order : ORDER_OF(a->line, b->line);
    return order ? order : ORDER_OF(a->copy, b->copy);
}

static bool is_under(const char *folder, const char *file)
{
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return strncmp(file, folder, length) == 0 && (file[length] == '/' || !file[length]);
}

static void add_fact(struct facts *facts, const struct lcov *lcov,
                     const struct source_location *location, struct fact fact)
{
    fact.file = location->file;
    fact.line = location->line;
    fact.function = fact.function ? fact.function : "";
    if (fact.line && (!lcov->folder || is_under(lcov->folder, fact.file)))
        vec_push(facts, fact);
}

/* An inlined instruction also counts for the lines that call it. Returns the copy of whatever is
 * inlined at `location`. */
static uint64_t add_lines(struct facts *facts, const struct lcov *lcov,
                          const struct covered_instruction *instruction,
                          const struct source_location *location)
{
    uint64_t copy = location->caller ? add_lines(facts, lcov, instruction, location->caller)
                                     : instruction->function;
    add_fact(facts, lcov, location,
             (struct fact){.kind = FACT_LINE, .copy = copy, .count = instruction->runs});
    return map_hash(copy + text_key(location->file)) + location->line;
}

static bool gather_facts(const struct coverage *coverage, const struct lcov *lcov,
                         struct exported_names *names, struct facts *facts, struct error *error)
{
    vec_each (instruction, coverage) {
        const struct source_location *location = instruction->location;
        add_lines(facts, lcov, instruction, location);
        if (instruction->conditional)
            add_fact(facts, lcov, location,
                     (struct fact){.kind = FACT_BRANCH,
                                   .copy = (uint64_t)(instruction - coverage->data),
                                   .count = instruction->outcomes[1],
                                   .not_taken = instruction->outcomes[0]});
        if (!instruction->entries)
            continue;
        const char *name = exported_name(names, instruction->function, error);
        if (!name)
            return false;
        while (location->caller)
            location = location->caller;
        add_fact(
            facts, lcov, location,
            (struct fact){.kind = FACT_FUNCTION, .function = name, .count = instruction->entries});
    }
    vec_sort(facts, compare_facts);
    return true;
}

/* These two write the facts of their kind that start at `fact`, and return the next one. */

static const struct fact *write_functions(struct buffer *out, const struct fact *fact,
                                          const struct fact *end)
{
    struct buffer counts = {0};
    size_t found = 0;
    for (; fact < end && fact->kind == FACT_FUNCTION; found++) {
        const struct fact *first = fact;
        uint64_t entries = 0;
        for (; fact < end && fact->kind == first->kind && !strcmp(fact->function, first->function);
             fact++)
            entries += fact->count;
        append_format(out, "FN:%" PRIu32 ",%s\n", first->line, first->function);
        append_format(&counts, "FNDA:%" PRIu64 ",%s\n", entries, first->function);
    }
    append_format(out, "%sFNF:%zu\nFNH:%zu\n", buffer_string(&counts), found, found);
    vec_free(&counts);
    return fact;
}

static const struct fact *write_branches(struct buffer *out, const struct fact *fact,
                                         const struct fact *end)
{
    size_t found = 0, hit = 0, on_line = 0;
    for (; fact < end && fact->kind == FACT_BRANCH; fact++, found += 2) {
        on_line = found && fact[-1].line == fact->line ? on_line + 1 : 0;
        append_format(out,
                      "BRDA:%" PRIu32 ",%zu,0,%" PRIu64 "\nBRDA:%" PRIu32 ",%zu,1,%" PRIu64 "\n",
                      fact->line, on_line, fact->not_taken, fact->line, on_line, fact->count);
        hit += (size_t)(fact->count > 0) + (fact->not_taken > 0);
    }
    append_format(out, "BRF:%zu\nBRH:%zu\n", found, hit);
    return fact;
}

/* A copy of a line ran as often as its busiest instruction, and the copies add up. */
static void write_lines(struct buffer *out, const struct fact *fact, const struct fact *end)
{
    size_t found = 0;
    for (; fact < end; found++) {
        uint32_t line = fact->line;
        uint64_t runs = 0;
        while (fact < end && fact->line == line) {
            uint64_t copy = fact->copy, most = 0;
            for (; fact < end && fact->line == line && fact->copy == copy; fact++)
                most = MAX_OF(most, fact->count);
            runs += most;
        }
        append_format(out, "DA:%" PRIu32 ",%" PRIu64 "\n", line, runs);
    }
    append_format(out, "LF:%zu\nLH:%zu\n", found, found);
}

static bool write_files(const struct facts *facts, struct lcov *lcov, struct sink *sink,
                        struct error *error)
{
    struct buffer *out = &sink->text;
    for (size_t first = 0, next; first < facts->count; first = next) {
        const struct fact *fact = &facts->data[first];
        for (next = first; next < facts->count && !strcmp(facts->data[next].file, fact->file);)
            next++;
        const struct fact *end = facts->data + next;
        lcov->files++;
        lcov->absent_files += access(fact->file, F_OK) != 0;
        append_text(out, "TN:\nSF:");
        escape_terminal(out, fact->file);
        vec_push(out, '\n');
        write_lines(out, write_branches(out, write_functions(out, fact, end), end), end);
        append_text(out, "end_of_record\n");
        if (!sink_drain(sink, error))
            return false;
    }
    return true;
}

bool export_lcov(struct store *store, const struct range *range, struct lcov *lcov,
                 struct sink *sink, struct error *error)
{
    struct coverage coverage = {0};
    struct facts facts = {0};
    struct exported_names names = {store, ",", .to = ";"};
    bool ok = range_coverage(store, range, &coverage, error) &&
              gather_facts(&coverage, lcov, &names, &facts, error) &&
              write_files(&facts, lcov, sink, error);
    if (ok && !lcov->files)
        ok = coverage.count && lcov->folder
                 ? fail(error, "no source file of the range is under %s; one is %s", lcov->folder,
                        coverage.data->location->file)
                 : fail(error, "no instruction of the range has a source line: index with the "
                               "binaries' debug information (-g) at hand");
    exported_names_release(&names);
    vec_free(&facts);
    vec_free(&coverage);
    return ok;
}
