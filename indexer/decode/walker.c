/* The walker's life, and what it is told beside the path: threads, time, events and gaps. */
#include <stdarg.h>
#include <stdio.h>

#include "indexer/calls/row_spacing.h"
#include "indexer/decode/walker_state.h"

/* Each process has nodes of its own, so a long system-wide trace would pile them up. */
enum { MAX_KEPT_NODES = 1 << 19, MAX_MESSAGE_BYTES = 4608 };

struct walker *walker_create(const struct recording *recording, struct blocks *blocks)
{
    /* Its cache of addresses is read at random, which would take many entries of the TLB. */
    _Static_assert(sizeof(struct walker) <= HUGE_PAGE_BYTES, "a walker fits in a huge page");
    struct walker *walker = memset(alloc_huge_pages(HUGE_PAGE_BYTES), 0, sizeof *walker);
    walker->recording = recording;
    walker->period_ns = count_period_ns();
    walker->graph.blocks = blocks;
    walker->graph.modules = recording->modules;
    walker->graph.spaces = recording->spaces;
    walker->graph.counters = &walker->counters;
    pair_counts_start(&walker->graph.jumps);
    return walker;
}

void walker_destroy(struct walker *walker)
{
    graph_reset(&walker->graph);
    tracker_release(&walker->tracker);
    function_counters_release(&walker->counters);
    pair_counts_release(&walker->graph.jumps);
    vec_free(&walker->held);
    vec_free(&walker->targets);
    encoder_release(&walker->encoder);
    compressor_release(&walker->compressor);
    free(walker);
}

static bool update_view(struct walker *walker)
{
    int32_t pid = walker->thread.pid;
    return graph_set_view(&walker->graph, pid < 0 ? walker->buffer->space : pid, walker->tsc);
}

static struct thread_ref with_pid(const struct walker *walker, struct thread_ref thread)
{
    const struct recording_thread *known =
        thread.pid < 0 && thread.tid >= 0 ? recording_thread(walker->recording, thread) : NULL;
    return known ? known->ref : thread;
}

void walker_begin(struct walker *walker, const struct trace_buffer *buffer,
                  struct decoded_piece *decoded)
{
    if (walker->graph.node_count > MAX_KEPT_NODES || walker->numbers_before > INT32_MAX) {
        graph_reset(&walker->graph);
        walker->numbers_before = 0;
    }
    *decoded = (struct decoded_piece){0};
    walker->decoded = decoded;
    walker->buffer = buffer;
    walker->thread = with_pid(walker, buffer->owner);
    walker->tsc = walker->counted_period = UNKNOWN;
    walker->ns = 0;
    tracker_begin(&walker->tracker, &decoded->log);
    update_view(walker);
}

void walker_end(struct walker *walker)
{
    walker_stop(walker);
    section_close(walker);
    counts_collect(walker);
}

void walker_set_thread(struct walker *walker, struct thread_ref thread)
{
    thread = with_pid(walker, thread);
    if (is_same_thread(thread, walker->thread))
        return;
    walker_stop(walker);
    section_close(walker);
    if (!walker->ns) /* without time, no period ends */
        counts_collect(walker);
    walker->thread = thread;
    update_view(walker);
}

/* The place reached may now hold other code, and so may the places that local frames return to. */
static void look_again(struct walker *walker)
{
    walker->code_changed = true;
    walker->departed_from = NULL;
    if (!walker->node || walker_at_branch(walker))
        return;
    uint64_t ip = walker_ip(walker);
    enum isa isa = node_block(walker->node)->isa;
    walker_stop(walker);
    walker_arrive(walker, ip, isa, false);
}

void walker_set_time(struct walker *walker, uint64_t tsc)
{
    if (tsc == UNKNOWN || tsc == walker->tsc)
        return;
    bool first = walker->tsc == UNKNOWN;
    if (!first && tsc < walker->tsc) {
        walker->decoded->time_corrections++;
        return;
    }
    /* A section has a time from its start or not at all. */
    struct node *continuation = first ? walker_continuation(walker) : NULL;
    if (first)
        walker_end(walker);
    walker->tsc = tsc;
    walker->ns = walker_ns_at(walker, tsc);
    if (continuation)
        walker_follow(walker, continuation, false);
    if ((first || tsc >= walker->graph.view.until) && update_view(walker))
        look_again(walker);
}

size_t walker_read(struct walker *walker, uint64_t address, uint8_t *out, size_t size)
{
    size_t have = 0;
    for (size_t got = 1; got && have < size; have += got) {
        const struct area *area = graph_area(&walker->graph, address + have);
        if (!area)
            break;
        const struct region *region = &area->region;
        got = module_read(area->module, address + have - region->start + region->offset, out + have,
                          MIN_OF(size - have, region->end - address - have));
    }
    return have;
}

uint64_t walker_code_version(const struct walker *walker)
{
    return walker->graph.view.version;
}

void walker_interrupt(struct walker *walker, uint64_t ip, uint64_t code)
{
    walker_stop(walker);
    if (ip == UNKNOWN)
        path_leave_if_returned(walker);
    section_write_event(walker, (struct event){.kind = EVENT_INTERRUPT, .ip = ip, .value = code});
    walker->departure.interrupted = true;
}

static void write_stopped_event(struct walker *walker, struct event event)
{
    if (event.kind == EVENT_DISABLED) {
        path_leave_if_returned(walker);
        walker->departure.untraced = true;
    }
    struct departure *departure = &walker->departure;
    if (event.kind == EVENT_EXCEPTION_RETURN && departure->indirect && !departure->interrupted) {
        departure->may_switch_tasks = departure->effect != EFFECT_TRAP_RETURN;
        departure->effect = EFFECT_TRAP_RETURN;
        departure->maybe_not_taken = false;
    }
    section_write_event(walker, event);
    if (event.kind == EVENT_TX_BEGIN || event.kind == EVENT_TX_ABORT)
        section_step(walker, event.kind == EVENT_TX_BEGIN ? STEP_TX_BEGIN : STEP_TX_ABORT);
}

void walker_event(struct walker *walker, enum event_kind kind, uint64_t ip, uint64_t value)
{
    struct event event = {.kind = kind, .tsc = walker->tsc, .ip = ip, .value = value};
    bool ends_run = kind == EVENT_DISABLED || kind == EVENT_TX_ABORT ||
                    (kind == EVENT_EXCEPTION_RETURN && walker_at_branch(walker));
    if (!ends_run && kind != EVENT_TX_BEGIN && walker->node) {
        if (!walker->done) {
            section_write_event(walker, event);
            return;
        }
        if (walker_at_branch(walker)) {
            vec_push(&walker->held, event);
            return;
        }
    }
    struct node *continuation = ends_run ? NULL : walker_continuation(walker);
    walker_stop(walker);
    write_stopped_event(walker, event);
    if (continuation)
        walker_follow(walker, continuation, false);
}

void walker_gap(struct walker *walker, enum event_kind kind, uint64_t ip, uint64_t value,
                const char *format, ...)
{
    struct node *continuation = kind == EVENT_LOST_RECORDS ? walker_continuation(walker) : NULL;
    walker_stop(walker);
    struct decoded_piece *decoded = walker->decoded;
    struct gap *last = walker->last_gap ? &decoded->log.steps.data[walker->last_gap - 1].gap : NULL;
    if (last && last->event.kind == kind && kind != EVENT_UNKNOWN_PATH) {
        last->count++;
        walker->section.incidental &= walker->incidental;
        return;
    }
    char message[MAX_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct event event = {.kind = kind, .tsc = walker->tsc, .ip = ip, .value = value};
    section_write_event(walker, event);
    section_step(walker, STEP_GAP)->gap =
        (struct gap){event, 1, arena_text(&decoded->messages, message)};
    walker->last_gap = decoded->log.steps.count;
    if (continuation)
        walker_follow(walker, continuation, false);
}
