#include "store/base/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "store/base/map.h"

enum { LEAST_CAPACITY = 64 };

struct owned {
    void *resource;
    struct pool *pool;
    release_function *release;
};

/* One hash table for all pools: whoever frees memory does not know its pool. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct owned *table;
static size_t capacity;
static atomic_size_t used;

static size_t home_of(const void *resource)
{
    return map_hash((uintptr_t)resource) & (capacity - 1);
}

static struct owned *slot_for(const void *resource)
{
    size_t at = home_of(resource);
    while (table[at].resource && table[at].resource != resource)
        at = (at + 1) & (capacity - 1);
    return &table[at];
}

static bool make_room(void)
{
    if (2 * used < capacity)
        return true;
    struct owned *old = table;
    size_t old_capacity = capacity, new_capacity = capacity ? 2 * capacity : LEAST_CAPACITY;
    struct owned *larger = calloc(new_capacity, sizeof *larger);
    if (!larger)
        return false;
    table = larger;
    capacity = new_capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].resource)
            *slot_for(old[i].resource) = old[i];
    free(old);
    return true;
}

static void insert(struct owned owned)
{
    *slot_for(owned.resource) = owned;
    owned.pool->count++;
    used++;
}

/* Moves up the entries that a search would no longer reach. */
static struct owned take(struct owned *slot)
{
    struct owned taken = *slot;
    if (!taken.resource)
        return taken;
    size_t mask = capacity - 1, hole = (size_t)(slot - table);
    for (size_t at = (hole + 1) & mask; table[at].resource; at = (at + 1) & mask) {
        if (((at - home_of(table[at].resource)) & mask) >= ((at - hole) & mask)) {
            table[hole] = table[at];
            hole = at;
        }
    }
    table[hole].resource = NULL;
    taken.pool->count--;
    used--;
    return taken;
}

static void unlock(void)
{
    if (!used) {
        free(table);
        table = NULL;
        capacity = 0;
    }
    pthread_mutex_unlock(&lock);
}

bool pool_add(struct pool *pool, void *resource, release_function *release)
{
    pthread_mutex_lock(&lock);
    bool has_room = make_room();
    if (has_room)
        insert((struct owned){resource, pool, release});
    unlock();
    return has_room;
}

void pool_remove(void *resource)
{
    if (!used || !resource)
        return;
    pthread_mutex_lock(&lock);
    if (table)
        take(slot_for(resource));
    unlock();
}

void *pool_resize(void *memory, size_t size)
{
    if (!used)
        return realloc(memory, size);
    pthread_mutex_lock(&lock);
    struct owned owned = table ? take(slot_for(memory)) : (struct owned){0};
    void *moved = realloc(memory, size);
    if (owned.resource)
        insert((struct owned){moved ? moved : owned.resource, owned.pool, owned.release});
    unlock();
    return moved;
}

static void empty(struct pool *pool, bool release)
{
    pthread_mutex_lock(&lock);
    for (size_t at = 0; pool->count; at = (at + 1) & (capacity - 1)) {
        while (table[at].resource && table[at].pool == pool) {
            struct owned owned = take(&table[at]);
            if (release)
                owned.release(owned.resource);
        }
    }
    unlock();
}

void pool_release(struct pool *pool)
{
    empty(pool, true);
}

void pool_forget(struct pool *pool)
{
    empty(pool, false);
}
