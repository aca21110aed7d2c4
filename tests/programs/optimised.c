/* A program for the tools that read profiles. With an argument, it takes other ways. */
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile unsigned sink, rounds = 3000;

APART static unsigned mix(unsigned value)
{
    return value * 2654435761U + sink; /* mix */
}

static inline unsigned fold(unsigned value)
{
    sink = mix(value); /* fold */
    return sink >> 7;
}

APART static unsigned twice(unsigned value)
{
    return value * 2;
}

APART static unsigned third(unsigned value)
{
    return value / 3;
}

static unsigned (*volatile steps[])(unsigned) = {twice, twice, third};

APART static void choose(unsigned value)
{
    switch (value % 6) { /* switch */
    case 0:
        sink += 3;
        break;
    case 1:
        sink ^= 5;
        break;
    case 2:
        sink *= 7;
        break;
    case 3:
        sink -= 11;
        break;
    case 4:
        sink |= 13;
        break;
    default:
        sink = 17;
    }
}

APART void unused(unsigned value)
{
    if (value > 5) /* unused */
        sink = mix(value);
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

APART static unsigned work(int other_ways) /* work */
{
    unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++) { /* loop */
        sum += fold(i);                     /* calls fold */
        if (i % 10 == 0)                    /* tenth */
            sum += steps[i % 3](i);         /* indirect */
        if (other_ways && i % 4 == 0)       /* two branches */
            sink = third(sum);              /* other way */
        choose(i);
    }
    return sum;
}

int main(int argc, char **argv)
{
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, compare);
    printf("%u %d\n", work(argc > 1), pair[0]);
    return !argv;
}
