/* LLDB trace bundles: a JSON description of raw Intel PT files and of the code they ran. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "indexer/input/lldb/json.h"
#include "indexer/input/perf/perf.h"

enum { FIRST_PT_FAMILY = 6, LAST_PT_FAMILY = 31, CHECKSUM_BYTES = 4 };

#define USUAL_KERNEL_ADDRESS 0xffffffff81000000

struct bundle {
    struct recording *recording;
    const char *path;
    struct pt_settings pt;
    bool per_cpu;
    struct map threads; /* by tid; the values mean nothing */
};

/* Whether a string is this word, apart from letter case and spaces around it. */
static bool is_word(const char *text, const char *word)
{
    text += strspn(text, " ");
    size_t length = strlen(word);
    return !strncasecmp(text, word, length) && !text[length + strspn(text + length, " ")];
}

/* A member under its present key, or else under that of early descriptions. */
static struct item member_or(const struct item *object, const char *key, const char *early_key)
{
    struct item member = item_member(object, key), early = item_member(object, early_key);
    return member.value || !early.value ? member : early;
}

static const char *text_of(const struct item *object, const char *key)
{
    struct item member = item_member(object, key);
    return item_text(&member);
}

static uint64_t number_of(const struct item *object, const char *key, uint64_t limit)
{
    struct item member = item_member(object, key);
    return item_number(&member, limit);
}

static bool open_file(const struct bundle *bundle, const struct item *name, struct source *source)
{
    char *path = path_beside(bundle->path, item_text(name));
    struct error cause;
    if (!name->document->failed && !source_open(bundle->recording, path, source, &cause))
        item_fail(name, "%s", cause.message);
    free(path);
    return !name->document->failed;
}

static void read_processor(struct bundle *bundle, const struct item *root)
{
    struct item nested = item_member(root, "trace");
    const struct item *header = nested.value ? &nested : root;
    struct item type = item_member(header, "type");
    if (!type.value)
        item_fail(&type, "missing, so this is no LLDB trace description; expected \"intel-pt\"");
    if (!is_word(item_text(&type), "intel-pt"))
        item_fail(&type, "\"%.60s\" is not supported; expected \"intel-pt\"", item_text(&type));

    struct item cpu = member_or(header, "cpuInfo", "pt_cpu");
    const char *vendor = text_of(&cpu, "vendor");
    struct item family = item_member(&cpu, "family");
    struct pt_settings pt = {.family = (uint16_t)item_number(&family, UINT16_MAX)};
    pt.model = (uint8_t)number_of(&cpu, "model", UINT8_MAX);
    pt.stepping = (uint8_t)number_of(&cpu, "stepping", UINT8_MAX);
    recording_set_fact(bundle->recording, "cpu", "%s,%u,%u,%u", vendor, pt.family, pt.model,
                       pt.stepping);
    if (!is_word(vendor, "GenuineIntel") && !is_word(vendor, "intel"))
        recording_warn(bundle->recording,
                       "%s: %s.vendor is not GenuineIntel, so no processor "
                       "errata are worked around",
                       bundle->path, cpu.path);
    else if (pt.family < FIRST_PT_FAMILY || pt.family > LAST_PT_FAMILY)
        item_fail(&family,
                  "no Intel processor of family %u has PT; expected the \"cpu family\" "
                  "of /proc/cpuinfo, such as 6",
                  pt.family);
    else
        bundle->pt = pt;
}

static void read_clock(const struct bundle *bundle, const struct item *root)
{
    struct item conversion = item_member(root, "tscPerfZeroConversion");
    if (!conversion.value && !bundle->per_cpu)
        return;
    struct item mult = item_member(&conversion, "timeMult");
    struct item zero = item_member(&conversion, "timeZero");
    if (!item_number(&mult, UINT32_MAX))
        item_fail(&mult, "expected a number above 0");
    uint64_t shift = number_of(&conversion, "timeShift", 63);
    bundle->recording->clock = clock_from(shift, item_number(&mult, UINT32_MAX), item_bits(&zero));
}

static struct build_id read_uuid(const struct item *uuid)
{
    struct build_id id = {0};
    const char *text = uuid->value ? item_text(uuid) : "";
    for (const char *at = text; *(at += strspn(at, "- ")); at += 2) {
        if (!isxdigit((unsigned char)at[0]) || !isxdigit((unsigned char)at[1])) {
            item_fail(uuid, "expected a build ID in hexadecimal, found \"%.60s\"", text);
            break;
        }
        if (id.size < MAX_BUILD_ID_BYTES)
            id.bytes[id.size++] = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
    }
    /* For a file without a build ID, LLDB writes a checksum, which it once padded with zeros. */
    for (size_t i = CHECKSUM_BYTES; i < id.size; i++)
        if (id.bytes[i])
            return id;
    return (struct build_id){0};
}

/* The bundle's own copy if it is there, else the file where the traced machine had it. */
static struct module *add_module(const struct bundle *bundle, const char *name, const char *copy,
                                 const struct build_id *id)
{
    struct modules *modules = bundle->recording->modules;
    char *file = path_beside(bundle->path, copy);
    bool is_inside = copy != name || name[0] != '/';
    struct module *module = is_inside && !access(file, F_OK)
                                ? modules_add_file(modules, name, file, id->size ? id : NULL, true)
                                : modules_add(modules, name, id->size ? id : NULL);
    free(file);
    return module;
}

/* The address is that of the first loaded segment, not a bias. */
static void load_module(const struct bundle *bundle, int32_t space, struct module *module,
                        uint64_t address)
{
    if (module_open(module))
        recording_map_elf(bundle->recording, space, module, address - module_first_address(module));
}

static void read_module(const struct bundle *bundle, const struct item *module, int32_t pid)
{
    const char *name = text_of(module, "systemPath");
    struct item file = item_member(module, "file"), uuid = item_member(module, "uuid");
    const char *copy = file.value ? item_text(&file) : name;
    uint64_t address = number_of(module, "loadAddress", UINT64_MAX);
    struct build_id id = read_uuid(&uuid);
    if (!module->document->failed)
        load_module(bundle, pid, add_module(bundle, name, copy, &id), address);
}

/* Takes ownership of `name`. NULL after a failure. */
static struct trace_buffer *add_buffer(const struct bundle *bundle, const struct item *file,
                                       char *name, int32_t cpu)
{
    struct source source;
    if (bundle->recording->buffers.count == MAX_BUFFERS)
        item_fail(file, "a bundle may have %d traces at most", MAX_BUFFERS);
    if (!open_file(bundle, file, &source)) {
        free(name);
        return NULL;
    }
    struct trace_buffer *buffer =
        recording_add_buffer(bundle->recording, name, cpu, PROTOCOL_PT, &source);
    buffer->pt = bundle->pt;
    stretch_append(buffer_add_stretch(buffer), 0, source.size);
    return buffer;
}

static void read_thread(struct bundle *bundle, const struct item *thread, int32_t pid)
{
    struct item tid = item_member(thread, "tid");
    struct thread_ref ref = {pid, (int32_t)item_number(&tid, INT32_MAX)};
    if (map_get(&bundle->threads, (uint64_t)ref.tid))
        item_fail(&tid, "thread %" PRId32 " is listed twice", ref.tid);
    map_put(&bundle->threads, (uint64_t)ref.tid, bundle);
    recording_add_thread(bundle->recording, ref, NULL);

    struct item trace = member_or(thread, "iptTrace", "traceFile");
    if (!trace.value)
        return;
    if (bundle->per_cpu)
        item_fail(&trace, "a thread cannot have a trace of its own when there are \"cpus\"");
    struct trace_buffer *buffer =
        add_buffer(bundle, &trace, text_format("thread%" PRId32, ref.tid), -1);
    if (buffer)
        buffer->owner = ref;
}

static void read_process(struct bundle *bundle, const struct item *process)
{
    int32_t pid = (int32_t)number_of(process, "pid", INT32_MAX);
    struct item threads = item_member(process, "threads");
    for (size_t i = 0; i < item_count(&threads); i++) {
        struct item thread = item_element(&threads, i);
        read_thread(bundle, &thread, pid);
    }
    struct item modules = item_member(process, "modules");
    for (size_t i = 0; i < item_count(&modules); i++) {
        struct item module = item_element(&modules, i);
        read_module(bundle, &module, pid);
    }
}

static void read_kernel(struct bundle *bundle, const struct item *kernel)
{
    const char *file = text_of(kernel, "file");
    struct item given = item_member(kernel, "loadAddress");
    uint64_t address = given.value ? item_bits(&given) : USUAL_KERNEL_ADDRESS;
    bundle->pt.kernel = true;
    if (!kernel->document->failed)
        load_module(bundle, SPACE_SHARED, add_module(bundle, file, file, &(struct build_id){0}),
                    address);
}

static void read_cpu(const struct bundle *bundle, const struct item *cpu, struct map *seen)
{
    struct item id = item_member(cpu, "id"), trace = item_member(cpu, "iptTrace");
    int32_t number = (int32_t)item_number(&id, INT32_MAX);
    if (map_get(seen, (uint64_t)number))
        item_fail(&id, "CPU %" PRId32 " is listed twice", number);
    map_put(seen, (uint64_t)number, seen);
    struct trace_buffer *buffer =
        add_buffer(bundle, &trace, text_format("cpu%" PRId32, number), number);
    /* In a kernel trace, each CPU is one thread. */
    if (!buffer || bundle->pt.kernel)
        return;
    struct item switches = item_member(cpu, "contextSwitchTrace");
    struct source source;
    struct error cause;
    if (open_file(bundle, &switches, &source) &&
        !perf_read_switch_file(bundle->recording, buffer, &source, &cause))
        item_fail(&switches, "%s", cause.message);
}

static void read_description(struct bundle *bundle, const struct item *root)
{
    read_processor(bundle, root);
    struct item cpus = item_member(root, "cpus"), kernel = item_member(root, "kernel");
    struct item processes = item_member(root, "processes");
    bundle->per_cpu = cpus.value && item_count(&cpus);
    read_clock(bundle, root);
    if (kernel.value) {
        if (processes.value && item_count(&processes))
            item_fail(&processes, "a description with \"kernel\" cannot have processes");
        if (!bundle->per_cpu)
            item_fail(&cpus, "missing; a description with \"kernel\" needs the trace of each CPU");
        read_kernel(bundle, &kernel);
    }
    for (size_t i = 0; !kernel.value && i < item_count(&processes); i++) {
        struct item process = item_element(&processes, i);
        read_process(bundle, &process);
    }
    struct map seen = {0};
    for (size_t i = 0; bundle->per_cpu && i < item_count(&cpus); i++) {
        struct item cpu = item_element(&cpus, i);
        read_cpu(bundle, &cpu, &seen);
    }
    map_free(&seen);
    if (!bundle->recording->buffers.count)
        item_fail(&processes, "no thread has an \"iptTrace\", and there are no \"cpus\", so the "
                              "bundle holds no trace");
}

bool lldb_open(struct recording *recording, const struct index_options *options,
               const struct source *source, struct error *error)
{
    char *text = source_text(source, error);
    if (!text)
        return false;
    recording_set_fact(recording, "input_format", "LLDB bundle");
    struct bundle bundle = {.recording = recording, .path = source->path};
    struct document document;
    struct item root = document_open(&document, text, error);
    read_description(&bundle, &root);
    document_close(&document);
    map_free(&bundle.threads);
    free(text);
    if (document.failed)
        return fail_within(error, "%s", source->path);
    return recording_map_options(recording, options, SPACE_SHARED, error);
}
