#include "tests/unit/etm_machine.h"

#include "store/model.h"
#include "tests/unit/etm_writer.h"

enum { FUNCTIONS = 6, HANDLER = FUNCTIONS - 1, SLOTS = 12, MAX_DEPTH = 40, SLOT_BYTES = 4 };

#define TAIL_CHAINED 0xfffffffeU

/* What fills one slot of a function. In Thumb, some are two narrow instructions. */
enum operation {
    PLAIN,
    WIDE,
    CONDITIONAL,
    JUMP,
    CALL,
    INDIRECT_CALL,
    INDIRECT_JUMP,
    BARRIER,
    WAIT,
    SYSTEM_CALL,
    EARLY_RETURN, /* Thumb: under an IT instruction */
    LOOP_END,     /* Armv8.1-M */
    RETURN,
};

struct slot {
    enum operation operation;
    unsigned target; /* a slot's number */
};

struct open_call {
    uint64_t return_address;
    bool is_exception;
};

struct machine {
    struct etm_run run;
    struct etm_writer writer;
    bool is_ete, is_v8m, broadcasts, has_timestamps;
    unsigned return_stack_size;
    struct slot slots[FUNCTIONS * SLOTS];

    uint64_t ip, time;
    uint32_t context_id;
    vec(struct open_call) calls;
    vec(uint64_t) returns; /* the trace unit's */
    bool owes_address;     /* for the last branch */
    bool after_branch;
    unsigned branches_before_address; /* since a sync point, plus one */
};

static unsigned choose(struct machine *machine, unsigned count)
{
    return etm_choose(&machine->writer, count);
}

static bool rarely(struct machine *machine, unsigned in_256)
{
    return choose(machine, 256) >= 256 - in_256;
}

static uint64_t address_of(unsigned slot)
{
    return ETM_CODE_ADDRESS + (uint64_t)slot * SLOT_BYTES;
}

static uint32_t a64_word(enum operation operation, int32_t slots, bool in_handler)
{
    static const uint32_t fixed[] = {
        [PLAIN] = 0xd503201f,         [WIDE] = 0x91000400,    [INDIRECT_CALL] = 0xd63f0020,
        [INDIRECT_JUMP] = 0xd61f0020, [BARRIER] = 0xd5033fdf, [WAIT] = 0xd503207f,
        [SYSTEM_CALL] = 0xd4000001,   [RETURN] = 0xd65f03c0};
    if (operation == CONDITIONAL)
        return 0x54000001 | ((uint32_t)slots & 0x7ffff) << 5;
    if (operation == JUMP || operation == CALL)
        return (operation == CALL ? 0x94000000 : 0x14000000) | ((uint32_t)slots & 0x3ffffff);
    return operation == RETURN && in_handler ? 0xd69f03e0 : fixed[operation];
}

/* The first halfword is the high one. Narrow branches come second in their slot. */
static uint32_t thumb_word(enum operation operation, int32_t slots)
{
    static const uint32_t fixed[] = {
        [PLAIN] = 0xbf003001,         [WIDE] = 0xe89001fe,         [INDIRECT_CALL] = 0xbf004788,
        [INDIRECT_JUMP] = 0xbf004708, [BARRIER] = 0xf3bf8f6f,      [WAIT] = 0xbf00bf30,
        [SYSTEM_CALL] = 0xbf00df00,   [EARLY_RETURN] = 0xbf084770, [RETURN] = 0xbf004770};
    uint32_t wide = (uint32_t)(2 * slots - 2), narrow = wide - 1, back = 0 - wide;
    switch (operation) {
    case CONDITIONAL:
        return 0xbf00d100 | (narrow & 0xff);
    case JUMP:
        return 0xbf00e000 | (narrow & 0x7ff);
    case CALL:
        return 0xf000f800 | (wide >> 11 & 0x7ff) << 16 | (wide & 0x7ff);
    case LOOP_END:
        return 0xf00fc001 | (back & 1) << 11 | (back & 0x7fe);
    default:
        return fixed[operation];
    }
}

static struct slot make_slot(struct machine *machine, unsigned number)
{
    unsigned first = number - number % SLOTS, last = first + SLOTS - 1;
    enum operation operation = (enum operation)choose(machine, RETURN);
    bool in_handler = first == HANDLER * SLOTS;
    if (number == last) /* the first function never returns */
        return first ? (struct slot){RETURN, 0} : (struct slot){JUMP, 0};
    if ((operation == EARLY_RETURN && (!machine->writer.thumb || !first)) ||
        (operation == LOOP_END && (!machine->is_v8m || number == first)) ||
        (operation == SYSTEM_CALL && in_handler))
        operation = CONDITIONAL;
    if (operation == CALL && first / SLOTS + 1 >= HANDLER)
        operation = in_handler ? CALL : INDIRECT_CALL;
    switch (operation) {
    case CALL: /* only onwards, as nothing limits the depth of direct calls */
        first = in_handler ? 0 : first;
        return (struct slot){CALL,
                             first + SLOTS * (1 + choose(machine, HANDLER - first / SLOTS - 1))};
    case JUMP:
        return (struct slot){JUMP, number + 1 + choose(machine, last - number)};
    case LOOP_END:
        return (struct slot){LOOP_END, first + choose(machine, number - first)};
    default:
        return (struct slot){operation, first + choose(machine, SLOTS)};
    }
}

static void make_program(struct machine *machine)
{
    for (unsigned number = 0; number < COUNT_OF(machine->slots); number++) {
        struct slot slot = machine->slots[number] = make_slot(machine, number);
        int32_t distance = (int32_t)slot.target - (int32_t)number;
        uint32_t word = machine->writer.thumb
                            ? thumb_word(slot.operation, distance)
                            : a64_word(slot.operation, distance, number >= HANDLER * SLOTS);
        word = machine->writer.thumb ? word << 16 | word >> 16 : word;
        buffer_append(&machine->run.code, &word, sizeof word);
    }
    buffer_append(&machine->run.code, &(uint32_t){0}, sizeof(uint32_t));
}

static void make_unit(struct machine *machine)
{
    struct etm_writer *writer = &machine->writer;
    struct etm_run *run = &machine->run;
    unsigned kind = choose(machine, 3);
    run->suits_opencsd = choose(machine, 2);
    machine->is_ete = kind == 1;
    writer->thumb = kind == 2;
    machine->is_v8m = writer->thumb && !run->suits_opencsd;
    machine->has_timestamps = choose(machine, 2);
    writer->counts_cycles = choose(machine, 2);
    machine->return_stack_size = choose(machine, 2) ? 1 + choose(machine, 15) : 0;
    machine->broadcasts = !machine->return_stack_size && rarely(machine, 50);
    writer->speculation_depth =
        !run->suits_opencsd && choose(machine, 2) ? 1 + choose(machine, 20) : 0;
    writer->cycles_commit = writer->speculation_depth && choose(machine, 2);
    run->protocol = machine->is_ete ? "ete" : "etm4";
    run->core = !writer->thumb ? NULL : machine->is_v8m ? "Cortex-M55" : "Cortex-M7";
    unsigned config = 0x41U | machine->broadcasts << 3 | writer->counts_cycles << 4 |
                      machine->has_timestamps << 11 | (machine->return_stack_size > 0) << 12;
    run->registers[0] = text_format("TRCCONFIGR=%u", config);
    run->registers[1] = text_format("TRCIDR0=%u", 0x08000ea1 | !writer->cycles_commit << 29);
    run->registers[2] = text_copy(machine->is_ete ? "TRCIDR2=0xc0001088" : "TRCIDR2=0x488");
    run->registers[3] = text_format("TRCIDR8=%u", writer->speculation_depth);
}

static void write_owed_address(struct machine *machine)
{
    if (machine->owes_address)
        etm_write_address(&machine->writer, machine->ip);
    machine->owes_address = false;
}

static void write_place(struct machine *machine)
{
    etm_write_address_and_context(&machine->writer, machine->ip, machine->context_id);
    machine->returns.count = machine->branches_before_address = 0;
    machine->owes_address = false;
}

static void write_timing(struct machine *machine)
{
    struct etm_writer *writer = &machine->writer;
    for (unsigned kinds = rarely(machine, 60) ? choose(machine, 64) : 0; kinds; kinds >>= 2) {
        if (kinds % 4 == 1 && writer->counts_cycles) {
            etm_write_cycles(writer);
        } else if (kinds % 4 == 2 && machine->has_timestamps) {
            machine->time += (uint64_t)choose(machine, 256) << choose(machine, 24);
            etm_write_timestamp(writer, machine->time);
            machine->run.timestamps++;
        } else if (kinds % 4 == 3 && rarely(machine, 30)) {
            etm_write_byte(writer, (uint8_t)(0x71 + choose(machine, 15)));
        }
    }
}

static void enter_handler(struct machine *machine, unsigned number, uint64_t traced_return)
{
    struct etm_writer *writer = &machine->writer;
    bool is_target = machine->owes_address && traced_return == machine->ip && choose(machine, 2) &&
                     !(machine->run.suits_opencsd && machine->return_stack_size);
    if (!is_target)
        write_owed_address(machine);
    etm_write_exception(writer, number, traced_return, is_target);
    machine->owes_address = machine->after_branch = false;
    if (traced_return != TAIL_CHAINED && rarely(machine, 60) && !writer->thumb) {
        etm_write_byte(writer, 0x04); /* the handler is not traced */
        write_place(machine);
        return;
    }
    if (machine->is_v8m && rarely(machine, 40)) /* a more urgent one arrives late */
        etm_write_exception(writer, 0x225, TAIL_CHAINED, false);
    vec_push(&machine->calls, (struct open_call){machine->ip, true});
    machine->ip = address_of(HANDLER * SLOTS);
    etm_write_address(writer, machine->ip);
}

static void leave_handler(struct machine *machine)
{
    struct etm_writer *writer = &machine->writer;
    if (!machine->is_ete)
        etm_write_byte(writer, 0x07);
    if (writer->thumb)
        etm_count_element(writer);
    machine->owes_address = !(machine->is_v8m && rarely(machine, 80));
    if (!machine->owes_address)
        enter_handler(machine, 14, TAIL_CHAINED);
    else if (writer->thumb)
        write_owed_address(machine);
}

static void write_outcome(struct machine *machine, uint64_t ip, bool taken, bool conditional)
{
    struct etm_writer *writer = &machine->writer;
    if (writer->speculation_depth && rarely(machine, 20))
        etm_write_cancelled_path(writer, address_of(choose(machine, SLOTS)));
    if (writer->speculation_depth && conditional && rarely(machine, 60))
        etm_write_mispredicted_atom(writer, taken);
    else if (machine->is_ete && taken && !writer->atoms && !machine->return_stack_size &&
             !writer->speculation_depth && ip < address_of(FUNCTIONS * SLOTS - 1) &&
             rarely(machine, 60))
        etm_write_source_address(writer, ip);
    else
        etm_write_atom(writer, taken);
    machine->after_branch = true;
}

static void call(struct machine *machine, uint64_t target)
{
    vec_push(&machine->calls, (struct open_call){machine->ip, false});
    if (machine->return_stack_size && !machine->branches_before_address) {
        if (machine->returns.count == machine->return_stack_size)
            memmove(machine->returns.data, machine->returns.data + 1,
                    --machine->returns.count * sizeof target);
        vec_push(&machine->returns, machine->ip);
    }
    machine->ip = target;
}

static void branch_indirectly(struct machine *machine, uint64_t target)
{
    machine->ip = target;
    machine->owes_address = !machine->returns.count || *vec_last(&machine->returns) != target;
    machine->returns.count -= !machine->owes_address;
}

static void take_branch(struct machine *machine, struct slot slot, unsigned number)
{
    unsigned last = number - number % SLOTS + SLOTS - 1;
    switch (slot.operation) {
    case CALL:
        call(machine, address_of(slot.target));
        break;
    case INDIRECT_CALL: /* deep down, straight to a return */
        call(machine, address_of(machine->calls.count < MAX_DEPTH
                                     ? SLOTS * (1 + choose(machine, HANDLER - 1))
                                     : 2 * SLOTS - 1));
        machine->owes_address = true;
        return;
    case INDIRECT_JUMP:
        branch_indirectly(machine, address_of(number + 1 + choose(machine, last - number)));
        return;
    case RETURN:
    case EARLY_RETURN: {
        struct open_call open = machine->calls.data[--machine->calls.count];
        machine->ip = open.return_address;
        if (open.is_exception)
            leave_handler(machine);
        else
            branch_indirectly(machine, open.return_address);
        return;
    }
    default:
        machine->ip = address_of(slot.target);
    }
    machine->owes_address = machine->broadcasts;
}

static bool in_handler(const struct machine *machine)
{
    vec_each (open, &machine->calls)
        if (open->is_exception)
            return true;
    return false;
}

static void execute(struct machine *machine)
{
    uint64_t ip = machine->ip;
    unsigned number = (unsigned)(ip - ETM_CODE_ADDRESS) / SLOT_BYTES;
    struct slot slot = machine->slots[number];
    enum operation operation = slot.operation;
    bool narrow = machine->writer.thumb && operation != WIDE && operation != CALL &&
                  operation != BARRIER && operation != LOOP_END;
    write_owed_address(machine);
    vec_push(&machine->run.executed, (struct etm_executed){ip, (uint32_t)machine->calls.count});
    machine->ip += narrow ? 2 : 4;
    machine->after_branch = false;
    if (machine->ip % SLOT_BYTES || operation <= WIDE || (operation == WAIT && !machine->is_ete))
        return;
    if (operation == SYSTEM_CALL) {
        enter_handler(machine, machine->writer.thumb ? 11 : 2, machine->ip);
        return;
    }
    bool conditional =
        operation == CONDITIONAL || operation == EARLY_RETURN || operation == LOOP_END;
    bool taken = !conditional || choose(machine, 3) == 1;
    write_outcome(machine, ip, taken, conditional);
    if (taken && operation != BARRIER && operation != WAIT)
        take_branch(machine, slot, number);
}

static void interrupt(struct machine *machine)
{
    enum operation operation =
        machine->slots[(machine->ip - ETM_CODE_ADDRESS) / SLOT_BYTES].operation;
    if (in_handler(machine) || machine->branches_before_address)
        return;
    bool inside = machine->is_v8m && operation == WIDE && choose(machine, 2);
    enter_handler(machine, machine->writer.thumb ? 15 : 14, machine->ip + (inside ? 2 : 0));
}

/* What a trace unit may say after a branch. */
static void write_extras(struct machine *machine)
{
    struct etm_writer *writer = &machine->writer;
    if (choose(machine, 2))
        write_owed_address(machine);
    write_timing(machine);
    if (writer->uncommitted && rarely(machine, 100))
        etm_write_commit(writer, 1 + choose(machine, writer->uncommitted));
    if (machine->branches_before_address) {
        if (!--machine->branches_before_address || machine->owes_address)
            write_place(machine);
    } else if (rarely(machine, 3)) {
        write_owed_address(machine);
        etm_write_sync(writer);
        machine->branches_before_address =
            machine->return_stack_size && machine->run.suits_opencsd ? 0 : choose(machine, 3);
        if (!machine->branches_before_address)
            write_place(machine);
    } else if (!writer->thumb && !machine->return_stack_size && rarely(machine, 2)) {
        machine->context_id++;
        write_place(machine);
    } else if (machine->is_ete && !machine->run.suits_opencsd && rarely(machine, 4)) {
        etm_write_byte(writer, 0x09);
        buffer_append(&writer->trace, "\0\xf7\0\x06\x9d\xff\x80\0\x04", 9);
    } else if (rarely(machine, 1) && rarely(machine, 30)) {
        etm_write_commit(writer, writer->uncommitted);
        etm_write_byte(writer, 0x00);
        etm_write_byte(writer, 0x05);
        etm_write_sync(writer);
        etm_write_byte(writer, 0x04);
        write_place(machine);
        machine->run.overflows++;
    }
}

struct etm_run etm_machine_run(struct bytes choices)
{
    struct machine machine = {.writer.choices = choices, .ip = ETM_CODE_ADDRESS, .time = 1};
    struct etm_writer *writer = &machine.writer;
    make_unit(&machine);
    make_program(&machine);
    etm_write_sync(writer);
    etm_write_byte(writer, 0x04);
    write_place(&machine);
    for (bool done = false; !done;) {
        execute(&machine);
        done = machine.after_branch && !bytes_left(&writer->choices);
        if (!done && machine.after_branch)
            write_extras(&machine);
        if (!done && rarely(&machine, 4))
            interrupt(&machine);
    }
    etm_write_commit(writer, writer->uncommitted);
    etm_write_byte(writer, 0x80);
    machine.run.trace = writer->trace;
    vec_free(&machine.calls);
    vec_free(&machine.returns);
    return machine.run;
}

void etm_run_free(struct etm_run *run)
{
    vec_free(&run->code);
    vec_free(&run->trace);
    vec_free(&run->executed);
    for (size_t i = 0; i < COUNT_OF(run->registers); i++)
        free(run->registers[i]);
}

void etm_run_describe(const struct etm_run *run, struct index_options *options)
{
    options->kind = INPUT_RAW_ETM;
    options->etm_protocol = run->protocol;
    options->etm_core = run->core;
    options->etm_registers = (const char *const *)run->registers;
    options->tsc_hz = "1000000000";
}
