/* The two layouts of perf.data, file and pipe, and what their headers say. */
#include <inttypes.h>
#include <linux/perf_event.h>

#include "indexer/input/perf/steps.h"

enum {
    PIPE_HEADER_BYTES = 16,
    FILE_HEADER_BYTES = 104,
    SECTION_BYTES = 16,
    MAX_SECTION_BYTES = 64 << 20,
    MAX_EVENTS = 1 << 16,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_CPUID = 9,
    FEATURE_COMMAND = 11,
    BUILD_ID_HAS_SIZE = 1 << 15,
};

struct section {
    uint64_t offset, size;
};

static struct section take_section(struct bytes *bytes)
{
    uint64_t offset = bytes_u64(bytes);
    return (struct section){offset, bytes_u64(bytes)};
}

static bool is_in_file(const struct perf_data *perf, struct section section)
{
    return section.offset <= perf->source.size &&
           section.size <= perf->source.size - section.offset;
}

/* The caller frees `out`. */
static bool read_section(const struct perf_data *perf, struct section section, const char *what,
                         struct buffer *out, struct error *error)
{
    if (!is_in_file(perf, section))
        return fail(error, "%s: the file is cut short: it ends at byte %" PRIu64 ", inside %s",
                    perf->source.path, perf->source.size, what);
    if (section.size > MAX_SECTION_BYTES)
        return fail(error, "%s: %s may have %d MiB at most", perf->source.path, what,
                    MAX_SECTION_BYTES >> 20);
    out->count = 0;
    vec_reserve(out, (size_t)section.size);
    out->count = (size_t)section.size;
    return source_read(&perf->source, section.offset, out->data, out->count, error);
}

bool perf_add_event(struct perf_data *perf, struct bytes attr_bytes, struct bytes ids)
{
    if (bytes_left(&attr_bytes) < PERF_ATTR_SIZE_VER0 || perf->events.count == MAX_EVENTS)
        return false;
    struct perf_event_attr attr = {0};
    memcpy(&attr, attr_bytes.at, MIN_OF(bytes_left(&attr_bytes), sizeof attr));
    struct perf_event *event = arena_alloc(&perf->arena, sizeof *event);
    *event = (struct perf_event){
        .type = attr.type,
        .config = attr.config,
        .sample_type = attr.sample_type,
        .read_format = attr.read_format,
        .traces_kernel = !attr.exclude_kernel,
        .has_trailer = attr.sample_id_all,
        .other_clock = attr.use_clockid,
        .aux_samples = attr.sample_type & PERF_SAMPLE_AUX && attr.aux_sample_size,
    };
    vec_push(&perf->events, event);
    while (bytes_left(&ids) >= sizeof(uint64_t))
        map_put(&perf->events_by_id, bytes_u64(&ids), event);
    return true;
}

bool perf_add_build_id(struct perf_data *perf, struct perf_record record)
{
    bytes_take(&record.body, sizeof(int32_t)); /* the machine */
    const uint8_t *id = bytes_take(&record.body, MAX_BUILD_ID_BYTES);
    uint8_t size = (uint8_t)bytes_u32(&record.body);
    const char *path = bytes_text(&record.body);
    if (record.body.overrun)
        return false;
    if (perf_is_guest(record))
        return true;
    struct perf_listed_id *listed = arena_alloc(&perf->arena, sizeof *listed);
    *listed = (struct perf_listed_id){.next = map_get(&perf->build_ids, text_key(path))};
    listed->id.size =
        record.misc & BUILD_ID_HAS_SIZE ? MIN_OF(size, MAX_BUILD_ID_BYTES) : MAX_BUILD_ID_BYTES;
    memcpy(listed->id.bytes, id, listed->id.size);
    map_put(&perf->build_ids, text_key(path), listed);
    return true;
}

static const char *take_string(struct bytes *bytes)
{
    uint32_t size = bytes_u32(bytes);
    const char *text = (const char *)bytes_take(bytes, size);
    return text && memchr(text, '\0', size) ? text : "";
}

static void add_fact(struct perf_data *perf, const char *key, const char *value)
{
    if (*value)
        recording_set_fact(perf->recording, key, "%s", value);
}

static void add_command(struct perf_data *perf, struct bytes words)
{
    struct buffer line = {0};
    for (uint32_t left = bytes_u32(&words); left && !words.overrun; left--) {
        const char *word = take_string(&words);
        buffer_append(&line, " ", line.count ? 1 : 0);
        buffer_append(&line, word, strlen(word));
    }
    buffer_text(&line, "");
    add_fact(perf, "command", (const char *)line.data);
    vec_free(&line);
}

/* Moves past `marker`; false if it does not occur. */
static bool skip_past(struct bytes *text, const char *marker)
{
    const uint8_t *found = memmem(text->at, bytes_left(text), marker, strlen(marker));
    if (found)
        text->at = found + strlen(marker);
    return found;
}

static uint64_t take_decimal(struct bytes *text)
{
    uint64_t value = 0;
    for (uint8_t digit; (digit = bytes_u8(text)) >= '0' && digit <= '9';)
        value = value * 10 + (uint64_t)(digit - '0');
    return value;
}

/* Tracing data holds the kernel's text description of each recorded tracepoint. */
static void add_tracepoint_format(struct perf_data *perf, struct bytes text)
{
    if (!skip_past(&text, "name: sched_switch\nID: "))
        return;
    perf->sched_switch.id = take_decimal(&text);
    perf->sched_switch.known = skip_past(&text, " next_pid;") && skip_past(&text, "offset:");
    perf->sched_switch.next_pid_offset = take_decimal(&text);
}

void perf_add_feature(struct perf_data *perf, uint64_t feature, struct bytes payload)
{
    switch (feature) {
    case FEATURE_TRACING_DATA:
        add_tracepoint_format(perf, payload);
        break;
    case FEATURE_BUILD_ID:
        for (struct perf_record record; perf_take_record(&payload, &record);)
            perf_add_build_id(perf, record);
        break;
    case FEATURE_HOST:
        perf->host = arena_text(&perf->arena, take_string(&payload));
        add_fact(perf, "host", perf->host);
        break;
    case FEATURE_KERNEL:
        perf->release = arena_text(&perf->arena, take_string(&payload));
        add_fact(perf, "kernel", perf->release);
        break;
    case FEATURE_ARCHITECTURE:
        perf->is_64_bit = strstr(take_string(&payload), "64");
        break;
    case FEATURE_CPUID:
        perf->cpuid = arena_text(&perf->arena, take_string(&payload));
        add_fact(perf, "cpu", perf->cpuid);
        break;
    case FEATURE_COMMAND:
        add_command(perf, payload);
        break;
    default:
        break;
    }
}

bool perf_read_feature(struct perf_data *perf, uint64_t feature, uint64_t offset, uint64_t size,
                       struct error *error)
{
    if (feature > FEATURE_COMMAND)
        return true;
    struct buffer payload = {0};
    bool ok = read_section(perf, (struct section){offset, size}, "a feature", &payload, error);
    if (ok)
        perf_add_feature(perf, feature, bytes_of(payload.data, payload.count));
    vec_free(&payload);
    return ok;
}

static bool read_events(struct perf_data *perf, struct section section, uint64_t stride,
                        struct error *error)
{
    static const char what[] = "the list of events";
    if (stride < PERF_ATTR_SIZE_VER0 + SECTION_BYTES)
        return fail(error, "%s: the header is damaged: an event cannot have %" PRIu64 " bytes",
                    perf->source.path, stride);
    struct buffer table = {0}, ids = {0};
    bool ok = read_section(perf, section, what, &table, error);
    struct bytes entries = bytes_of(table.data, table.count);
    for (uint64_t id_bytes = 0; ok && bytes_left(&entries) >= stride; id_bytes += ids.count) {
        struct bytes attr = bytes_slice(&entries, stride - SECTION_BYTES);
        ok = read_section(perf, take_section(&entries), what, &ids, error);
        if (ok && (id_bytes > MAX_SECTION_BYTES ||
                   !perf_add_event(perf, attr, bytes_of(ids.data, ids.count))))
            ok = fail(error, "%s: the header is damaged: it lists too many events",
                      perf->source.path);
    }
    vec_free(&table);
    vec_free(&ids);
    return ok;
}

/* Sets `*complete` to whether the file holds every feature that its header announces. */
static bool read_features(struct perf_data *perf, uint64_t table, const uint8_t bitmap[32],
                          bool *complete, struct error *error)
{
    *complete = true;
    for (unsigned feature = 0; feature < 256; feature++) {
        if (!(bitmap[feature / 8] >> feature % 8 & 1))
            continue;
        struct section section = {table, SECTION_BYTES};
        if (is_in_file(perf, section) &&
            !source_read(&perf->source, table, &section, sizeof section, error))
            return false;
        if (!is_in_file(perf, section) || section.size > MAX_SECTION_BYTES)
            *complete = *complete && is_in_file(perf, section);
        else if (!perf_read_feature(perf, feature, section.offset, section.size, error))
            return false;
        table += SECTION_BYTES;
    }
    return true;
}

static bool read_file_form(struct perf_data *perf, struct bytes header, struct error *error)
{
    static const char lacking[] = "binaries may not be checked against their build IDs, nor "
                                  "processor errata worked around";
    const struct source *source = &perf->source;
    uint64_t stride = bytes_u64(&header);
    struct section events = take_section(&header);
    struct section data = take_section(&header);
    take_section(&header);
    const uint8_t *bitmap = bytes_take(&header, 32);
    if (!bitmap)
        return fail(error, "%s: the file is cut short inside its header", source->path);
    if (!read_events(perf, events, stride, error))
        return false;

    if (!data.size || !is_in_file(perf, data)) {
        perf->cut = true;
        recording_warn(perf->recording, "%s %s; indexing what is there. Without the file's end, %s",
                       source->path,
                       data.size ? "is cut short"
                                 : "was never finished: its recorder was killed "
                                   "or is still running",
                       lacking);
        return perf_read_records(perf, MIN_OF(data.offset, source->size), source->size, error);
    }
    bool complete;
    if (!read_features(perf, data.offset + data.size, bitmap, &complete, error))
        return false;
    if (!complete)
        recording_warn(perf->recording, "%s is cut short after its trace, which is whole; %s",
                       source->path, lacking);
    return perf_read_records(perf, data.offset, data.offset + data.size, error);
}

bool perf_read_file(struct perf_data *perf, struct error *error)
{
    uint8_t start[FILE_HEADER_BYTES];
    size_t size = (size_t)MIN_OF(perf->source.size, sizeof start);
    if (!source_read(&perf->source, 0, start, size, error))
        return false;
    struct bytes header = bytes_of(start, size);
    bytes_u64(&header); /* the magic */
    if (bytes_u64(&header) == PIPE_HEADER_BYTES)
        return perf_read_records(perf, PIPE_HEADER_BYTES, perf->source.size, error);
    return read_file_form(perf, header, error);
}
