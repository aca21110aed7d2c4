#include <inttypes.h>
#include <unistd.h>

#include "query/engine/text.h"
#include "query/export/lcov_facts.h"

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
    size_t hit = 0;
    vec_each (function, functions) {
        append_format(out, "FN:%" PRIu32 ",", function->line);
        append_function_name(out, function->function);
    }
    vec_each (function, functions) {
        append_format(out, "FNDA:%" PRIu64 ",", function->count);
        append_function_name(out, function->function);
        hit += function->count > 0;
    }
    append_format(out, "FNF:%zu\nFNH:%zu\n", functions->count, hit);
}

/* A branch that never ran has a dash for each way. */
static void write_branches(struct buffer *out, const struct facts *branches)
{
    size_t hit = 0;
    vec_each (branch, branches) {
        const uint64_t ways[] = {branch->not_taken, branch->count};
        for (int way = 0; way < 2; way++) {
            append_format(out, "BRDA:%" PRIu32 ",%" PRIu64 ",%d,", branch->line, branch->copy, way);
            if (ways[0] || ways[1])
                append_decimal(out, ways[way]);
            else
                vec_push(out, '-');
            vec_push(out, '\n');
            hit += ways[way] > 0;
        }
    }
    append_format(out, "BRF:%zu\nBRH:%zu\n", 2 * branches->count, hit);
}

static void write_lines(struct buffer *out, const struct facts *lines)
{
    size_t found = 0, hit = 0;
    vec_each (line, lines) {
        if (!line_is_known(lines, line))
            continue;
        append_format(out, "DA:%" PRIu32 ",%" PRIu64 "\n", line->line, line->count);
        found++;
        hit += line->count > 0;
    }
    append_format(out, "LF:%zu\nLH:%zu\n", found, hit);
}

static void write_file(struct buffer *out, const struct source_file *file)
{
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

bool export_lcov(struct lcov *lcov, struct sink *sink, struct error *error)
{
    vec_sort(&lcov->all, compare_paths);
    vec_each (file, &lcov->all) {
        if (!has_known_line(*file))
            continue;
        lcov->files++;
        lcov->absent_files += access((*file)->path, F_OK) != 0;
        write_file(&sink->text, *file);
        if (!sink_drain(sink, error))
            return false;
    }
    return true;
}
