/* The Intel PT buffers of a perf.data file: their settings, their bytes and their losses. */
#include <inttypes.h>
#include <stdio.h>

#include "indexer/input/perf/steps.h"

/* Words of AUXTRACE_INFO. Older files have fewer. */
enum {
    INFO_TIME_SHIFT = 1,
    INFO_TIME_MULT,
    INFO_TIME_ZERO,
    INFO_TIME_VALID,
    INFO_TSC_MASK,
    INFO_SNAPSHOT = 8,
    INFO_PER_CPU,
    INFO_MTC_PERIOD_MASK = 11,
    INFO_CTC_NUMERATOR,
    INFO_CTC_DENOMINATOR,
    INFO_NOMINAL_RATIO = 15,
    INFO_FILTER_LENGTH,
    INFO_FILTER,
};

/* Bits of the event's config. */
enum { CONFIG_PASS_THROUGH = 0, CONFIG_BRANCH = 13, CONFIG_NO_TNT = 55 };

/* What the kernel said about one point of a buffer's stream. */
struct mark {
    int32_t owner; /* the CPU, or the tid of a per-thread buffer */
    uint64_t offset;
    uint64_t flags;
};

struct marks {
    struct mark *data;
    size_t count, capacity;
};

static uint64_t info(const struct perf_data *perf, size_t word)
{
    return word < perf->info.count ? perf->info.data[word] : 0;
}

static bool has_bit(const struct perf_event *event, unsigned bit)
{
    return event->config >> bit & 1;
}

static struct pt_settings settings_of(const struct perf_data *perf, const struct perf_event *event)
{
    uint64_t period_mask = info(perf, INFO_MTC_PERIOD_MASK);
    struct pt_settings pt = {
        .mtc_period =
            (uint8_t)(period_mask ? event->config >> __builtin_ctzll(period_mask) & 15 : 0),
        .nominal_ratio = (uint8_t)info(perf, INFO_NOMINAL_RATIO),
        .ctc_numerator = (uint32_t)info(perf, INFO_CTC_NUMERATOR),
        .ctc_denominator = (uint32_t)info(perf, INFO_CTC_DENOMINATOR),
        .no_branches = has_bit(event, CONFIG_PASS_THROUGH) && !has_bit(event, CONFIG_BRANCH),
        .kernel = event->traces_kernel,
        .only_host_code = true,
    };
    if (!pt.ctc_numerator || !pt.ctc_denominator)
        pt.ctc_numerator = pt.ctc_denominator = 0;
    if (perf->cpuid)
        sscanf(perf->cpuid, "GenuineIntel,%4" SCNu16 ",%3" SCNu8 ",%3" SCNu8, &pt.family, &pt.model,
               &pt.stepping);
    return pt;
}

/* perf has resolved what the user typed to `filter 0xSTART/0xSIZE@FILE,tracestop ...`. */
static void add_filters(const struct perf_data *perf)
{
    if (perf->info.count <= INFO_FILTER)
        return;
    size_t room = (perf->info.count - INFO_FILTER) * sizeof *perf->info.data;
    char *text = text_format("%.*s", (int)MIN_OF(info(perf, INFO_FILTER_LENGTH), room),
                             (const char *)&perf->info.data[INFO_FILTER]);
    for (char *rest = text, *item; (item = strsep(&rest, ","));) {
        struct address_filter filter = {0};
        char action[10];
        if (sscanf(item, " %9s %" SCNx64 " / %" SCNx64, action, &filter.start, &filter.size) != 3)
            continue;
        const char *file = strchr(item, '@');
        filter.file = file ? text_copy(file + 1) : NULL;
        filter.stops = strcmp(action, "filter") != 0;
        vec_push(&perf->recording->filters, filter);
    }
    free(text);
}

static int compare_chunks(const void *left, const void *right)
{
    const struct perf_chunk *a = left, *b = right;
    return a->buffer != b->buffer ? ORDER_OF(a->buffer, b->buffer)
                                  : ORDER_OF(a->file_offset, b->file_offset);
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    if (a->owner != b->owner)
        return ORDER_OF(a->owner, b->owner);
    return a->offset != b->offset ? ORDER_OF(a->offset, b->offset) : ORDER_OF(a->flags, b->flags);
}

static struct marks collect_marks(const struct perf_data *perf, bool per_cpu)
{
    struct marks marks = {0};
    vec_each (aux, &perf->aux)
        vec_push(&marks, (struct mark){per_cpu ? aux->origin.cpu : aux->origin.thread.tid,
                                       aux->offset + aux->size, aux->flags});
    vec_sort(&marks, compare_marks);
    return marks;
}

static size_t marks_before(const struct marks *marks, int64_t owner)
{
    return vec_count_while(mark, marks, mark->owner < owner);
}

/* The stretch that takes more bytes. */
static struct stretch *open_stretch(struct trace_buffer *buffer)
{
    bool open = buffer->stretches.count && !vec_last(&buffer->stretches)->loss;
    return open ? vec_last(&buffer->stretches) : buffer_add_stretch(buffer);
}

/* Adds the chunk's bytes [from, to). */
static void append(struct trace_buffer *buffer, const struct perf_chunk *chunk, uint64_t from,
                   uint64_t to)
{
    if (from >= to)
        return;
    struct stretch *stretch = open_stretch(buffer);
    stretch_append(stretch, chunk->file_offset + from, to - from);
    stretch->reference_tsc = chunk->reference;
}

/* The stretch that a loss at this point follows. Losses with no trace between them are one. */
static struct stretch *last_stretch(struct trace_buffer *buffer)
{
    return buffer->stretches.count ? vec_last(&buffer->stretches) : buffer_add_stretch(buffer);
}

static void add_flagged_loss(struct trace_buffer *buffer, uint64_t flags)
{
    stretch_set_loss(last_stretch(buffer), EVENT_LOST_DATA, "%s",
                     flags & AUX_TRUNCATED
                         ? "the AUX buffer was full, so trace was lost"
                         : "the kernel reported gaps in the trace before this point");
}

static void add_unread_loss(struct trace_buffer *buffer, uint64_t size)
{
    stretch_set_loss(last_stretch(buffer), EVENT_LOST_DATA,
                     "about %" PRIu64 " bytes of trace never reached the file", size);
}

/* Whether the stream goes on at `next` once the chunk's padding is left out. */
static bool leads_to(const struct perf_chunk *chunk, uint64_t next)
{
    return next >= chunk->offset && next - chunk->offset <= chunk->size &&
           chunk->size - (next - chunk->offset) <= MAX_PADDING_BYTES;
}

/* The same where only an AUX record says so. A later one may be lost, so this looks. */
static bool ends_at(const struct perf_data *perf, const struct perf_chunk *chunk, uint64_t end)
{
    uint64_t padding = 0, size = end - chunk->offset;
    struct error ignored; /* reading the trace reports it */
    return leads_to(chunk, end) &&
           source_read(&perf->source, chunk->file_offset + size, &padding,
                       (size_t)(chunk->size - size), &ignored) &&
           !padding;
}

/* Marks [mark, end) are the buffer's. */
static void add_stream(const struct perf_data *perf, struct trace_buffer *buffer,
                       const struct perf_chunk *chunks, size_t count, const struct marks *marks,
                       size_t mark, size_t end)
{
    uint64_t written = mark < end ? marks->data[end - 1].offset : 0;
    for (size_t i = 0; i < count; i++) {
        const struct perf_chunk *chunk = &chunks[i];
        bool last = i + 1 == count;
        uint64_t next = last ? written : chunk[1].offset;
        bool joined = last ? mark < end && ends_at(perf, chunk, next) : leads_to(chunk, next);
        uint64_t size = joined ? next - chunk->offset : chunk->size, done = 0;
        for (; mark < end && marks->data[mark].offset <= chunk->offset + size; mark++) {
            const struct mark *at = &marks->data[mark];
            if (!(at->flags & (AUX_TRUNCATED | AUX_PARTIAL)))
                continue;
            uint64_t place = at->offset > chunk->offset ? at->offset - chunk->offset : 0;
            append(buffer, chunk, done, place);
            add_flagged_loss(buffer, at->flags);
            done = !joined && ends_at(perf, chunk, at->offset) ? size : place;
        }
        append(buffer, chunk, done, size);
        if (joined || (last && perf->cut))
            continue;
        if (next > chunk->offset + size)
            add_unread_loss(buffer, next - chunk->offset - size);
        else if (!last)
            stretch_set_loss(last_stretch(buffer), EVENT_LOST_DATA,
                             "the trace starts over at an earlier offset");
    }
}

/* Snapshots of one ring buffer can repeat each other, follow on, or leave a hole. Their offsets are
 * places in the ring, so a whole ring that is saved twice also seems to follow on. */
static bool add_snapshots(struct trace_buffer *buffer, const struct perf_chunk *chunks,
                          size_t count, struct error *error)
{
    append(buffer, chunks, 0, chunks->size);
    for (const struct perf_chunk *chunk = chunks + 1; chunk < chunks + count; chunk++) {
        struct stretch *stretch = last_stretch(buffer);
        uint64_t repeated = 0;
        if (!pt_find_overlap(buffer, stretch, chunk, &repeated, error))
            return false;
        if (!repeated && leads_to(chunk - 1, chunk->offset))
            stretch_shorten(stretch, chunk[-1].offset + chunk[-1].size - chunk->offset);
        else if (!repeated && stretch->size)
            stretch_set_loss(stretch, EVENT_LOST_DATA,
                             "the trace between two snapshots was overwritten");
        append(buffer, chunk, repeated, chunk->size);
    }
    return true;
}

static struct trace_buffer *add_buffer(struct perf_data *perf, const struct perf_chunk *chunk,
                                       struct map *names)
{
    char *name = chunk->cpu >= 0 ? text_format("cpu%" PRId32, chunk->cpu) : NULL;
    if (!name || map_get(names, text_key(name))) {
        free(name);
        name = text_format("buffer%" PRIu32, chunk->buffer);
    }
    map_put(names, text_key(name), name);
    struct trace_buffer *buffer =
        recording_add_buffer(perf->recording, name, chunk->cpu, PROTOCOL_PT, &perf->source);
    if (chunk->cpu < 0)
        buffer->owner = perf_thread(perf, chunk->tid);
    return buffer;
}

/* A buffer that the kernel wrote to, and perf never read, has only its loss. */
static void add_unread_buffers(struct perf_data *perf, const struct marks *marks, bool per_cpu,
                               const struct map *owners, struct map *names)
{
    uint32_t number = vec_last(&perf->chunks)->buffer;
    vec_each (mark, marks) {
        bool last = mark == vec_last(marks) || mark[1].owner != mark->owner;
        if (!last || mark->owner < 0 || !mark->offset || map_get(owners, (uint64_t)mark->owner) ||
            perf->recording->buffers.count >= MAX_BUFFERS)
            continue;
        const struct perf_chunk absent = {
            .buffer = ++number, .cpu = per_cpu ? mark->owner : -1, .tid = mark->owner};
        struct trace_buffer *buffer = add_buffer(perf, &absent, names);
        if (!perf->cut)
            add_unread_loss(buffer, mark->offset);
    }
}

/* In a file that is cut short, only its switches may show that a CPU ran the traced threads. */
static void add_cut_off_buffers(struct perf_data *perf, struct map *names)
{
    map_each (entry, &perf->switches) {
        const struct perf_chunk absent = {.cpu = (int32_t)entry->key};
        char *name = text_format("cpu%" PRId32, absent.cpu);
        if (absent.cpu >= 0 && !map_get(names, text_key(name)) &&
            perf->recording->buffers.count < MAX_BUFFERS)
            add_buffer(perf, &absent, names);
        free(name);
    }
}

/* Snapshots have no fixed offsets, and a record may fail to name its buffer. */
static void warn_of_unplaced_losses(const struct perf_data *perf, const struct marks *marks)
{
    size_t count = 0;
    vec_each (mark, marks)
        count += mark->flags & (AUX_TRUNCATED | AUX_PARTIAL) &&
                 (mark->owner < 0 || info(perf, INFO_SNAPSHOT));
    if (count)
        recording_warn(perf->recording,
                       "%zu of the kernel's reports of lost trace cannot be "
                       "placed, so the trace has gaps that are not listed",
                       count);
}

static bool add_buffers(struct perf_data *perf, struct error *error)
{
    vec_sort(&perf->chunks, compare_chunks);
    const struct perf_chunk *chunks = perf->chunks.data;
    struct marks marks = collect_marks(perf, chunks[0].cpu >= 0);
    struct map names = {0}, owners = {0}; /* sets: the values mean nothing */
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < perf->chunks.count; first = end) {
        while (end < perf->chunks.count && chunks[end].buffer == chunks[first].buffer)
            end++;
        struct trace_buffer *buffer = add_buffer(perf, &chunks[first], &names);
        int64_t owner = buffer->cpu >= 0 ? buffer->cpu : chunks[first].tid;
        map_put(&owners, (uint64_t)owner, perf);
        if (info(perf, INFO_SNAPSHOT))
            ok = add_snapshots(buffer, &chunks[first], end - first, error);
        else
            add_stream(perf, buffer, &chunks[first], end - first, &marks,
                       marks_before(&marks, owner), marks_before(&marks, owner + 1));
    }
    if (!info(perf, INFO_SNAPSHOT))
        add_unread_buffers(perf, &marks, chunks[0].cpu >= 0, &owners, &names);
    if (perf->cut && chunks[0].cpu >= 0)
        add_cut_off_buffers(perf, &names);
    warn_of_unplaced_losses(perf, &marks);
    map_free(&owners);
    map_free(&names);
    vec_free(&marks);
    return ok;
}

bool perf_pt_open(struct perf_data *perf, struct error *error)
{
    struct recording *recording = perf->recording;
    const struct perf_event *event = perf_trace_event(perf);
    if (perf->info.count <= INFO_PER_CPU || !event)
        return fail(error, "the Intel PT settings are damaged: they are incomplete, or name an "
                           "event that the file lacks");
    if (has_bit(event, CONFIG_NO_TNT))
        return fail(error, "a trace without conditional branches (notnt) is not supported: it "
                           "does not show the path; record without notnt");
    if (info(perf, INFO_TIME_VALID) && !event->other_clock)
        recording->clock = clock_from(info(perf, INFO_TIME_SHIFT), info(perf, INFO_TIME_MULT),
                                      info(perf, INFO_TIME_ZERO));
    if (!add_buffers(perf, error))
        return false;

    bool timed = recording->clock.mult && event->config & info(perf, INFO_TSC_MASK);
    bool attributed = true;
    perf->trace_lacks_time = !timed;
    add_filters(perf);
    vec_each (buffer, &recording->buffers) {
        buffer->pt = settings_of(perf, event);
        attributed &= perf_attach_switches(perf, buffer, timed);
    }
    if (!attributed)
        recording_warn(recording, "the trace has no usable time, so threads that shared a CPU "
                                  "cannot be told apart and are listed under that CPU; record "
                                  "with tsc=1 or --per-thread");
    return true;
}
