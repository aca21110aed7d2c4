#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/terminal/output.h"
#include "cli/terminal/progress.h"
#include "indexer/derive/derive.h"
#include "indexer/indexer.h"
#include "query/engine/text.h"
#include "store/source_folder.h"

enum { MAX_JOBS = 1024 };

static const struct option_spec options[] = {
    {"input", OPTION_TEXT, "INPUT", "a recording or a store", OPTIONAL_OPERAND},
    {"output", OPTION_TEXT, "STORE", "the store to write (required)", 'o'},
    {"force", OPTION_FLAG, NULL, "replace the store if it exists", 'f'},
    {"jobs", OPTION_COUNT, "N", "decode on N threads (default: one a core)", 'j'},
    {"symfs", OPTION_TEXT, "DIR", "look for binaries under DIR, as if it were /", 0},
    {"build-id-cache", OPTION_LIST, "DIR",
     "look for binaries in this cache or unpacked `perf archive`; may be repeated", 0},
    {"debug-dir", OPTION_LIST, "DIR", "look for separate debug files here; may be repeated", 0},
    {"debuginfod", OPTION_FLAG, NULL,
     "fetch missing binaries and debug files from the servers in DEBUGINFOD_URLS", 0},
    {"switch-function", OPTION_LIST, "NAME",
     "a function that switches stacks, as swapcontext does; may be repeated", 0},
    {"embed-source", OPTION_TEXT, "DIR", "keep the source files under DIR whose code ran", 0},
    {"no-lines", OPTION_FLAG, NULL, "leave out source lines and inlined functions", 0},
    {"no-code", OPTION_FLAG, NULL, "leave out the code bytes, and so the disassembly", 0},
    {"decoder", OPTION_CHOICE, "auto|libipt|opencsd",
     "send all Intel PT, or all CoreSight trace, to the slower reference decoder", 0},
    {"elf", OPTION_LIST, "FILE[:BIAS]",
     "code and symbols, loaded BIAS above the file's addresses; may be repeated", 0},
    {"bin", OPTION_LIST, "FILE:OFFSET:SIZE:ADDRESS",
     "SIZE bytes of code from OFFSET in FILE, loaded at ADDRESS; may be repeated", 0},
    {"raw-pt", OPTION_TEXT, "FILE", "read a bare Intel PT buffer instead of INPUT", 0},
    {"cpu", OPTION_TEXT, "FAMILY/MODEL/STEPPING", "raw PT: the CPU that recorded it", 0},
    {"mtc-period", OPTION_TEXT, "N", "raw PT: the MTC period, 0 to 15", 0},
    {"tsc-ctc-ratio", OPTION_TEXT, "EBX/EAX", "raw PT: the ratio in CPUID leaf 0x15", 0},
    {"nominal-ratio", OPTION_TEXT, "N", "raw PT: the highest non-turbo ratio", 0},
    {"filter", OPTION_LIST, "FIRST-LAST",
     "raw PT: a range of addresses to which tracing was limited; may be repeated", 0},
    {"raw-etm", OPTION_TEXT, "FILE", "read a bare CoreSight buffer instead of INPUT", 0},
    {"etm-protocol", OPTION_TEXT, "NAME", "raw ETM: etm4, ete, etm3 or ptm", 0},
    {"etm-core", OPTION_TEXT, "NAME", "raw ETM: the core, such as Cortex-A53", 0},
    {"etm-register", OPTION_LIST, "NAME=VALUE",
     "raw ETM: a register of the trace unit; may be repeated", 0},
    {"etm-formatted", OPTION_FLAG, NULL, "raw ETM: the buffer is in CoreSight frames", 0},
    {"etm-tpiu", OPTION_FLAG, NULL, "raw ETM or snapshot: the frames come from a trace port or SWO",
     0},
    {"time-conv", OPTION_TEXT, "SHIFT/MULT/ZERO",
     "raw input: perf's conversion from ticks to nanoseconds", 0},
    {"tsc-hz", OPTION_TEXT, "HZ", "raw input: ticks a second, instead of --time-conv", 0},
    {0},
};

/* Options that describe a raw buffer; other inputs carry these facts themselves. */
static const struct {
    const char *name;
    bool pt, etm;
} raw_options[] = {
    {"cpu", true, false},           {"mtc-period", true, false},    {"tsc-ctc-ratio", true, false},
    {"nominal-ratio", true, false}, {"etm-protocol", false, true},  {"etm-core", false, true},
    {"etm-register", false, true},  {"etm-formatted", false, true}, {"time-conv", true, true},
    {"tsc-hz", true, true},         {"filter", true, false},
};

static volatile sig_atomic_t interrupted;

static void interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

/* The first signal then stops at a checkpoint, and a second one ends the process at once. Before
 * decoding starts there is nothing to save, and so no reason to wait. */
static void catch_interruptions(void)
{
    struct sigaction action = {.sa_handler = interrupt,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    static bool caught;
    if (caught)
        return;
    caught = true;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void show_notice(void *context, const char *text)
{
    progress_clear(context);
    output_notice(NULL, "%s", text);
}

static bool show_progress(void *context, const struct index_progress *state)
{
    catch_interruptions();
    progress_update(context, state);
    return !interrupted;
}

static bool choose_input(const struct inquiry *inquiry, struct index_options *index,
                         struct error *error)
{
    const char *input = option_text(inquiry, "input");
    const char *pt = option_text(inquiry, "raw-pt"), *etm = option_text(inquiry, "raw-etm");
    int inputs = !!input + !!pt + !!etm;
    if (inputs != 1)
        return fail_usage(error, inputs ? "give only one of INPUT, --raw-pt and --raw-etm"
                                        : "INPUT is missing");
    index->input = pt ? pt : etm ? etm : input;
    index->kind = pt ? INPUT_RAW_PT : etm ? INPUT_RAW_ETM : INPUT_BY_CONTENT;
    for (size_t i = 0; i < COUNT_OF(raw_options); i++) {
        bool for_pt = raw_options[i].pt, for_etm = raw_options[i].etm;
        if (option_given(inquiry, raw_options[i].name) && !(pt && for_pt) && !(etm && for_etm))
            return fail_usage(error, "--%s goes only with %s%s%s", raw_options[i].name,
                              for_pt ? "--raw-pt" : "", for_pt && for_etm ? " or " : "",
                              for_etm ? "--raw-etm" : "");
    }
    return true;
}

static bool read_options(const struct inquiry *inquiry, struct index_options *index,
                         struct error *error)
{
    uint64_t jobs = option_number(inquiry, "jobs", 0);
    *index = (struct index_options){
        .output = option_text(inquiry, "output"),
        .search = {.symfs = option_text(inquiry, "symfs"),
                   .caches = option_list(inquiry, "build-id-cache"),
                   .debug_dirs = option_list(inquiry, "debug-dir"),
                   .files = option_list(inquiry, "elf"),
                   .switch_functions = option_list(inquiry, "switch-function"),
                   .debuginfod = option_given(inquiry, "debuginfod"),
                   .no_lines = option_given(inquiry, "no-lines")},
        .jobs = (unsigned)jobs,
        .force = option_given(inquiry, "force"),
        .decoder = (enum decoder_choice)option_number(inquiry, "decoder", DECODER_AUTO),
        .no_code = option_given(inquiry, "no-code"),
        .embed_source = option_text(inquiry, "embed-source"),
        .elf_files = option_list(inquiry, "elf"),
        .bin_files = option_list(inquiry, "bin"),
        .cpu = option_text(inquiry, "cpu"),
        .mtc_period = option_text(inquiry, "mtc-period"),
        .tsc_ctc_ratio = option_text(inquiry, "tsc-ctc-ratio"),
        .nominal_ratio = option_text(inquiry, "nominal-ratio"),
        .filters = option_list(inquiry, "filter"),
        .time_conv = option_text(inquiry, "time-conv"),
        .tsc_hz = option_text(inquiry, "tsc-hz"),
        .etm_protocol = option_text(inquiry, "etm-protocol"),
        .etm_core = option_text(inquiry, "etm-core"),
        .etm_registers = option_list(inquiry, "etm-register"),
        .etm_formatted = option_given(inquiry, "etm-formatted"),
        .etm_tpiu = option_given(inquiry, "etm-tpiu"),
    };
    if (!choose_input(inquiry, index, error))
        return false;
    struct source_folder folder;
    if (index->embed_source && !source_folder_find(index->embed_source, &folder, error))
        return fail_within(error, "--embed-source");
    if (!index->output || !*index->output)
        return fail_usage(error, "-o STORE is missing");
    return !option_given(inquiry, "jobs") || (jobs >= 1 && jobs <= MAX_JOBS) ||
           fail_usage(error, "--jobs takes a number from 1 to %d", MAX_JOBS);
}

static bool summarise_gaps(const char *path, struct error *error)
{
    struct store *store = store_open(path, error);
    if (!store)
        return false;
    struct range range;
    struct gap_summary gaps;
    bool ok = range_resolve(store, (struct range_text){0}, &range, error) &&
              range_gap_summary(store, &range, &gaps, error);
    if (ok && gaps.count) {
        struct buffer text = {0};
        append_gap_summary(&text, &gaps);
        output_notice(NULL, "the trace has %s; see `tracedb errors %s`", buffer_string(&text),
                      path);
        vec_free(&text);
    }
    vec_free(&range);
    store_close(store);
    return ok;
}

static bool index_input(struct inquiry *inquiry, const struct index_options *index,
                        const struct index_observer *observer, struct index_progress *result,
                        struct error *error)
{
    static const char *const for_recordings[] = {"bin", "decoder", "etm-tpiu"};
    struct range_text range = option_range(inquiry);
    bool slices = range.thread || range.from || range.to;
    if (slices && strcmp(index->input, "-") != 0 && access(index->input, R_OK) != 0)
        return fail(error, "%s: %s", index->input, strerror(errno));
    if (index->kind != INPUT_BY_CONTENT || !looks_like_store(index->input))
        return slices ? fail_usage(error, "a range cuts a slice from a store, and %s is not one",
                                   index->input)
                      : index_recording(index, observer, result, error);
    for (size_t i = 0; i < COUNT_OF(for_recordings); i++)
        if (option_given(inquiry, for_recordings[i]))
            return fail_usage(error, "--%s goes with a recording, and %s is a store",
                              for_recordings[i], index->input);
    return (inquiry->store = store_open(index->input, error)) &&
           (!slices || range_resolve(inquiry->store, range, &inquiry->range, error)) &&
           index_store(inquiry->store, slices ? &inquiry->range : NULL, index, observer, result,
                       error);
}

static bool run(struct inquiry *inquiry, struct error *error)
{
    struct index_options index;
    if (!read_options(inquiry, &index, error))
        return false;

    struct progress progress = progress_start();
    struct index_observer observer = {&progress, show_notice, show_progress};
    struct index_progress result = {0};
    bool ok = index_input(inquiry, &index, &observer, &result, error);
    progress_clear(&progress);
    if (!ok)
        return false;

    struct stat file = {0};
    stat(index.output, &file);
    output_notice(NULL, "wrote %s (%s): %s instruction%s in %s thread%s, in %s", index.output,
                  size_text((uint64_t)file.st_size).text, count_text(result.instructions).text,
                  plural(result.instructions), count_text(result.threads).text,
                  plural(result.threads),
                  duration_text((uint64_t)(progress_seconds(&progress) * 1e9)).text);
    return summarise_gaps(index.output, error);
}

const struct question index_command = {
    .name = "index",
    .summary = "decode a recording into a store",
    .description =
        "Decode a recording once, into a store that the other commands read. INPUT is a perf.data "
        "file or folder (- for standard input), an LLDB trace bundle or a CoreSight snapshot; its "
        "kind is recognised from its content.\n"
        "Work goes to STORE.partial, which can be queried meanwhile. After an interruption, the "
        "same command goes on from the last checkpoint.\n"
        "INPUT can also be a store. A range then cuts a slice from it; --symfs, --debug-dir, "
        "--build-id-cache, --elf, --debuginfod and --switch-function add symbols and rebuild the "
        "calls; --no-code and "
        "--no-lines leave things out.",
    .examples = "tracedb index perf.data -o app.tracedb\n"
                "tracedb index --raw-pt cpu0.pt --cpu 6/143/8 --elf app -o app.tracedb\n"
                "tracedb index app.tracedb --from 16.8s --to 16.9s --no-code -o slice.tracedb",
    .traits = TAKES_RANGE,
    .options = options,
    .run = run,
};
