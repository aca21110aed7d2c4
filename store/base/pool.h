/* Knows who owns each allocation, so that work which ran out of memory can be cleared away. */
#ifndef STORE_BASE_POOL_H
#define STORE_BASE_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed pool is empty. It must be empty again before it moves or goes. */
struct pool {
    size_t count;
};

typedef void release_function(void *resource);

/* False if there is no memory to note it in. */
bool pool_add(struct pool *pool, void *resource, release_function *release);
/* Takes the resource out of its pool, if it is in one. */
void pool_remove(void *resource);
/* realloc() of memory that stays in its pool, if it is in one. */
void *pool_resize(void *memory, size_t size);

/* Both empty the pool. */
void pool_release(struct pool *pool);
void pool_forget(struct pool *pool);

#endif
