#include "indexer/input/arm/etm_file.h"

#include <string.h>

static struct etm_stretch settings_of(const struct etm_file *file)
{
    return (struct etm_stretch){.framing = file->framing,
                                .scope = ETM_CORE,
                                .missed_bytes = file->start.missed_bytes,
                                .unaligned = file->start.unaligned};
}

bool etm_file_scan(struct etm_file *file, struct error *error)
{
    if (file->framing == ETM_BARE)
        return true;
    if (file->framing == ETM_PORT && !port_find_start(&file->source, &file->start, error))
        return false;
    struct extent whole = {0, file->start.offset, file->source.size - file->start.offset};
    struct stretch stretch = {.extents = {&whole, 1, 1}, .size = whole.size};
    struct trace_buffer buffer = {.file = file->source.path, .descriptor = file->source.descriptor};
    struct etm_stretch settings = settings_of(file);
    return etm_count_ids(&buffer, &stretch, &settings, &file->id_counts, error) &&
           (!file->id_counts.sync_words ||
            fail(error,
                 "%s: has a trace port's sync words between its frames; read it with --etm-tpiu",
                 file->source.path));
}

bool etm_file_holds(const struct etm_file *file, const struct etm_unit *unit)
{
    return file->framing == ETM_BARE ? file->source.size
                                     : file->id_counts.bytes[etm_trace_id(unit)];
}

struct trace_buffer *etm_file_add_buffer(struct recording *recording, struct etm_file *file,
                                         const struct etm_unit *unit, char *name)
{
    struct trace_buffer *buffer =
        recording_add_buffer(recording, name, -1, PROTOCOL_ETM, &file->source);
    struct etm_stretch settings = settings_of(file);
    settings.unit = *unit;
    settings.thread = buffer->owner;
    struct stretch *stretch = etm_add_stretch(buffer, &settings);
    stretch_append(stretch, file->start.offset, file->source.size - file->start.offset);
    if (file->framing == ETM_FRAMES && file->source.size % ETM_FRAME_BYTES)
        stretch_set_loss(stretch, EVENT_TRUNCATED, "the buffer ends in the middle of a frame");
    file->described[etm_trace_id(unit)] = true;
    return buffer;
}

void etm_file_note_rest(struct recording *recording, const struct etm_file *file)
{
    uint64_t bytes[TRACE_IDS];
    for (size_t id = 0; id < TRACE_IDS; id++)
        bytes[id] = file->described[id] ? 0 : file->id_counts.bytes[id];
    if (file->id_counts.count)
        etm_warn_of_sources(recording, bytes, basename(file->source.path),
                            "no instruction trace source");
}

uint8_t etm_file_largest_source(const struct etm_file *file)
{
    uint8_t largest = file->id_counts.ids[0];
    for (size_t id = 0; id < TRACE_IDS; id++)
        largest =
            file->id_counts.bytes[id] > file->id_counts.bytes[largest] ? (uint8_t)id : largest;
    return largest;
}
