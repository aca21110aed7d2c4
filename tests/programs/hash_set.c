/* A hash set: now and then, an insertion has to grow the table. */
#include <stdlib.h>

static unsigned *slots;
static size_t capacity, count;

static unsigned hash(unsigned key)
{
    for (int round = 0; round < 200; round++)
        key = (key ^ key >> 15) * 2246822519U + 1;
    return key;
}

static void place(unsigned key)
{
    size_t slot = hash(key) % capacity;
    while (slots[slot])
        slot = (slot + 1) % capacity;
    slots[slot] = key;
}

static void grow(void)
{
    unsigned *old = slots;
    size_t old_capacity = capacity;
    capacity = capacity ? 4 * capacity : 64;
    slots = calloc(capacity, sizeof *slots);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i])
            place(old[i]);
    free(old);
}

static void insert(unsigned key)
{
    if (2 * count >= capacity)
        grow();
    place(key);
    count++;
}

int main(void)
{
    for (unsigned key = 1; key <= 2000; key++)
        insert(key);
    free(slots);
    return 0;
}
