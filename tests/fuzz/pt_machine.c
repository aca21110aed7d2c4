#include "tests/fuzz/pt_machine.h"

#include <intel-pt.h>

#include "tests/fuzz/support.h"

enum { MAX_INSTRUCTIONS = 64, MAX_EXECUTED = 4000, RETURN_STACK = 64, MTC_TICKS = 800 };

enum kind {
    NOP,
    LONG_NOP,
    BRANCH,
    JUMP,
    CALL,
    RETURN,
    INDIRECT_JUMP,
    INDIRECT_CALL,
    SYSCALL,
    PTWRITE,
    KIND_COUNT
};

static const struct {
    const char *opcode;
    bool relative; /* 32 bits of displacement follow */
} encodings[KIND_COUNT] = {
    {"\x90", false},     {"\x0f\x1f\xc0", false},
    {"\x0f\x84", true},  {"\xe9", true},
    {"\xe8", true},      {"\xc3", false},
    {"\xff\xe0", false}, {"\xff\xd0", false},
    {"\x0f\x05", false}, {"\xf3\x0f\xae\xe0", false},
};

struct machine {
    struct pt_run run;
    struct bytes choices;
    struct {
        enum kind kind;
        unsigned target;
        uint64_t address;
    } code[MAX_INSTRUCTIONS + 1];
    unsigned count, at;

    unsigned returns[RETURN_STACK], depth;
    uint64_t outcomes;
    uint8_t outcome_count, outcome_limit;
    vec(uint64_t) deferred; /* targets whose TIPs wait for the TNT packet */
    uint64_t last_ip, tsc;
    bool in_transaction;
};

static unsigned choose(struct machine *machine, unsigned below)
{
    return bytes_u8(&machine->choices) % below;
}

/* Direct jumps and calls only go forward, so no loop runs without leaving trace. */
static void make_code(struct machine *machine)
{
    machine->count = 2 + choose(machine, MAX_INSTRUCTIONS - 1);
    machine->code[0].address = CODE_ADDRESS;
    for (unsigned i = 0; i < machine->count; i++) {
        unsigned left = machine->count - 1 - i;
        enum kind kind = machine->code[i].kind = left ? choose(machine, KIND_COUNT) : INDIRECT_JUMP;
        machine->code[i].target = kind == JUMP || kind == CALL ? i + 1 + choose(machine, left)
                                                               : choose(machine, machine->count);
        machine->code[i + 1].address = machine->code[i].address + strlen(encodings[kind].opcode) +
                                       4 * encodings[kind].relative;
    }
    for (unsigned i = 0; i < machine->count; i++) {
        const char *opcode = encodings[machine->code[i].kind].opcode;
        uint64_t distance =
            machine->code[machine->code[i].target].address - machine->code[i + 1].address;
        buffer_append(&machine->run.code, opcode, strlen(opcode));
        buffer_append(&machine->run.code, &distance, 4 * encodings[machine->code[i].kind].relative);
    }
}

static void emit(struct machine *machine, struct pt_packet packet)
{
    uint8_t bytes[32];
    struct pt_encoder *encoder = pt_alloc_encoder(
        &(struct pt_config){.size = sizeof(struct pt_config), .begin = bytes, .end = bytes + 32});
    int size = pt_enc_next(encoder, &packet);
    check(size > 0);
    buffer_append(&machine->run.trace, bytes, (size_t)size);
    pt_free_encoder(encoder);
}

#define EMIT(machine, kind, ...) \
    emit(machine, (struct pt_packet){.type = kind, .payload = {__VA_ARGS__}})

static void emit_ip(struct machine *machine, enum pt_packet_type type, uint64_t ip)
{
    static const enum pt_ip_compression forms[] = {pt_ipc_update_16, pt_ipc_update_32,
                                                   pt_ipc_sext_48, pt_ipc_update_48, pt_ipc_full};
    unsigned form = choose(machine, COUNT_OF(forms));
    form += !form && (ip ^ machine->last_ip) >> 16;
    EMIT(machine, type, .ip = {forms[form], ip});
    machine->last_ip = ip;
}

static uint64_t here(const struct machine *machine)
{
    return machine->code[machine->at].address;
}

static void flush(struct machine *machine)
{
    if (machine->outcome_count)
        EMIT(machine, machine->outcome_limit > 6 ? ppt_tnt_64 : ppt_tnt_8,
             .tnt = {machine->outcome_count, machine->outcomes});
    machine->outcomes = machine->outcome_count = 0;
    vec_each (target, &machine->deferred)
        emit_ip(machine, ppt_tip, *target);
    machine->deferred.count = 0;
}

static void add_outcome(struct machine *machine, bool taken)
{
    if (!machine->outcome_count)
        machine->outcome_limit = choose(machine, 8) == 7 ? 47 : 6;
    machine->outcomes = machine->outcomes << 1 | taken;
    if (++machine->outcome_count == machine->outcome_limit)
        flush(machine);
}

static void go_anywhere(struct machine *machine, bool may_defer)
{
    machine->at = choose(machine, machine->count);
    vec_push(&machine->deferred, here(machine));
    if (!may_defer || !machine->outcome_count || choose(machine, 2))
        flush(machine);
}

static void push_return(struct machine *machine)
{
    if (machine->depth == RETURN_STACK)
        memmove(machine->returns, machine->returns + 1, --machine->depth * sizeof(unsigned));
    machine->returns[machine->depth++] = machine->at + 1;
}

static void emit_time(struct machine *machine)
{
    machine->tsc += 100;
    EMIT(machine, ppt_tsc, .tsc = {machine->tsc});
    EMIT(machine, ppt_tma, .tma = {(uint16_t)(machine->tsc / 100), 0});
    EMIT(machine, ppt_cbr, .cbr = {24});
}

static void synchronise(struct machine *machine, bool enabled)
{
    flush(machine);
    emit(machine, (struct pt_packet){.type = ppt_psb});
    machine->last_ip = machine->depth = 0;
    emit_time(machine);
    EMIT(machine, ppt_mode, .mode = {pt_mol_exec, .bits.exec.csl = 1});
    EMIT(machine, ppt_mode, .mode = {pt_mol_tsx, .bits.tsx.intx = machine->in_transaction});
    if (enabled)
        emit_ip(machine, ppt_fup, here(machine));
    emit(machine, (struct pt_packet){.type = ppt_psbend});
}

static void disable(struct machine *machine)
{
    flush(machine);
    EMIT(machine, ppt_tip_pgd, .ip = {pt_ipc_suppressed, 0});
}

static void pause_tracing(struct machine *machine)
{
    disable(machine);
    unsigned choice = choose(machine, 8);
    if (choice & 1)
        synchronise(machine, false);
    if (choice == 7)
        machine->at = choose(machine, machine->count);
    emit_ip(machine, ppt_tip_pge, here(machine));
}

static void mark_place(struct machine *machine)
{
    flush(machine);
    emit_ip(machine, ppt_fup, here(machine));
}

static void change_transaction(struct machine *machine)
{
    bool aborted = machine->in_transaction && choose(machine, 2);
    machine->in_transaction = !machine->in_transaction;
    flush(machine);
    EMIT(machine, ppt_mode, .mode = {pt_mol_tsx, .bits.tsx = {machine->in_transaction, aborted}});
    mark_place(machine);
    if (aborted) {
        machine->depth = 0;
        go_anywhere(machine, false);
    }
}

/* What can happen between two instructions. */
static void disturb(struct machine *machine)
{
    switch (choose(machine, 64)) {
    case 1:
        mark_place(machine);
        go_anywhere(machine, false);
        break;
    case 2:
        mark_place(machine);
        pause_tracing(machine);
        break;
    case 3:
        change_transaction(machine);
        break;
    case 4:
        emit(machine, (struct pt_packet){.type = ppt_pad});
        break;
    case 5:
        machine->tsc += MTC_TICKS - machine->tsc % MTC_TICKS;
        EMIT(machine, ppt_mtc, .mtc = {(uint8_t)(machine->tsc / MTC_TICKS)});
        break;
    case 6:
        EMIT(machine, ppt_cyc, .cyc = {1ULL << choose(machine, 9)});
        break;
    case 7:
        flush(machine);
        emit_time(machine);
        break;
    case 8:
        synchronise(machine, true);
        break;
    default:
        break;
    }
}

static void execute_return(struct machine *machine)
{
    if (machine->depth && choose(machine, 8) < 7) {
        machine->at = machine->returns[--machine->depth];
        add_outcome(machine, true);
        return;
    }
    /* libipt does not pop its stack here and a CPU does, so older calls are not relied on. */
    machine->depth = 0;
    go_anywhere(machine, false);
}

static void execute(struct machine *machine)
{
    vec_push(&machine->run.addresses, here(machine));
    enum kind kind = machine->code[machine->at].kind;
    unsigned target = machine->code[machine->at].target;
    if (kind == INDIRECT_CALL || (kind == CALL && target != machine->at + 1))
        push_return(machine);
    if (kind == BRANCH) {
        bool taken = choose(machine, 2);
        add_outcome(machine, taken);
        machine->at = taken ? target : machine->at + 1;
    } else if (kind == JUMP || kind == CALL) {
        machine->at = target;
    } else if (kind == RETURN) {
        execute_return(machine);
    } else if (kind == INDIRECT_JUMP || kind == INDIRECT_CALL) {
        go_anywhere(machine, true);
    } else if (kind == PTWRITE) {
        bool with_address = choose(machine, 2);
        flush(machine);
        EMIT(machine, ppt_ptw, .ptw = {machine->run.addresses.count, 0, with_address});
        if (with_address)
            mark_place(machine);
        machine->at++;
    } else {
        machine->at++;
        if (kind == SYSCALL)
            pause_tracing(machine);
    }
}

struct pt_run pt_machine_run(struct bytes choices)
{
    struct machine machine = {.choices = choices, .tsc = 1000000};
    make_code(&machine);
    synchronise(&machine, false);
    emit_ip(&machine, ppt_tip_pge, here(&machine));
    do {
        execute(&machine);
        disturb(&machine);
    } while (bytes_left(&machine.choices) && machine.run.addresses.count < MAX_EXECUTED);
    mark_place(&machine);
    disable(&machine);
    vec_free(&machine.deferred);
    return machine.run;
}

void pt_run_free(struct pt_run *run)
{
    vec_free(&run->code);
    vec_free(&run->trace);
    vec_free(&run->addresses);
}
