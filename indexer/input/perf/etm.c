/* CoreSight in perf.data. Cores can share a sink, so the trace in one CPU's records may be any
 * CPU's: each fragment goes to the buffer of every source that it holds. */
#include <string.h>

#include "indexer/input/arm/etm_reader.h"
#include "indexer/input/perf/etm_fragments.h"
#include "indexer/input/perf/etm_units.h"

struct builder {
    struct perf_data *perf;
    struct perf_etm_units units;
    enum etm_scope scope;
    bool per_thread;
    struct map buffers; /* places in the recording's list, by CPU or tid */
    uint64_t stray_bytes[TRACE_IDS];
};

static struct trace_buffer *buffer_for(struct builder *builder, const struct fragment *fragment,
                                       const struct perf_etm_cpu *source, struct error *error)
{
    struct recording *recording = builder->perf->recording;
    int32_t owner = builder->per_thread ? fragment->origin.thread.tid : source->cpu;
    size_t *place = map_get(&builder->buffers, (uint64_t)owner);
    if (place)
        return &recording->buffers.data[*place];
    if (recording->buffers.count == MAX_BUFFERS) {
        error_set(error, ERROR_FAILED, "a recording may have %d buffers at most", MAX_BUFFERS);
        return NULL;
    }
    map_put(&builder->buffers, (uint64_t)owner,
            arena_copy(&builder->perf->arena, &recording->buffers.count, sizeof *place));
    struct trace_buffer *buffer = recording_add_buffer(
        recording, text_format(builder->per_thread ? "thread%d" : "cpu%d", owner),
        builder->per_thread ? -1 : owner, PROTOCOL_ETM, &builder->perf->source);
    if (builder->per_thread)
        buffer->owner = perf_thread(builder->perf, owner);
    else if (etm_tid_field(&source->unit) == ETM_NO_TID &&
             !perf_attach_switches(builder->perf, buffer, false))
        recording_warn(recording,
                       "%s: without context IDs its threads cannot be told apart; record with "
                       "-e cs_etm/contextid/ or --per-thread",
                       buffer->name);
    /* Threads come from the trace; switch records only date the pauses of user code. */
    vec_free(&buffer->switches);
    if (!builder->per_thread && etm_tid_field(&source->unit) != ETM_NO_TID &&
        recording->clock.mult && builder->scope == ETM_USER_THREADS) {
        perf_attach_switches(builder->perf, buffer, true);
        buffer->owner = (struct thread_ref){-1, -1};
    }
    return buffer;
}

/* `id` is 0 if the fragment holds none of the source's trace, and passes on only its loss. */
static bool add_stretch(struct builder *builder, const struct fragment *fragment,
                        const struct perf_etm_cpu *source, uint8_t id, struct error *error)
{
    const struct clock *clock = &builder->perf->recording->clock;
    const struct perf_origin *origin = &fragment->origin;
    struct trace_buffer *buffer = buffer_for(builder, fragment, source, error);
    if (!buffer)
        return false;
    struct etm_stretch settings = {source->unit, fragment->raw ? ETM_BARE : ETM_FRAMES,
                                   builder->scope, buffer->owner, .order = origin->ns};
    settings.unit.registers[ETM_TRACE_ID] = id;
    if (etm_tid_field(&source->unit) != ETM_NO_TID && !builder->per_thread &&
        origin->cpu == source->cpu)
        settings.thread = perf_thread(builder->perf, origin->thread.tid);
    if (etm_has_timestamps(&source->unit))
        settings.order = clock->mult ? clock_tsc(clock, origin->ns) : 0;
    struct stretch *stretch = etm_add_stretch(buffer, &settings);
    if (id || fragment->raw)
        vec_each (extent, &fragment->stretch.extents)
            stretch_append(stretch, extent->file_offset, extent->size);
    if (fragment->stretch.loss)
        stretch_set_loss(stretch, fragment->stretch.loss_kind, "%s", fragment->stretch.loss);
    return true;
}

static bool add_fragment(struct builder *builder, struct fragment *fragment, struct error *error)
{
    const struct source *file = &builder->perf->source;
    const struct perf_etm_cpu *writer = perf_etm_cpu(&builder->units, fragment->origin.cpu);
    struct trace_buffer whole = {.file = file->path, .descriptor = file->descriptor};
    struct etm_id_counts id_counts = {0};
    if (!fragment->raw &&
        !etm_count_ids(&whole, &fragment->stretch, &(struct etm_stretch){.framing = ETM_FRAMES},
                       &id_counts, error))
        return false;
    bool writer_served = false;
    for (size_t i = 0; i < id_counts.count; i++) {
        uint8_t id = id_counts.ids[i];
        const struct perf_etm_cpu *source = perf_etm_source(&builder->units, writer, id);
        if (!source)
            builder->stray_bytes[id] += id_counts.bytes[id];
        else if (!add_stretch(builder, fragment, source, id, error))
            return false;
        fragment->origin.ns++; /* without timestamps, sources go in order of appearance */
        writer_served |= source && (source == writer || builder->per_thread);
    }
    if (writer_served || (!fragment->raw && !fragment->stretch.loss))
        return true;
    /* A thread's records need not name the CPU; perf then takes the first one's registers too. */
    return add_stretch(builder, fragment, writer ? writer : builder->units.cpus.data, 0, error);
}

bool perf_etm_open(struct perf_data *perf, struct error *error)
{
    const struct perf_event *event = perf_trace_event(perf);
    struct builder builder = {
        .perf = perf,
        .scope = event && !event->traces_kernel ? ETM_USER_THREADS : ETM_KERNEL_THREADS,
        .per_thread =
            (perf->chunks.count ? perf->chunks.data->cpu : perf->aux.data->origin.cpu) < 0,
    };
    struct fragments fragments = {0};
    bool ok = perf_etm_read_units(perf, &builder.units, error);
    if (ok) {
        if (builder.units.perf_time)
            perf->recording->clock = perf->clock;
        perf_etm_fragments(perf, builder.per_thread, builder.units.snapshots, &fragments);
    }
    vec_each (fragment, &fragments)
        ok = ok && add_fragment(&builder, fragment, error);
    etm_warn_of_sources(perf->recording, builder.stray_bytes, basename(perf->source.path),
                        "no CPU");
    perf_etm_free_fragments(&fragments);
    perf_etm_free_units(&builder.units);
    map_free(&builder.buffers);
    return ok;
}
