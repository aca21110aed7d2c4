#include "tests/unit/perf_builder.h"

#include <stdio.h>
#include <zstd.h>

enum { PT_TYPE = 8, FIRST_ID = 100, TSC_BIT = 1 << 10 };

struct perf_builder built;

int perf_begin(void **state)
{
    (void)state;
    const uint64_t fields =
        PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const struct perf_event_attr common = {
        .size = sizeof common, .sample_type = fields, .exclude_kernel = 1, .sample_id_all = 1};
    built = (struct perf_builder){
        .events = {common, common, common},
        .info = {1, PT_TYPE, 0, 1, 0, 1, TSC_BIT, 1 << 11, 2, 0, 1, 1 << 9, 15 << 14, 200, 2, 2,
                 24},
    };
    built.events[PT_EVENT].type = PT_TYPE;
    built.events[PT_EVENT].config = 1 | TSC_BIT | 1 << 13 | 3 << 14;
    built.events[TRACKING_EVENT].type = PERF_TYPE_SOFTWARE;
    built.events[TRACKING_EVENT].sample_type |= PERF_SAMPLE_STREAM_ID;
    built.events[TRACEPOINT_EVENT].type = PERF_TYPE_TRACEPOINT;
    built.events[TRACEPOINT_EVENT].config = SCHED_SWITCH_ID;
    built.events[TRACEPOINT_EVENT].sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
    return 0;
}

int perf_end(void **state)
{
    (void)state;
    recording_close(built.recording);
    vec_free(&built.records);
    vec_free(&built.build_ids);
    vec_free(&built.file);
    return 0;
}

uint64_t pair(int32_t first, int32_t second)
{
    return (uint64_t)(uint32_t)second << 32 | (uint32_t)first;
}

static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
    buffer_append(out, words, count * sizeof *words);
}

static void put_padded(struct buffer *out, const void *data, size_t size)
{
    buffer_append(out, data, size);
    buffer_append(out, (uint8_t[8]){0}, -size % 8);
}

static size_t begin_record(struct buffer *out, uint32_t type, uint16_t misc)
{
    put_words(out, WORDS(pair((int32_t)type, misc)));
    return out->count - 8;
}

static void end_record(struct buffer *out, size_t start)
{
    memcpy(out->data + start + 6, &(uint16_t){(uint16_t)(out->count - start)}, 2);
}

void put_record(uint32_t type, uint16_t misc, const uint64_t *words, size_t count, const char *text,
                const struct stamp *stamp)
{
    struct buffer *out = &built.records;
    size_t start = begin_record(out, type, misc);
    put_words(out, words, count);
    if (text)
        put_padded(out, text, strlen(text) + 1);
    if (stamp) {
        /* A record that perf makes up has ID 0 and the first event's layout. */
        bool tracking = stamp->ns && type != PERF_RECORD_AUX && type != PERF_RECORD_ITRACE_START;
        put_words(out, WORDS(pair(stamp->pid, stamp->tid), stamp->ns));
        put_words(out, &(uint64_t){999}, tracking);
        put_words(out, WORDS(pair(stamp->cpu, 0), stamp->ns ? FIRST_ID + (uint64_t)tracking : 0));
    }
    end_record(out, start);
}

void put_mmap(struct stamp at, uint64_t start, uint64_t size, uint32_t protection, const char *path)
{
    put_record(PERF_RECORD_MMAP2, at.pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
               WORDS(pair(at.pid, at.tid), start, size, 0, 0, 0, 0, protection), path, &at);
}

void put_aux(struct stamp at, uint64_t offset, uint64_t size, uint64_t flags)
{
    put_record(PERF_RECORD_AUX, 0, WORDS(offset, size, flags), NULL, &at);
}

void put_trace(struct stamp at, uint64_t offset, const void *trace, size_t size)
{
    put_record(71, 0,
               WORDS(size + -size % 8, offset, at.ns, pair(at.cpu < 0 ? at.tid : at.cpu, at.tid),
                     pair(at.cpu, 0)),
               NULL, NULL);
    put_padded(&built.records, trace, size);
}

void put_build_id(const char *path, uint8_t first_byte)
{
    struct buffer *out = &built.build_ids;
    size_t start = begin_record(out, 67, PERF_RECORD_MISC_USER | 1 << 15);
    const uint8_t fields[28] = {0xff, 0xff, 0xff, 0xff, first_byte, [24] = 16};
    buffer_append(out, fields, sizeof fields);
    put_padded(out, path, strlen(path) + 1);
    end_record(out, start);
}

void compress_records(size_t start, size_t piece, bool padded_form)
{
    struct buffer plain = {0}, *out = &built.records;
    buffer_append(&plain, out->data + start, out->count - start);
    out->count = start;
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    for (size_t at = 0; at < plain.count; at += piece) {
        uint8_t packed[1 << 15];
        ZSTD_inBuffer in = {plain.data + at, MIN_OF(piece, plain.count - at), 0};
        ZSTD_outBuffer result = {packed, sizeof packed, 0};
        assert_int_equal(ZSTD_compressStream2(zstd, &result, &in, ZSTD_e_flush), 0);
        size_t record = begin_record(out, padded_form ? 83 : 81, 0);
        put_words(out, &(uint64_t){result.pos}, padded_form);
        (padded_form ? put_padded : buffer_append)(out, packed, result.pos);
        end_record(out, record);
    }
    ZSTD_freeCCtx(zstd);
    vec_free(&plain);
}

static const char formats[] = "name: sched_switch\nID: 301\nformat:\n"
                              "\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;\n"
                              "\tfield:pid_t next_pid;\toffset:60;\tsize:4;\tsigned:1;\n";
static const char cpuid[32] = "\x1c\0\0\0GenuineIntel,6,143,8";

static void put_data(struct buffer *out)
{
    size_t start = begin_record(out, 70, 0);
    put_words(out, built.info, COUNT_OF(built.info));
    end_record(out, start);
    buffer_append(out, built.records.data, built.records.count);
}

static void lay_out_pipe(struct buffer *out)
{
    put_words(out, WORDS(16));
    size_t start = begin_record(out, 80, 0);
    put_words(out, WORDS(9));
    buffer_append(out, cpuid, sizeof cpuid);
    end_record(out, start);
    for (size_t i = 0; i < BUILT_EVENTS; i++) {
        start = begin_record(out, 64, 0);
        buffer_append(out, &built.events[i], sizeof built.events[i]);
        put_words(out, WORDS(FIRST_ID + i));
        end_record(out, start);
    }
    start = begin_record(out, 66, 0);
    put_words(out, WORDS(sizeof formats + -sizeof formats % 8));
    end_record(out, start);
    put_padded(out, formats, sizeof formats);
    buffer_append(out, built.build_ids.data, built.build_ids.count);
    put_data(out);
}

static void lay_out_file(struct buffer *out, bool finished)
{
    const uint64_t ids = 104, table = ids + 8 * BUILT_EVENTS, stride = sizeof built.events[0] + 16;
    const uint64_t data = table + BUILT_EVENTS * stride;
    const uint64_t size = 8 + sizeof built.info + built.records.count;
    put_words(out, WORDS(104, stride, table, data - table, data, finished ? size : 0, 0, 0,
                         1 << 1 | 1 << 2 | 1 << 9, 0, 0, 0, FIRST_ID, FIRST_ID + 1, FIRST_ID + 2));
    for (size_t i = 0; i < BUILT_EVENTS; i++) {
        buffer_append(out, &built.events[i], sizeof built.events[i]);
        put_words(out, WORDS(ids + 8 * i, 8));
    }
    put_data(out);
    if (!finished)
        return;
    const uint64_t first = data + size + 48, second = first + sizeof formats;
    put_words(out, WORDS(first, sizeof formats, second, built.build_ids.count,
                         second + built.build_ids.count, sizeof cpuid));
    buffer_append(out, formats, sizeof formats);
    buffer_append(out, built.build_ids.data, built.build_ids.count);
    buffer_append(out, cpuid, sizeof cpuid);
}

void lay_out(enum perf_form form)
{
    built.file.count = 0;
    buffer_append(&built.file, "PERFILE2", 8);
    if (form == FORM_PIPE)
        lay_out_pipe(&built.file);
    else
        lay_out_file(&built.file, form == FORM_FILE);

    const char *seeds = getenv("TRACEDB_FUZZ_SEEDS");
    if (!seeds || built.file.count > 1 << 16)
        return;
    char *path = text_format("%s/built-XXXXXX", seeds);
    FILE *seed = fdopen(mkstemp(path), "wb");
    assert_non_null(seed);
    assert_int_equal(fwrite(built.file.data, built.file.count, 1, seed), 1);
    assert_int_equal(fclose(seed), 0);
    free(path);
}

struct recording *try_path(const char *path)
{
    recording_close(built.recording);
    built.options.input = path;
    built.options.output = path;
    return built.recording = recording_open(&built.options, &built.error);
}

struct recording *try_prefix(size_t size)
{
    return try_path(scratch_file("perf.data", built.file.data, size));
}

struct recording *open_built(enum perf_form form)
{
    lay_out(form);
    assert_ok(try_prefix(built.file.count), built.error);
    return built.recording;
}

void assert_holds(const char *text, const char *words)
{
    if (!text || !strstr(text, words))
        fail_test("\"%s\" lacks \"%s\"", text ? text : "", words);
}

void assert_refused(const char *words)
{
    lay_out(FORM_FILE);
    assert_null(try_prefix(built.file.count));
    assert_holds(built.error.message, "perf.data: ");
    assert_holds(built.error.message, words);
}

uint8_t *stretch_bytes(const struct trace_buffer *buffer, size_t index)
{
    const struct stretch *stretch = &buffer->stretches.data[index];
    uint8_t *bytes = alloc_zeroed(stretch->size + 1, 1);
    assert_ok(stretch_read(buffer, stretch, 0, bytes, stretch->size, &built.error), built.error);
    return bytes;
}

const char *path_at(int32_t space, uint64_t tsc, uint64_t address)
{
    const struct recording *recording = built.recording;
    struct space_view view = spaces_view(recording->spaces, space, tsc);
    struct region region;
    return spaces_find(recording->spaces, &view, address, &region)
               ? modules_get(recording->modules, region.module)->path
               : "";
}
