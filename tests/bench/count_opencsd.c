/* The peer for ETM indexing: OpenCSD alone, counting the ranges and instructions of a snapshot or
 * bare buffer. It runs at its best: one pass over each file for all sources, with code in memory.
 * tracedb only reads the description; `seconds` is the CPU time without that. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "indexer/decode/etm/tree.h"

enum { READ_BYTES = 1 << 16 };

struct counter {
    const struct recording *recording;
    vec(uint8_t *) code; /* of each mapping */
    uint64_t ranges, instructions;
};

static ocsd_datapath_resp_t count(const void *context, ocsd_trc_index_t packet, uint8_t id,
                                  const ocsd_generic_trace_elem *element)
{
    struct counter *counter = (struct counter *)context;
    (void)packet, (void)id;
    if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
        counter->ranges++;
        counter->instructions += element->num_instr_range;
    }
    return OCSD_RESP_CONT;
}

/* A tree has one memory for all cores; it refuses a dump that overlaps an earlier one. */
static void add_code(struct counter *counter, dcd_tree_handle_t tree)
{
    const struct mapping *mappings;
    size_t total = spaces_mappings(counter->recording->spaces, &mappings);
    for (const struct mapping *mapping = mappings; mapping < mappings + total; mapping++) {
        const struct region *region = &mapping->region;
        struct module *module = modules_get(counter->recording->modules, region->module);
        size_t size = module_open(module) ? region->end - region->start : 0;
        uint8_t *code = alloc_zeroed(size + 1, 1);
        size = module_read(module, region->offset, code, size) & ~(size_t)1;
        if (size)
            ocsd_dt_add_buffer_mem_acc(tree, region->start, OCSD_MEM_SPACE_ANY, code,
                                       (uint32_t)size);
        vec_push(&counter->code, code);
    }
}

static bool feed(dcd_tree_handle_t tree, const struct trace_buffer *buffer, struct error *error)
{
    static uint8_t bytes[READ_BYTES];
    const struct stretch *stretch = buffer->stretches.data;
    uint32_t index = 0, used;
    for (uint64_t at = 0; at < stretch->size; at += READ_BYTES, index += used) {
        uint32_t size = (uint32_t)MIN_OF(READ_BYTES, stretch->size - at);
        if (!stretch_read(buffer, stretch, at, bytes, size, error))
            return false;
        if (OCSD_DATA_RESP_IS_FATAL(
                ocsd_dt_process_data(tree, OCSD_OP_DATA, index, size, bytes, &used)))
            return fail(error, "%s: OpenCSD gave up after byte %" PRIu64, buffer->file, at);
    }
    ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
    return true;
}

static bool count_file(struct counter *counter, const char *file, struct error *error)
{
    const uint32_t frames = OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC;
    const struct trace_buffer *first = NULL;
    dcd_tree_handle_t tree = NULL;
    bool ok = true;
    vec_each (buffer, &counter->recording->buffers) {
        if (buffer->file != file)
            continue;
        const struct etm_stretch *settings = buffer->etm->stretches;
        if (!first) {
            first = buffer;
            tree = settings->framing == ETM_BARE
                       ? ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0)
                       : ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, frames);
        }
        ok = ok && (etm_create_decoder(tree, &settings->unit) == OCSD_OK ||
                    fail(error, "OpenCSD cannot decode %s", buffer->name));
    }
    if (!first)
        return true;
    ocsd_dt_set_gen_elem_outfn(tree, count, counter);
    add_code(counter, tree);
    ok = ok && feed(tree, first, error);
    ocsd_destroy_dcd_tree(tree);
    return ok;
}

static bool count_all(const struct index_options *options, struct error *error)
{
    struct recording *recording = recording_open(options, error);
    if (!recording)
        return false;
    struct counter counter = {.recording = recording};
    const struct etm_settings *etm = recording->buffers.data->etm;
    bool ok =
        (etm && etm->stretches->scope == ETM_CORE && etm->stretches->framing != ETM_DSTREAM) ||
        fail(error, "%s: expected an Arm snapshot of an on-chip buffer", options->input);
    clock_t start = clock();
    vec_each (file, &recording->files)
        ok = ok && count_file(&counter, file->path, error);
    if (ok)
        printf("{\"ranges\": %" PRIu64 ", \"instructions\": %" PRIu64 ", \"seconds\": %.3f}\n",
               counter.ranges, counter.instructions, (double)(clock() - start) / CLOCKS_PER_SEC);
    vec_each (code, &counter.code)
        free(*code);
    vec_free(&counter.code);
    recording_close(recording);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc == 3) {
        fputs("usage: count_opencsd SNAPSHOT\n"
              "       count_opencsd ETMV4_BUFFER ELF[:BIAS] REGISTER=VALUE...\n",
              stderr);
        return 2;
    }
    struct index_options options = {.input = argv[1]};
    const char *elf_files[] = {argv[2], NULL};
    if (argc > 2) {
        options.kind = INPUT_RAW_ETM;
        options.elf_files = elf_files;
        options.etm_registers = (const char *const *)argv + 3;
    }
    struct error error;
    if (count_all(&options, &error))
        return 0;
    fprintf(stderr, "count_opencsd: %s\n", error.message);
    return 1;
}
