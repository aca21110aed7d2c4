/* The walker's output: opens and closes sections, and writes what is not the path. */
#include "indexer/decode/walker_state.h"

void decoded_piece_release(struct decoded_piece *decoded)
{
    vec_free(&decoded->sections);
    vec_free(&decoded->bytes);
    vec_free(&decoded->log.steps);
    vec_free(&decoded->log.costs);
    vec_free(&decoded->log.frames);
    vec_free(&decoded->log.calls);
    vec_free(&decoded->log.stubs);
    vec_free(&decoded->log.sites);
    vec_free(&decoded->moves);
    vec_free(&decoded->blocks);
    vec_free(&decoded->jumps);
    vec_free(&decoded->notes);
    vec_free(&decoded->pauses);
    arena_free(&decoded->messages);
}

static void hold_time(struct walker *walker)
{
    walker->least_ns = 0;
    vec_each (held, &walker->held_times)
        if (held->section == walker->decoded->sections.count)
            walker->least_ns = held->until_ns;
    if (walker->tsc != UNKNOWN)
        walker->ns = walker_ns_at(walker, walker->tsc);
}

void section_open(struct walker *walker)
{
    if (walker->section_open)
        return;
    walker->section_open = true;
    walker->section = (struct section){.thread = walker->thread,
                                       .first_tsc = walker->tsc,
                                       .incidental = true,
                                       .steps.first = (uint32_t)walker->decoded->log.steps.count};
    hold_time(walker);
    counts_open_section(walker);
    walker->section.pauses.first = (uint32_t)walker->decoded->pauses.count;
    pause_note_time(walker);
    int32_t cpu = walker->buffer->cpu;
    encoder_begin(&walker->encoder, walker->tsc, cpu < 0 ? UNKNOWN : (uint64_t)cpu);
}

static void tell_departure(struct walker *walker)
{
    struct departure *departure = &walker->departure;
    if (departure->known || departure->interrupted || departure->untraced)
        tracker_step(&walker->tracker, STEP_DEPART, walker->index, walker->ns)->departure =
            *departure;
    *departure = (struct departure){0};
    walker->departed_from = NULL;
}

struct step *section_step(struct walker *walker, enum step_kind kind)
{
    section_open(walker);
    section_write_time(walker);
    tell_departure(walker);
    return tracker_step(&walker->tracker, kind, walker->index, walker->ns);
}

static void keep_streams(struct walker *walker, const struct streams *streams)
{
    struct section *section = &walker->section;
    struct buffer *bytes = &walker->decoded->bytes;
    section->offset = bytes->count;
    if (section->instructions >= PACKED_SECTION_INSTRUCTIONS) {
        pack_streams(&walker->compressor, streams, bytes);
        section->packed_size = bytes->count - section->offset;
        return;
    }
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        buffer_append(bytes, streams->of[i].data, streams->of[i].count);
        section->stream_sizes[i] = streams->of[i].count;
    }
}

static int compare_steps(const void *a, const void *b)
{
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The median of a sample of the section's steps in time. */
static uint64_t typical_time_step(const struct section *section, const struct streams *streams)
{
    enum { SAMPLES = 31 };
    const struct buffer *stream = &streams->of[STREAM_TIME_STEPS];
    struct bytes in = bytes_of(stream->data, stream->count);
    uint64_t steps[SAMPLES];
    size_t count = 0;
    while (count < SAMPLES && bytes_left(&in))
        steps[count++] = bytes_varint(&in);
    qsort(steps, count, sizeof *steps, compare_steps);
    return count ? steps[count / 2] : section->last_tsc - section->first_tsc;
}

void section_close(struct walker *walker)
{
    if (!walker->section_open)
        return;
    section_write_time(walker);
    tell_departure(walker);
    tracker_hand_over(&walker->tracker, walker->index, walker->ns);
    struct section *section = &walker->section;
    section->last_tsc = walker->encoder.time.tsc;
    section->last_ns = walker->ns;
    section->instructions = walker->index;
    section->steps.end = (uint32_t)walker->decoded->log.steps.count;
    section->pauses.end = (uint32_t)walker->decoded->pauses.count;
    const struct streams *streams = encoder_end(&walker->encoder, walker->index);
    section->time_step = typical_time_step(section, streams);
    keep_streams(walker, streams);
    vec_push(&walker->decoded->sections, *section);
    counts_close_section(walker);

    walker->numbers_before += walker->encoder.targets;
    walker->section_open = false;
    walker->index = walker->pause_index = 0;
    walker->reached = NULL;
    walker->tail_calls = 0;
    walker->last_gap = 0;
}

void section_break(struct walker *walker)
{
    walker->section.runs_on = true;
    section_close(walker);
}

void section_write_time(struct walker *walker)
{
    if (walker->tsc == walker->encoder.time.tsc)
        return;
    encoder_mark_time(&walker->encoder, walker->index, walker->tsc);
    pause_note_time(walker);
}

void section_stamp_time(struct walker *walker, uint64_t tsc)
{
    struct time_writer *writer = &walker->encoder.time;
    encoder_reserve(&walker->encoder, 1);
    if (tsc != writer->tsc && walker->index > writer->index)
        time_write_step(writer, walker->index, tsc);
}

void section_write_event(struct walker *walker, struct event event)
{
    section_open(walker);
    section_write_time(walker);
    event.index = walker->index;
    encoder_event(&walker->encoder, &event);
    count_event(walker, &event);
    pause_note_event(walker, event.kind);
    walker->section.events++;
    walker->section.incidental &= walker->incidental;
    walker->last_gap = 0;
}

void section_write_held_events(struct walker *walker)
{
    uint64_t now = walker->tsc;
    vec_each (event, &walker->held) {
        walker->tsc = event->tsc;
        section_write_event(walker, *event);
    }
    walker->tsc = now;
    walker->held.count = 0;
}

/* Writes a target that this section has not had. */
void section_number_target(struct walker *walker, struct node *target)
{
    const struct node_place *place = node_place(target);
    vec_push(&walker->targets, target);
    target->number =
        walker->numbers_before + encoder_new_target(&walker->encoder, &place->area->region,
                                                    place->ip, place->code->block.isa);
}
