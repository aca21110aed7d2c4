/* One host with two inlined functions: one has nearly all instructions, the other all waits. */
#include <linux/futex.h>
#include <sys/syscall.h>

#define INLINED __attribute__((always_inline)) static inline

static volatile unsigned sink;

INLINED void nap(void)
{
    long number = SYS_futex;
    __asm__ volatile("syscall" : "+a"(number) : "D"(&sink), "S"(FUTEX_WAKE), "d"(1) : "rcx", "r11");
}

INLINED void spin(void)
{
    for (unsigned i = 0; i < 20000; i++)
        sink += i;
}

int main(void)
{
    for (int i = 0; i < 3; i++) {
        spin();
        nap();
    }
    return 0;
}
