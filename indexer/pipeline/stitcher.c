#include "indexer/pipeline/stitcher.h"

#include <inttypes.h>

#include "indexer/calls/decide.h"
#include "indexer/calls/row_spacing.h"
#include "indexer/pipeline/counting.h"
#include "indexer/pipeline/waiting.h"

enum {
    /* Short sections share a chunk until it has this many bytes, or a section's instructions. */
    SHARED_CHUNK_BYTES = 1 << 19,
    OPEN_CHUNKS_BYTES = 32 << 20,
    SECTIONS_LOOKED_AHEAD = 32,
};

struct thread_record {
    uint64_t key;
    struct thread_ref ref;
    uint32_t buffer; /* that gives it its name, if it has no tid */
    uint32_t reuse;  /* earlier threads with its tid */
    uint64_t instructions, first_tsc, last_tsc;
    uint64_t written_instructions, written_tsc;
    struct chunk_row chunk;
    bool chunk_open, changed;
    /* The errors at one index, by kind. */
    uint64_t error_index, error_ids[EVENT_KIND_END - EVENT_FIRST_GAP];
};

struct stitched_thread {
    struct thread_record record;
    struct streams streams;
    struct stacks stacks;
};

void stitcher_release(struct stitcher *stitcher)
{
    vec_each (thread, &stitcher->threads) {
        streams_free(&(*thread)->streams);
        stacks_release(&(*thread)->stacks);
        free(*thread);
    }
    vec_free(&stitcher->threads);
    map_free(&stitcher->threads_by_key);
    map_free(&stitcher->last_by_tid);
    map_each (entry, &stitcher->processes)
        vec_free((struct siblings *)entry->value);
    map_free_all(&stitcher->processes);
    summary_release(&stitcher->summary);
    compressor_release(&stitcher->compressor);
    vec_free(&stitcher->payload);
    vec_free(&stitcher->packed_ops);
}

static void join_process(struct stitcher *stitcher, struct stitched_thread *thread)
{
    uint64_t pid = (uint64_t)thread->record.ref.pid;
    struct siblings *siblings = map_get(&stitcher->processes, pid);
    if (!siblings)
        map_put(&stitcher->processes, pid, siblings = alloc_zeroed(1, sizeof *siblings));
    vec_push(siblings, &thread->stacks);
    thread->stacks.siblings = siblings;
}

static struct stitched_thread *add_thread(struct stitcher *stitcher, struct thread_record record)
{
    struct stitched_thread *thread = alloc_zeroed(1, sizeof *thread);
    vec_push(&stitcher->threads, thread);
    thread->record = record;
    thread->stacks.summary = &stitcher->summary;
    thread->stacks.thread.id = (uint32_t)stitcher->threads.count;
    thread->stacks.thread.hosts_tasks = record.ref.tid < 0;
    if (record.ref.pid > 0)
        join_process(stitcher, thread);
    map_put(&stitcher->threads_by_key, record.key, thread);
    if (record.ref.tid > 0)
        map_put(&stitcher->last_by_tid, (uint64_t)record.ref.tid, thread);
    return thread;
}

/* Every CPU has an idle task of its own, though all have tid 0. */
static struct stitched_thread *thread_of(struct stitcher *stitcher,
                                         const struct trace_buffer *buffer,
                                         const struct section *section)
{
    struct thread_ref ref = section->thread;
    uint32_t number = (uint32_t)(buffer - stitcher->recording->buffers.data);
    uint64_t key = (uint64_t)(ref.tid > 0 ? (uint32_t)ref.pid : number) << 32 | (uint32_t)ref.tid;
    struct stitched_thread *thread = map_get(&stitcher->threads_by_key, key);
    if (thread || section->incidental)
        return thread;
    if (stitcher->threads.count == MAX_THREADS) {
        stitcher->writer->failed = true;
        error_set(&stitcher->writer->error, ERROR_FAILED, "the trace has more than %d threads",
                  MAX_THREADS);
        return NULL;
    }
    const struct stitched_thread *namesake =
        ref.tid > 0 ? map_get(&stitcher->last_by_tid, (uint64_t)ref.tid) : NULL;
    return add_thread(stitcher,
                      (struct thread_record){.key = key,
                                             .ref = ref,
                                             .buffer = number,
                                             .reuse = namesake ? namesake->record.reuse + 1 : 0,
                                             .first_tsc = UNKNOWN,
                                             .last_tsc = UNKNOWN,
                                             .written_tsc = UNKNOWN});
}

static uint64_t later_of(uint64_t a, uint64_t b)
{
    return MAX_OF(a + 1, b + 1) - 1; /* UNKNOWN loses */
}

static void open_chunk(struct stitched_thread *thread, const struct section *section)
{
    struct thread_record *record = &thread->record;
    struct chunk_row *chunk = &record->chunk;
    record->chunk_open = true;
    *chunk = (struct chunk_row){.thread = thread->stacks.thread.id,
                                .ordinal = chunk->ordinal,
                                .first_index = record->instructions,
                                .first_tsc = later_of(record->last_tsc, section->first_tsc),
                                .frame = stacks_open_chunk(&thread->stacks, chunk->ordinal)};
}

/* `payload` is NULL for a chunk of short sections, which the thread holds. */
static void close_chunk(struct stitcher *stitcher, struct stitched_thread *thread,
                        const struct buffer *payload)
{
    struct thread_record *record = &thread->record;
    if (!record->chunk_open)
        return;
    stitcher->payload.count = stitcher->packed_ops.count = 0;
    if (!payload) {
        pack_streams(&stitcher->compressor, &thread->streams, &stitcher->payload);
        stitcher->open_bytes -= streams_size(&thread->streams);
        streams_free(&thread->streams);
    }
    pack(&stitcher->compressor, &thread->stacks.ops, &stitcher->packed_ops);
    vec_free(&thread->stacks.ops);
    stacks_close_chunk(&thread->stacks);
    write_counts_if_due(&thread->stacks, false);

    struct chunk_row *chunk = &record->chunk;
    chunk->id = ++stitcher->totals.chunks;
    chunk->instructions = record->instructions - chunk->first_index;
    chunk->last_tsc = record->last_tsc;
    write_chunk(stitcher->writer, chunk, payload ? payload : &stitcher->payload,
                &stitcher->packed_ops);
    chunk->ordinal++;
    record->chunk_open = false;
    record->changed = true;
    record->written_instructions = record->instructions;
    record->written_tsc = record->last_tsc;
}

static void record_gap(struct stitcher *stitcher, struct stitched_thread *thread,
                       const struct step *step)
{
    struct thread_record *record = &thread->record;
    struct error_row row = {.thread = thread->stacks.thread.id,
                            .event = step->gap.event,
                            .count = step->gap.count,
                            .message = step->gap.message};
    row.event.index = record->instructions + step->index;
    row.event.tsc = later_of(row.event.tsc, record->last_tsc);
    if (record->error_index != row.event.index)
        memset(record->error_ids, 0, sizeof record->error_ids);
    record->error_index = row.event.index;
    uint64_t *id = &record->error_ids[row.event.kind - EVENT_FIRST_GAP];
    if (*id) {
        write_error_repeats(stitcher->writer, *id, row.count);
        return;
    }
    row.id = *id = ++stitcher->totals.errors;
    write_error(stitcher->writer, &row);
}

static void apply_steps(struct stitcher *stitcher, struct stitched_thread *thread,
                        const struct decoded_piece *decoded, const struct section *section)
{
    const struct call_log *log = &decoded->log;
    const struct section *last = section;
    while (last->runs_on && last < vec_last(&decoded->sections) &&
           last < section + SECTIONS_LOOKED_AHEAD && last[1].thread.tid == section->thread.tid)
        last++;
    uint64_t first_index = thread->record.instructions;
    struct list_part pauses = section->pauses;
    for (uint32_t i = section->steps.first; i < section->steps.end; i++) {
        follow_pauses(&thread->stacks, decoded, &pauses, i, first_index);
        const struct step *step = &log->steps.data[i];
        decide_step(&thread->stacks, log, step, log->steps.data + last->steps.end, first_index);
        if (step->kind == STEP_GAP)
            record_gap(stitcher, thread, step);
    }
    follow_pauses(&thread->stacks, decoded, &pauses, section->steps.end, first_index);
    stacks_advance(&thread->stacks, first_index + section->instructions, section->last_ns);
    thread->record.chunk.events += thread->stacks.thread.events;
    thread->stacks.thread.events = 0;
}

static void add_to_totals(struct stitcher *stitcher, struct thread_record *record,
                          const struct section *section)
{
    if (section->first_tsc < record->last_tsc && record->last_tsc != UNKNOWN)
        stitcher->totals.time_corrections++;
    record->instructions += section->instructions;
    record->chunk.events += section->events;
    record->first_tsc = record->first_tsc == UNKNOWN ? section->first_tsc : record->first_tsc;
    record->last_tsc = later_of(record->last_tsc, section->last_tsc);
    record->changed = true;
    stitcher->totals.instructions += section->instructions;
    if (section->time_step) {
        struct time_steps *steps =
            &stitcher->totals.time_steps[63 - __builtin_clzll(section->time_step)];
        steps->ticks = steps->ticks ? MIN_OF(steps->ticks, section->time_step) : section->time_step;
        steps->instructions += section->instructions;
    }
}

static void keep_streams(struct stitcher *stitcher, struct stitched_thread *thread,
                         const uint8_t *bytes, const struct section *section)
{
    for (size_t i = 0; i < STREAM_COUNT; bytes += section->stream_sizes[i++]) {
        buffer_append(&thread->streams.of[i], bytes, section->stream_sizes[i]);
        stitcher->open_bytes += section->stream_sizes[i];
    }
    const struct thread_record *record = &thread->record;
    if (record->instructions - record->chunk.first_index >=
            MIN_OF(SECTION_INSTRUCTIONS, forced_row_distance()) ||
        streams_size(&thread->streams) >= SHARED_CHUNK_BYTES ||
        counts_are_due(&thread->stacks, false))
        close_chunk(stitcher, thread, NULL);
    if (stitcher->open_bytes > OPEN_CHUNKS_BYTES)
        vec_each (each, &stitcher->threads)
            close_chunk(stitcher, *each, NULL);
}

static void note_new_items(struct stitcher *stitcher, size_t items)
{
    struct totals *totals = &stitcher->totals;
    if ((totals->count_items += items) <= totals->count_items_allowed)
        return;
    vec(struct stacks *) all = {0};
    vec_each (thread, &stitcher->threads)
        vec_push(&all, &(*thread)->stacks);
    totals->count_items_allowed = totals->count_items + limit_counts(all.data, all.count);
    vec_free(&all);
}

uint64_t stitcher_time_to_hold(struct stitcher *stitcher, const struct trace_buffer *buffer,
                               const struct decoded_piece *decoded, const struct section *section)
{
    const struct stitched_thread *thread = thread_of(stitcher, buffer, section);
    if (!thread || section->first_tsc == UNKNOWN)
        return 0;
    uint64_t reached = thread->stacks.thread.ns;
    uint64_t ns = clock_ns(&stitcher->recording->clock, section->first_tsc);
    for (uint32_t i = section->steps.first; i < section->steps.end && ns < reached; i++) {
        const struct step *step = &decoded->log.steps.data[i];
        if (step->kind == STEP_HANDOVER &&
            (step->handover.covered_ns || step->handover.calls.first < step->handover.calls.end))
            return reached;
        ns = step->ns;
    }
    return 0;
}

void stitch_section(struct stitcher *stitcher, const struct trace_buffer *buffer,
                    const struct decoded_piece *decoded, const struct section *section)
{
    struct stitched_thread *thread = thread_of(stitcher, buffer, section);
    if (!thread)
        return;
    struct thread_record *record = &thread->record;
    if (section->packed_size || (record->last_tsc == UNKNOWN && section->first_tsc != UNKNOWN))
        close_chunk(stitcher, thread, NULL);
    if (!record->chunk_open)
        open_chunk(thread, section);
    size_t items = count_items(&thread->stacks.counts.sums);
    apply_steps(stitcher, thread, decoded, section);
    count_section(&thread->stacks, decoded, section);
    note_new_items(stitcher, count_items(&thread->stacks.counts.sums) - items);
    add_to_totals(stitcher, record, section);
    uint8_t *bytes = decoded->bytes.data + section->offset;
    if (section->packed_size)
        close_chunk(stitcher, thread, &(struct buffer){bytes, section->packed_size, 0});
    else
        keep_streams(stitcher, thread, bytes, section);
}

static char *label_of(const struct stitcher *stitcher, const struct thread_record *record)
{
    const char *buffer = stitcher->recording->buffers.data[record->buffer].name;
    if (record->ref.tid <= 0)
        return text_format("%s%s", buffer, record->ref.tid ? "" : "-idle");
    return record->reuse ? text_format("%" PRId32 "-%" PRIu32, record->ref.tid, record->reuse + 1)
                         : text_format("%" PRId32, record->ref.tid);
}

static void write_thread_row(struct stitcher *stitcher, const struct stitched_thread *thread)
{
    const struct thread_record *record = &thread->record;
    const struct recording_thread *named =
        record->ref.tid < 0 ? NULL : recording_thread(stitcher->recording, record->ref);
    char *label = label_of(stitcher, record);
    write_thread(stitcher->writer,
                 &(struct thread_row){
                     .id = thread->stacks.thread.id,
                     .label = label,
                     .name = named ? named->name : NULL,
                     .pid = record->ref.pid < 0 ? UNKNOWN : (uint64_t)record->ref.pid,
                     .tid = record->ref.tid < 0 ? UNKNOWN : (uint64_t)record->ref.tid,
                     .instructions = record->written_instructions,
                     .first_tsc = record->written_tsc == UNKNOWN ? UNKNOWN : record->first_tsc,
                     .last_tsc = record->written_tsc,
                     .life = named && record->written_tsc != UNKNOWN ? named->life
                                                                     : (struct thread_life){0}});
    free(label);
}

/* The step in time that the median instruction has. */
static uint64_t time_resolution_ns(const struct stitcher *stitcher)
{
    const struct time_steps *steps = stitcher->totals.time_steps;
    const struct clock *clock = &stitcher->recording->clock;
    uint64_t all = 0, below = 0;
    for (size_t i = 0; i < COUNT_OF(stitcher->totals.time_steps); i++)
        all += steps[i].instructions;
    if (!all || !clock->mult)
        return UNKNOWN;
    while ((below += steps->instructions) < all - all / 2)
        steps++;
    return MAX_OF(clock_ns(clock, steps->ticks) - clock->zero, 1);
}

void stitcher_write(struct stitcher *stitcher, bool final)
{
    vec_each (item, &stitcher->threads) {
        struct stitched_thread *thread = *item;
        if (final)
            close_chunk(stitcher, thread, NULL);
        else if (!thread->record.changed)
            continue;
        stacks_write_open_frames(&thread->stacks, final);
        if (final)
            write_counts_if_due(&thread->stacks, true);
        write_thread_row(stitcher, thread);
        thread->record.changed = false;
    }
    summary_write(&stitcher->summary);
    struct writer *writer = stitcher->writer;
    write_meta_number(writer, "decoded_bytes", stitcher->totals.decoded_bytes);
    write_meta_number(writer, "fast_path_bytes", stitcher->totals.fast_path_bytes);
    write_meta_number(writer, "time_corrections", stitcher->totals.time_corrections);
    write_meta_number(writer, "time_resolution_ns", time_resolution_ns(stitcher));
}

void stitcher_add_thread(struct stitcher *stitcher, struct thread_ref ref,
                         const struct thread_row *row)
{
    struct stitched_thread *thread =
        thread_of(stitcher, stitcher->recording->buffers.data, &(struct section){.thread = ref});
    if (!thread)
        return;
    thread->record.instructions = row->first_index;
    thread->stacks.thread.first_index = thread->stacks.thread.index = row->first_index;
    thread->stacks.counts.written_index = row->first_index;
    thread->stacks.thread.hosts_tasks = row->tid == UNKNOWN;
    thread->stacks.siblings = NULL; /* they come one after another, and not in the order of time */
}

void stitcher_open_stack(struct stitcher *stitcher, const struct frame *frames, size_t depth)
{
    struct stacks *stacks = &(*vec_last(&stitcher->threads))->stacks;
    for (size_t i = 0; i < depth; i++)
        vec_push(&stacks->opening, frames[i]);
}

void stitcher_end_threads(struct stitcher *stitcher)
{
    vec_each (thread, &stitcher->threads) {
        close_chunk(stitcher, *thread, NULL);
        stacks_write_open_frames(&(*thread)->stacks, true);
        write_counts_if_due(&(*thread)->stacks, true);
    }
    summary_write(&stitcher->summary);
}

void stitcher_save(const struct stitcher *stitcher, struct buffer *out)
{
    buffer_append(out, &stitcher->totals, sizeof stitcher->totals);
    summary_save(&stitcher->summary, out);
    buffer_varint(out, stitcher->threads.count);
    vec_each (item, &stitcher->threads) {
        const struct stitched_thread *thread = *item;
        buffer_append(out, &thread->record, sizeof thread->record);
        for (size_t i = 0; i < STREAM_COUNT; i++)
            buffer_sized(out, &thread->streams.of[i]);
        stacks_save(&thread->stacks, out);
    }
}

void stitcher_restore(struct stitcher *stitcher, struct bytes *in)
{
    bytes_copy(in, &stitcher->totals, sizeof stitcher->totals);
    summary_restore(&stitcher->summary, in);
    for (uint64_t count = bytes_varint(in); count && !in->overrun; count--) {
        struct thread_record record;
        bytes_copy(in, &record, sizeof record);
        struct stitched_thread *thread = add_thread(stitcher, record);
        for (size_t i = 0; i < STREAM_COUNT; i++)
            bytes_sized(in, &thread->streams.of[i]);
        stitcher->open_bytes += streams_size(&thread->streams);
        stacks_restore(&thread->stacks, in);
    }
}
