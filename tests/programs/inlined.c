/* Inlined calls in the shapes that optimisers give them. Each comment says how often a function is
 * called; the tests read those numbers. */
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))
#define REAL __attribute__((noinline))
#ifdef __clang__
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define ROLLED
#endif

volatile unsigned sink, thousand = 1000;
unsigned table[1024];
char words[] = "one\0three\0fifteen";

REAL unsigned real_leaf(unsigned x)
{
    sink = x;
    return x + 1;
}

INLINED unsigned mix(unsigned x) /* 3000 calls */
{
    x ^= x >> 15;
    x *= 0x85ebca6b;
    x ^= x >> 13;
    return x * 0xc2b2ae35;
}

INLINED unsigned long spread(unsigned long x) /* 1000 calls */
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* Independent calls, which a scheduler interleaves, and constants that leave the loop. */
REAL void interleaved(unsigned count)
{
    ROLLED for (unsigned i = 0; i < count; i++) table[i] =
        mix(table[i + 1]) + mix(i) + (unsigned)spread(i);
}

INLINED unsigned length(const char *text) /* 1000 calls */
{
    unsigned sum = 0;
    ROLLED while (*text) sum += (unsigned char)*text++ & 1;
    return sum;
}

REAL void loop_in_loop(unsigned count)
{
    ROLLED for (unsigned i = 0; i < count; i++) sink = length(words + i % 11);
}

INLINED unsigned inner(unsigned x) /* 250 calls */
{
    sink = x;
    return real_leaf(x) * 3;
}

INLINED unsigned outer(unsigned x) /* 1000 calls */
{
    unsigned mixed = mix(x);
    if (x % 4 == 0)
        return inner(mixed) + 7;
    sink = mixed;
    return x;
}

REAL void nested(unsigned count)
{
    ROLLED for (unsigned i = 0; i < count; i++) table[i] += outer(i);
}

INLINED int advance(unsigned *left) /* 1001 calls */
{
    sink = *left;
    return (*left)-- != 0;
}

REAL void loop_condition(unsigned count)
{
    ROLLED while (advance(&count)) table[sink % 8]++;
}

INLINED void dispatch(unsigned code) /* 1000 calls */
{
    switch (code % 7) {
    case 0:
        sink = 11;
        break;
    case 1:
        sink += 5;
        break;
    case 2:
        table[1] ^= code;
        break;
    case 3:
        real_leaf(code);
        break;
    case 4:
        table[2] -= sink;
        break;
    case 5:
        table[3] *= 9;
        break;
    }
}

REAL void jump_table(unsigned count)
{
    ROLLED for (unsigned i = 0; i < count; i++) dispatch(i);
}

INLINED void store_pair(unsigned x) /* 1000 calls */
{
    sink = x;
    sink = x + 1;
}

/* Clang unrolls this one. */
REAL void unrolled(void)
{
    for (unsigned i = 0; i < 1000; i++)
        store_pair(i);
}

REAL unsigned walk(unsigned depth);

INLINED unsigned descend(unsigned depth) /* 63 calls */
{
    unsigned left = walk(depth - 1);
    sink = left;
    return left ^ walk(depth - 1) << 1;
}

REAL unsigned walk(unsigned depth)
{
    unsigned result = depth ? descend(depth) : 1;
    sink = result;
    return result;
}

INLINED unsigned forward(unsigned x) /* 1 calls */
{
    return real_leaf(x * x);
}

REAL unsigned tail_call(unsigned x)
{
    return forward(x + sink);
}

/* It also runs once as a real function. */
INLINED void both_ways(unsigned x) /* 2 calls */
{
    sink = x;
    sink = x * 3;
}

INLINED void long_run(unsigned count) /* 2 calls */
{
    ROLLED for (unsigned i = 0; i < count; i++) sink = real_leaf(i);
}

int main(int argc, char **argv)
{
    void (*volatile pointer)(unsigned) = both_ways;
    interleaved(thousand);
    loop_in_loop(thousand);
    nested(thousand);
    loop_condition(thousand);
    jump_table(thousand);
    unrolled();
    walk(thousand / 150);
    tail_call(5);
    both_ways(sink);
    pointer(2);
    both_ways(sink);
    long_run(argc > 1 ? (unsigned)atoi(argv[1]) : 5);
    long_run(thousand);
    return 0;
}
