#include "query/engine/disassemble.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <stdio.h>

#define TEXT_OF(number) #number
#define CAPSTONE_LIBRARY(version) "libcapstone.so." TEXT_OF(version)

/* Relocating Capstone takes longer than most queries, so it is loaded only for Arm code. */
struct capstone {
    void *library;
    __typeof__(&cs_open) open;
    __typeof__(&cs_option) option;
    __typeof__(&cs_disasm) disasm;
    __typeof__(&cs_free) free;
    __typeof__(&cs_close) close;
};

/* Listings are mostly loops, and formatting an instruction costs more than the rest of its row. */
struct known_text {
    const uint8_t *code;
    uint64_t ip;
    char text[48];
};

struct disassembler {
    struct known_text known[2048];
    ZydisFormatter formatter;
    struct capstone capstone;
    struct placed_block decoded_block;
    vec(cs_insn) decoded;
    char text[256];
};

static struct disassembler *create(void)
{
    static const struct {
        ZydisFormatterProperty name;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    struct disassembler *self = alloc_zeroed(1, sizeof *self);
    ZydisFormatterInit(&self->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < COUNT_OF(style); i++)
        ZydisFormatterSetProperty(&self->formatter, style[i].name, style[i].value);
    return self;
}

static const char *x86_text(struct disassembler *self, const struct traced_instruction *instruction)
{
    static const struct {
        ZydisMachineMode mode;
        ZydisStackWidth stack;
    } modes[] = {
        [ISA_X86_64] = {ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64},
        [ISA_X86_32] = {ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32},
        [ISA_X86_16] = {ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16},
    };
    enum isa isa = instruction->execution.at.block->isa;
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, modes[isa].mode, modes[isa].stack);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, instruction->code, instruction->size, &decoded,
                                           operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&self->formatter, &decoded, operands,
                                                    decoded.operand_count_visible, self->text,
                                                    sizeof self->text, instruction->ip, NULL)))
        return NULL;
    return self->text;
}

static bool load_capstone(struct capstone *capstone, struct error *error)
{
    void *library = dlopen(CAPSTONE_LIBRARY(CS_API_MAJOR), RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return fail(error, "disassembling Arm code needs Capstone: %s", dlerror());
    *capstone = (struct capstone){library,
                                  dlsym(library, "cs_open"),
                                  dlsym(library, "cs_option"),
                                  dlsym(library, "cs_disasm"),
                                  dlsym(library, "cs_free"),
                                  dlsym(library, "cs_close")};
    return true;
}

/* A whole block with a new handle, since a Thumb IT instruction changes those after it. */
static void decode_arm_block(struct disassembler *self,
                             const struct traced_instruction *instruction)
{
    const struct placed_block *at = &instruction->execution.at;
    enum isa isa = at->block->isa;
    self->decoded.count = 0;
    vec_reserve(&self->decoded, at->block->size);
    self->decoded_block = *at;
    cs_mode mode = isa == ISA_THUMB ? CS_MODE_THUMB : CS_MODE_ARM;
    csh handle;
    cs_err status =
        self->capstone.open(isa == ISA_A64 ? CS_ARCH_ARM64 : CS_ARCH_ARM, mode, &handle);
    if (status == CS_ERR_MEM)
        out_of_memory();
    if (status)
        return;
    self->capstone.option(handle, CS_OPT_SKIPDATA, CS_OPT_ON);
    cs_insn *decoded;
    size_t count = self->capstone.disasm(handle, instruction->detail->code, at->block->size, at->ip,
                                         0, &decoded);
    if (count) {
        memcpy(self->decoded.data, decoded, count * sizeof *decoded);
        self->decoded.count = count;
        self->capstone.free(decoded, count);
    }
    self->capstone.close(&handle);
}

static const char *arm_text(struct disassembler *self, const struct traced_instruction *instruction)
{
    const struct placed_block *at = &instruction->execution.at;
    if (at->block != self->decoded_block.block || at->ip != self->decoded_block.ip)
        decode_arm_block(self, instruction);
    vec_each (decoded, &self->decoded) {
        if (decoded->address == instruction->ip && decoded->size == instruction->size &&
            decoded->id) {
            snprintf(self->text, sizeof self->text, "%s%s%s", decoded->mnemonic,
                     *decoded->op_str ? " " : "", decoded->op_str);
            return self->text;
        }
    }
    return NULL;
}

static const char *bytes_as_text(struct disassembler *self,
                                 const struct traced_instruction *instruction)
{
    size_t length = 0;
    for (unsigned i = 0; i < instruction->size; i++)
        length += (size_t)snprintf(self->text + length, sizeof self->text - length, "%s 0x%02x",
                                   i ? "," : ".byte", instruction->code[i]);
    return self->text;
}

bool disassemble(struct disassembler **disassembler, const struct traced_instruction *instruction,
                 const char **text, struct error *error)
{
    *text = NULL;
    if (!instruction->code)
        return true;
    struct disassembler *self = *disassembler ? *disassembler : create();
    *disassembler = self;
    struct known_text *known = &self->known[instruction->ip % COUNT_OF(self->known)];
    if (known->code == instruction->code && known->ip == instruction->ip) {
        *text = known->text;
        return true;
    }
    bool x86 = instruction->execution.at.block->isa <= ISA_X86_16;
    if (!x86 && !self->capstone.library && !load_capstone(&self->capstone, error))
        return false;
    *text = x86 ? x86_text(self, instruction) : arm_text(self, instruction);
    if (!*text)
        *text = bytes_as_text(self, instruction);
    if (strlen(*text) < sizeof known->text) {
        *known = (struct known_text){instruction->code, instruction->ip, ""};
        memcpy(known->text, *text, strlen(*text));
    }
    return true;
}

void disassembler_destroy(struct disassembler *self)
{
    if (!self)
        return;
    vec_free(&self->decoded);
    if (self->capstone.library)
        dlclose(self->capstone.library);
    alloc_free(self);
}
