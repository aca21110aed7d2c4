#include "indexer/image/demangle.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>

#include "indexer/image/ocaml.h"
#include "store/model.h"

/* libiberty's use of the stack grows with the symbol, so by itself it refuses those longer than
 * this. They get a thread with a stack to match. */
enum { LONGEST_SHORT_SYMBOL = 1024, STACK_PER_CHARACTER = 512, SPARE_STACK = 4 << 20 };

struct job {
    const char *symbol;
    int cxx_options;
    struct buffer name;
    bool done;
    jmp_buf too_long;
};

/* A short symbol can stand for an astronomically long name, and only a jump stops libiberty. */
static void append(const char *text, size_t size, void *context)
{
    struct job *job = context;
    if (job->name.count + size >= MAX_NAME_BYTES)
        longjmp(job->too_long, 1);
    buffer_append(&job->name, text, size);
}

static void *run(void *context)
{
    struct job *job = context;
    if (setjmp(job->too_long))
        return NULL;
    /* Rust's older symbols are valid C++ too. */
    job->done = rust_demangle_callback(job->symbol, 0, append, job);
    if (!job->done) {
        job->name.count = 0;
        job->done = cplus_demangle_v3_callback(job->symbol, job->cxx_options, append, job);
    }
    return NULL;
}

static void run_with_stack(struct job *job, size_t size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (!pthread_attr_setstacksize(&attributes, size) &&
        !pthread_create(&thread, &attributes, run, job))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

char *demangle(const char *symbol)
{
    char *ocaml = ocaml_demangle(symbol);
    if (ocaml)
        return ocaml;
    if (strncmp(symbol, "_Z", 2) != 0 && strncmp(symbol, "_R", 2) != 0)
        return text_copy(symbol);
    struct job job = {.symbol = symbol, .cxx_options = DMGL_PARAMS | DMGL_ANSI};
    size_t length = strlen(symbol);
    if (length <= LONGEST_SHORT_SYMBOL) {
        run(&job);
    } else if (length <= MAX_NAME_BYTES) {
        job.cxx_options |= DMGL_NO_RECURSE_LIMIT;
        run_with_stack(&job, SPARE_STACK + length * STACK_PER_CHARACTER);
    }
    if (!job.done) {
        vec_free(&job.name);
        return text_copy(symbol);
    }
    buffer_text(&job.name, "");
    return (char *)job.name.data;
}
