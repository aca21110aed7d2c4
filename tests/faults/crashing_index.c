/* The indexer, linked so that libipt and OpenCSD crash on cue:
 *
 *     crashing_index INPUT STORE JOBS HOW PIECE...
 *
 * HOW is `segv`, `abort`, `overflow` (of the stack), `spin`, `wait`, `once` (each piece crashes
 * only the first time), `plan` (the pieces' times are not found either) or `stop` (at the first
 * checkpoint after a crash). */
#include <intel-pt.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "indexer/indexer.h"
#include "indexer/pipeline/workers.h"

enum { MAX_PIECES = 1024, FIRST_PIECE_ARGUMENT = 5 };

static const char *how;
static bool *crashes; /* by piece; shared with the children */
static bool crashed;

static bool is(const char *word)
{
    return !strcmp(how, word);
}

static int overflow(const volatile char *outer)
{
    volatile char frame[1024] = {*outer};
    return *outer ? 0 : overflow(frame) + frame[1];
}

static void crash_on_cue(void)
{
    size_t piece = piece_in_progress();
    if (piece < MAX_PIECES ? !crashes[piece] : !is("plan"))
        return;
    if (is("once"))
        crashes[piece] = false;
    if (is("abort") || is("plan"))
        abort();
    if (is("overflow"))
        overflow("");
    for (volatile bool spins = is("spin"); spins;)
        ;
    while (is("wait"))
        pause();
    raise(SIGSEGV);
}

__typeof__(pt_blk_alloc_decoder) __real_pt_blk_alloc_decoder;
__typeof__(ocsd_dt_set_gen_elem_outfn) __real_ocsd_dt_set_gen_elem_outfn;

struct pt_block_decoder *__wrap_pt_blk_alloc_decoder(const struct pt_config *config)
{
    crash_on_cue();
    return __real_pt_blk_alloc_decoder(config);
}

ocsd_err_t __wrap_ocsd_dt_set_gen_elem_outfn(dcd_tree_handle_t tree, FnTraceElemIn function,
                                             const void *context)
{
    crash_on_cue();
    return __real_ocsd_dt_set_gen_elem_outfn(tree, function, context);
}

static void show_notice(void *context, const char *text)
{
    (void)context;
    crashed = crashed || strstr(text, "as a gap");
    fprintf(stderr, "%s\n", text);
}

static bool goes_on(void *context, const struct index_progress *progress)
{
    (void)context, (void)progress;
    return !(crashed && is("stop"));
}

int main(int count, char **arguments)
{
    crashes = mmap(NULL, MAX_PIECES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (count < FIRST_PIECE_ARGUMENT || crashes == MAP_FAILED)
        return 2;
    how = arguments[4];
    for (int i = FIRST_PIECE_ARGUMENT; i < count; i++)
        crashes[strtoul(arguments[i], NULL, 10) % MAX_PIECES] = true;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});

    struct index_options options = {.input = arguments[1],
                                    .output = arguments[2],
                                    .search.no_lines = true,
                                    .jobs = (unsigned)strtoul(arguments[3], NULL, 10),
                                    .decoder =
                                        getenv("CRASH_OPENCSD") ? DECODER_OPENCSD : DECODER_LIBIPT};
    struct index_progress result;
    struct error error;
    if (index_recording(&options, &(struct index_observer){NULL, show_notice, goes_on}, &result,
                        &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
