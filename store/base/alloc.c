#include "store/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_SLAB_BYTES = 1 << 9, SMALL_ARENA_BYTES = 1 << 20 };

struct arena_slab {
    struct arena_slab *older;
    char bytes[];
};

void *alloc_adopt(void *resource, release_function *release)
{
    struct pool *pool = current_pool();
    if (resource && (!pool || pool_add(pool, resource, release)))
        return resource;
    if (resource)
        release(resource);
    out_of_memory();
}

static void *checked(void *memory)
{
    return alloc_adopt(memory, free);
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *alloc_resize(void *memory, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count ? count : 1, size ? size : 1, &bytes))
        out_of_memory();
    if (!memory)
        return checked(malloc(bytes));
    void *moved = pool_resize(memory, bytes);
    if (!moved)
        out_of_memory();
    return moved;
}

char *text_copy(const char *text)
{
    return checked(strdup(text));
}

char *text_vformat(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void alloc_free(void *memory)
{
    pool_remove(memory);
    free(memory);
}

void *alloc_huge_pages(size_t size)
{
    void *memory = checked(aligned_alloc(HUGE_PAGE_BYTES, size));
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size >= arena->left) {
        size_t bytes = MAX_OF(size, arena->total + FIRST_SLAB_BYTES);
        struct arena_slab *slab;
        if (arena->total < SMALL_ARENA_BYTES) {
            slab = alloc_resize(NULL, sizeof *slab + bytes, 1);
        } else {
            bytes = ((sizeof *slab + size) | (HUGE_PAGE_BYTES - 1)) + 1 - sizeof *slab;
            slab = alloc_huge_pages(sizeof *slab + bytes);
        }
        slab->older = arena->slabs;
        *arena = (struct arena){slab, slab->bytes, bytes, arena->total + bytes};
    }
    void *memory = memset(arena->next, 0, size);
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_free(struct arena *arena)
{
    for (struct arena_slab *slab = arena->slabs, *older; slab; slab = older) {
        older = slab->older;
        alloc_free(slab);
    }
    *arena = (struct arena){0};
}
