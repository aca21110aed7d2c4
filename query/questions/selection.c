#include "query/questions/selection.h"

struct wait_cells split_duration(uint64_t ns, struct waits waits)
{
    if (ns == UNKNOWN || waits.kernel_ns == UNKNOWN)
        return (struct wait_cells){{cell_null(), cell_null(), cell_null()}};
    return (struct wait_cells){
        {cell_duration(ns - MIN_OF(ns, waits.kernel_ns + waits.switched_out_ns)),
         cell_duration(waits.kernel_ns), cell_duration(waits.switched_out_ns)}};
}

static bool read_markers(struct inquiry *inquiry, struct selection *selection, struct error *error)
{
    struct markers *markers = &selection->markers;
    *markers = (struct markers){inquiry, option_text(inquiry, "start"),
                                .stop = option_text(inquiry, "stop")};
    if (!markers->start != !markers->stop)
        return fail_usage(error, "%s and %s go together", OPTION_NAME(inquiry, "start"),
                          OPTION_NAME(inquiry, "stop"));
    if (markers->start) {
        selection->request.markers = markers;
        selection->name = text_format("%s to %s", markers->start, markers->stop);
    }
    return true;
}

static bool read_function(struct inquiry *inquiry, const char *function,
                          struct selection *selection, struct error *error)
{
    struct function_name only = {function, NULL};
    if (selection->request.markers)
        return fail_usage(error, "give a function, or %s and %s, not both",
                          OPTION_NAME(inquiry, "start"), OPTION_NAME(inquiry, "stop"));
    if (!inquiry_find_functions(inquiry, function, &selection->functions, error) ||
        (selection->functions.count == 1 &&
         !function_name(inquiry->store, *selection->functions.data, &only, error)))
        return false;
    selection->name = text_copy(only.name);
    return true;
}

bool selection_read(struct inquiry *inquiry, const char *function, struct selection *selection,
                    struct error *error)
{
    const char *under = option_text(inquiry, "under");
    selection->request =
        (struct latency_request){&inquiry->range, &selection->functions, SPLIT_NONE,
                                 (enum measure)option_number(inquiry, "measure", MEASURE_TIME),
                                 .under = under ? &selection->under : NULL};
    if (!read_markers(inquiry, selection, error) ||
        (under && !inquiry_find_functions(inquiry, under, &selection->under, error)) ||
        (function && !read_function(inquiry, function, selection, error)))
        return false;
    if (!function_set_has_inlined(&selection->under))
        return true;
    struct store *view = store_view_inlined(inquiry->store, INLINE_WHOLE_CALLS, NULL, 0, error);
    inquiry->store = view ? view : inquiry->store;
    return view;
}

void selection_release(struct selection *selection)
{
    vec_free(&selection->functions);
    vec_free(&selection->under);
    alloc_free(selection->name);
}
