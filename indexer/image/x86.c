#include <Zydis/Zydis.h>

#include "indexer/image/x86_common.h"
#include "indexer/image/x86_recent.h"

static void set_branch(struct instruction *instruction, enum instruction_class class,
                       enum flow flow)
{
    instruction->class = (uint8_t) class;
    instruction->flow = (uint8_t)flow;
    instruction->ends_block = true;
}

/* The classes follow Intel PT: a branch is what can produce a packet, so XBEGIN is none. */
static void classify(const ZydisDecodedInstruction *decoded, struct instruction *instruction)
{
    bool far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    bool direct = decoded->raw.imm[0].is_relative;
    enum flow flow = direct ? FLOW_DIRECT : FLOW_INDIRECT;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        set_branch(instruction, far ? CLASS_FAR_CALL : CLASS_CALL, flow);
        break;
    case ZYDIS_MNEMONIC_JMP:
        set_branch(instruction, far ? CLASS_FAR_JUMP : CLASS_JUMP, flow);
        break;
    case ZYDIS_MNEMONIC_RET:
        set_branch(instruction, far ? CLASS_FAR_RETURN : CLASS_RETURN,
                   far ? FLOW_INDIRECT : FLOW_RETURN);
        break;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_VMCALL:
        set_branch(instruction, CLASS_FAR_CALL, FLOW_INDIRECT);
        break;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        set_branch(instruction, CLASS_FAR_RETURN, FLOW_INDIRECT);
        break;
    case ZYDIS_MNEMONIC_PTWRITE:
        set_branch(instruction, CLASS_PTWRITE, FLOW_NEXT);
        break;
    case ZYDIS_MNEMONIC_MOV: /* to CR3 */
        instruction->ends_block = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F &&
                                  decoded->opcode == 0x22 && decoded->raw.modrm.reg == 3;
        instruction->binding = instruction->ends_block ? BINDS_CONTEXT : BINDS_NOTHING;
        break;
    case ZYDIS_MNEMONIC_XBEGIN:
        break;
    default:
        if (direct) {
            set_branch(instruction, CLASS_COND_JUMP, FLOW_DIRECT);
            instruction->conditional = true;
        }
    }
    if (instruction->flow == FLOW_DIRECT)
        instruction->displacement = (int32_t)decoded->raw.imm[0].value.s;
}

bool x86_decode_with_zydis(enum isa isa, const uint8_t *code, size_t size,
                           struct instruction *instruction)
{
    static const struct {
        ZydisMachineMode mode;
        ZydisStackWidth width;
    } modes[] = {
        [ISA_X86_64] = {ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64},
        [ISA_X86_32] = {ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32},
        [ISA_X86_16] = {ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16},
    };
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, modes[isa].mode, modes[isa].width);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
        return false;
    *instruction = (struct instruction){.size = decoded.length, .target_isa = (uint8_t)isa};
    classify(&decoded, instruction);
    return true;
}

bool x86_decode(enum isa isa, const uint8_t *code, size_t size, struct instruction *instruction)
{
    if ((isa == ISA_X86_64 && x86_decode_common(code, size, instruction)) ||
        x86_decode_with_zydis(isa, code, size, instruction))
        return true;
    struct recent_instruction recent = x86_decode_recent(isa, code, size);
    if (recent.form == RECENT_RESPELLED) {
        if (!x86_decode_with_zydis(isa, recent.spelling, recent.size, instruction))
            return false;
        instruction->size += recent.saved;
        return true;
    }
    *instruction = (struct instruction){.size = recent.size, .target_isa = (uint8_t)isa};
    /* The CPU traces the target of JMPABS, although the instruction holds it. */
    if (recent.form == RECENT_ABSOLUTE_JUMP)
        set_branch(instruction, CLASS_JUMP, FLOW_INDIRECT);
    else if (recent.form == RECENT_FAR_RETURN)
        set_branch(instruction, CLASS_FAR_RETURN, FLOW_INDIRECT);
    return recent.form != RECENT_UNKNOWN;
}
