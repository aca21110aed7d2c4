/* test_diff.py compares builds of this program, and runs of one build. -DNEW plants changes, which
 * the comments name. The argument's letters choose paths. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "mark.h"

#ifdef NEW
#define CHANGED(before, after) after
#else
#define CHANGED(before, after) before
#endif

static volatile int sink;

#ifndef INLINED
#define INLINED
#endif

static INLINED void spin(int rounds)
{
    for (int i = 0; i < rounds; i++)
        sink += i;
}

void steady(void)
{
    spin(10);
}

/* The two builds give it different suffixes. */
void copied(void) __asm__(CHANGED("copied.isra.0", "copied.constprop.3"));
void copied(void)
{
    sink++;
}

void CHANGED(dropped, added)(void)
{
    spin(CHANGED(20, 70));
}

void scan(int length)
{
    for (int i = 0; i < 300; i++)
        sink += i; /* costs most, and the same in both */
#ifdef NEW
    sink = 0;
#endif
    for (int i = 0; i < length; i++)
        sink ^= i * i * i * i; /* grows */
    sink--;
}

void lookup(void)
{
    spin(8);
}

void longer(void)
{
    steady();
    scan(CHANGED(20, 120));
}

void more_often(void)
{
    lookup();
    for (int i = 0; i < CHANGED(1, 9); i++)
        lookup(); /* called more */
}

void replaced(void)
{
    CHANGED(dropped, added)(); /* calls another */
}

void rarely(int round)
{
    steady();
    if (round == CHANGED(-1, 7))
        spin(900);
}

void nested(int depth);

void between(int depth)
{
    nested(depth);
}

void nested(int depth)
{
    if (depth)
        between(depth - 1);
    spin(CHANGED(5, 50));
}

HANDLER void on_signal(int number)
{
    spin(number);
}

int order(const void *a, const void *b)
{
    return *(const char *)a - *(const char *)b;
}

void choose(const char *letters, int round)
{
    if (letters[0] == 'y' && round == 5) /* one way */
        spin(30);                        /* taken by one */
    sink += 2;                           /* after the choice */
    for (int outer = 0; outer < 3; outer++) {
        int i = 0;
        do
            sink++;
        while (++i < (letters[1] & 7)); /* loops */
        sink -= 3;                      /* after the loop */
    }
}

int main(int count, char **arguments)
{
    char letters[8] = "n2nnabc";
    for (int i = 0; count > 1 && i < 7; i++)
        letters[i] = arguments[1][i];
    signal(SIGUSR1, on_signal);
    for (int round = 0; round < CHANGED(10, 25); round++) {
        steady();
        copied();
        longer();
        more_often();
        replaced();
        rarely(round);
        nested(3);
        choose(letters, round);
    }
    if (count > 2) /* enough for equal stretches to be skipped */
        spin(150000);
    kill(getpid(), SIGUSR1 * (letters[2] & 1)); /* no branch of the program's decides this */
    if (count > 2) {
        spin(250000);
        if (*arguments[2] == 'y') /* late */
            sink++;
        spin(50000); /* after the late choice */
    }
    qsort(letters + 4, 3, 1, order);
    if (letters[3] == 'y') /* gives up */
        _exit(0);
    return 0;
}
