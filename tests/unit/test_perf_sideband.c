/* What perf.data says about threads, switches and code. */
#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "tests/unit/perf_builder.h"

enum { OUT = PERF_RECORD_MISC_SWITCH_OUT, LOST = -2 };

static const uint64_t KERNEL = 0xffffffff81000000;

static const struct recording *open_with_trace(enum perf_form form)
{
    put_trace((struct stamp){1, 0, 0, 0}, 0, "12345678", 8);
    return open_built(form);
}

/* Each item is a time, a pid and a tid; a pid of LOST stands for lost records. */
static void assert_switches(const struct trace_buffer *buffer, const int (*expected)[3],
                            size_t count)
{
    assert_int_equal(buffer->switches.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct thread_switch *found = &buffer->switches.data[i];
        assert_int_equal(found->tsc, expected[i][0]);
        assert_int_equal(found->records_lost ? LOST : found->next.pid, expected[i][1]);
        assert_int_equal(found->next.tid, expected[i][2]);
    }
}

static void put_switch(struct stamp at, uint16_t misc)
{
    put_record(PERF_RECORD_SWITCH, misc, NULL, 0, NULL, &at);
}

static void put_name(struct stamp at, uint16_t misc, const char *name)
{
    put_record(PERF_RECORD_COMM, misc, WORDS(pair(at.pid, at.tid)), name, &at);
}

static void put_fork(struct stamp child, int32_t parent, uint16_t misc)
{
    put_record(PERF_RECORD_FORK, misc,
               WORDS(pair(child.pid, parent), pair(child.tid, parent), child.ns), NULL, &child);
}

static void switches_of_the_traced_threads(void **state)
{
    (void)state;
    put_switch((struct stamp){40, 0, 7, 8}, 0);
    put_record(PERF_RECORD_ITRACE_START, 0, WORDS(pair(7, 7)), NULL, &(struct stamp){10, 0, 7, 7});
    put_switch((struct stamp){11, 0, 7, 7}, 0);
    put_switch((struct stamp){15, 1, 7, 9}, 0);
    put_switch((struct stamp){20, 0, 7, 7}, OUT);
    put_record(PERF_RECORD_LOST, 0, WORDS(0, 3), NULL, &(struct stamp){30, 0, 7, 8});
    put_record(PERF_RECORD_LOST, 0, WORDS(0, 3), NULL, &(struct stamp){31, 1, 7, 9});
    put_switch((struct stamp){50, 0, -1, -1}, OUT);
    const struct trace_buffer *buffer = open_with_trace(FORM_FILE)->buffers.data;
    const int expected[][3] = {{10, 7, 7}, {20, -1, -1}, {30, LOST, -1}, {40, 7, 8}, {50, -1, -1}};
    assert_switches(buffer, expected, COUNT_OF(expected));
    assert_int_equal(buffer->owner.tid, 7);
}

static void switches_stay_in_order_whatever_their_times(void **state)
{
    (void)state;
    put_switch((struct stamp){10, 0, 7, 7}, 0);
    put_switch((struct stamp){UINT64_MAX - 5, 0, 7, 8}, 0);
    assert_switches(open_with_trace(FORM_FILE)->buffers.data,
                    (const int[][3]){{10, 7, 7}, {10, 7, 8}}, 2);
}

static void switches_of_a_whole_cpu(void **state)
{
    (void)state;
    const uint32_t type = PERF_RECORD_SWITCH_CPU_WIDE;
    put_record(type, OUT, WORDS(pair(7, 8)), NULL, &(struct stamp){10, 0, 5, 6});
    put_record(type, 0, WORDS(pair(5, 6)), NULL, &(struct stamp){11, 0, 7, 8});
    put_record(type, 0, WORDS(pair(-1, -1)), NULL, &(struct stamp){20, 0, 0, 0});
    const struct trace_buffer *buffer = open_with_trace(FORM_FILE)->buffers.data;
    assert_switches(buffer, (const int[][3]){{10, 7, 8}, {20, 0, 0}}, 2);
    assert_int_equal(buffer->owner.tid, 6);
}

static void switches_from_the_tracepoint(void **state)
{
    (void)state;
    built.info[BUILT_SWITCH_SOURCE] = 1;
    put_name((struct stamp){0, 0, 7, 8}, 0, "next");
    uint64_t sample[14] = {100 + TRACEPOINT_EVENT, pair(5, 6), 10, 0, 1, 68};
    sample[5 + (4 + NEXT_PID_OFFSET) / 8] = 8;
    put_record(PERF_RECORD_SAMPLE, 0, sample, COUNT_OF(sample), NULL, NULL);
    sample[0] = 100 + TRACKING_EVENT; /* some other event's sample */
    put_record(PERF_RECORD_SAMPLE, 0, sample, 5, NULL, NULL);
    open_with_trace(FORM_FILE);
    assert_switches(built.recording->buffers.data, (const int[][3]){{10, 7, 8}}, 1);
    const struct trace_buffer *buffer = open_built(FORM_PIPE)->buffers.data;
    assert_switches(buffer, (const int[][3]){{10, 7, 8}}, 1);
    assert_int_equal(buffer->owner.tid, 6);
}

static void without_time_only_a_lone_thread_owns_a_cpu(void **state)
{
    (void)state;
    built.events[PT_EVENT].config &= ~(1ULL << 10);
    put_switch((struct stamp){10, 0, 7, 7}, 0);
    assert_int_equal(open_with_trace(FORM_FILE)->buffers.data[0].owner.tid, 7);
    assert_int_equal(built.recording->warnings.count, 0);
    put_switch((struct stamp){20, 0, 7, 8}, 0);
    const struct trace_buffer *buffer = open_built(FORM_FILE)->buffers.data;
    assert_int_equal(buffer->owner.tid, -1);
    assert_int_equal(buffer->space, 7);
    assert_int_equal(buffer->switches.count, 0);
    assert_holds(built.recording->warnings.data[0], "cannot be told apart");
}

static const char *name_of(int32_t pid, int32_t tid)
{
    const struct recording_thread *thread =
        recording_thread(built.recording, (struct thread_ref){pid, tid});
    return thread && thread->name ? thread->name : "";
}

static void processes_fork_exec_and_rename(void **state)
{
    (void)state;
    put_mmap((struct stamp){41, 1, 9, 9}, 0x1000, 0x100, PROT_EXEC, "/bin/child");
    put_name((struct stamp){40, 1, 9, 9}, PERF_RECORD_MISC_COMM_EXEC, "child");
    put_name((struct stamp){0, 0, 7, 7}, 0, "shell");
    put_mmap((struct stamp){0, 0, 7, 7}, 0x1000, 0x1000, PROT_EXEC, "/bin/shell");
    put_fork((struct stamp){0, 0, 6, 6}, 7, PERF_RECORD_MISC_FORK_EXEC);
    put_fork((struct stamp){20, 0, 7, 8}, 7, 0);
    put_fork((struct stamp){30, 0, 9, 9}, 7, 0);
    put_mmap((struct stamp){35, 0, 7, 8}, 0x5000, 0x1000, PROT_EXEC, "/lib/late");
    put_name((struct stamp){50, 0, 7, 7}, 0, "renamed");
    put_fork((struct stamp){60, 0, 9, 8}, 9, 0);
    open_with_trace(FORM_FILE);
    assert_string_equal(path_at(9, 39, 0x1800), "/bin/shell");
    assert_string_equal(path_at(9, 39, 0x5000), "");
    assert_string_equal(path_at(9, 41, 0x1000), "/bin/child");
    assert_string_equal(path_at(9, 41, 0x1800), "");
    assert_string_equal(path_at(7, 99, 0x1800), "/bin/shell");
    assert_string_equal(path_at(6, 99, 0x1800), "");
    assert_string_equal(name_of(7, 7), "renamed");
    assert_string_equal(name_of(7, 8), "shell");
    assert_string_equal(name_of(9, 8), "child");
    assert_null(recording_thread(built.recording, (struct thread_ref){8, 8}));
}

static void only_code_of_the_traced_machine_is_mapped(void **state)
{
    (void)state;
    const struct stamp at = {10, 0, 7, 7};
    put_mmap(at, 0x1000, 0x1000, PROT_EXEC, "/bin/code");
    put_mmap(at, 0x1000, 0x2000, PROT_READ, "/bin/data");
    put_mmap(at, 0x4000, 0x1000, S_IFREG | 0600, "/tmp/jitted-7-1.so");
    put_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_GUEST_USER, WORDS(pair(7, 7), 0x1000, 0x1000, 0),
               "/guest", &at);
    put_record(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, WORDS(pair(7, 7), 0x6000, 0x1000, 0x6000),
               "[vdso]", &at);
    put_mmap((struct stamp){0, 0, -1, 0}, KERNEL, 0x1000, 0, "[kernel.kallsyms]_text");
    const struct mapping *mappings;
    assert_int_equal(spaces_mappings(open_with_trace(FORM_FILE)->spaces, &mappings), 3);
    assert_string_equal(path_at(7, 10, 0x1000), "/bin/code");
    assert_string_equal(path_at(7, 10, 0x4000), "/tmp/jitted-7-1.so");
    assert_int_equal(mappings[2].region.offset, 0);
}

static void a_build_id_in_the_mapping_wins(void **state)
{
    (void)state;
    put_build_id("/bin/a", 0xaa);
    put_record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | 1 << 14,
               WORDS(pair(7, 7), 0x1000, 0x1000, 0, pair(20, 0xbb), 0, 0, PROT_EXEC), "/bin/a",
               &(struct stamp){10, 0, 7, 7});
    const struct module *module = modules_get(open_with_trace(FORM_FILE)->modules, 1);
    assert_int_equal(module->build_id.size, 20);
    assert_int_equal(module->build_id.bytes[0], 0xbb);
}

static void put_poke(uint64_t ns, uint64_t address, char first, char second)
{
    put_record(PERF_RECORD_TEXT_POKE, PERF_RECORD_MISC_KERNEL,
               WORDS(address, pair(2 | 2 << 16, (first | second << 8) << 16)), NULL,
               &(struct stamp){ns, 0, 7, 7});
}

static void put_kernel_symbol(uint64_t ns, uint64_t address, const char *name)
{
    put_record(PERF_RECORD_KSYMBOL, 0, WORDS(address, pair(2, 2)), name,
               &(struct stamp){ns, 0, 7, 7});
}

/* '?' stands for a byte that cannot be read. */
static void assert_kernel_code(uint64_t tsc, uint64_t address, const char *expected)
{
    const struct recording *recording = built.recording;
    struct space_view view = spaces_view(recording->spaces, 7, tsc);
    for (; *expected; expected++, address++) {
        struct region region;
        assert_true(spaces_find(recording->spaces, &view, address, &region));
        struct module *module = modules_get(recording->modules, region.module);
        uint8_t byte = '?';
        module_open(module);
        module_read(module, region.offset + address - region.start, &byte, 1);
        assert_int_equal(byte, *expected);
    }
}

static void write_kcore(void)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        char code[8];
    } kcore = {{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                .e_type = ET_CORE,
                .e_machine = EM_X86_64,
                .e_version = EV_CURRENT,
                .e_phoff = sizeof kcore.header,
                .e_phentsize = sizeof kcore.segment,
                .e_phnum = 1},
               {PT_LOAD, PF_X, sizeof kcore - 8, KERNEL, 0, 8, 8, 1},
               {'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'}};
    mkdir(scratch_path("folder"), 0700);
    mkdir(scratch_path("folder/kcore_dir"), 0700);
    scratch_file("folder/kcore_dir/kcore", &kcore, sizeof kcore);
}

static void kernel_code_is_the_copy_with_its_patches(void **state)
{
    (void)state;
    built.events[PT_EVENT].exclude_kernel = 0;
    put_mmap((struct stamp){0, 0, -1, 0}, KERNEL, 6, 0, "[kernel.kallsyms]_text");
    put_mmap((struct stamp){0, 0, -1, 0}, KERNEL + 6, 2, 0, "/lib/modules/absent.ko");
    put_poke(20, KERNEL + 2, 'X', 'Y');
    put_poke(10, KERNEL + 1, '1', '2');
    put_kernel_symbol(30, KERNEL + 0x100, "ftrace_trampoline");
    put_poke(31, KERNEL + 0x100, 'T', 'R');
    put_kernel_symbol(40, KERNEL + 4, "bpf_prog_1");
    open_with_trace(FORM_FILE);
    assert_kernel_code(5, KERNEL, "????????");
    assert_string_equal(path_at(7, 5, KERNEL + 6), "/lib/modules/absent.ko");
    assert_holds(modules_get(built.recording->modules, 1)->problem, "--kcore");

    write_kcore();
    scratch_file("folder/data", built.file.data, built.file.count);
    assert_ok(try_path(scratch_path("folder")), built.error);
    assert_kernel_code(9, KERNEL, "abcdefgh");
    assert_kernel_code(10, KERNEL, "a12defgh");
    assert_kernel_code(20, KERNEL, "a1XYefgh");
    assert_kernel_code(31, KERNEL + 0x100, "TR");
    assert_kernel_code(40, KERNEL, "a1XY??gh");
    assert_string_equal(path_at(7, 40, KERNEL + 4), "[bpf_prog_1]");
}

static void a_large_recording_keeps_every_record(void **state)
{
    (void)state;
    enum { CPUS = 128, THREADS = 1000, SWITCHES = 1 << 17, MAPPINGS = 10000 };
    for (int32_t i = 0; i < SWITCHES; i++)
        put_switch((struct stamp){1 + (uint64_t)i, i % CPUS, 1, 1 + i % THREADS}, 0);
    for (uint64_t i = 1; i <= MAPPINGS; i++) {
        char *path = text_format("/lib/%d", (int)i);
        put_mmap((struct stamp){i, 0, 1, 1}, i << 12, 1 << 12, PROT_EXEC, path);
        free(path);
    }
    for (int32_t cpu = 0; cpu < CPUS; cpu++)
        put_trace((struct stamp){1, cpu, 1, 1}, 0, "trace", 5);
    const struct recording *recording = open_built(FORM_FILE);
    assert_int_equal(recording->threads.count, THREADS);
    assert_int_equal(recording->buffers.count, CPUS);
    vec_each (buffer, &recording->buffers)
        assert_int_equal(buffer->switches.count, SWITCHES / CPUS);
    assert_string_equal(path_at(1, UNKNOWN, 9999 << 12), "/lib/9999");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PERF_TEST(switches_of_the_traced_threads),
        PERF_TEST(switches_stay_in_order_whatever_their_times),
        PERF_TEST(switches_of_a_whole_cpu),
        PERF_TEST(switches_from_the_tracepoint),
        PERF_TEST(without_time_only_a_lone_thread_owns_a_cpu),
        PERF_TEST(processes_fork_exec_and_rename),
        PERF_TEST(only_code_of_the_traced_machine_is_mapped),
        PERF_TEST(a_build_id_in_the_mapping_wins),
        PERF_TEST(kernel_code_is_the_copy_with_its_patches),
        PERF_TEST(a_large_recording_keeps_every_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
