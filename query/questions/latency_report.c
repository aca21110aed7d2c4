#include "query/questions/latency_report.h"

#include "query/analysis/resolution.h"

static int compare_slowness(const void *left, const void *right, void *measure)
{
    static const char *const keys[] = {"duration_ns", "instructions"};
    const struct cell *a = left, *b = right;
    for (size_t i = *(enum measure *)measure; i < COUNT_OF(keys); i++) {
        uint64_t of_a = number_in(cell_member(*a, keys[i])) + 1,
                 of_b = number_in(cell_member(*b, keys[i])) + 1;
        if (of_a != of_b)
            return ORDER_OF(of_b, of_a);
    }
    return 0;
}

/* Keeps the list in order; of equal calls, the earlier stays ahead. */
static void offer(struct latency_report *report, struct named_group *group, struct cell call)
{
    size_t place = group->slowest.count;
    while (place && compare_slowness(&call, &group->slowest.data[place - 1], &report->measure) < 0)
        place--;
    if (place >= report->most_slowest)
        return;
    vec_reserve(&group->slowest, 1);
    memmove(group->slowest.data + place + 1, group->slowest.data + place,
            (group->slowest.count - place) * sizeof call);
    group->slowest.data[place] = cell_copy(&report->memory, call);
    group->slowest.count = MIN_OF(group->slowest.count + 1, report->most_slowest);
}

static struct named_group *add_group(struct latency_report *report, const char *name)
{
    struct named_group *group = arena_alloc(&report->memory, sizeof *group);
    group->name = name ? arena_text(&report->memory, name) : NULL;
    vec_push(&report->groups, group);
    return group;
}

static bool fill_group(struct latency_report *report, struct store *store, bool names_store,
                       struct latency_group *from, struct named_group *group, struct error *error)
{
    group->calls = *from;
    group->calls.slowest = group->calls.sample = (struct call_list){0};
    memset(from->of, 0, sizeof from->of);
    vec_each (call, &from->slowest) {
        const struct thread_row *thread = store_thread(store, call->thread);
        struct function_name caller;
        if (!function_name(store, call->caller, &caller, error))
            return false;
        offer(report, group,
              cell_object(
                  CELLS(keyed("position", cell_position(thread, call->index)),
                        keyed("thread", cell_text(thread->label)),
                        keyed("index", cell_number(call->index)),
                        keyed("duration_ns",
                              cell_duration(call_is_timed(call) ? call->duration_ns : UNKNOWN)),
                        keyed("instructions", cell_number(call->instructions)),
                        keyed("caller", cell_function(caller.name)),
                        keyed("store",
                              only_if(names_store, cell_text(store_base(store)->database.path))))));
    }
    return true;
}

bool latency_report_fill(struct latency_report *report, struct store *store,
                         const struct latency_request *request, struct latency *latency,
                         const char *function, bool names_store, struct error *error)
{
    const struct markers *markers = request->markers;
    *report =
        (struct latency_report){NULL,
                                request->measure,
                                request->slowest,
                                UNKNOWN,
                                markers ? markers->unpaired_starts : UNKNOWN,
                                .unpaired_stops = markers ? markers->unpaired_stops : UNKNOWN};
    report->function = arena_text(&report->memory, function);
    if (!time_resolution(store, &report->resolution_ns, error) ||
        !fill_group(report, store, names_store, &latency->all, &report->all, error))
        return false;
    vec_each (group, &latency->groups) {
        const struct thread_row *thread =
            request->split == SPLIT_BY_THREAD ? store_thread(store, group->key) : NULL;
        struct function_name name = {!thread                       ? NULL
                                     : names_store && thread->name ? thread->name
                                                                   : thread->label,
                                     NULL};
        if ((!thread && !function_name(store, group->key, &name, error)) ||
            !fill_group(report, store, names_store, group, add_group(report, name.name), error))
            return false;
    }
    return true;
}

static void add_to_group(struct latency_report *report, struct named_group *sum,
                         const struct named_group *more)
{
    latency_group_add(&sum->calls, &more->calls);
    vec_each (call, &more->slowest)
        offer(report, sum, *call);
}

bool latency_report_add(void *total, void *more, struct error *error)
{
    (void)error;
    struct latency_report *report = total;
    const struct latency_report *part = more;
    if (!report->function) {
        *report = (struct latency_report){NULL, part->measure, part->most_slowest,
                                          .resolution_ns = UNKNOWN, .is_sum = true};
        report->function = arena_text(&report->memory, part->function);
    }
    /* One more makes UNKNOWN the least. */
    report->resolution_ns = MAX_OF(report->resolution_ns + 1, part->resolution_ns + 1) - 1;
    report->unpaired_starts = part->unpaired_starts == UNKNOWN
                                  ? UNKNOWN
                                  : report->unpaired_starts + part->unpaired_starts;
    report->unpaired_stops =
        part->unpaired_stops == UNKNOWN ? UNKNOWN : report->unpaired_stops + part->unpaired_stops;
    add_to_group(report, &report->all, &part->all);
    vec_each (group, &part->groups) {
        uint64_t key = (*group)->name ? text_key((*group)->name) : 0;
        if (!map_get(&report->by_name, key))
            map_put(&report->by_name, key, add_group(report, (*group)->name));
        add_to_group(report, map_get(&report->by_name, key), *group);
    }
    return true;
}

static int by_count(const void *left, const void *right)
{
    const struct named_group *a = *(struct named_group *const *)left,
                             *b = *(struct named_group *const *)right;
    int order = ORDER_OF(latency_count(&b->calls), latency_count(&a->calls));
    return order ? order : strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

void latency_report_finish(struct latency_report *report)
{
    for (size_t i = 0; report->is_sum && i < COUNT_OF(report->all.calls.of); i++) {
        distribution_sort(&report->all.calls.of[i]);
        vec_each (group, &report->groups)
            distribution_sort(&(*group)->calls.of[i]);
    }
    if (report->is_sum)
        vec_sort(&report->groups, by_count);
    if (!report->all.calls.of[MEASURE_TIME].count)
        report->measure = MEASURE_INSTRUCTIONS;
    report->histogram = histogram_of(&report->all.calls.of[report->measure],
                                     report->measure == MEASURE_TIME ? report->resolution_ns : 1);
}

static void release_group(struct named_group *group)
{
    latency_group_release(&group->calls);
    vec_free(&group->slowest);
}

void latency_report_release(void *total)
{
    struct latency_report *report = total;
    release_group(&report->all);
    vec_each (group, &report->groups)
        release_group(*group);
    vec_free(&report->groups);
    map_free(&report->by_name);
    arena_free(&report->memory);
}
