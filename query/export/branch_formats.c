#include <inttypes.h>

#include "query/engine/text.h"
#include "query/export/branch_profile.h"

static bool is_internal(const struct taken_branch *branch)
{
    return branch->from != OTHER_BINARY && branch->to != OTHER_BINARY;
}

/* Each list follows its length. */
static bool write_ranges(const struct branch_profile *profile, uint64_t base, struct sink *sink,
                         struct error *error)
{
    bool ok = true;
    append_format(&sink->text, "%zu\n", profile->runs.count);
    vec_each (run, &profile->runs) {
        append_format(&sink->text, "%" PRIx64 "-%" PRIx64 ":%" PRIu64 "\n", run->first - base,
                      run->last - base, run->count);
        ok = ok && sink_drain(sink, error);
    }
    return ok;
}

static bool write_branches(const struct branch_profile *profile, uint64_t base, struct sink *sink,
                           struct error *error)
{
    size_t internal = 0;
    bool ok = true;
    vec_each (branch, &profile->branches)
        internal += is_internal(branch);
    append_format(&sink->text, "%zu\n", internal);
    vec_each (branch, &profile->branches) {
        if (is_internal(branch))
            append_format(&sink->text, "%" PRIx64 "->%" PRIx64 ":%" PRIu64 "\n",
                          branch->from - base, branch->to - base, branch->count);
        ok = ok && sink_drain(sink, error);
    }
    return ok;
}

bool export_autofdo(const struct branch_profile *profile, struct sink *sink, struct error *error)
{
    if (!write_ranges(profile, profile->first_address, sink, error))
        return false;
    append_text(&sink->text, "0\n"); /* samples of single addresses */
    return write_branches(profile, profile->first_address, sink, error);
}

/* Its addresses count from the first page of code. */
bool export_profgen(const struct branch_profile *profile, struct sink *sink, struct error *error)
{
    enum { PROFGEN_PAGE_BYTES = 4096 };
    uint64_t base = profile->code_address / PROFGEN_PAGE_BYTES * PROFGEN_PAGE_BYTES;
    return write_ranges(profile, base, sink, error) && write_branches(profile, base, sink, error);
}

static uint64_t bolt_address(uint64_t address)
{
    return address == OTHER_BINARY ? 0 : address;
}

static void append_fall_through(struct buffer *out, uint64_t from, uint64_t to, uint64_t count)
{
    if (count && from != to)
        append_format(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", from, to, count);
}

/* BOLT counts an edge between two blocks only if one F line reaches from the first into the second.
 * The last field of a B line is mispredictions, which a trace does not show. */
bool export_bolt(const struct branch_profile *profile, struct sink *sink, struct error *error)
{
    bool ok = true;
    vec_each (branch, &profile->branches) {
        append_format(&sink->text, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " 0\n",
                      bolt_address(branch->from), bolt_address(branch->to), branch->count);
        ok = ok && sink_drain(sink, error);
    }
    vec_each (run, &profile->runs) {
        append_fall_through(&sink->text, run->first, run->last, run->count - run->continued);
        append_fall_through(&sink->text, run->first, run->next, run->continued);
        ok = ok && sink_drain(sink, error);
    }
    return ok;
}
