/* What QEMU calls. */
#include "qemu.h"
#include "recorder.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int qemu_plugin_version = 1;
struct settings settings;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct thread *self;
static struct thread *threads;
static struct block *blocks;
static _Atomic bool shaking;

static struct thread *new_thread(void)
{
    struct thread *t = allocate(sizeof *t);
    t->tid = gettid();
    t->tracing = settings.start ? BEFORE_START : TRACED;
    if (settings.addresses)
        t->addresses = create_file("thread%d.addresses", t->tid);
    pthread_mutex_lock(&lock);
    t->next = threads;
    threads = t;
    pthread_mutex_unlock(&lock);
    return t;
}

static void on_new_vcpu(uint64_t id, unsigned vcpu)
{
    (void)id;
    shaking = settings.shake && vcpu > 0;
}

static void on_block(unsigned vcpu, void *block)
{
    (void)vcpu;
    struct block *b = block;
    if (!self)
        self = new_thread();
    if (shaking && (!self->open || b->has_atomic))
        shake(self);
    flow_block(self, b);
}

static void on_syscall(uint64_t id, unsigned vcpu, int64_t number, uint64_t first, uint64_t second)
{
    (void)id, (void)vcpu;
    if (shaking)
        shake(self);
    flow_syscall(self, number, first, second);
}

static void on_translate(uint64_t id, struct tb *tb)
{
    (void)id;
    struct block *b = allocate(sizeof *b);
    b->count = (uint32_t)qemu_plugin_tb_n_insns(tb);
    uint64_t *addresses = allocate(b->count * sizeof *addresses);
    for (uint32_t i = 0; i < b->count; i++) {
        struct insn *insn = qemu_plugin_tb_get_insn(tb, i);
        qemu_plugin_register_vcpu_insn_exec_inline(insn, INLINE_ADD, &b->started, 1);
        addresses[i] = qemu_plugin_insn_vaddr(insn);
        b->has_atomic |= settings.architecture->is_atomic &&
                         settings.architecture->is_atomic(qemu_plugin_insn_data(insn),
                                                          qemu_plugin_insn_size(insn));
    }
    b->addresses = addresses;
    b->start = addresses[0];
    b->last = addresses[b->count - 1];
    const struct insn *last = qemu_plugin_tb_get_insn(tb, b->count - 1);
    if (!settings.architecture->classify(b, qemu_plugin_insn_data(last),
                                         qemu_plugin_insn_size(last))) {
        /* QEMU lists, but does not run, a last instruction that crosses a page. */
        b->end = b->last;
        b->last = addresses[--b->count - 1];
    }
    pthread_mutex_lock(&lock);
    log_mapping(b->start);
    b->next = blocks;
    blocks = b;
    pthread_mutex_unlock(&lock);
    qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, 0, b);
}

static void on_program_exit(uint64_t id, void *data)
{
    (void)id, (void)data;
    for (struct thread *t = threads; t; t = t->next) {
        flow_exit(t);
        log_line("thread %d %" PRIu64 " %" PRIu64, t->tid, t->instructions, t->calls);
    }
    for (const struct block *b = blocks; b; b = b->next)
        if (b->entered_by_call)
            log_line("called %" PRIu64 " %" PRIu64, b->start, b->entered_by_call);
    fflush(NULL);
}

/* QEMU tells a plugin nothing of a fatal signal: it stops the other threads, and kills itself. So
 * the plugin is also preloaded, to stand in for that call. The guest's own calls bypass it. */
EXPORTED int kill(pid_t pid, int sig)
{
    if (self && pid == getpid()) {
        log_line("crash %d %d %" PRIu64, self->tid, sig, flow_crash(self));
        on_program_exit(0, NULL);
    }
    return (int)syscall(SYS_kill, pid, sig);
}

static bool set_number(const char *argument)
{
    static const struct {
        const char *prefix;
        uint64_t *value;
    } numbers[] = {
        {"cyc=", &settings.cyc},
        {"noretcomp=", &settings.noretcomp},
        {"system_wide=", &settings.system_wide},
        {"context_ids=", &settings.context_ids},
        {"timestamps=", &settings.timestamps},
        {"probe_every=", &settings.probe_every},
        {"addresses=", &settings.addresses},
        {"shake=", &settings.shake},
        {"start=", &settings.start},
        {"gap_from=", &settings.gap_from},
        {"gap_to=", &settings.gap_to},
        {"overflow=", &settings.overflow},
        {"delay_kind=", &settings.delay_kind},
        {"delay_at=", &settings.delay_at},
        {"delay_run=", &settings.delay_run},
        {"delay_ticks=", &settings.delay_ticks},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        size_t length = strlen(numbers[i].prefix);
        if (!strncmp(argument, numbers[i].prefix, length)) {
            *numbers[i].value = strtoull(argument + length, NULL, 10);
            return true;
        }
    }
    return false;
}

/* QEMU's information starts with the name of the guest's architecture. */
EXPORTED int qemu_plugin_install(uint64_t id, const char *const *info, int argc, char **argv)
{
    settings.architecture = strcmp(*info, "aarch64") != 0 ? &x86_64 : &aarch64;
    for (int i = 0; i < argc; i++)
        if (!strncmp(argv[i], "out=", 4))
            settings.folder = strdup(argv[i] + 4);
        else if (!set_number(argv[i]))
            return -1;
    if (!settings.folder)
        return -1;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    log_open();
    log_line("pid %d", getpid());
    qemu_plugin_register_vcpu_init_cb(id, on_new_vcpu);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
    qemu_plugin_register_atexit_cb(id, on_program_exit, NULL);
    return 0;
}
