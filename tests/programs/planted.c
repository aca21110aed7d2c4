/* Each case_ function is called ROUNDS times, and does something else in round ODD_ROUND, or is
 * delayed there by the recorder. The comments that name a case mark where its paths part. */
#include "mark.h"

#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

enum { ROUNDS = 40, ODD_ROUND = 29 };

static volatile int sink;
static ucontext_t main_context, worker_context;
static char worker_stack[1 << 16];

void spin(int times)
{
    for (int i = 0; i < times; i++) /* longer */
        sink += i;
}

void checksum(void)
{
    for (int i = 0; i < 300; i++)
        sink ^= i;
}

/* Paths that vary in every round, which must not be taken for the cause. */
void parse(int round)
{
    for (int i = 0; i < 200 + round % 3 * 10; i++)
        if ((i + round) % 2)
            sink++;
}

void rebuild(void)
{
    checksum();
    spin(20000);
}

void case_only_here(int round)
{
    parse(round);
    if (round == ODD_ROUND) /* only_here */
        rebuild();
    checksum();
}

void case_more_often(int round, int lookups)
{
    parse(round);
    for (int i = 0; i < lookups; i++) /* more_often */
        checksum();
}

void inner(int times)
{
    checksum();
    spin(times);
}

void outer(int times)
{
    inner(times);
}

void case_longer(int round, int times)
{
    parse(round);
    outer(times);
}

void small(int round, int times)
{
    for (int i = 0; i < times; i++)
        sink += round;
}

/* No one of these paths is significant, but together they are. */
#define STEP(name)                  \
    void name(int round, int times) \
    {                               \
        small(round, times);        \
    }
#define STEPS(name) STEP(name##a) STEP(name##b) STEP(name##c) STEP(name##d) STEP(name##e)
#define RUN(name) name##a(0, n), name##b(0, n), name##c(0, n), name##d(0, n), name##e(0, n)
STEPS(a);
STEPS(b);
STEPS(c);
STEPS(d);
STEPS(e);
STEPS(f);

void all_steps(int n)
{
    RUN(a), RUN(b), RUN(c), RUN(d), RUN(e), RUN(f);
}

void case_spread(int round, int times)
{
    parse(round);
    all_steps(times);
}

void do_nothing(void)
{
}

void case_indirect(int round, void (*hook)(void))
{
    parse(round);
    hook(); /* indirect */
}

HANDLER void on_signal(int number)
{
    spin(2000 * number);
}

void case_signal(int round, int pid, int number)
{
    parse(round);
    kill(pid, number);
}

void worker(void)
{
    for (int round = 0;; round++) {
        spin(round == ODD_ROUND ? 20000 : 10);
        swapcontext(&worker_context, &main_context);
    }
}

void case_other_stacks(int round)
{
    parse(round);
    swapcontext(&main_context, &worker_context);
}

void load(void)
{
    spin(20);
    LABEL(delayed); /* delayed */
    for (int i = 0; i < 20; i++)
        sink += i;
}

void case_delayed(int round)
{
    parse(round);
    load();
    getppid();
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    getcontext(&worker_context);
    worker_context.uc_stack = (stack_t){.ss_sp = worker_stack, .ss_size = sizeof worker_stack};
    makecontext(&worker_context, worker, 0);
    for (int round = 0; round < ROUNDS; round++) {
        int odd = round == ODD_ROUND;
        case_only_here(round);
        case_more_often(round, odd ? 60 : 2);
        case_longer(round, odd ? 20000 : 100);
        case_spread(round, odd ? 700 : 10);
        case_indirect(round, odd ? rebuild : do_nothing);
        case_signal(round, getpid(), odd ? SIGUSR1 : 0);
        case_other_stacks(round);
        case_delayed(round);
    }
    return 0;
}
