#include "tests/unit/pt_trace.h"

#include <intel-pt.h>

#include "tests/unit/support.h"

static struct pt_packet ip_packet(enum pt_packet_type type, const char *text)
{
    struct pt_packet packet = {.type = type};
    packet.payload.ip.ipc = *text ? pt_ipc_sext_48 : pt_ipc_suppressed;
    packet.payload.ip.ip = strtoull(text, NULL, 16);
    return packet;
}

static struct pt_packet packet_of(const char *name, const char *text)
{
    static const struct {
        const char *name;
        enum pt_packet_type type;
    } types[] = {
        {"psb", ppt_psb},     {"psbend", ppt_psbend}, {"ovf", ppt_ovf},   {"stop", ppt_stop},
        {"mode", ppt_mode},   {"tsx", ppt_mode},      {"tnt", ppt_tnt_8}, {"tip", ppt_tip},
        {"pge", ppt_tip_pge}, {"pgd", ppt_tip_pgd},   {"fup", ppt_fup},   {"pip", ppt_pip},
        {"ptw", ppt_ptw},     {"ptwip", ppt_ptw},     {"tsc", ppt_tsc},   {"tma", ppt_tma},
        {"mtc", ppt_mtc},     {"cyc", ppt_cyc},       {"cbr", ppt_cbr},   {"exstop", ppt_exstop},
        {"mwait", ppt_mwait}, {"pwre", ppt_pwre},     {"pwrx", ppt_pwrx}};
    struct pt_packet packet = {.type = ppt_invalid};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (!strcmp(name, types[i].name))
            packet.type = types[i].type;
    uint64_t number = strtoull(text, NULL, 16);
    __typeof__(packet.payload) *is = &packet.payload;
    switch (packet.type) {
    case ppt_tip:
    case ppt_tip_pge:
    case ppt_tip_pgd:
    case ppt_fup:
        return ip_packet(packet.type, text);
    case ppt_tnt_8:
        is->tnt = (struct pt_packet_tnt){(uint8_t)strlen(text), strtoull(text, NULL, 2)};
        packet.type = is->tnt.bit_size > 6 ? ppt_tnt_64 : ppt_tnt_8;
        break;
    case ppt_mode:
        is->mode.leaf = *name == 'm' ? pt_mol_exec : pt_mol_tsx;
        if (*name == 'm')
            is->mode.bits.exec = (struct pt_packet_mode_exec){number == 0x64, number == 0x32};
        else
            is->mode.bits.tsx = (struct pt_packet_mode_tsx){*text == 'b', *text == 'a'};
        break;
    case ppt_ptw:
        is->ptw = (struct pt_packet_ptw){.payload = number, .ip = name[3] == 'i'};
        break;
    case ppt_exstop:
        is->exstop.ip = 1;
        break;
    case ppt_pwre:
        is->pwre.state = (uint8_t)number;
        break;
    case ppt_pwrx:
        is->pwrx = (struct pt_packet_pwrx){.deepest = (uint8_t)number, .interrupt = 1};
        break;
    default: /* the others have their one number first */
        memcpy(is, &number, sizeof number);
    }
    return packet;
}

void pt_append(struct buffer *trace, const char *words)
{
    char *copy = text_copy(words), *rest = copy;
    for (char *text; (text = strsep(&rest, " "));) {
        const char *name = strsep(&text, "=");
        uint8_t bytes[32];
        int size = 1;
        if (!strcmp(name, "byte")) {
            *bytes = (uint8_t)strtoul(text ? text : "", NULL, 16);
        } else {
            struct pt_config config = {
                .size = sizeof config, .begin = bytes, .end = bytes + sizeof bytes};
            struct pt_encoder *encoder = pt_alloc_encoder(&config);
            struct pt_packet packet = packet_of(name, text ? text : "");
            size = pt_enc_next(encoder, &packet);
            pt_free_encoder(encoder);
        }
        if (size < 0)
            fail_test("cannot encode %s", name);
        else
            buffer_append(trace, bytes, (size_t)size);
    }
    free(copy);
}

const char *pt_index(const struct buffer *trace, const struct buffer *code,
                     enum decoder_choice decoder)
{
    return index_buffer(trace, code, CODE_ADDRESS,
                        (struct index_options){.kind = INPUT_RAW_PT,
                                               .decoder = decoder,
                                               .cpu = "6/85/4",
                                               .mtc_period = "3",
                                               .tsc_ctc_ratio = "100/1",
                                               .nominal_ratio = "24",
                                               .tsc_hz = "1000000000"});
}
