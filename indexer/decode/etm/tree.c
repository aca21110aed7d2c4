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

enum { SYNC_END = 0x80, IGNORE_PACKET = 0x70, V3_SYNC_BYTES = 6 };

/* Guards OpenCSD's list of trees and its error log. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

size_t etm_sync_packet(const struct etm_unit *unit, const uint8_t **bytes)
{
    static const uint8_t v4_sync[12] = {[11] = SYNC_END};
    size_t size = etm_is_v4(unit) ? sizeof v4_sync : V3_SYNC_BYTES;
    *bytes = v4_sync + sizeof v4_sync - size;
    return size;
}

/* OpenCSD decodes ETE as ETMv4 with the version in TRCDEVARCH, but its C interface shows the
 * packets only if it is asked for ETMv4. */
static uint32_t idr1_with_version(const struct etm_unit *unit)
{
    uint32_t idr1 = unit->registers[ETM_IDR1], devarch = unit->registers[ETM_DEVARCH];
    if (unit->protocol != ETM_ETE)
        return idr1;
    return (idr1 & ~0xff0U) | (devarch >> 12 & 0xf) << 8 | (devarch >> 16 & 0xf) << 4;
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

static uint32_t read_nothing(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                             uint32_t size, uint8_t *out)
{
    (void)context, (void)address, (void)space, (void)size, (void)out;
    return 0;
}

static ocsd_err_t attach_memory(const struct etm_tree *tree)
{
    return ocsd_dt_add_callback_mem_acc(tree->handle, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
                                        tree->read_code ? tree->read_code : read_nothing,
                                        tree->context);
}

/* OpenCSD 1.3.3 crashes on a mispredict packet that follows no speculative branch, as damaged trace
 * often has. This sees each packet just before the decoder does, and marks it as bad. */
static void refuse_mispredicts(const void *context, ocsd_datapath_op_t operation,
                               ocsd_trc_index_t index, const void *data, uint32_t size,
                               const uint8_t *bytes)
{
    ocsd_etmv4_i_pkt *packet = (ocsd_etmv4_i_pkt *)data;
    (void)context, (void)index, (void)size, (void)bytes;
    if (operation == OCSD_OP_DATA &&
        (packet->type == ETM4_PKT_I_MISPREDICT || packet->type == ETM4_PKT_I_CANCEL_F1_MISPRED ||
         packet->type == ETM4_PKT_I_CANCEL_F2 || packet->type == ETM4_PKT_I_CANCEL_F3))
        packet->type = ETM4_PKT_I_BAD_TRACEMODE;
}

static void start_search(struct etm_tree *tree)
{
    tree->synced = false;
    tree->zeros = tree->skipped = 0;
    tree->only_padding = true;
}

static void silence_library(void)
{
    ocsd_def_errlog_init(OCSD_ERR_SEV_NONE, 0);
}

bool etm_tree_open(struct etm_tree *tree, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, silence_library);
    pthread_mutex_lock(&library_lock);
    tree->handle = ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    ocsd_err_t status = tree->handle ? etm_create_decoder(tree->handle, tree->unit) : OCSD_ERR_MEM;
    if (status == OCSD_OK)
        status = ocsd_dt_set_gen_elem_outfn(tree->handle, tree->on_element, tree->context);
    if (status == OCSD_OK)
        status = attach_memory(tree);
    bool speculates = tree->unit->registers[ETM_IDR8];
    if (status == OCSD_OK && etm_is_v4(tree->unit) && !speculates)
        status = ocsd_dt_attach_packet_callback(tree->handle, 0, OCSD_C_API_CB_PKT_MON,
                                                (void *)refuse_mispredicts, NULL);
    pthread_mutex_unlock(&library_lock);
    start_search(tree);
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

static void report(const struct etm_tree *tree, enum etm_break cause, uint64_t bytes)
{
    if (tree->on_break)
        tree->on_break(tree->context, cause, bytes);
}

static void restart(struct etm_tree *tree, enum etm_break cause)
{
    ocsd_dt_process_data(tree->handle, OCSD_OP_RESET, 0, 0, NULL, NULL);
    report(tree, cause, UNKNOWN);
    start_search(tree);
}

/* This and search() return how many of the bytes they used. */
static size_t decode(struct etm_tree *tree, const uint8_t *bytes, size_t size)
{
    uint32_t used = 0;
    ocsd_datapath_resp_t response =
        ocsd_dt_process_data(tree->handle, OCSD_OP_DATA, tree->index, (uint32_t)size, bytes, &used);
    tree->index += used;
    if (OCSD_DATA_RESP_IS_FATAL(response) || used == 0)
        restart(tree, ETM_BAD_STREAM);
    return MIN_OF(used, size);
}

/* OpenCSD would find the packet too, but not say whether any trace came before it. */
static size_t search(struct etm_tree *tree, const uint8_t *bytes, size_t size)
{
    const uint8_t *sync;
    size_t sync_size = etm_sync_packet(tree->unit, &sync);
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == SYNC_END && tree->zeros >= sync_size - 1) {
            if (!tree->only_padding)
                report(tree, ETM_SKIPPED, tree->skipped + at + 1 - sync_size);
            tree->synced = tree->just_synced = true;
            decode(tree, sync, sync_size);
            tree->just_synced = false;
            return at + 1;
        }
        tree->zeros = bytes[at] ? 0 : tree->zeros + 1;
        tree->only_padding &= !bytes[at] || bytes[at] == IGNORE_PACKET;
    }
    tree->skipped += size;
    return size;
}

void etm_tree_finish(struct etm_tree *tree)
{
    if (tree->synced)
        ocsd_dt_process_data(tree->handle, OCSD_OP_EOT, 0, 0, NULL, NULL);
    else if (!tree->only_padding)
        report(tree, ETM_SKIPPED, tree->skipped);
}

void etm_tree_feed(struct etm_tree *tree, const struct etm_reader *reader)
{
    for (size_t at = 0; at < reader->size;)
        at += (tree->synced ? decode : search)(tree, reader->data + at, reader->size - at);
    if (reader->barrier) {
        etm_tree_finish(tree);
        restart(tree, ETM_BARRIER);
    }
}
