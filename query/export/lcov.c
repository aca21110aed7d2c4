#include "query/engine/instruction.h"
#include "query/export/lcov_facts.h"

struct source_files {
    struct lcov *lcov;
    const char *folder;
    struct map by_pointer;
};

static struct source_file *file_at(struct lcov *lcov, const char *path)
{
    struct source_file *file = map_get(&lcov->by_path, text_key(path));
    if (!file) {
        file = alloc_zeroed(1, sizeof *file);
        file->path = code_names_text(&lcov->names, path);
        map_put(&lcov->by_path, text_key(path), file);
        vec_push(&lcov->all, file);
    }
    return file;
}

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
    file = file_at(files->lcov, path);
    file->wanted = !files->folder || is_under(files->folder, path);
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
    add_fact(file, FACT_LINE,
             (struct fact){"", location->line, is_statement(instruction), copy,
                           .count = instruction->runs});
    return map_hash(map_hash(copy + (uintptr_t)file) + location->line) + location->call_number;
}

/* The instructions of a binary that was given have no module, and are the same for all stores. */
static uint64_t build_of(const struct lcov *lcov, uint32_t module)
{
    const struct known_binary *binary = binary_of_module(&lcov->names.binaries, module);
    return binary ? binary->build : 0;
}

static void add_instruction(struct source_files *files,
                            const struct covered_instruction *instruction)
{
    const struct source_location *location = instruction->location;
    add_lines(files, instruction, location);
    /* A jump to the instruction can pass by such a statement, so it only may have run. */
    for (size_t i = 0; instruction->runs && i < instruction->empty.count; i++) {
        const struct source_location *empty = instruction->empty.locations[i];
        add_fact(file_of(files, empty->file), FACT_LINE,
                 (struct fact){"", empty->line, .count = instruction->runs});
    }
    /* A branch's offset is its number, so the number does not depend on what else ran. */
    if (instruction->conditional)
        add_fact(file_of(files, location->file), FACT_BRANCH,
                 (struct fact){"", location->line, true, instruction->offset,
                               instruction->outcomes[1], instruction->outcomes[0],
                               build_of(files->lcov, instruction->module)});
    if (!instruction->starts)
        return;
    location = location_outermost(location);
    add_fact(file_of(files, location->file), FACT_FUNCTION,
             (struct fact){code_names_text(&files->lcov->names, instruction->starts),
                           location->line, .count = instruction->entries});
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

/* Adds up the facts that agree in all but their counts. */
static void add_up(struct facts *facts, enum fact_kind kind)
{
    vec_sort(facts, kind == FACT_FUNCTION ? compare_functions : compare_copies);
    size_t kept = 0;
    vec_each (fact, facts) {
        struct fact *last = kept ? &facts->data[kept - 1] : NULL;
        if (!last || (kind == FACT_FUNCTION ? last->function != fact->function
                                            : compare_copies(last, fact) != 0)) {
            facts->data[kept++] = *fact;
            continue;
        }
        last->count += fact->count;
        last->not_taken += fact->not_taken;
    }
    facts->count = kept;
}

/* A copy of a line ran as often as its busiest statement. All copies that have one become copy 0,
 * and those that ran without one become copy 1. */
static void join_copies(struct facts *lines)
{
    vec_sort(lines, compare_copies);
    size_t kept = 0;
    for (size_t i = 0; i < lines->count;) {
        const struct fact first = lines->data[i];
        uint64_t most = 0;
        bool marked = false, ran = false;
        for (; i < lines->count && !compare_copies(&first, &lines->data[i]); i++) {
            const struct fact *fact = &lines->data[i];
            most = fact->is_statement ? MAX_OF(most, fact->count) : most;
            marked |= fact->is_statement;
            ran |= fact->count > 0;
        }
        if (marked || ran)
            lines->data[kept++] = (struct fact){"", first.line, marked, !marked, .count = most};
    }
    lines->count = kept;
}

bool lcov_read(struct lcov *lcov, struct store *store, const struct coverage *coverage,
               const char *folder, struct error *error)
{
    if (!code_names_start(&lcov->names, store, error))
        return false;
    struct source_files files = {lcov, .folder = folder};
    vec_each (instruction, coverage)
        add_instruction(&files, instruction);
    map_free(&files.by_pointer);
    bool has_lines = false;
    vec_each (file, &lcov->all) {
        join_copies(&(*file)->facts[FACT_LINE]);
        for (enum fact_kind kind = 0; kind < FACT_KINDS; kind++)
            add_up(&(*file)->facts[kind], kind);
        has_lines |= has_known_line(*file);
    }
    if (has_lines)
        return true;
    if (coverage->count && folder)
        error_set(error, ERROR_FAILED, "no source file of the range is under %s; one is %s", folder,
                  coverage->data->location->file);
    else
        error_set(error, ERROR_FAILED,
                  "no instruction of the range has a source line: index with the "
                  "binaries' debug information (-g) at hand");
    error->is_absence = true;
    return false;
}

/* Returns whether all could be added. */
static bool add_branches(struct facts *total, const struct facts *part)
{
    size_t known = total->count, first = 0;
    vec_each (branch, part) {
        while (first < known && total->data[first].line < branch->line)
            first++;
        size_t i = first;
        while (i < known && total->data[i].line == branch->line &&
               total->data[i].build != branch->build)
            i++;
        if (i == first || (i < known && total->data[i].line == branch->line))
            vec_push(total, *branch);
    }
    return total->count == known + part->count;
}

void lcov_add(struct lcov *total, const struct lcov *part)
{
    struct buffer text = {0};
    bool has_all_branches = true;
    vec_each (item, &part->all) {
        const struct facts *more = (*item)->facts;
        struct facts *sums = file_at(total, (*item)->path)->facts;
        vec_each (function, &more[FACT_FUNCTION]) {
            vec_push(&sums[FACT_FUNCTION], *function);
            vec_last(&sums[FACT_FUNCTION])->function = code_names_text(
                &total->names, merged_function_name(function->function, NULL, NULL, &text));
        }
        vec_each (line, &more[FACT_LINE])
            vec_push(&sums[FACT_LINE], *line);
        has_all_branches &= add_branches(&sums[FACT_BRANCH], &more[FACT_BRANCH]);
        for (enum fact_kind kind = 0; kind < FACT_KINDS; kind++)
            add_up(&sums[kind], kind);
    }
    total->stores_lacking_branches += !has_all_branches;
    vec_free(&text);
}

void lcov_release(struct lcov *lcov)
{
    vec_each (file, &lcov->all)
        for (size_t kind = 0; kind < FACT_KINDS; kind++)
            vec_free(&(*file)->facts[kind]);
    map_free_all(&lcov->by_path);
    vec_free(&lcov->all);
    code_names_release(&lcov->names);
}
