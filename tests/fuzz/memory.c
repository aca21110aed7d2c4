/* How every target gets its memory: without ASan taking most of an input's time, and so that it
 * sees into arenas. */
#include <sqlite3.h>
#include <stdlib.h>

#include "query/analysis/merged.h"
#include "tests/fuzz/support.h"

/* A quarantine that holds a few inputs' memory is enough, and a larger one is all page faults.
 * To see where memory was allocated, repeat a finding with ASAN_OPTIONS=malloc_context_size=30. */
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "quarantine_size_mb=8:allocator_release_to_os_interval_ms=-1:malloc_context_size=2";
}

/* SQLite allocates thousands of times to read a schema, and is not what is tested. It gets the C
 * library's own memory, with the size in front. */
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);

static void *resize_for_sqlite(void *memory, int size)
{
    int64_t *block = __libc_realloc(memory ? (int64_t *)memory - 1 : NULL, (size_t)size + 8);
    if (block)
        *block++ = size;
    return block;
}

static void *allocate_for_sqlite(int size)
{
    return resize_for_sqlite(NULL, size);
}

static void free_for_sqlite(void *memory)
{
    __libc_free((int64_t *)memory - 1);
}

static int size_for_sqlite(void *memory)
{
    return (int)((int64_t *)memory)[-1];
}

static int round_for_sqlite(int size)
{
    return (size + 7) & ~7;
}

static int start_for_sqlite(void *context)
{
    (void)context;
    return SQLITE_OK;
}

/* The linker sends huge pages and the room for merged trees here, to be used again. ASan would map
 * each anew. Only the start of a free one is poisoned, since all of it would take as long. */
enum { KEPT_BLOCKS = 16, POISONED_BYTES = 1 << 14 };

static struct {
    void *memory;
    size_t size;
    bool in_use;
} blocks[KEPT_BLOCKS];

/* Other threads get theirs from ASan. */
static _Thread_local bool is_keeper;

void *__real_aligned_alloc(size_t alignment, size_t size);
__typeof__(arena_alloc) __real_arena_alloc;
void *__real_malloc(size_t size);
void __real_free(void *memory);
void __asan_poison_memory_region(const volatile void *memory, size_t size);
void __asan_unpoison_memory_region(const volatile void *memory, size_t size);

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    for (size_t i = 0; is_keeper && alignment == HUGE_PAGE_BYTES && i < KEPT_BLOCKS; i++) {
        if (!blocks[i].memory) {
            blocks[i].memory = __real_aligned_alloc(alignment, size);
            blocks[i].size = size;
        }
        if (blocks[i].in_use || blocks[i].size != size)
            continue;
        blocks[i].in_use = true;
        __asan_unpoison_memory_region(blocks[i].memory, POISONED_BYTES);
        return blocks[i].memory;
    }
    return __real_aligned_alloc(alignment, size);
}

void *__wrap_malloc(size_t size)
{
    return size == MAX_MERGED_NODES * sizeof(struct merged_node)
               ? __wrap_aligned_alloc(HUGE_PAGE_BYTES,
                                      (size + HUGE_PAGE_BYTES - 1) & -HUGE_PAGE_BYTES)
               : __real_malloc(size);
}

void __wrap_free(void *memory)
{
    for (size_t i = 0; memory && !((uintptr_t)memory % HUGE_PAGE_BYTES) && i < KEPT_BLOCKS; i++) {
        if (memory != blocks[i].memory)
            continue;
        check(blocks[i].in_use);
        __asan_poison_memory_region(memory, POISONED_BYTES);
        blocks[i].in_use = false;
        return;
    }
    __real_free(memory);
}

/* ASan sees an arena's objects as one, unless they are kept apart. Not in the blocks above. */
void *__wrap_arena_alloc(struct arena *arena, size_t size)
{
    enum { APART = 16 };
    char *memory = __real_arena_alloc(arena, size + APART);
    if (arena->total < HUGE_PAGE_BYTES)
        __asan_poison_memory_region(memory + size, APART);
    return memory;
}

/* It is for the C library's heap, and once in a process. */
void __wrap_heap_prepare(void)
{
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    static const sqlite3_mem_methods methods = {allocate_for_sqlite, free_for_sqlite,
                                                resize_for_sqlite,   size_for_sqlite,
                                                round_for_sqlite,    start_for_sqlite};
    check(!sqlite3_config(SQLITE_CONFIG_MALLOC, &methods));
    check(!sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0));
    is_keeper = true;
    return 0;
}
