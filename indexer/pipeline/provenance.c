#include "indexer/pipeline/job.h"

static void write_code_map(struct writer *writer, const struct recording *recording)
{
    for (uint32_t id = 1; id <= modules_count(recording->modules); id++) {
        const struct module *module = modules_get(recording->modules, id);
        char build_id[2 * MAX_BUILD_ID_BYTES + 1];
        build_id_text(&module->build_id, build_id);
        write_module(writer, id, module->path, build_id, module_status_name(module));
    }
    const struct mapping *mappings;
    size_t count = spaces_mappings(recording->spaces, &mappings);
    for (const struct mapping *mapping = mappings; count--; mapping++)
        write_mapping(writer, mapping->space < 0 ? UNKNOWN : (uint64_t)mapping->space,
                      &mapping->region, mapping->tsc ? mapping->tsc : UNKNOWN);
}

static void write_warnings(struct writer *writer, const struct recording *recording)
{
    struct buffer lines = {0};
    vec_each (warning, &recording->warnings) {
        if (lines.count)
            *vec_last(&lines) = '\n';
        buffer_text(&lines, *warning);
    }
    write_meta_text(writer, "warnings", (const char *)lines.data);
    vec_free(&lines);
}

void write_provenance(struct writer *writer, const struct job_order *order)
{
    const struct recording *recording = order->recording;
    bool is_etm = recording->buffers.count && recording->buffers.data->protocol == PROTOCOL_ETM;
    write_meta_number(writer, "finished", false);
    write_meta_text(writer, "tool_version", TRACEDB_VERSION);
    write_meta_text(writer, "input_name", order->options->input);
    write_meta_text(writer, "protocol", is_etm ? "coresight" : "intel_pt");
    write_meta_number(writer, "trace_bytes", order->plan.bytes);
    write_meta_number(writer, "has_code", !order->options->no_code);
    vec_each (fact, &recording->facts)
        write_meta_text(writer, fact->key, fact->value);
    write_warnings(writer, recording);
    write_code_map(writer, recording);
}
