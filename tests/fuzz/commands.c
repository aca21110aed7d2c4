#include "tests/fuzz/commands.h"

#include <unistd.h>

#include "tests/fuzz/support.h"

enum { MAX_WORDS = 12 };

/* STORE is the changed store, FILE the same as a file, OTHER another sample,
 * F a function of it and T a thread. */
static const char *const commands[] = {
    "info STORE",
    "threads STORE",
    "threads STORE --at T:50",
    "insns STORE --from T:40 --count 30",
    "insns STORE --count 30 --reverse --json",
    "insns STORE --count 30 --interleave --csv",
    "lines STORE --count 30",
    "lines STORE --last 10",
    "stack STORE T:50",
    "stack STORE end",
    "calls STORE F --count 20",
    "calls STORE F --slowest 3 --csv",
    "calls STORE F --inline --min-instructions 30",
    "functions STORE",
    "functions STORE --from T:40 --to T:end-10",
    "functions STORE --inline",
    "functions STORE --by line --count 9",
    "functions STORE OTHER --merge",
    "callers STORE F",
    "callees STORE F --inline --from T:40",
    "annotate STORE F",
    "blocks STORE --from T:40",
    "find STORE F --count 20",
    "find STORE every_table.c:46 --count 20 --reverse",
    "errors STORE",
    "events STORE --from 1000000004000tsc",
    "events STORE --reverse",
    "latency STORE F --by caller",
    "latency STORE --start F --stop F",
    "tree STORE --depth 3",
    "tree STORE --merge --inverted",
    "tree STORE F --inline --depth 2",
    "explain STORE F",
    "explain STORE F --tail",
    "diff OTHER STORE",
    "diff STORE OTHER F",
    "diff OTHER STORE --path",
    "outline STORE --layer patterns --count 20",
    "outline STORE --layer calls --count 20",
    "outline STORE --hot --count 3",
    "timeline STORE --bins 4 --depth 4",
    "timeline STORE --bins 4 --depth 4 --estimate-above 1",
    "estimate STORE",
    "notes STORE",
    "verify STORE --deep",
    "export STORE --format chrome -o -",
    "export STORE --format perfetto -o -",
    "export STORE --format folded --inline -o -",
    "export STORE --format lcov -o -",
    "export STORE --format pprof -o -",
    "export STORE --format callgrind -o -",
    "report STORE -o -",
    "sql FILE SELECT\t*\tFROM\tinstructions\tLIMIT\t20",
    "sql FILE SELECT\t*\tFROM\tcalls,stack(calls.thread_id,calls.insn_index)LIMIT\t9",
    "index FILE -o NEW -j 1",
    "index FILE -o NEW -j 1 --from T:40 --to T:end-10",
};

int tracedb_main(int count, char **arguments);

/* The caller frees. */
static char *fill_in(const char *word, const struct sample *sample, const char *path)
{
    if (!strncmp(word, "T:", 2))
        return text_format("%s%s", sample->thread, word + 1);
    if (!strcmp(word, "STORE"))
        word = path ? path : sample->database.path;
    else if (!strcmp(word, "FILE"))
        word = path ? path : sample_file(sample, 0, 0);
    else if (!strcmp(word, "OTHER"))
        word = sample_numbered(sample == sample_numbered(0))->database.path;
    else if (!strcmp(word, "NEW"))
        word = fuzz_path(word);
    return text_copy(strcmp(word, "F") ? word : sample->function);
}

void run_command_on(const struct sample *sample, const char *path, unsigned number)
{
    char *line = text_copy(commands[number % COUNT_OF(commands)]);
    char *words[MAX_WORDS] = {"tracedb"};
    int count = 1;
    for (char *rest = line, *word; (word = strsep(&rest, " "));)
        words[count++] = fill_in(word, sample, path);
    optind = 1; /* as in a new process */
    int status = tracedb_main(count, words);
    check(status >= 0 && status <= 2);
    while (--count)
        free(words[count]);
    free(line);
    fuzz_clear();
}
