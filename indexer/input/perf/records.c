/* The layout of each record that matters to a trace. */
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "indexer/input/perf/steps.h"

enum {
    RECORD_AUX_OUTPUT_HW_ID = 21,
    MMAP_HAS_BUILD_ID = 1 << 14,
    /* Where sched_switch has next_pid on 64-bit kernels, for a file that has lost its formats. */
    USUAL_NEXT_PID_OFFSET = 56,
    PT_SWITCH_SOURCE = 7,
    SOURCE_SCHED_SWITCH = 1,
};

static const struct thread_ref nobody = {-1, -1};

bool perf_is_guest(struct perf_record record)
{
    unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

static struct thread_ref take_thread(struct bytes *body)
{
    int32_t pid = (int32_t)bytes_u32(body);
    int32_t tid = (int32_t)bytes_u32(body);
    return tid < 0 ? nobody : (struct thread_ref){MAX_OF(pid, -1), tid};
}

static int32_t take_cpu(struct bytes *body)
{
    int32_t cpu = (int32_t)bytes_u64(body);
    return MAX_OF(cpu, -1);
}

/* The bytes that those of `fields` take which are present; each has 8. */
static size_t size_of_fields(uint64_t present, uint64_t fields)
{
    return 8 * (size_t)__builtin_popcountll(present & fields);
}

/* The event whose ID is at `offset`. Records that perf makes up have the first event's layout. */
static const struct perf_event *event_at(const struct perf_data *perf, struct bytes body,
                                         size_t offset)
{
    bytes_take(&body, offset);
    const struct perf_event *event = map_get(&perf->events_by_id, bytes_u64(&body));
    return event ? event : perf->events.data[0];
}

/* Takes the trailer off the end of the body. Events whose trailers differ all end them with
 * their ID. */
static struct perf_origin take_trailer(const struct perf_data *perf, struct bytes *body)
{
    struct perf_origin origin = {0, perf->default_cpu, nobody};
    if (!perf->events.count || !perf->events.data[0]->has_trailer)
        return origin;
    uint64_t type = perf->events.data[0]->sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        type = event_at(perf, *body, bytes_left(body) - 8)->sample_type;
    size_t size =
        size_of_fields(type, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    struct bytes trailer = *body;
    *body = bytes_slice(&trailer, bytes_left(body) - size);
    if (type & PERF_SAMPLE_TID)
        origin.thread = take_thread(&trailer);
    if (type & PERF_SAMPLE_TIME)
        origin.ns = bytes_u64(&trailer);
    bytes_take(&trailer, size_of_fields(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    if (type & PERF_SAMPLE_CPU)
        origin.cpu = take_cpu(&trailer);
    if (origin.ns == UINT64_MAX) /* old versions of perf wrote this for "from the start" */
        origin.ns = 0;
    return origin;
}

static bool add_change(struct perf_data *perf, struct perf_change change,
                       const struct perf_origin *origin, const struct bytes *body)
{
    if (body->overrun)
        return false;
    change.ns = origin->ns;
    change.order = perf->changes.count;
    if (change.name)
        change.name = arena_text(&perf->arena, change.name);
    vec_push(&perf->changes, change);
    return true;
}

/* Reads the part of MMAP2 that MMAP lacks; true if the mapping is executable. */
static bool take_mmap2_fields(struct perf_data *perf, uint16_t misc, struct bytes *body,
                              struct perf_change *change)
{
    struct bytes file = *body;
    uint8_t size = (uint8_t)bytes_u32(body);
    const uint8_t *id = bytes_take(body, MAX_BUILD_ID_BYTES);
    uint32_t protection = bytes_u32(body);
    bytes_u32(body); /* flags */
    if (misc & MMAP_HAS_BUILD_ID && id && size) {
        struct build_id *build_id = arena_alloc(&perf->arena, sizeof *build_id);
        build_id->size = MIN_OF(size, MAX_BUILD_ID_BYTES);
        memcpy(build_id->bytes, id, build_id->size);
        change->build_id = build_id;
    } else {
        uint64_t device = bytes_u64(&file), inode = bytes_u64(&file);
        change->inode = inode ? map_hash(device) ^ inode : 0;
    }
    /* perf inject --jit writes the image's file mode here. Kernel modules come with nothing. */
    return protection & PROT_EXEC || S_ISREG(protection) || change->kernel;
}

static bool add_mapping(struct perf_data *perf, struct perf_record record,
                        const struct perf_origin *origin)
{
    struct bytes *body = &record.body;
    struct perf_change change = {.kind = CHANGE_MAP};
    change.thread.pid = (int32_t)bytes_u32(body);
    change.thread.tid = (int32_t)bytes_u32(body);
    change.kernel = change.thread.pid < 0 ||
                    (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    change.address = bytes_u64(body);
    change.size = bytes_u64(body);
    change.size = MIN_OF(change.size, UINT64_MAX - change.address);
    change.offset = bytes_u64(body);
    bool executable = record.type == PERF_RECORD_MMAP2
                          ? take_mmap2_fields(perf, record.misc, body, &change)
                          : !(record.misc & PERF_RECORD_MISC_MMAP_DATA);
    change.name = bytes_text(body);
    return executable ? add_change(perf, change, origin, body) : !body->overrun;
}

static bool add_name(struct perf_data *perf, struct perf_record record,
                     const struct perf_origin *origin)
{
    struct perf_change change = {.kind = CHANGE_NAME, .thread = take_thread(&record.body)};
    change.name = bytes_text(&record.body);
    change.new_space = record.misc & PERF_RECORD_MISC_COMM_EXEC;
    return add_change(perf, change, origin, &record.body);
}

static bool add_fork(struct perf_data *perf, struct perf_record record,
                     const struct perf_origin *origin)
{
    struct perf_change change = {.kind = CHANGE_FORK};
    change.thread.pid = (int32_t)bytes_u32(&record.body);
    change.parent.pid = (int32_t)bytes_u32(&record.body);
    change.thread.tid = (int32_t)bytes_u32(&record.body);
    change.parent.tid = (int32_t)bytes_u32(&record.body);
    /* For a process that was there before the recording, perf makes up a fork and flags it. */
    change.new_space =
        change.thread.pid != change.parent.pid && !(record.misc & PERF_RECORD_MISC_FORK_EXEC);
    return add_change(perf, change, origin, &record.body);
}

static bool add_poke(struct perf_data *perf, struct bytes body, const struct perf_origin *origin)
{
    struct perf_change change = {.kind = CHANGE_POKE, .kernel = true, .address = bytes_u64(&body)};
    uint16_t old_size = bytes_u16(&body);
    change.size = bytes_u16(&body);
    bytes_take(&body, old_size);
    const uint8_t *code = bytes_take(&body, change.size);
    if (!code || !change.size || change.address + change.size < change.address)
        return !body.overrun;
    change.code = arena_copy(&perf->arena, code, (size_t)change.size);
    return add_change(perf, change, origin, &body);
}

static bool add_kernel_symbol(struct perf_data *perf, struct bytes body,
                              const struct perf_origin *origin)
{
    struct perf_change change = {.kind = CHANGE_KERNEL_SYMBOL, .kernel = true};
    change.address = bytes_u64(&body);
    change.size = bytes_u32(&body);
    bytes_u16(&body); /* BPF, or out of line */
    bool removed = bytes_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    change.name = bytes_text(&body);
    return removed ? !body.overrun : add_change(perf, change, origin, &body);
}

static struct perf_switch *add_switch(struct perf_data *perf, const struct perf_origin *origin,
                                      struct thread_ref previous, struct thread_ref next)
{
    struct perf_switches *list = map_get(&perf->switches, (uint32_t)origin->cpu);
    if (!list) {
        list = alloc_zeroed(1, sizeof *list);
        map_put(&perf->switches, (uint32_t)origin->cpu, list);
    }
    vec_push(list, (struct perf_switch){origin->ns, list->count, previous, next, false});
    return vec_last(list);
}

static void add_context_switch(struct perf_data *perf, uint16_t misc,
                               const struct perf_origin *origin, struct thread_ref other)
{
    if (misc & PERF_RECORD_MISC_SWITCH_OUT)
        add_switch(perf, origin, origin->thread, other);
    else
        add_switch(perf, origin, other, origin->thread);
}

static void skip_counter_values(struct bytes *body, uint64_t format)
{
    const uint64_t with_lost = 1 << 4;
    size_t times =
        size_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t counters = format & PERF_FORMAT_GROUP ? (uint32_t)bytes_u64(body) : 1;
    bytes_take(body, times + counters * (8 + size_of_fields(format, PERF_FORMAT_ID | with_lost)));
}

static const struct perf_event *event_of_sample(const struct perf_data *perf, struct bytes body)
{
    uint64_t type = perf->events.data[0]->sample_type;
    if (!(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return perf->events.data[0];
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    return event_at(perf, body, type & PERF_SAMPLE_IDENTIFIER ? 0 : size_of_fields(type, before));
}

/* Samples matter only as the sched_switch tracepoint, which stands in for switch records. */
static bool add_sample(struct perf_data *perf, struct bytes body)
{
    if (perf->trace_kind != PERF_INTEL_PT || perf->info.count <= PT_SWITCH_SOURCE ||
        perf->info.data[PT_SWITCH_SOURCE] != SOURCE_SCHED_SWITCH || !perf->events.count)
        return true;
    const struct perf_event *event = event_of_sample(perf, body);
    uint64_t type = event->sample_type;
    if (event->type != PERF_TYPE_TRACEPOINT || !(type & PERF_SAMPLE_RAW) ||
        (perf->sched_switch.known && event->config != perf->sched_switch.id))
        return true;
    struct perf_origin origin = {0, -1, nobody};
    bytes_take(&body, size_of_fields(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
    if (type & PERF_SAMPLE_TID)
        origin.thread = take_thread(&body);
    if (type & PERF_SAMPLE_TIME)
        origin.ns = bytes_u64(&body);
    bytes_take(&body,
               size_of_fields(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    if (type & PERF_SAMPLE_CPU)
        origin.cpu = take_cpu(&body);
    bytes_take(&body, size_of_fields(type, PERF_SAMPLE_PERIOD));
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(&body, event->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        bytes_take(&body, 8 * (uint64_t)(uint32_t)bytes_u64(&body));
    struct bytes raw = bytes_slice(&body, bytes_u32(&body));
    bytes_take(&raw, perf->sched_switch.known ? perf->sched_switch.next_pid_offset
                                              : USUAL_NEXT_PID_OFFSET);
    int32_t tid = (int32_t)bytes_u32(&raw);
    perf->system_wide = true;
    if (!raw.overrun)
        add_switch(perf, &origin, origin.thread, (struct thread_ref){-1, MAX_OF(tid, -1)});
    return !body.overrun;
}

static bool add_aux(struct perf_data *perf, struct bytes body, const struct perf_origin *origin)
{
    struct perf_aux aux = {.origin = *origin, .offset = bytes_u64(&body)};
    aux.size = bytes_u64(&body);
    aux.flags = bytes_u64(&body);
    if (!body.overrun)
        vec_push(&perf->aux, aux);
    return !body.overrun;
}

static bool add_kernel_record(struct perf_data *perf, struct perf_record record)
{
    struct bytes *body = &record.body;
    struct perf_origin origin = take_trailer(perf, body);
    switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return add_mapping(perf, record, &origin);
    case PERF_RECORD_COMM:
        return add_name(perf, record, &origin);
    case PERF_RECORD_FORK:
        return add_fork(perf, record, &origin);
    case PERF_RECORD_TEXT_POKE:
        return add_poke(perf, *body, &origin);
    case PERF_RECORD_KSYMBOL:
        return add_kernel_symbol(perf, *body, &origin);
    case PERF_RECORD_AUX:
        return add_aux(perf, *body, &origin);
    case RECORD_AUX_OUTPUT_HW_ID:
        vec_push(&perf->hardware_ids, (struct perf_hardware_id){origin.cpu, bytes_u64(body)});
        break;
    case PERF_RECORD_ITRACE_START:
        add_switch(perf, &origin, nobody, take_thread(body));
        break;
    case PERF_RECORD_SWITCH:
        add_context_switch(perf, record.misc, &origin, nobody);
        break;
    case PERF_RECORD_EXIT:
        add_switch(perf, &origin, origin.thread, nobody)->is_exit = true;
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        perf->system_wide = true;
        add_context_switch(perf, record.misc, &origin, take_thread(body));
        break;
    case PERF_RECORD_LOST:
        vec_push(&perf->losses, origin);
        break;
    default:
        return true;
    }
    return !body->overrun;
}

static bool add_attr(struct perf_data *perf, struct bytes body)
{
    struct bytes start = body;
    struct bytes attr = bytes_slice(&body, bytes_u64(&start) >> 32);
    return perf_add_event(perf, attr, body);
}

static bool add_trace_info(struct perf_data *perf, struct bytes body)
{
    perf->trace_kind = (uint32_t)bytes_u64(&body);
    perf->info.count = 0;
    while (bytes_left(&body) >= sizeof(uint64_t))
        vec_push(&perf->info, bytes_u64(&body));
    return !body.overrun;
}

static bool add_time_conversion(struct perf_data *perf, struct bytes body)
{
    uint64_t shift = bytes_u64(&body);
    uint64_t mult = bytes_u64(&body);
    perf->clock = clock_from(shift, mult, bytes_u64(&body));
    return !body.overrun;
}

bool perf_add_record(struct perf_data *perf, struct perf_record record)
{
    switch (record.type) {
    case PERF_RECORD_SAMPLE:
        return add_sample(perf, record.body);
    case RECORD_ATTR:
        return add_attr(perf, record.body);
    case RECORD_BUILD_ID:
        return perf_add_build_id(perf, record);
    case RECORD_AUXTRACE_INFO:
        return add_trace_info(perf, record.body);
    case RECORD_TIME_CONV:
        return add_time_conversion(perf, record.body);
    case RECORD_FEATURE: {
        uint64_t feature = bytes_u64(&record.body);
        perf_add_feature(perf, feature, record.body);
        return true;
    }
    default:
        return record.type >= RECORD_ATTR || perf_is_guest(record) ||
               add_kernel_record(perf, record);
    }
}
