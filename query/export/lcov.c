#include "query/export/lcov.h"

#include <inttypes.h>
#include <unistd.h>

#include "query/engine/text.h"

/* In the order of a file's section. */
enum fact_kind { FACT_FUNCTION, FACT_BRANCH, FACT_LINE, FACT_KINDS };

struct fact {
    const char *function; /* "" unless it is about one */
    uint32_t line;
    bool is_statement;
    uint64_t copy; /* tells apart the places where a line was compiled or inlined */
    uint64_t count, not_taken;
};

struct facts {
    struct fact *data;
    size_t count, capacity;
};

struct source_file {
    const char *path;
    bool wanted;
    struct facts facts[FACT_KINDS];
};

struct source_files {
    const char *folder;
    struct map by_pointer, by_text;
    vec(struct source_file *) all;
};

static bool is_under(const char *folder, const char *file)
{
    size_t length = strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    return strncmp(file, folder, length) == 0 && (file[length] == '/' || !file[length]);
}

static struct source_file *file_of(struct source_files *files, const char *path)
{
    struct source_file *file = map_get(&files->by_pointer, (uintptr_t)path);
    if (file)
        return file;
    if (!(file = map_get(&files->by_text, text_key(path)))) {
        file = alloc_zeroed(1, sizeof *file);
        file->path = path;
        file->wanted = !files->folder || is_under(files->folder, path);
        map_put(&files->by_text, text_key(path), file);
        vec_push(&files->all, file);
    }
    map_put(&files->by_pointer, (uintptr_t)path, file);
    return file;
}

static void add_fact(struct source_file *file, enum fact_kind kind, struct fact fact)
{
    struct facts *facts = &file->facts[kind];
    struct fact *last = facts->count ? vec_last(facts) : NULL;
    if (kind == FACT_LINE && last && last->line == fact.line && last->copy == fact.copy &&
        last->is_statement == fact.is_statement)
        last->count = MAX_OF(last->count, fact.count);
    else if (fact.line && file->wanted)
        vec_push(facts, fact);
}

/* Compilers move other instructions to where their line need not run. They often leave the mark of
 * a condition's statement on an instruction of the line before. */
static bool is_statement(const struct covered_instruction *instruction)
{
    return instruction->location->is_statement || instruction->conditional;
}

/* An inlined instruction also counts for the lines that call it. Returns the copy of whatever is
 * inlined at `location`. */
static uint64_t add_lines(struct source_files *files, const struct covered_instruction *instruction,
                          const struct source_location *location)
{
    uint64_t copy =
        location->caller ? add_lines(files, instruction, location->caller) : instruction->function;
    struct source_file *file = file_of(files, location->file);
    add_fact(
        file, FACT_LINE,
        (struct fact){"", location->line, is_statement(instruction), copy, instruction->runs, 0});
    return map_hash(map_hash(copy + (uintptr_t)file) + location->line) + location->call_number;
}

static void add_instruction(struct source_files *files,
                            const struct covered_instruction *instruction)
{
    const struct source_location *location = instruction->location;
    add_lines(files, instruction, location);
    /* A branch's offset is its number, so the number does not depend on what else ran. */
    if (instruction->conditional)
        add_fact(file_of(files, location->file), FACT_BRANCH,
                 (struct fact){"", location->line, true, instruction->offset,
                               instruction->outcomes[1], instruction->outcomes[0]});
    if (!instruction->starts)
        return;
    while (location->caller)
        location = location->caller;
    add_fact(file_of(files, location->file), FACT_FUNCTION,
             (struct fact){instruction->starts, location->line, .count = instruction->entries});
}

static int compare_copies(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    return a->line != b->line ? ORDER_OF(a->line, b->line) : ORDER_OF(a->copy, b->copy);
}

static int compare_functions(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    int order = strcmp(a->function, b->function);
    return order ? order : ORDER_OF(a->line, b->line);
}

static void append_function_name(struct buffer *out, const char *name)
{
    size_t start = out->count;
    append_exported_name(out, name);
    for (size_t i = start; i < out->count; i++)
        out->data[i] = out->data[i] == ',' ? ';' : out->data[i];
    vec_push(out, '\n');
}

static void write_functions(struct buffer *out, const struct facts *functions)
{
    struct buffer counts = {0};
    size_t found = 0, hit = 0;
    for (size_t i = 0; i < functions->count; found++) {
        const struct fact *first = &functions->data[i];
        uint64_t entries = 0;
        for (; i < functions->count && !strcmp(functions->data[i].function, first->function); i++)
            entries += functions->data[i].count;
        append_format(out, "FN:%" PRIu32 ",", first->line);
        append_function_name(out, first->function);
        append_format(&counts, "FNDA:%" PRIu64 ",", entries);
        append_function_name(&counts, first->function);
        hit += entries > 0;
    }
    append_format(out, "%sFNF:%zu\nFNH:%zu\n", buffer_string(&counts), found, hit);
    vec_free(&counts);
}

/* A branch that never ran has a dash for each way. */
static void write_branches(struct buffer *out, const struct facts *branches)
{
    size_t found = 0, hit = 0;
    for (size_t i = 0; i < branches->count;) {
        const struct fact *first = &branches->data[i];
        uint64_t ways[2] = {0};
        for (; i < branches->count && !compare_copies(first, &branches->data[i]); i++) {
            ways[0] += branches->data[i].not_taken;
            ways[1] += branches->data[i].count;
        }
        for (int way = 0; way < 2; way++, found++) {
            append_format(out, "BRDA:%" PRIu32 ",%" PRIu64 ",%d,", first->line, first->copy, way);
            if (ways[0] || ways[1])
                append_decimal(out, ways[way]);
            else
                vec_push(out, '-');
            vec_push(out, '\n');
            hit += ways[way] > 0;
        }
    }
    append_format(out, "BRF:%zu\nBRH:%zu\n", found, hit);
}

/* A copy of a line ran as often as its busiest statement, and the copies add up. UNKNOWN if it has
 * no statement, or if all that ran of it is in copies that have none. Moves on to the next line. */
static uint64_t line_runs(const struct fact **next, const struct fact *end)
{
    const struct fact *fact = *next;
    uint64_t runs = 0;
    bool has_statement = false, may_have_run = false;
    while (fact < end && fact->line == (*next)->line) {
        uint64_t most = 0;
        bool marked = false, ran = false;
        for (const struct fact *copy = fact; fact < end && !compare_copies(copy, fact); fact++) {
            most = fact->is_statement ? MAX_OF(most, fact->count) : most;
            marked |= fact->is_statement;
            ran |= fact->count > 0;
        }
        runs += most;
        has_statement |= marked;
        may_have_run |= ran && !marked;
    }
    *next = fact;
    return runs || (has_statement && !may_have_run) ? runs : UNKNOWN;
}

static void write_lines(struct buffer *out, const struct facts *lines)
{
    size_t found = 0, hit = 0;
    for (const struct fact *fact = lines->data, *end = fact + lines->count; fact < end;) {
        uint32_t line = fact->line;
        uint64_t runs = line_runs(&fact, end);
        if (runs == UNKNOWN)
            continue;
        append_format(out, "DA:%" PRIu32 ",%" PRIu64 "\n", line, runs);
        found++;
        hit += runs > 0;
    }
    append_format(out, "LF:%zu\nLH:%zu\n", found, hit);
}

static bool has_known_line(const struct facts *lines)
{
    for (const struct fact *fact = lines->data; fact && fact < lines->data + lines->count;)
        if (line_runs(&fact, lines->data + lines->count) != UNKNOWN)
            return true;
    return false;
}

static void write_file(struct buffer *out, struct source_file *file)
{
    vec_sort(&file->facts[FACT_FUNCTION], compare_functions);
    vec_sort(&file->facts[FACT_BRANCH], compare_copies);
    append_text(out, "TN:\nSF:");
    escape_terminal(out, file->path);
    vec_push(out, '\n');
    write_functions(out, &file->facts[FACT_FUNCTION]);
    write_branches(out, &file->facts[FACT_BRANCH]);
    write_lines(out, &file->facts[FACT_LINE]);
    append_text(out, "end_of_record\n");
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp((*(struct source_file *const *)left)->path,
                  (*(struct source_file *const *)right)->path);
}

bool export_lcov(const struct coverage *coverage, struct lcov *lcov, struct sink *sink,
                 struct error *error)
{
    struct source_files files = {.folder = lcov->folder};
    vec_each (instruction, coverage)
        add_instruction(&files, instruction);
    vec_sort(&files.all, compare_paths);
    bool ok = true;
    for (size_t i = 0; i < files.all.count; i++) {
        struct source_file *file = files.all.data[i];
        vec_sort(&file->facts[FACT_LINE], compare_copies);
        if (ok && has_known_line(&file->facts[FACT_LINE])) {
            lcov->files++;
            lcov->absent_files += access(file->path, F_OK) != 0;
            write_file(&sink->text, file);
            ok = sink_drain(sink, error);
        }
        for (size_t kind = 0; kind < FACT_KINDS; kind++)
            vec_free(&file->facts[kind]);
    }
    map_free(&files.by_pointer);
    map_free_all(&files.by_text);
    vec_free(&files.all);
    if (!ok || lcov->files)
        return ok;
    if (coverage->count && lcov->folder)
        return fail(error, "no source file of the range is under %s; one is %s", lcov->folder,
                    coverage->data->location->file);
    return fail(error, "no instruction of the range has a source line: index with the "
                       "binaries' debug information (-g) at hand");
}
