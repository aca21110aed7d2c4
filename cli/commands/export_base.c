/* `export --format folded --base OLD`: the inquiry's store is the new run. */
#include "cli/commands/export_profile.h"
#include "query/export/folded_pair.h"
#include "query/questions/diff_runs.h"
#include "store/inlined/view.h"

struct request {
    struct folded *folded;
    struct sink *sink;
};

static bool write_pair(struct compared_runs *runs, void *context, struct error *error)
{
    const struct request *request = context;
    struct store *stores[RUNS] = {runs->keys.stores[RUN_OLD], runs->inquiry->store};
    vec_each (span, &runs->ranges[RUN_OLD])
        if (request->folded->tree.by_time && span->first < span->end &&
            !thread_has_ns(stores[RUN_OLD], span->thread))
            return fail(error, "%s has no times in seconds; use --weight instructions",
                        run_path(runs, RUN_OLD));
    return (!option_given(runs->inquiry, "inline") ||
            (stores[RUN_OLD] =
                 store_view_inlined(stores[RUN_OLD], INLINE_BY_INSTRUCTION, NULL, 0, error))) &&
           export_folded_pair(&runs->keys, stores, runs->ranges, request->folded, request->sink,
                              error);
}

bool write_folded_with_base(struct inquiry *inquiry, struct sink *sink, struct error *error)
{
    struct second_run base = {RUN_OLD, option_text(inquiry, "base"), option_range(inquiry)};
    struct folded folded = {0};
    if (!read_folded_options(inquiry, &folded, error) ||
        !compare_runs(inquiry, base, write_pair, &(struct request){&folded, sink}, error))
        return false;
    report_folded_limits(&folded);
    return true;
}
