#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "indexer/image/module.h"
#include "tests/unit/support.h"

enum { LINKED_AT = 0x400000, CODE_BYTES = 32 };

struct tiny_elf {
    Elf64_Ehdr header;
    Elf64_Phdr program[2];
    Elf64_Nhdr note;
    char owner[4];
    uint8_t id[8];
    uint8_t code[CODE_BYTES];
};

static const uint64_t CODE = offsetof(struct tiny_elf, code);
static const struct build_id ID = {8, {0xab, 2, 3, 4, 5, 6, 7, 8}};
static const struct build_id PADDED_ID = {20, {0xab, 2, 3, 4, 5, 6, 7, 8}};
static const struct build_id OTHER_ID = {8, {0xcd, 2, 3, 4, 5, 6, 7, 8}};

static struct search_paths search;
static struct modules *modules;

static int set_up(void **state)
{
    (void)state;
    search = (struct search_paths){0};
    modules = modules_create(&search);
    return setenv("HOME", scratch_path("home"), 1);
}

static int tear_down(void **state)
{
    (void)state;
    modules_destroy(modules);
    return 0;
}

/* Its code is `mark`, repeated. Makes the folders of `name` too. */
static const char *write_elf(const char *name, const struct build_id *id, uint8_t mark)
{
    struct tiny_elf elf = {
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = id ? ET_EXEC : ET_CORE,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(struct tiny_elf, program),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = id ? 2 : 1},
        .program = {{PT_LOAD, PF_R | PF_X, CODE, LINKED_AT, 0, CODE_BYTES, CODE_BYTES, 1},
                    {PT_NOTE, PF_R, offsetof(struct tiny_elf, note), 0, 0,
                     CODE - offsetof(struct tiny_elf, note), 0, 4}},
        .note = {4, sizeof elf.id, NT_GNU_BUILD_ID},
        .owner = "GNU",
    };
    if (id)
        memcpy(elf.id, id->bytes, sizeof elf.id);
    memset(elf.code, mark, sizeof elf.code);
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        char *folder = text_format("%.*s", (int)(slash - name), name);
        mkdir(scratch_path(folder), 0700);
        free(folder);
    }
    return scratch_file(name, &elf, sizeof elf);
}

/* Which of the files that write_elf() made a module has; 0 for none. */
static uint8_t mark_of(const char *path, const struct build_id *id, enum module_status status)
{
    struct module *module = modules_add(modules, path, id);
    bool opened = module_open(module);
    uint8_t mark = 0;
    assert_int_equal(module_read(module, CODE, &mark, 1), opened);
    assert_int_equal(module->status, status);
    assert_int_equal(!module->problem, opened);
    return mark;
}

static void the_build_id_is_checked(void **state)
{
    (void)state;
    const char *path = write_elf("checked", &ID, 1);
    assert_int_equal(mark_of(path, &ID, MODULE_VERIFIED), 1);
    assert_int_equal(mark_of(path, NULL, MODULE_UNVERIFIED), 1);
    assert_int_equal(mark_of(path, &OTHER_ID, MODULE_WRONG_BUILD), 0);
    struct module *wrong = modules_add(modules, path, &OTHER_ID);
    assert_non_null(strstr(wrong->problem, "another build ID, ab02030405060708"));
    assert_string_equal(module_status_name(wrong), "wrong_build_id");
    assert_int_equal(modules_count(modules), 3);
    assert_ptr_equal(modules_get(modules, 3), wrong);

    assert_ptr_equal(modules_add(modules, path, &PADDED_ID), modules_get(modules, 1));
    assert_int_equal(mark_of(write_elf("padded", &ID, 2), &PADDED_ID, MODULE_VERIFIED), 2);
}

static void caches_come_before_symfs_and_the_path(void **state)
{
    (void)state;
    search.symfs = scratch_path("root");
    write_elf("root/lib/a.so", &ID, 1);
    write_elf("root/b.so", &ID, 2);
    assert_int_equal(mark_of("/lib/a.so", &ID, MODULE_VERIFIED), 1);
    assert_int_equal(mark_of("/lib/a.so (deleted)", &ID, MODULE_VERIFIED), 1);
    assert_int_equal(mark_of("/lib/b.so", &ID, MODULE_VERIFIED), 2);
    assert_int_equal(mark_of(write_elf("new/b.so", &OTHER_ID, 3), &OTHER_ID, MODULE_VERIFIED), 3);

    write_elf("root/.debug/.build-id/ab/02030405060708/elf", &ID, 4);
    assert_int_equal(mark_of("/usr/lib/b.so", &PADDED_ID, MODULE_VERIFIED), 4);
    write_elf("old/.build-id/ab/02030405060708000000000000000000000000", &ID, 5);
    modules_add_cache(modules, scratch_path("old"));
    assert_int_equal(mark_of("/c.so", &ID, MODULE_VERIFIED), 5);
    write_elf("given/.build-id/ab/02030405060708/elf", &ID, 6);
    search.caches = (const char *[]){scratch_path("given"), NULL};
    assert_int_equal(mark_of("/d.so", &ID, MODULE_VERIFIED), 6);
}

static void the_vdso_comes_from_a_cache_only(void **state)
{
    (void)state;
    search.symfs = scratch_path("vdso-root");
    write_elf("vdso-root/[vdso]", &ID, 1);
    assert_int_equal(mark_of("[vdso]", &ID, MODULE_MISSING), 0);
    assert_int_equal(mark_of("[vdso]", NULL, MODULE_MISSING), 0);
    const struct build_id cached = {8, {0xef, 1, 1, 1, 1, 1, 1, 1}};
    write_elf("home/.debug/.build-id/ef/01010101010101/vdso", &cached, 2);
    assert_int_equal(mark_of("[vdso]", &cached, MODULE_VERIFIED), 2);
}

static void the_problem_names_its_cause(void **state)
{
    (void)state;
    assert_int_equal(mkfifo(scratch_path("pipe"), 0600), 0);
    const char *cut = write_elf("cut", &ID, 1);
    assert_int_equal(truncate(cut, (off_t)CODE), 0);
    const char *cases[][2] = {
        {scratch_path("absent"), "no such file"},
        {scratch_path("pipe"), "not a regular file"},
        {scratch_path(""), "not a regular file"},
        {scratch_file("empty", NULL, 0), "the file is empty"},
        {scratch_file("script", "#!/bin/sh\necho hello\n", 21), "not an ELF file"},
        {cut, "the file holds no code"},
        {"//anon", "the recording has no copy of it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(mark_of(cases[i][0], NULL, MODULE_MISSING), 0);
        assert_string_equal(modules_add(modules, cases[i][0], NULL)->problem, cases[i][1]);
    }
}

static void assert_function(const struct module *module, uint64_t offset, const char *expected,
                            uint64_t expected_end)
{
    uint64_t end;
    char *name = function_display_name(module_function_at(module, offset, ISA_X86_64, &end));
    assert_string_equal(name, expected);
    assert_int_equal(end, expected_end);
    free(name);
}

static struct module *open_kcore(void)
{
    static const char kallsyms[] = "0000000000400018 t probe\t[driver]\r\n"
                                   "0000000000400000 T _stext\n"
                                   "0000000000400000 T startup_64\n"
                                   "0000000000400004 d table\n"
                                   "not a symbol\n"
                                   "0000000000400008 t startup_64.cold\n"
                                   "0000000000400010 T __switch_to";
    struct module *kcore =
        modules_add_file(modules, "[kernel.kallsyms]", write_elf("kcore", NULL, 'k'), &ID, true);
    module_use_kallsyms(kcore, scratch_file("kallsyms", kallsyms, strlen(kallsyms)));
    assert_true(module_open(kcore));
    return kcore;
}

static void kallsyms_names_a_kcore(void **state)
{
    (void)state;
    struct module *kcore = open_kcore();
    assert_int_equal(kcore->status, MODULE_UNVERIFIED);
    assert_int_equal(module_first_address(kcore), LINKED_AT);
    assert_int_equal(module_symbol_address(kcore, "table"), LINKED_AT + 4);
    assert_int_equal(module_symbol_address(kcore, "absent"), UNKNOWN);
    assert_function(kcore, CODE + 5, "startup_64", CODE + 8);
    assert_function(kcore, CODE + 8, "startup_64", CODE + 16);
    assert_function(kcore, CODE + 16, "__switch_to", CODE + 24);
    assert_function(kcore, CODE + 31, "probe", CODE + 32);
}

static void the_newest_cached_kcore_comes_before_vmlinux(void **state)
{
    (void)state;
    modules_add_cache(modules, scratch_path("kernel"));
    write_elf("kernel/.build-id/ab/02030405060708/elf", &ID, 1);
    write_elf("kernel/[kernel.kcore]/ab02030405060708/2024010112000000/kcore", NULL, 2);
    write_elf("kernel/[kernel.kcore]/ab02030405060708/2024020112000000/kcore", NULL, 3);
    scratch_file("kernel/[kernel.kcore]/ab02030405060708/2024020112000000/kallsyms", "7 T _text",
                 9);
    assert_int_equal(mark_of("[kernel.kallsyms]", &ID, MODULE_UNVERIFIED), 3);
    assert_int_equal(module_symbol_address(modules_get(modules, 1), "_text"), 7);
}

static void patches_lie_over_their_base(void **state)
{
    (void)state;
    struct module *kcore = open_kcore();
    struct module *first =
        modules_add_bytes(modules, "p", kcore, CODE + 1, (const uint8_t *)"aaaa", 4);
    struct module *second =
        modules_add_bytes(modules, "p", first, CODE + 2, (const uint8_t *)"b", 1);
    assert_true(module_open(second));
    uint8_t code[2 * CODE_BYTES];
    assert_int_equal(module_read(second, CODE, code, sizeof code), CODE_BYTES);
    assert_memory_equal(code, "kabaak", 6);
    assert_int_equal(module_read(kcore, CODE, code, 6), 6);
    assert_memory_equal(code, "kkkkkk", 6);
    uint64_t end;
    assert_ptr_equal(module_function_at(second, CODE + 2, ISA_X86_64, &end),
                     module_function_at(kcore, CODE, ISA_X86_64, &end));
}

static void bare_code_is_split_at_call_targets(void **state)
{
    (void)state;
    /* call 1f; hlt; 1: ret; int3; xor %eax, %eax; ret */
    static const uint8_t code[] = {0xe8, 1, 0, 0, 0, 0xf4, 0xc3, 0xcc, 0x31, 0xc0, 0xc3};
    struct module *dump =
        modules_add_file(modules, "ram.bin", scratch_file("ram", code, sizeof code), NULL, false);
    struct module *copy = modules_add_bytes(modules, "[jit]", NULL, 0x100, code, sizeof code);
    assert_true(module_open(dump) && module_open(copy));
    assert_function(dump, 5, "ram.bin+0x0", 6);
    assert_function(dump, 6, "ram.bin+0x6", 8);
    assert_function(copy, 0x10a, "[jit]+0x108", 0x10b);
    uint8_t out[4];
    assert_int_equal(module_read(copy, 0xff, out, sizeof out), 0);
    assert_int_equal(module_read(copy, 0x109, out, sizeof out), 2);
    assert_int_equal(module_read(dump, UINT64_MAX - 1, out, sizeof out), 0);
}

enum { QUESTIONS = 1000, ASKERS = 4 };

struct asker {
    const struct module *module;
    size_t stride; /* has no factor in common with QUESTIONS */
    char *answers[QUESTIONS];
};

static void *ask(void *context)
{
    struct asker *asker = context;
    const struct segment *code;
    module_segments(asker->module, &code);
    for (size_t n = 0; n < QUESTIONS; n++) {
        size_t i = n * asker->stride % QUESTIONS;
        uint64_t offset = code->offset + code->size * i / QUESTIONS, end;
        char *name =
            function_display_name(module_function_at(asker->module, offset, ISA_X86_64, &end));
        const struct source_location *at;
        module_locations(asker->module, offset, (uint8_t[]){1}, 1, &at);
        asker->answers[i] = text_format("%s %llu %s:%u", name, (unsigned long long)end,
                                        at ? at->file : "", at ? at->line : 0);
        free(name);
    }
    return NULL;
}

static void answers_do_not_depend_on_order_or_threads(void **state)
{
    (void)state;
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
    struct module *alone = modules_add(modules, library.dli_fname, NULL);
    struct module *shared =
        modules_add_file(modules, library.dli_fname, library.dli_fname, NULL, true);
    assert_true(alone != shared && module_open(alone) && module_open(shared));

    static struct asker expected, askers[ASKERS];
    expected = (struct asker){.module = alone, .stride = 1};
    pthread_t threads[ASKERS];
    for (size_t i = 0; i < ASKERS; i++) {
        askers[i] = (struct asker){.module = shared, .stride = QUESTIONS - 1 - 110 * i};
        assert_int_equal(pthread_create(&threads[i], NULL, ask, &askers[i]), 0);
    }
    ask(&expected);
    for (size_t i = 0; i < ASKERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t n = 0; n < QUESTIONS; n++) {
        for (size_t i = 0; i < ASKERS; i++) {
            assert_string_equal(askers[i].answers[n], expected.answers[n]);
            free(askers[i].answers[n]);
        }
        free(expected.answers[n]);
    }
}

static void a_kernel_module_hides_branches_that_only_the_loader_knew(void **state)
{
    (void)state;
    static const char source[] = ".globl local\n call local\n call printk\n local: ret\n";
    const char *object = scratch_path("driver.ko");
    char *command =
        text_format("as -o '%s' '%s'", object, scratch_file("driver.s", source, strlen(source)));
    assert_int_equal(system(command), 0);
    free(command);
    struct module *driver = modules_add(modules, object, NULL);
    const struct segment *text;
    assert_true(module_open(driver));
    assert_int_equal(module_segments(driver, &text), 1);
    uint8_t code[11];
    assert_int_equal(module_read(driver, text->offset, code, sizeof code), 6);
    assert_memory_equal(code, "\xe8\x05\0\0\0\xe8", 6);
    assert_function(driver, text->offset + 10, "local", text->offset + 11);
}

#define module_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        module_test(the_build_id_is_checked),
        module_test(caches_come_before_symfs_and_the_path),
        module_test(the_vdso_comes_from_a_cache_only),
        module_test(the_problem_names_its_cause),
        module_test(kallsyms_names_a_kcore),
        module_test(the_newest_cached_kcore_comes_before_vmlinux),
        module_test(patches_lie_over_their_base),
        module_test(bare_code_is_split_at_call_targets),
        module_test(answers_do_not_depend_on_order_or_threads),
        module_test(a_kernel_module_hides_branches_that_only_the_loader_knew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
