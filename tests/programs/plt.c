/* Library calls through the PLT. The first of each goes through the lazy binder. */
#include "mark.h"

#include <search.h>
#include <string.h>

static char from[100], to[100];
volatile size_t size = sizeof to;

int compare(const void *a, const void *b)
{
    mark();
    return a != b;
}

void search(void)
{
    size_t count = 1;
    lfind(from, to, &count, 1, compare);
}

void *copy(void)
{
    return memcpy(to, from, size); /* an ifunc */
}

void variant(void)
{
    mark();
}

void (*resolve(void))(void)
{
    return variant;
}

void own_ifunc(void) __attribute__((ifunc("resolve")));

int main(void)
{
    search();
    search();
    own_ifunc();
    copy();
    copy();
    mark();
    return 0;
}
