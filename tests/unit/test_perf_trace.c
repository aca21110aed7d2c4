/* perf.data's containers, and the trace bytes that come out of them. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "indexer/input/input.h"
#include "tests/unit/perf_builder.h"

enum { TRUNCATED = 1, PARTIAL = 4, SYNC_PERIOD = 1000 };

static const struct stamp cpu0 = {50, 0, 7, 7}, cpu1 = {60, 1, 7, 7};

/* The texts are what the buffer's stretches hold; the list ends with NULL. */
static void assert_stretches(const struct trace_buffer *buffer, const char *const *texts)
{
    size_t count = 0;
    for (; texts[count]; count++) {
        assert_true(count < buffer->stretches.count);
        char *bytes = (char *)stretch_bytes(buffer, count);
        assert_string_equal(bytes, texts[count]);
        assert_in_range(buffer->stretches.data[count].size - strlen(bytes), 0, 7);
        free(bytes);
    }
    assert_int_equal(buffer->stretches.count, count);
}

#define STRETCHES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_text(struct stamp at, uint64_t offset, const char *text)
{
    put_trace(at, offset, text, strlen(text));
}

static void put_sample_recording(bool compressed)
{
    put_build_id("/bin/a", 0xab);
    put_text(cpu1, 0, "one,");
    size_t start = built.records.count;
    put_record(PERF_RECORD_COMM, 0, WORDS(pair(7, 7)), "worker", &cpu0);
    put_mmap(cpu0, 0x1000, 0x1000, PROT_EXEC, "/bin/a");
    put_record(PERF_RECORD_SWITCH, 0, NULL, 0, NULL, &cpu1);
    put_record(200, 0, WORDS(1, 2, 3), NULL, NULL);
    if (compressed)
        compress_records(start, 50, false);
    put_text(cpu0, 0, "other CPU");
    put_text(cpu1, 4, "two,four");
    put_text(cpu1, 12, "end");
}

static void assert_sample_recording(const struct recording *recording)
{
    assert_int_equal(recording->warnings.count, 0);
    assert_int_equal(recording->buffers.count, 2);
    const struct trace_buffer *buffer = &recording->buffers.data[1];
    assert_string_equal(buffer->name, "cpu1");
    assert_stretches(buffer - 1, STRETCHES("other CPU"));
    assert_stretches(buffer, STRETCHES("one,two,fourend"));
    assert_null(buffer->stretches.data[0].loss);
    assert_int_equal(buffer->stretches.data[0].reference_tsc, 60);
    assert_int_equal(buffer->owner.tid, 7);
    const struct pt_settings *pt = &buffer->pt;
    const unsigned found[] = {pt->family,          pt->model,         pt->stepping,
                              pt->mtc_period,      pt->nominal_ratio, pt->ctc_numerator,
                              pt->ctc_denominator, pt->no_branches,   pt->kernel};
    assert_memory_equal(found, ((unsigned[]){6, 143, 8, 3, 24, 200, 2, 0, 0}), sizeof found);
    assert_string_equal(recording_thread(recording, (struct thread_ref){-1, 7})->name, "worker");
    assert_string_equal(path_at(7, 50, 0x1fff), "/bin/a");
    assert_int_equal(modules_get(recording->modules, 1)->build_id.size, 16);
    assert_int_equal(modules_get(recording->modules, 1)->build_id.bytes[0], 0xab);
}

static void every_form_gives_the_same_recording(void **state)
{
    (void)state;
    for (int compressed = 0; compressed < 2; compressed++) {
        built.records.count = 0;
        put_sample_recording(compressed);
        assert_sample_recording(open_built(FORM_FILE));
        assert_sample_recording(open_built(FORM_PIPE));
    }
}

static void compressed_records_may_unpack_to_much_more(void **state)
{
    (void)state;
    for (uint64_t i = 1; i <= 20000; i++)
        put_record(PERF_RECORD_SWITCH, i % 2 ? 0 : PERF_RECORD_MISC_SWITCH_OUT, NULL, 0, NULL,
                   &(struct stamp){i, 0, 7, 7});
    compress_records(0, 400000, true);
    put_text(cpu0, 0, "trace");
    assert_int_equal(open_built(FORM_FILE)->buffers.data[0].switches.count, 20000);
}

static void a_read_may_span_records(void **state)
{
    (void)state;
    put_sample_recording(false);
    const struct trace_buffer *buffer = &open_built(FORM_FILE)->buffers.data[1];
    for (size_t start = 0; start < 15; start++) {
        for (size_t size = 0; start + size <= 15; size++) {
            uint8_t part[15];
            assert_true(
                stretch_read(buffer, buffer->stretches.data, start, part, size, &built.error));
            assert_memory_equal(part, &"one,two,fourend"[start], size);
        }
    }
}

/* Whatever is left of cpu1's trace must be a start of it, and end in a gap if it is not whole. */
static size_t check_cut_recording(const struct recording *recording, bool can_tell)
{
    const struct trace_buffer *buffer = vec_last(&recording->buffers);
    char *bytes = (char *)stretch_bytes(buffer, 0);
    size_t size = strlen(bytes);
    assert_memory_equal(bytes, "one,two,fourend", size);
    free(bytes);
    if (can_tell)
        assert_holds(recording->warnings.count ? recording->warnings.data[0] : "", "cut short");
    if (size < 15 && recording->warnings.count)
        vec_each (each, &recording->buffers)
            assert_int_equal(vec_last(&each->stretches)->loss_kind, EVENT_TRUNCATED);
    return size;
}

static void a_file_cut_at_any_byte_gives_what_is_readable(void **state)
{
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        bool pipe = variant & 1;
        built.records.count = built.build_ids.count = 0;
        put_sample_recording(variant & 2);
        lay_out(pipe ? FORM_PIPE : FORM_FILE);
        const uint8_t *first = memmem(built.file.data, built.file.count, "one,", 4);
        size_t readable = 0, unnoticed = 0;
        for (size_t size = 1; size < built.file.count; size++) {
            const struct recording *recording = try_prefix(size);
            assert_int_equal(recording != NULL, built.file.data + size > first);
            if (!recording) {
                assert_holds(built.error.message, pipe ? "perf.data: " : "cut short");
                continue;
            }
            size_t now = check_cut_recording(recording, !pipe);
            assert_true(now >= readable);
            readable = now;
            unnoticed += !recording->warnings.count;
        }
        assert_int_equal(readable, 15);
        /* A pipe has no end mark, so a cut between two of its records cannot be seen. */
        assert_in_range(unnoticed, 0, pipe ? 7 : 0);
    }
}

static void a_killed_recorder_leaves_a_usable_file(void **state)
{
    (void)state;
    put_sample_recording(false);
    buffer_append(&built.records, (uint8_t[64]){0}, 64);
    const struct recording *recording = open_built(FORM_KILLED);
    assert_holds(recording->warnings.data[0], "killed");
    assert_stretches(&recording->buffers.data[1], STRETCHES("one,two,fourend"));
    assert_int_equal(recording->buffers.data[1].stretches.data[0].loss_kind, EVENT_TRUNCATED);
}

static void a_damaged_record_ends_the_reading(void **state)
{
    (void)state;
    put_text(cpu0, 0, "before");
    put_record(PERF_RECORD_MMAP2, 0, WORDS(1), NULL, &cpu0);
    put_text(cpu0, 6, "after");
    const struct recording *recording = open_built(FORM_FILE);
    assert_holds(recording->warnings.data[0], "too short for its type at byte");
    assert_stretches(recording->buffers.data, STRETCHES("before"));
    assert_int_equal(recording->buffers.data[0].stretches.data[0].loss_kind, EVENT_TRUNCATED);
}

static void each_loss_ends_a_stretch(void **state)
{
    (void)state;
    put_aux(cpu0, 0, 3, TRUNCATED);
    put_aux(cpu0, 3, 0, TRUNCATED);
    put_aux(cpu1, 0, 5, TRUNCATED);
    put_text(cpu0, 0, "aaabb");
    put_text(cpu0, 5, "bccc");
    put_aux(cpu0, 3, 3, PARTIAL);
    put_text(cpu0, 116, "ddd");
    put_aux(cpu0, 116, 103, 0);
    put_text(cpu1, 0, "whole");
    const struct trace_buffer *buffer = open_built(FORM_FILE)->buffers.data;
    assert_stretches(buffer, STRETCHES("aaa", "bbb", "ccc", "ddd"));
    const char *const causes[] = {"buffer was full", "gaps", "never reached", "never reached"};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        assert_int_equal(buffer->stretches.data[i].loss_kind, EVENT_LOST_DATA);
        assert_holds(buffer->stretches.data[i].loss, causes[i]);
    }
    assert_stretches(buffer + 1, STRETCHES("whole"));
    assert_int_equal(buffer[1].stretches.data[0].size, 5);
    assert_holds(buffer[1].stretches.data[0].loss, "buffer was full");
}

static void a_cpu_whose_trace_never_arrived_has_a_gap(void **state)
{
    (void)state;
    put_text(cpu0, 0, "trace");
    put_aux(cpu1, 0, 500, 0);
    const struct recording *recording = open_built(FORM_FILE);
    assert_int_equal(recording->buffers.count, 2);
    assert_string_equal(recording->buffers.data[1].name, "cpu1");
    assert_holds(recording->buffers.data[1].stretches.data[0].loss, "500 bytes");
}

static void a_loss_without_a_place_is_still_told(void **state)
{
    (void)state;
    put_text(cpu0, 0, "trace");
    put_aux((struct stamp){50, -1, 7, 7}, 0, 2, TRUNCATED);
    assert_int_equal(open_built(FORM_FILE)->warnings.count, 1);
    assert_holds(built.recording->warnings.data[0], "1 of the kernel's reports of lost trace");
}

static void buffers_can_belong_to_threads(void **state)
{
    (void)state;
    const struct stamp first = {50, -1, 7, 8}, second = {50, -1, 7, 9};
    put_aux(first, 0, 2, 0);
    put_aux(second, 0, 2, TRUNCATED);
    put_record(PERF_RECORD_LOST, 0, WORDS(0, 5), NULL, &first);
    put_text(first, 0, "aa");
    put_text(second, 0, "bbcc");
    const struct trace_buffer *buffer = open_built(FORM_FILE)->buffers.data;
    assert_stretches(buffer, STRETCHES("aa"));
    assert_stretches(buffer + 1, STRETCHES("bb", "cc"));
    assert_memory_equal(&buffer[1].owner, &((struct thread_ref){7, 9}), sizeof buffer->owner);
    assert_int_equal(buffer[0].switches.count, 1);
    assert_int_equal(buffer[1].switches.count, 0);
}

/* Without `varied`, every segment is the same, as in a loop traced without time. */
static void make_stream(uint8_t *stream, size_t size, bool varied)
{
    for (size_t i = 0; i < size; i++) {
        size_t place = i % SYNC_PERIOD;
        stream[i] = place < 16    ? (uint8_t)PT_SYNC_PACKET[place]
                    : place < 990 ? (uint8_t)(4 + (place + i / SYNC_PERIOD * varied) % 250)
                                  : 0;
    }
}

/* Each range of `stream` is one snapshot; offsets are of no help, as after a wrap. */
static const struct trace_buffer *open_snapshots(const uint8_t *stream, const size_t (*ranges)[2],
                                                 size_t count)
{
    built.records.count = 0;
    built.info[BUILT_SNAPSHOT] = 1;
    for (size_t i = 0; i < count; i++)
        put_trace(cpu0, 1 << 20, stream + ranges[i][0], ranges[i][1] - ranges[i][0]);
    return open_built(FORM_FILE)->buffers.data;
}

static void assert_stretch_is(const struct trace_buffer *buffer, size_t index,
                              const uint8_t *expected, size_t size)
{
    assert_in_range(buffer->stretches.data[index].size, size, size + 7);
    uint8_t *bytes = stretch_bytes(buffer, index);
    assert_memory_equal(bytes, expected, size);
    free(bytes);
}

static void overlapping_snapshots_are_joined(void **state)
{
    (void)state;
    static uint8_t stream[40000];
    make_stream(stream, sizeof stream, true);
    /* Ends fall among zeros, inside a PSB and just after one; one snapshot adds nothing, and one
     * reaches back past the first. */
    const size_t ranges[][2] = {{1300, 4995},  {100, 5500},    {3001, 8009},   {3001, 8009},
                                {6500, 12017}, {11900, 15000}, {20500, 23456}, {22800, 30001}};
    const struct trace_buffer *buffer = open_snapshots(stream, ranges, COUNT_OF(ranges));
    assert_int_equal(buffer->stretches.count, 2);
    assert_stretch_is(buffer, 0, stream + 1300, 15000 - 1300);
    assert_holds(buffer->stretches.data[0].loss, "between two snapshots");
    assert_stretch_is(buffer, 1, stream + 20500, 30001 - 20500);
    assert_null(buffer->stretches.data[1].loss);
}

static void snapshots_without_time_take_the_longest_overlap(void **state)
{
    (void)state;
    static uint8_t stream[9000];
    make_stream(stream, sizeof stream, false);
    stream[5500] = stream[2500] = 1;
    const size_t ranges[][2] = {{0, 4400}, {1700, 8800}};
    const struct trace_buffer *buffer = open_snapshots(stream, ranges, 2);
    assert_int_equal(buffer->stretches.count, 1);
    assert_stretch_is(buffer, 0, stream, 8800);
}

static void snapshots_of_a_buffer_that_has_not_wrapped_follow_on(void **state)
{
    (void)state;
    built.info[BUILT_SNAPSHOT] = 1;
    put_text(cpu0, 0, "first,");
    put_text(cpu0, 6, "second");
    assert_stretches(open_built(FORM_FILE)->buffers.data, STRETCHES("first,second"));
}

static void a_file_may_exceed_4_gib(void **state)
{
    (void)state;
    const uint64_t size = 5ULL << 30;
    put_record(71, 0, WORDS(size, 0, 0, 0, 0), NULL, NULL);
    lay_out(FORM_PIPE);
    const char *path = scratch_file("long.data", built.file.data, built.file.count);
    built.records.count = 0;
    put_text(cpu0, size, "the end.");
    int file = open(path, O_WRONLY);
    assert_int_equal(
        pwrite(file, built.records.data, built.records.count, (off_t)(built.file.count + size)),
        built.records.count);
    close(file);
    assert_ok(try_path(path), built.error);
    const struct trace_buffer *buffer = built.recording->buffers.data;
    assert_int_equal(buffer->stretches.data[0].size, size + 8);
    uint8_t end[10];
    assert_true(stretch_read(buffer, buffer->stretches.data, size - 2, end, 10, &built.error));
    assert_memory_equal(end, "\0\0the end.", 10);
}

static void the_event_says_what_is_traced(void **state)
{
    (void)state;
    put_text(cpu0, 0, "trace");
    built.events[PT_EVENT].config &= ~(1ULL << 13);
    built.events[PT_EVENT].exclude_kernel = 0;
    assert_true(open_built(FORM_FILE)->buffers.data[0].pt.no_branches);
    assert_true(built.recording->buffers.data[0].pt.kernel);
    built.events[PT_EVENT].config &= ~1ULL; /* the kernel then turns branches on by itself */
    assert_false(open_built(FORM_FILE)->buffers.data[0].pt.no_branches);
}

static void other_forms_are_refused_by_name(void **state)
{
    (void)state;
    assert_refused("no data arrived");
    put_aux(cpu0, 0, 77, 0);
    assert_refused("announce 77 bytes");
    put_text(cpu0, 0, "trace");
    const char *const kinds[] = {"no instruction trace", NULL, "BTS", NULL, "SPE", "kind 5"};
    for (built.info[0] = 0; built.info[0] < COUNT_OF(kinds); built.info[0]++)
        if (kinds[built.info[0]])
            assert_refused(kinds[built.info[0]]);
    built.info[0] = 1;
    built.events[PT_EVENT].config |= 1ULL << 55;
    assert_refused("notnt");
    built.events[PT_EVENT].type++;
    assert_refused("settings are damaged");
    built.events[TRACKING_EVENT].sample_type |= PERF_SAMPLE_AUX;
    built.events[TRACKING_EVENT].aux_sample_size = 4096;
    assert_refused("AUX sample mode");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PERF_TEST(every_form_gives_the_same_recording),
        PERF_TEST(compressed_records_may_unpack_to_much_more),
        PERF_TEST(a_read_may_span_records),
        PERF_TEST(a_file_cut_at_any_byte_gives_what_is_readable),
        PERF_TEST(a_killed_recorder_leaves_a_usable_file),
        PERF_TEST(a_damaged_record_ends_the_reading),
        PERF_TEST(each_loss_ends_a_stretch),
        PERF_TEST(a_cpu_whose_trace_never_arrived_has_a_gap),
        PERF_TEST(a_loss_without_a_place_is_still_told),
        PERF_TEST(buffers_can_belong_to_threads),
        PERF_TEST(overlapping_snapshots_are_joined),
        PERF_TEST(snapshots_without_time_take_the_longest_overlap),
        PERF_TEST(snapshots_of_a_buffer_that_has_not_wrapped_follow_on),
        PERF_TEST(a_file_may_exceed_4_gib),
        PERF_TEST(the_event_says_what_is_traced),
        PERF_TEST(other_forms_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
