#include "cli/commands/export_profile.h"

#include <inttypes.h>

#include "cli/binary_option.h"
#include "cli/terminal/output.h"
#include "query/engine/text.h"

bool read_folded_options(struct inquiry *inquiry, struct folded *folded, struct error *error)
{
    const char *weight = option_text(inquiry, "weight");
    folded->tree.by_time = weight && strcasecmp(weight, "time") == 0;
    folded->tree.max_depth = option_number(inquiry, "depth", DEFAULT_DEPTH);
    return !folded->tree.by_time || check_timed(inquiry, "--weight instructions", error);
}

static bool read_lcov(struct inquiry *inquiry, struct lcov *lcov, struct error *error)
{
    /* The store's paths are whole, and "--source ." should find them. */
    const char *source = option_text(inquiry, "source");
    char *whole = source && *source != '/' ? realpath(source, NULL) : NULL;
    struct binary_option binary = {0};
    struct coverage coverage = {0};
    inquiry->uses_statements = !option_given(inquiry, "binary");
    bool ok =
        (!option_given(inquiry, "binary") || (binary_option_open(&binary, inquiry, error) &&
                                              binary_option_list(&binary, &coverage, error))) &&
        range_coverage(inquiry->store, &inquiry->range, &binary.file.modules, &coverage, error) &&
        lcov_read(lcov, inquiry->store, &coverage, whole ? whole : source, error);
    vec_free(&coverage);
    binary_option_close(&binary);
    free(whole);
    return ok;
}

static bool read_pprof(struct inquiry *inquiry, struct stack_profile *profile, struct error *error)
{
    const struct thread_row *untimed = untimed_thread(inquiry);
    profile->stacks.max_depth = option_number(inquiry, "depth", DEFAULT_DEPTH);
    profile->lacks_time = untimed;
    if (!stack_profile_read(profile, inquiry->store, &inquiry->range, error))
        return false;
    if (untimed)
        answer_notice(inquiry,
                      "thread %s has no times in seconds, so the profile has only instructions",
                      untimed->label);
    return true;
}

static bool read_branches(struct inquiry *inquiry, struct branch_profile *profile,
                          struct error *error)
{
    struct binary_option binary = {0};
    bool ok = binary_option_open(&binary, inquiry, error) &&
              range_branch_profile(inquiry->store, &inquiry->range, &binary.file, profile, error);
    binary_option_close(&binary);
    return ok;
}

bool exported_profile_read(struct inquiry *inquiry, struct exported_profile *profile,
                           struct error *error)
{
    switch (profile->format = export_format(inquiry)) {
    case EXPORT_FOLDED:
        return read_folded_options(inquiry, &profile->folded, error) &&
               folded_read(&profile->folded, inquiry->store, &inquiry->range, error);
    case EXPORT_LCOV:
        return read_lcov(inquiry, &profile->lcov, error);
    case EXPORT_PPROF:
        return read_pprof(inquiry, &profile->pprof, error);
    case EXPORT_CALLGRIND:
        return callgrind_read(&profile->callgrind, inquiry->store, &inquiry->range, error);
    default:
        return read_branches(inquiry, &profile->branches, error);
    }
}

bool exported_profile_add(void *total, void *more, struct error *error)
{
    struct exported_profile *sum = total, *part = more;
    switch (sum->format = part->format) {
    case EXPORT_FOLDED:
        folded_add(&sum->folded, &part->folded);
        return true;
    case EXPORT_LCOV:
        lcov_add(&sum->lcov, &part->lcov);
        return true;
    case EXPORT_PPROF:
        stack_profile_add(&sum->pprof, &part->pprof);
        return true;
    case EXPORT_CALLGRIND:
        callgrind_add(&sum->callgrind, &part->callgrind);
        return true;
    default:
        return branch_profile_add(&sum->branches, &part->branches, error);
    }
}

void exported_profile_release(void *total)
{
    struct exported_profile *profile = total;
    folded_release(&profile->folded);
    lcov_release(&profile->lcov);
    stack_profile_release(&profile->pprof);
    callgrind_release(&profile->callgrind);
    branch_profile_release(&profile->branches);
}

void report_folded_limits(const struct folded *folded)
{
    if (folded->cut_by_depth)
        output_notice(NULL,
                      "calls deeper than %" PRIu64
                      " count as their callers; --depth N raises the limit",
                      folded->tree.max_depth);
    if (folded->tree.dropped_nodes)
        output_notice(NULL,
                      "there are too many distinct stacks, so %s light ones count as their "
                      "callers; narrow the range with --from and --to to get them",
                      count_text(folded->tree.dropped_nodes).text);
}

static bool write_folded(struct folded *folded, struct sink *sink, struct error *error)
{
    if (!export_folded(folded, sink, error))
        return false;
    report_folded_limits(folded);
    return true;
}

static bool write_lcov(struct lcov *lcov, struct sink *sink, struct error *error)
{
    bool ok = export_lcov(lcov, sink, error);
    if (ok && lcov->stores_lacking_branches)
        output_notice(NULL,
                      "left out branches of %s store%s, on lines that an earlier store has "
                      "branches for in another build; lines and functions are of all stores",
                      count_text(lcov->stores_lacking_branches).text,
                      plural(lcov->stores_lacking_branches));
    if (ok && lcov->absent_files)
        output_notice(NULL,
                      "%s of the %s source files are not on this machine: give genhtml "
                      "--ignore-errors source, or export one folder with --source",
                      count_text(lcov->absent_files).text, count_text(lcov->files).text);
    return ok;
}

static bool write_pprof(const struct stack_profile *profile, struct sink *sink, struct error *error)
{
    const struct line_stacks *stacks = &profile->stacks;
    bool ok = export_pprof(profile, sink, error);
    if (ok && stacks->cut_by_depth)
        output_notice(NULL,
                      "callers deeper than %" PRIu64
                      " are shown as [calls left out]; --depth N raises the limit",
                      stacks->max_depth);
    if (ok && stacks->light_parts)
        output_notice(
            NULL,
            "there are too many distinct stacks, so those below 1 in %s have [calls left out] "
            "for their inner callers, and cumulative costs are lower bounds; narrow the range with "
            "--from and --to",
            count_text(stacks->light_parts).text);
    return ok;
}

bool exported_profile_write(const struct inquiry *inquiry, struct exported_profile *profile,
                            struct sink *sink, struct error *error)
{
    if (profile->branches.path && !option_given(inquiry, "binary"))
        output_notice(NULL, "the profile is of %s; --binary FILE chooses another",
                      profile->branches.path);
    switch (profile->format) {
    case EXPORT_FOLDED:
        return write_folded(&profile->folded, sink, error);
    case EXPORT_LCOV:
        return write_lcov(&profile->lcov, sink, error);
    case EXPORT_PPROF:
        return write_pprof(&profile->pprof, sink, error);
    case EXPORT_CALLGRIND:
        return export_callgrind(&profile->callgrind, sink, error);
    case EXPORT_AUTOFDO:
        return export_autofdo(&profile->branches, sink, error);
    case EXPORT_PROFGEN:
        return export_profgen(&profile->branches, sink, error);
    default:
        return export_bolt(&profile->branches, sink, error);
    }
}
