/* Packets that the recorder does not make. Each listing follows from the code below and Intel's
 * manual, and libipt must give it too unless the case says how it differs. */
#include "tests/unit/pt_trace.h"
#include "tests/unit/support.h"

static uint8_t code[] = {
    0x90,                         /* 1000 nop */
    0x90,                         /* 1001 nop */
    0x74, 0x02,                   /* 1002 jz 1006 */
    0xff, 0xe0,                   /* 1004 jmp *%rax */
    0xe8, 0x05, 0x00, 0x00, 0x00, /* 1006 call 1010 */
    0xff, 0xd0,                   /* 100b call *%rax */
    0x0f, 0x05,                   /* 100d syscall */
    0x90,                         /* 100f nop */
    0x90,                         /* 1010 nop */
    0xc3,                         /* 1011 ret */
    0x48, 0x90,                   /* 1012 nop; in 32-bit code dec %eax, and a nop at 1013 */
    0xcd, 0x80,                   /* 1014 int $0x80 */
    0x90,                         /* 1016 nop */
    0xeb, 0xfd,                   /* 1017 jmp 1016 */
    0xf3, 0x0f, 0xae, 0xe0,       /* 1019 ptwrite %eax */
    0x0f, 0x22, 0xd8,             /* 101d mov %rax, %cr3 */
    0x90,                         /* 1020 nop */
    0x48, 0xcf,                   /* 1021 iretq */
    0xe8, 0xd8, 0x7f, 0x00, 0x00, /* 1023 call 9000, where there is no code */
    0x90,                         /* 1028 nop */
    0x0f, 0x05,                   /* 1029 syscall */
    0x75, 0xfe,                   /* 102b jnz 102b */
    0x0f, 0x05,                   /* 102d syscall */
};

struct example {
    const char *name, *packets, *listing;
    const char *by_libipt; /* NULL if it is the same */
};

#define START "psb psbend mode=64 "
#define TIMED "psb tsc=1000 tma=0 cbr=18 psbend mode=64 "

static const struct example examples[] = {
    {"a compressed and a full return", START "pge=1000 tnt=11 tip=1010 tip=100d pgd",
     "enabled 1000 1001 1002 1006 1010 1011 100b 1010 1011 100d disabled"},
    {"deferred TIPs", START "pge=1000 tnt=0111 tip=1000 tip=1010 pgd",
     "enabled 1000 1001 1002 1004 1000 1001 1002 1006 1010 1011 100b 1010 1011 100d disabled"},
    {"a long TNT", START "pge=102b tnt=111111110 pgd",
     "enabled 102b 102b 102b 102b 102b 102b 102b 102b 102b 102d disabled"},
    {"padding", "byte=0 byte=0 " START "byte=0 pge=102b byte=0 tnt=10 byte=0 byte=0 pgd byte=0",
     "enabled 102b 102b 102d disabled"},
    {"an interrupt inside a block", START "pge=1000 fup=1001 tip=1020 tip=1001 tnt=0 pgd",
     "enabled 1000 interrupt 1020 1021 1001 1002 1004 disabled"},
    {"an untraced interrupt after a direct call", START "pge=1006 fup=1011 pgd pge=1011 tnt=1 pgd",
     "enabled 1006 1010 interrupt disabled enabled 1011 100b disabled"},
    {"a PSB inside a block", START "pge=1000 psb mode=64 fup=1001 psbend tnt=0 pgd",
     "enabled 1000 1001 1002 1004 disabled"},
    {"a PSB header with an address although tracing is disabled (BDM70)",
     "psb mode=64 fup=1000 psbend pge=102d pgd", "enabled 102d disabled"},
    {"a start in the middle", "byte=6 byte=d psb mode=64 fup=1001 psbend tnt=0 pgd",
     "1001 1002 1004 disabled"},
    {"an overflow", START "pge=1000 tnt=0 ovf fup=102b tnt=0 pgd",
     "enabled 1000 1001 1002 overflow 102b 102d disabled"},
    {"an overflow that ends while tracing is disabled",
     START "pge=102b tnt=1 ovf mode=64 pge=102d pgd",
     "enabled 102b overflow enabled 102d disabled"},
    {"a committed transaction",
     START "pge=1000 tsx=begin fup=1001 tnt=1 tsx=commit fup=1011 tnt=1 pgd",
     "enabled 1000 tx_begin 1001 1002 1006 1010 tx_commit 1011 100b disabled"},
    {"an aborted transaction",
     START "pge=1000 tsx=begin fup=1001 tnt=1 tsx=abort fup=1011 tip=102d pgd",
     "enabled 1000 tx_begin 1001 1002 1006 1010 tx_abort 102d disabled"},
    {"32-bit code, then the same bytes as 64-bit code",
     "psb psbend mode=32 pge=1012 mode=64 tip=1020 tip=1012 pgd",
     "enabled exec_mode=20 1012 1013 1014 exec_mode=40 1020 1021 1012 1014 disabled"},
    {"an interrupt in a loop of direct jumps", START "pge=1016 fup=1017 pgd",
     "enabled 1016 interrupt disabled"},
    {"a loop of direct jumps that the trace leaves",
     START "pge=1016 tnt=1 psb mode=64 fup=102d psbend pgd", "enabled endless_loop 102d disabled",
     "enabled 1016 1017 1016 1017 1016 1017 endless_loop 102d disabled"},
    {"garbage between PSBs",
     START "pge=102b tnt=1 byte=c9 byte=ad byte=77 psb mode=64 fup=102d psbend pgd",
     "enabled 102b bad_packet 102d disabled"},
    {"a packet that swallows the start of a PSB",
     START "pge=102b tnt=1 byte=19 psb mode=64 fup=102d psbend pgd",
     "enabled 102b bad_packet 102d disabled"},
    {"half a packet at the end", START "pge=102b tnt=1 byte=6d byte=1", "enabled 102b truncated"},
    {"a call into missing code and back", START "pge=1023 tnt=010 tip=9100 tnt=1 tip=1028 pgd",
     "enabled 1023 missing_code 1028 1029 disabled", "enabled 1023 missing_code"},
    {"a return to a call that missing code hides", START "pge=1023 tip=1010 tnt=1 tip=1028 pgd",
     "enabled 1023 missing_code 1010 1011 missing_code 1028 1029 disabled",
     "enabled 1023 missing_code"},
    {"a target where the code has a conditional branch", START "pge=1000 tip=102d pgd",
     "enabled 1000 1001 1002 mismatch 102d disabled", "enabled 1000 1001 1002 mismatch"},
    {"an address filter that a direct call leaves", START "pge=1023 pgd=9000 pge=1028 pgd",
     "enabled 1023 disabled enabled 1028 1029 disabled"},
    {"an address filter that ends inside a block", START "pge=1000 pgd=1002",
     "enabled 1000 1001 disabled"},
    {"PTWRITE, and a write to CR3", START "pge=1019 ptwip=2a fup=1019 pip=4000 tip=102d pgd",
     "enabled 1019 ptwrite=2a 101d paging=4000 1020 1021 102d disabled"},
    {"a CR3 filter", START "pge=101d pgd", "enabled 101d disabled"},
    {"sleep", START "pge=1000 mwait=20 pwre=2 exstop fup=1001 pwrx=2 cbr=10 tnt=0 pgd",
     "enabled 1000 mwait=20 power_entry=20 exstop power_exit=2 frequency=10 1001 1002 1004 "
     "disabled"},
    /* An MTC is 8 * 100 ticks, 0x320. At ratio 0x18 of 24 a cycle is a tick; at 0xc, two. */
    {"MTC and CYC, timed", TIMED "pge=102b cyc=5 tnt=1 mtc=1 tnt=1 cyc=7 tnt=11 mtc=3 tnt=0 pgd",
     "enabled@1000 102b 102b@1005 102b@1320 102b@1327 102b 102d@1960 disabled"},
    {"a change of frequency, timed", TIMED "pge=102b cbr=c cyc=100 tnt=0 pgd",
     "enabled@1000 frequency=c 102b 102d@1200 disabled"},
    {"an MTC that wraps, timed", "psb tsc=1000 tma=7f8 psbend mode=64 pge=102b mtc=1 tnt=0 pgd",
     "enabled@1000 102b 102d@1640 disabled"},
    {"two times before one instruction, timed",
     TIMED "pge=102b psb tsc=1100 mode=64 fup=102b psbend tsc=1200 cbr=c byte=0 byte=0 tnt=0 pgd",
     "enabled@1000 frequency=c@1200 102b 102d disabled"},
    {"time that steps back, timed", TIMED "pge=102b cyc=400 tnt=1 mtc=1 tnt=1 mtc=2 tnt=0 pgd",
     "enabled@1000 102b 102b@1400 102b 102d@1640 disabled"},
};

/* Returns the store's fingerprint. */
static uint64_t check(const struct example *example, enum decoder_choice decoder,
                      const char *expected)
{
    struct buffer trace = {0};
    pt_append(&trace, example->packets);
    const char *store = pt_index(&trace, &(struct buffer){code, sizeof code}, decoder);
    char *listing = store_listing(store, strstr(example->name, "timed"));
    vec_free(&trace);
    assert_string_equal(listing, expected);
    free(listing);
    return store_fingerprint(store);
}

static void test_example(void **state)
{
    const struct example *example = *state;
    uint64_t fused = check(example, DECODER_AUTO, example->listing);
    assert_int_equal(check(example, DECODER_PLAIN, example->listing), fused);
    check(example, DECODER_LIBIPT, example->by_libipt ? example->by_libipt : example->listing);
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(examples)];
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        tests[i] = (struct CMUnitTest){examples[i].name, test_example,
                                       .initial_state = (void *)&examples[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
