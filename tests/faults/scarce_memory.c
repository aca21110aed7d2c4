/* Fails each allocation of the library in turn, SQLite's and zstd's too.
 *
 *     scarce_memory STORE STRIDE open|cursor|QUESTION [ARGUMENT]...
 *
 * Each try must give the right result or TRACEDB_NO_MEMORY, leave the store able to give the right
 * result, and leak nothing. STRIDE samples SQLite's many allocations. Prints how many tries failed.
 */
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zstd.h>

#include "query/tracedb.h"

enum { MOST_ROWS = 20, NO_RESULT = 0 };

static atomic_long countdown = -1, live, of_sqlite;
static long stride;
static sqlite3_mem_methods plain;

static bool is_refused(void)
{
    return countdown >= 0 && atomic_fetch_sub(&countdown, 1) == 0;
}

static void *counted(void *memory)
{
    live += memory != NULL;
    return memory;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return is_refused() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return is_refused() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *memory, size_t size)
{
    return is_refused() ? NULL : __real_realloc(memory, size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
    return is_refused() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(char *, strdup, const char *text)
{
    return is_refused() ? NULL : counted(__real_strdup(text));
}

WRAP(int, vasprintf, char **text, const char *format, va_list arguments)
{
    if (is_refused())
        return -1;
    live += 1;
    return __real_vasprintf(text, format, arguments);
}

WRAP(void, free, void *memory)
{
    live -= memory != NULL;
    __real_free(memory);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int file, off_t offset)
{
    return is_refused() ? MAP_FAILED
                        : counted(__real_mmap(at, size, protection, flags, file, offset));
}

WRAP(int, munmap, void *at, size_t size)
{
    live--;
    return __real_munmap(at, size);
}

WRAP(ZSTD_DCtx *, ZSTD_createDCtx, void)
{
    return is_refused() ? NULL : counted(__real_ZSTD_createDCtx());
}

WRAP(size_t, ZSTD_freeDCtx, ZSTD_DCtx *context)
{
    live -= context != NULL;
    return __real_ZSTD_freeDCtx(context);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void *sqlite_allocate(int size)
{
    return of_sqlite++ % stride == 0 && is_refused() ? NULL : plain.xMalloc(size);
}

static void *sqlite_resize(void *memory, int size)
{
    return of_sqlite++ % stride == 0 && is_refused() ? NULL : plain.xRealloc(memory, size);
}

static uint64_t mixed(uint64_t digest, const char *text)
{
    return XXH3_64bits_withSeed(text, text ? strlen(text) : 0, digest);
}

static uint64_t walk(tracedb_store *store)
{
    tracedb_cursor *cursor = tracedb_cursor_open(store);
    const tracedb_frame *frame;
    const tracedb_event *event;
    const char *text;
    uint64_t digest = 1;
    bool ok = cursor && tracedb_seek(cursor, 1, UINT64_MAX) != TRACEDB_ERROR;
    for (int i = 0; ok && i < MOST_ROWS; i++) {
        ok = tracedb_get_event(cursor, 0, &event) != TRACEDB_ERROR &&
             tracedb_previous(cursor, i % 2 ? TRACEDB_BLOCK : TRACEDB_INSTRUCTION) == TRACEDB_OK &&
             tracedb_get_disassembly(cursor, &text) == TRACEDB_OK &&
             tracedb_get_frame(cursor, 0, &frame) == TRACEDB_OK;
        digest = ok ? mixed(mixed(digest, text), frame->function) : NO_RESULT;
    }
    tracedb_cursor_close(cursor);
    return ok ? digest : NO_RESULT;
}

/* A long answer is closed before its end. */
static uint64_t ask(tracedb_store *store, char **words)
{
    tracedb_answer *answer = tracedb_ask(store, words[0], (const char *const *)words + 1);
    const tracedb_value *value;
    uint64_t digest = 1;
    tracedb_status status = answer ? TRACEDB_OK : TRACEDB_ERROR;
    for (int row = 0; status == TRACEDB_OK && row < MOST_ROWS; row++) {
        tracedb_status column = status = tracedb_next_row(answer);
        for (size_t i = 0;
             column == TRACEDB_OK && (column = tracedb_get_value(answer, i, &value)) == TRACEDB_OK;
             i++)
            digest = mixed(digest, value->text);
        status = column == TRACEDB_ERROR ? column : status;
    }
    tracedb_answer_close(answer);
    return status == TRACEDB_ERROR ? NO_RESULT : digest;
}

static uint64_t use(tracedb_store *store, char **words)
{
    return !store                      ? NO_RESULT
           : !strcmp(*words, "open")   ? 1 + tracedb_thread_count(store)
           : !strcmp(*words, "cursor") ? walk(store)
                                       : ask(store, words);
}

static void require(bool truth, long try, const char *otherwise)
{
    if (truth)
        return;
    fprintf(stderr, "allocation %ld: %s (%s)\n", try, otherwise, tracedb_error());
    exit(EXIT_FAILURE);
}

int main(int count, char **arguments)
{
    require(count > 3, 0, "too few arguments");
    stride = strtol(arguments[2], NULL, 10);
    char **words = arguments + 3;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);
    sqlite3_mem_methods scarce = plain;
    scarce.xMalloc = sqlite_allocate;
    scarce.xRealloc = sqlite_resize;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &scarce);

    tracedb_store *store = tracedb_open(arguments[1]);
    uint64_t right = use(store, words);
    require(right != NO_RESULT, -1, "it fails with enough memory");
    tracedb_close(store);
    long failures = 0;
    for (long try = 0, unspent = -1; unspent < 0; try++) {
        countdown = strcmp(*words, "open") ? -1 : try;
        of_sqlite = 0;
        store = tracedb_open(arguments[1]);
        if (strcmp(*words, "open") != 0)
            countdown = try;
        uint64_t result = use(store, words);
        unspent = atomic_exchange(&countdown, -1);
        failures += result == NO_RESULT;
        require(result == right ||
                    (result == NO_RESULT && tracedb_error_cause() == TRACEDB_NO_MEMORY),
                try, "a wrong result");
        require(!store || result == right || use(store, words) == right, try,
                "the store is spoilt");
        tracedb_close(store);
        require(!live && !sqlite3_memory_used(), try, "a leak");
    }
    printf("%ld\n", failures);
    return EXIT_SUCCESS;
}
