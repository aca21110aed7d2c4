#include "indexer/decode/etm/tree.h"

#include <pthread.h>

#if OCSD_VER_NUM < 0x010303
#error "OpenCSD before 1.3.3 reads out of bounds on damaged trace"
#endif

/* Before 1.4.1 OpenCSD leaks the 32 bytes that wrap a tree's callback. LeakSanitizer asks this
 * function what to ignore. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:ocsd_dt_set_gen_elem_outfn";
}

__attribute__((visibility("default"))) const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

/* Guards OpenCSD's list of trees and its error log. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

/* OpenCSD decodes ETE as ETMv4 with the version in TRCDEVARCH, but its C interface shows the
 * packets only if it is asked for ETMv4. */
static uint32_t idr1_with_version(const struct etm_unit *unit)
{
    return (unit->registers[ETM_IDR1] & ~0xff0U) | etm_version(unit) << 4;
}

ocsd_err_t etm_create_decoder(dcd_tree_handle_t handle, const struct etm_unit *unit)
{
    static const ocsd_arch_version_t architectures[] = {
        [ETM_APPLICATION] = ARCH_AA64, [ETM_V7M] = ARCH_V7, [ETM_V8M] = ARCH_V8};
    const uint32_t *registers = unit->registers;
    ocsd_core_profile_t profile =
        unit->profile == ETM_APPLICATION ? profile_CortexA : profile_CortexM;
    int flags = OCSD_CREATE_FLG_FULL_DECODER;
    unsigned char id;
    if (etm_is_v4(unit)) {
        ocsd_etmv4_cfg config = {
            .reg_configr = registers[ETM_CONFIG],
            .reg_traceidr = registers[ETM_TRACE_ID],
            .reg_idr0 = registers[ETM_IDR0],
            .reg_idr1 = idr1_with_version(unit),
            .reg_idr2 = registers[ETM_IDR2],
            .reg_idr8 = registers[ETM_IDR8],
            .arch_ver = architectures[unit->profile],
            .core_prof = profile,
        };
        /* With this flag no true range has a branch before its end. */
        flags |= ETE_OPFLG_PKTDEC_SRCADDR_N_ATOMS;
        return ocsd_dt_create_decoder(handle, OCSD_BUILTIN_DCD_ETMV4I, flags, &config, &id);
    }
    ocsd_etmv3_cfg v3 = {registers[ETM_IDR0],
                         registers[ETM_CONFIG],
                         registers[ETM_CCER],
                         registers[ETM_TRACE_ID],
                         ARCH_V7,
                         profile};
    ocsd_ptm_cfg ptm = {v3.reg_idr, v3.reg_ctrl, v3.reg_ccer, v3.reg_trc_id, ARCH_V7, profile};
    return unit->protocol == ETM_V3
               ? ocsd_dt_create_decoder(handle, OCSD_BUILTIN_DCD_ETMV3, flags, &v3, &id)
               : ocsd_dt_create_decoder(handle, OCSD_BUILTIN_DCD_PTM, flags, &ptm, &id);
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                          uint32_t size, uint8_t *out)
{
    struct etm_tree *tree = (struct etm_tree *)context;
    (void)space;
    return tree->observer->read_code ? (uint32_t)tree->observer->read_code(tree, address, out, size)
                                     : 0;
}

static ocsd_err_t attach_memory(const struct etm_tree *tree)
{
    return ocsd_dt_add_callback_mem_acc(tree->handle, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code,
                                        tree);
}

static void break_at(struct etm_tree *tree, enum etm_break cause, uint32_t index)
{
    if (tree->broken)
        return;
    tree->broken = cause;
    tree->break_index = index;
}

static ocsd_datapath_resp_t see_element(const void *context, ocsd_trc_index_t packet, uint8_t id,
                                        const ocsd_generic_trace_elem *element)
{
    struct etm_tree *tree = (struct etm_tree *)context;
    (void)id;
    if (likely(element->elem_type != OCSD_GEN_TRC_ELEM_NO_SYNC))
        tree->observer->on_element(tree, element);
    else if (etm_is_v4(tree->unit) && !tree->starting)
        break_at(tree, ETM_BAD_STREAM, packet);
    else if (!tree->starting && tree->observer->on_break)
        tree->observer->on_break(tree, ETM_BAD_STREAM, UNKNOWN);
    return OCSD_RESP_CONT;
}

static enum etm_break v4_break(const struct etm_tree *tree, ocsd_etmv4_i_pkt_type type)
{
    switch (type) {
    case ETM4_PKT_I_OVERFLOW:
        return ETM_OVERFLOWED;
    case ETM4_PKT_I_DISCARD:
        return ETM_DISCARDED;
    case ETM4_PKT_I_BAD_SEQUENCE ... ETM4_PKT_I_RESERVED_CFG:
        return ETM_BAD_STREAM;
    case ETM4_PKT_I_COMMIT ... ETM4_PKT_I_CANCEL_F3: /* 1.3.3 crashes on these without an atom */
        return etm_speculation_depth(tree->unit) ? ETM_NO_BREAK : ETM_BAD_STREAM;
    case ETM4_PKT_I_ASYNC:
    case ETM4_PKT_I_TRACE_INFO:
    case ETM4_PKT_I_EVENT:
    case ETM4_PKT_I_IGNORE:
        return ETM_NO_BREAK;
    default:
        return tree->has_info ? ETM_NO_BREAK : ETM_BAD_STREAM;
    }
}

/* At a bad packet OpenCSD would forget the times before it, and say nothing until the next packet.
 * So that becomes a discard, and the rest is left to the search for a sync packet. */
static void screen_v4_packet(struct etm_tree *tree, ocsd_etmv4_i_pkt *packet, uint32_t end)
{
    if (tree->broken || packet->type == ETM4_PKT_I_INCOMPLETE_EOT) {
        packet->type = ETM4_PKT_I_IGNORE;
        return;
    }
    enum etm_break cause = v4_break(tree, packet->type);
    tree->has_info |= packet->type == ETM4_PKT_I_TRACE_INFO;
    if (cause) {
        break_at(tree, cause, end);
        packet->type = ETM4_PKT_I_DISCARD;
    }
}

/* This sees each packet just before the decoder does. */
static void see_packet(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
                       const void *packet, uint32_t size, const uint8_t *bytes)
{
    struct etm_tree *tree = (struct etm_tree *)context;
    (void)bytes;
    if (operation != OCSD_OP_DATA)
        return;
    if (etm_is_v4(tree->unit))
        screen_v4_packet(tree, (ocsd_etmv4_i_pkt *)packet, index + size);
    if (tree->observer->see_packet)
        tree->observer->see_packet(tree, (void *)packet);
}

static void silence_library(void)
{
    ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
}

bool etm_tree_open(struct etm_tree *tree, const struct etm_unit *unit,
                   const struct etm_tree_observer *observer, struct error *error)
{
    *tree = (struct etm_tree){.unit = unit, .observer = observer};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, silence_library);
    pthread_mutex_lock(&library_lock);
    tree->handle = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    ocsd_err_t status = tree->handle ? etm_create_decoder(tree->handle, tree->unit) : OCSD_ERR_MEM;
    if (status == OCSD_OK)
        status = ocsd_dt_set_gen_elem_outfn(tree->handle, see_element, tree);
    if (status == OCSD_OK)
        status = attach_memory(tree);
    if (status == OCSD_OK)
        status = ocsd_dt_attach_packet_callback(tree->handle, 0, OCSD_C_API_CB_PKT_MON,
                                                (void *)see_packet, tree);
    pthread_mutex_unlock(&library_lock);
    if (status == OCSD_OK)
        return true;
    char text[256];
    ocsd_err_str(status, text, sizeof text);
    etm_tree_close(tree);
    return fail(error, "OpenCSD cannot make a decoder: %s", text);
}

void etm_tree_close(struct etm_tree *tree)
{
    pthread_mutex_lock(&library_lock);
    ocsd_destroy_dcd_tree(tree->handle);
    pthread_mutex_unlock(&library_lock);
}

void etm_tree_forget_code(struct etm_tree *tree)
{
    ocsd_dt_remove_mem_acc(tree->handle, 0, OCSD_MEM_SPACE_ANY);
    attach_memory(tree);
}

static void end_bytes(struct etm_tree *tree)
{
    if (tree->observer->end_bytes)
        tree->observer->end_bytes(tree);
}

static enum etm_break decode(void *decoder, const uint8_t *bytes, size_t size, size_t *unused)
{
    struct etm_tree *tree = decoder;
    uint32_t end = tree->index + (uint32_t)size;
    while (tree->index != end && !tree->broken) {
        uint32_t left = end - tree->index, used = 0;
        ocsd_datapath_resp_t response = ocsd_dt_process_data(
            tree->handle, OCSD_OP_DATA, tree->index, left, bytes + size - left, &used);
        tree->index += MIN_OF(used, left);
        if (OCSD_DATA_RESP_IS_FATAL(response) || !used)
            break_at(tree, ETM_BAD_STREAM, tree->index);
    }
    end_bytes(tree);
    *unused = end - tree->break_index;
    return tree->broken;
}

static void start(void *decoder)
{
    struct etm_tree *tree = decoder;
    const uint8_t *sync;
    size_t size = etm_sync_packet(tree->unit, &sync), unused;
    ocsd_dt_process_data(tree->handle, OCSD_OP_RESET, 0, 0, NULL, NULL);
    tree->broken = ETM_NO_BREAK;
    tree->has_info = false;
    tree->starting = true;
    decode(tree, sync, size, &unused);
    tree->starting = false;
}

static void finish(void *decoder)
{
    struct etm_tree *tree = decoder;
    ocsd_dt_process_data(tree->handle, OCSD_OP_EOT, 0, 0, NULL, NULL);
    end_bytes(tree);
}

static void report_break(void *decoder, enum etm_break cause, uint64_t bytes)
{
    struct etm_tree *tree = decoder;
    if (tree->observer->on_break)
        tree->observer->on_break(tree, cause, bytes);
}

const struct etm_packet_decoder etm_tree_functions = {start, decode, finish, report_break};
