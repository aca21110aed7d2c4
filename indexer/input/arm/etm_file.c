#include "indexer/input/arm/etm_file.h"

#include <inttypes.h>
#include <string.h>

bool etm_file_scan(struct etm_file *file, struct error *error)
{
    if (file->framing == ETM_BARE)
        return true;
    struct extent whole = {.size = file->source.size};
    struct stretch stretch = {.extents = {&whole, 1, 1}, .size = whole.size};
    struct trace_buffer buffer = {.file = file->source.path, .descriptor = file->source.descriptor};
    return etm_take_census(&buffer, &stretch, file->framing, &file->census, error);
}

bool etm_file_holds(const struct etm_file *file, const struct etm_unit *unit)
{
    return file->framing == ETM_BARE ? file->source.size : file->census.bytes[etm_trace_id(unit)];
}

struct trace_buffer *etm_file_add_buffer(struct recording *recording, struct etm_file *file,
                                         const struct etm_unit *unit, char *name)
{
    struct trace_buffer *buffer =
        recording_add_buffer(recording, name, -1, PROTOCOL_ETM, &file->source);
    struct stretch *stretch = etm_add_stretch(
        buffer, &(struct etm_stretch){*unit, file->framing, ETM_CORE, buffer->owner, 0});
    stretch_append(stretch, 0, file->source.size);
    if (file->framing == ETM_FRAMES && file->source.size % ETM_FRAME_BYTES)
        stretch_set_loss(stretch, EVENT_TRUNCATED, "the buffer ends in the middle of a frame");
    file->described[etm_trace_id(unit)] = true;
    return buffer;
}

void etm_file_note_rest(struct recording *recording, const struct etm_file *file)
{
    for (size_t i = 0; i < file->census.count; i++) {
        uint8_t id = file->census.ids[i];
        if (!file->described[id])
            recording_warn(recording,
                           "%s: skipped %" PRIu64 " bytes with trace ID 0x%x, which is that of no "
                           "instruction trace source",
                           basename(file->source.path), file->census.bytes[id], id);
    }
}
