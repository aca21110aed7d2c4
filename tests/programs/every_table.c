/* Gives each table of a store a row in few instructions: it has recursion, an inlined call, an
 * indirect jump, waits, and a task that another thread continues. It needs no C library. */
enum { YIELD = 24, CLONE = 56, EXIT = 60, FUTEX = 202, EXIT_GROUP = 231 };
enum { NEW_THREAD = 0x250f00, STACK_WORDS = 512 };

static void *task_stack[STACK_WORDS], *thread_stack[STACK_WORDS];
static void *task, *caller;
static volatile int thread_runs = 1;

static long call_kernel(long number, volatile void *address, long operation, long value)
{
    __asm__ volatile("xor %%r10, %%r10; syscall"
                     : "+a"(number)
                     : "D"(address), "S"(operation), "d"(value)
                     : "rcx", "r10", "r11", "memory");
    return number;
}

/* Under the names of Go's scheduler, whose tasks the indexer follows between threads. */
void switch_task(void **from, void *to) __asm__("runtime.mcall");
__asm__(".macro function name; .type \\name, @function; \\name:; .endm\n"
        "function runtime.mcall\n"
        "push %rbx; push %rbp; mov %rsp, (%rdi); call runtime.schedule; ud2\n"
        "function runtime.schedule; call gogo; ud2\n"
        "function gogo; mov %rsi, %rsp; pop %rbp; pop %rbx; pop %rax; jmp *%rax");

__attribute__((noinline)) static int odd(int number)
{
    return number * 3 + 1;
}

__attribute__((noinline)) static int even(int number)
{
    return number / 2;
}

static int (*volatile steps[])(int) = {even, odd};

static inline __attribute__((always_inline)) int step(int number)
{
    return steps[number & 1](number);
}

__attribute__((noinline)) static int collatz(int number)
{
    return number == 1 ? 0 : 1 + collatz(step(number));
}

__attribute__((noinline)) static void choose(int number)
{
    static void *const ways[] = {&&work, &&wait};
    goto *ways[number & 1];
wait:
    call_kernel(YIELD, 0, 0, 0);
work:
    collatz(number);
}

__attribute__((noinline)) static void pause_task(void)
{
    switch_task(&task, caller);
}

static void run_task(void)
{
    for (;;) {
        choose(2);
        pause_task();
    }
}

__attribute__((noinline)) static void run_thread(void)
{
    switch_task(&caller, task);
    choose(5);
    call_kernel(EXIT, 0, 0, 0);
}

/* The kernel clears `thread_runs` when the thread ends. */
__attribute__((noinline)) static void start_thread(void)
{
    long number = CLONE;
    __asm__ volatile("mov %3, %%r10; syscall; test %%eax, %%eax; jnz 1f; call %P4; 1:"
                     : "+a"(number)
                     : "D"(NEW_THREAD), "S"(thread_stack + STACK_WORDS), "d"(&thread_runs),
                       "i"(run_thread)
                     : "rcx", "r10", "r11", "memory");
}

void _start(void)
{
    for (int number = 1; number < 6; number++)
        choose(number);
    task_stack[STACK_WORDS - 2] = run_task;
    switch_task(&caller, task_stack + STACK_WORDS - 4);
    start_thread();
    while (thread_runs)
        call_kernel(FUTEX, &thread_runs, 0, 1);
    choose(4);
    call_kernel(EXIT_GROUP, 0, 0, 0);
}
