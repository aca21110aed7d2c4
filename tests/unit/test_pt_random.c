/* A simulated CPU runs random code and writes its trace. The fused loop, the plain decoder and
 * libipt must each give back what it ran, and agree on every time. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/pt_trace.h"
#include "tests/unit/support.h"

enum { INSTRUCTIONS = 300, STEPS = 30000, SEEDS = 8, RETURN_STACK = 64, SLOT = 5 };
enum kind { NOP, COND, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, SYSCALL };

/* Every instruction is five bytes, so that instruction n is at a known address. */
static const uint8_t encodings[][SLOT] = {
    [NOP] = {0x0f, 0x1f, 0x44, 0, 0},
    [COND] = {0x2e, 0x2e, 0x2e, 0x74},
    [JUMP] = {0xe9},
    [CALL] = {0xe8},
    [INDIRECT_JUMP] = {0x2e, 0x2e, 0x2e, 0xff, 0xe0},
    [INDIRECT_CALL] = {0x2e, 0x2e, 0x2e, 0xff, 0xd0},
    [RETURN] = {0x2e, 0x2e, 0x2e, 0x2e, 0xc3},
    [SYSCALL] = {0x2e, 0x2e, 0x2e, 0x0f, 0x05},
};

struct cpu {
    unsigned seed;
    enum kind kinds[INSTRUCTIONS];
    int targets[INSTRUCTIONS], at;
    int returns[RETURN_STACK], depth;
    char outcomes[48];
    struct buffer code, trace, deferred, truth;
    unsigned mtc;
};

static int below(struct cpu *cpu, int limit)
{
    return rand_r(&cpu->seed) % limit;
}

static unsigned address(int instruction)
{
    return CODE_ADDRESS + SLOT * (unsigned)instruction;
}

/* Direct jumps and calls go forward, so that none makes a loop without trace. */
static void make_code(struct cpu *cpu)
{
    static const enum kind mix[] = {NOP,    NOP,    NOP,           NOP,           NOP,
                                    COND,   COND,   COND,          JUMP,          CALL,
                                    RETURN, RETURN, INDIRECT_JUMP, INDIRECT_CALL, CALL};
    for (int i = 0; i < INSTRUCTIONS; i++) {
        enum kind kind = i % 97 == 96 ? SYSCALL : mix[below(cpu, COUNT_OF(mix))];
        kind = cpu->kinds[i] = i < INSTRUCTIONS - 2 ? kind : INDIRECT_JUMP;
        int target = kind == COND ? i - 10 + below(cpu, 20) : i + 2 + below(cpu, 40);
        cpu->targets[i] = target = MAX_OF(0, MIN_OF(target, INSTRUCTIONS - 1));
        int32_t displacement = SLOT * (target - i - 1);
        buffer_append(&cpu->code, encodings[kind], SLOT);
        size_t size = kind == COND ? 1 : kind == JUMP || kind == CALL ? 4 : 0;
        memcpy(cpu->code.data + cpu->code.count - size, &displacement, size);
    }
}

#define emit(buffer, ...)                           \
    do {                                            \
        char words[128];                            \
        snprintf(words, sizeof words, __VA_ARGS__); \
        pt_append(buffer, words);                   \
    } while (0)

static void expect(struct cpu *cpu, const char *word)
{
    if (cpu->truth.count)
        *vec_last(&cpu->truth) = ' ';
    buffer_text(&cpu->truth, word);
}

static void flush(struct cpu *cpu)
{
    if (!below(cpu, 3))
        emit(&cpu->trace, "cyc=%x", 1 + below(cpu, 60));
    if (*cpu->outcomes)
        emit(&cpu->trace, "tnt=%s", cpu->outcomes);
    buffer_append(&cpu->trace, cpu->deferred.data, cpu->deferred.count);
    cpu->deferred.count = 0;
    memset(cpu->outcomes, 0, sizeof cpu->outcomes);
    if (!below(cpu, 10))
        emit(&cpu->trace, "mtc=%x byte=0", ++cpu->mtc & 0xff);
}

static void outcome(struct cpu *cpu, bool taken)
{
    size_t count = strlen(cpu->outcomes);
    cpu->outcomes[count] = taken ? '1' : '0';
    if (count == 46 || (count == 5 && below(cpu, 4)))
        flush(cpu);
}

static void go_anywhere(struct cpu *cpu, bool may_defer)
{
    cpu->at = below(cpu, INSTRUCTIONS / 10) * 10;
    if (may_defer && *cpu->outcomes && !below(cpu, 4)) {
        emit(&cpu->deferred, "tip=%x", address(cpu->at));
        return;
    }
    flush(cpu);
    emit(&cpu->trace, "tip=%x", address(cpu->at));
}

static void push(struct cpu *cpu)
{
    if (cpu->depth == RETURN_STACK)
        memmove(cpu->returns, cpu->returns + 1, (size_t)--cpu->depth * sizeof *cpu->returns);
    cpu->returns[cpu->depth++] = cpu->at;
}

static void execute(struct cpu *cpu)
{
    char word[16];
    enum kind kind = cpu->kinds[cpu->at];
    int target = cpu->targets[cpu->at];
    snprintf(word, sizeof word, "%x", address(cpu->at++));
    expect(cpu, word);
    if (kind == CALL || kind == INDIRECT_CALL)
        push(cpu);
    if (kind == JUMP || kind == CALL) {
        cpu->at = target;
    } else if (kind == COND) {
        bool taken = below(cpu, 2);
        outcome(cpu, taken);
        cpu->at = taken ? target : cpu->at;
    } else if (kind == RETURN && cpu->depth) {
        outcome(cpu, true);
        cpu->at = cpu->returns[--cpu->depth];
    } else if (kind == SYSCALL) {
        flush(cpu);
        emit(&cpu->trace, "pgd pge=%x", address(cpu->at));
        expect(cpu, "disabled enabled");
    } else if (kind != NOP) {
        go_anywhere(cpu, kind != RETURN);
    }
}

static void run(struct cpu *cpu)
{
    make_code(cpu);
    emit(&cpu->trace, "psb tsc=1000 tma=0 cbr=18 psbend mode=64 pge=%x", address(0));
    expect(cpu, "enabled");
    for (int step = 0; step < STEPS; step++) {
        int dice = below(cpu, 500);
        if (dice == 0) {
            flush(cpu);
            emit(&cpu->trace, "psb mode=64 fup=%x psbend", address(cpu->at));
            cpu->depth = 0;
        } else if (dice == 1) {
            flush(cpu);
            emit(&cpu->trace, "fup=%x", address(cpu->at));
            expect(cpu, "interrupt");
            go_anywhere(cpu, false);
        }
        execute(cpu);
    }
    flush(cpu);
    emit(&cpu->trace, "fup=%x pgd", address(cpu->at));
    expect(cpu, "interrupt disabled");
}

static void test_random_programs(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct cpu cpu = {.seed = seed};
        run(&cpu);
        const char *store = pt_index(&cpu.trace, &cpu.code, DECODER_AUTO);
        assert_same_text(store_listing(store, false), (char *)cpu.truth.data, "fused", seed);
        char *timed = store_listing(store, true);
        uint64_t checksums = store_fingerprint(store);

        assert_int_equal(store_fingerprint(pt_index(&cpu.trace, &cpu.code, DECODER_PLAIN)),
                         checksums);
        assert_same_text(store_listing(pt_index(&cpu.trace, &cpu.code, DECODER_LIBIPT), true),
                         timed, "libipt", seed);
        free(timed);
        vec_free(&cpu.code);
        vec_free(&cpu.trace);
        vec_free(&cpu.deferred);
        vec_free(&cpu.truth);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_programs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
