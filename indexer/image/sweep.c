#include "indexer/image/sweep.h"

#include "indexer/image/instruction.h"

struct sweep {
    struct bytes rest;
    enum isa isa;
    uint64_t next; /* the offset of `rest` */
    uint8_t it_covers;

    /* The instruction reached. Bytes that are none count as an instruction that does nothing. */
    const uint8_t *code;
    uint64_t offset, target; /* the latter is UNKNOWN unless it is a direct branch */
    struct instruction instruction;
};

static struct sweep sweep_of(const struct module_contents *contents, struct interval range,
                             enum isa isa)
{
    return (struct sweep){.rest = contents_bytes(contents, range), .isa = isa, .next = range.start};
}

static bool sweep_step(struct sweep *sweep)
{
    struct instruction *instruction = &sweep->instruction;
    uint8_t alignment = isa_alignment(sweep->isa), skew = (uint8_t)(sweep->next % alignment);
    sweep->offset = sweep->next;
    if (skew || !instruction_decode(sweep->isa, sweep->offset, sweep->rest.at,
                                    bytes_left(&sweep->rest), instruction))
        *instruction = (struct instruction){.size = alignment - skew};
    sweep->code = bytes_take(&sweep->rest, instruction->size);
    if (sweep->isa == ISA_THUMB && sweep->code && !skew)
        thumb_follow_it(&sweep->it_covers, sweep->code, instruction);
    sweep->next += instruction->size;
    sweep->target = UNKNOWN;
    if (instruction->flow == FLOW_DIRECT)
        sweep->target = sweep->next + (uint64_t)instruction->displacement;
    return sweep->code;
}

static bool at_jump(const struct sweep *sweep)
{
    return sweep->instruction.class == CLASS_JUMP || sweep->instruction.class == CLASS_COND_JUMP;
}

static bool x86_is_padding(const uint8_t *code, size_t size)
{
    for (; size > 1 && (code[0] == 0x66 || code[0] == 0x2e); size--)
        code++;
    if (size == 1)
        return code[0] == 0x90 || code[0] == 0xcc;
    if (code[0] == 0x8d) /* i386 pads with lea 0(%esi), %esi */
        return size > 2 && (code[1] == 0x76 || code[1] == 0xb6 || code[2] == 0x26) &&
               !code[size - 1];
    return (code[0] == 0x0f && code[1] == 0x1f) || (!code[0] && !code[1]);
}

static bool at_padding(const struct sweep *sweep)
{
    if (sweep->isa < ISA_A64)
        return x86_is_padding(sweep->code, sweep->instruction.size);
    uint32_t word = 0;
    memcpy(&word, sweep->code, sweep->instruction.size);
    if (sweep->isa == ISA_THUMB)
        return !word || word == 0xbf00 || word == 0x46c0 || word == 0x8000f3af;
    return !word || word == (sweep->isa == ISA_A64 ? 0xd503201f : 0xe320f000);
}

/* A retpoline calls over a trap (pause; lfence; jmp) to code that is still its own. */
static bool at_retpoline(const struct sweep *sweep)
{
    return sweep->isa < ISA_A64 && bytes_left(&sweep->rest) >= 2 &&
           !memcmp(sweep->rest.at, "\xf3\x90", 2);
}

void sweep_calls(const struct module_contents *contents, struct interval range, enum isa isa,
                 struct offsets *targets)
{
    for (struct sweep sweep = sweep_of(contents, range, isa); sweep_step(&sweep);) {
        if (sweep.instruction.class == CLASS_CALL && sweep.target != UNKNOWN &&
            sweep.target != sweep.next && !at_retpoline(&sweep))
            vec_push(targets, sweep.target);
    }
}

/* Splits `range`, which starts with a function and has no other call target. */
static void split_unreachable(const struct module_contents *contents, struct interval range,
                              enum isa isa, struct offsets *starts)
{
    size_t certain = starts->count;
    uint64_t reach = range.start; /* the furthest that the function has jumped */
    bool flows_on = true;
    for (struct sweep sweep = sweep_of(contents, range, isa); sweep_step(&sweep);) {
        const struct instruction *instruction = &sweep.instruction;
        if (!flows_on && sweep.offset > reach) {
            if (at_padding(&sweep))
                continue;
            vec_push(starts, sweep.offset);
        }
        bool jumps = at_jump(&sweep) || (instruction->class == CLASS_CALL && at_retpoline(&sweep));
        if (jumps && interval_holds(range, sweep.target)) {
            reach = MAX_OF(reach, sweep.target);
            /* Only a tail call leaves a function, and that leads to the start of another. */
            size_t kept = vec_count_up_to(starts, sweep.target);
            if (kept >= certain &&
                (starts->data[kept - 1] != sweep.target || instruction->conditional))
                starts->count = kept;
        } else if (at_jump(&sweep) && sweep.target == UNKNOWN) {
            reach = UNKNOWN; /* the cases of a switch may follow anywhere */
        }
        bool leaves = at_jump(&sweep) || instruction->class == CLASS_RETURN ||
                      instruction->class == CLASS_FAR_RETURN;
        flows_on = !leaves || instruction->conditional;
    }
}

void sweep_functions(const struct module_contents *contents, struct interval range, enum isa isa,
                     const struct offsets *targets, struct offsets *starts)
{
    vec_push(starts, range.start);
    struct sweep sweep = sweep_of(contents, range, isa);
    while (sweep_step(&sweep) && at_padding(&sweep))
        continue;
    size_t next = vec_count_up_to(targets, range.start);
    uint64_t start = sweep.offset;
    if (next < targets->count)
        start = MIN_OF(start, targets->data[next]);
    while (start < range.end) {
        while (next < targets->count && targets->data[next] <= start)
            next++;
        uint64_t end = next < targets->count ? MIN_OF(targets->data[next], range.end) : range.end;
        if (start > range.start)
            vec_push(starts, start);
        split_unreachable(contents, (struct interval){start, end}, isa, starts);
        start = end;
    }
}

bool sweep_is_padding(const struct module_contents *contents, struct interval range, enum isa isa)
{
    for (struct sweep sweep = sweep_of(contents, range, isa); sweep_step(&sweep);)
        if (!at_padding(&sweep))
            return false;
    return true;
}

bool sweep_jumps_into(const struct module_contents *contents, struct interval from, enum isa isa,
                      struct interval to)
{
    for (struct sweep sweep = sweep_of(contents, from, isa); sweep_step(&sweep);) {
        if (at_jump(&sweep) && interval_holds(to, sweep.target) &&
            (sweep.instruction.conditional || sweep.target != to.start))
            return true;
    }
    return false;
}
