/* Each node's difference is split by cause, from instruction and call counts, which are exact;
 * time follows the instructions at the pace of the slow call. Then the parts move from the leaves
 * towards the root, and each is reported at the first node where it has grown significant. So one
 * guilty callee is named however deep it lies, and many small ones are named by their caller. */
#include "query/analysis/causes.h"

#include <math.h>

/* Shares of the extra cost. Less is enough at the root, where nothing can be added to it. */
static const double SIGNIFICANT = 0.05, SIGNIFICANT_AT_ROOT = 0.01;
/* A function is named alone if it has this share of a finding. */
static const double ALONE = 0.8;

struct part {
    double extra, usual, instructions;
    const struct profile_node *source; /* the one that gave most of `extra` */
    double from_source;
    struct pause pause;
};

struct account {
    struct part parts[CAUSE_REST];
    double subtree_extra;  /* of running, reported or not */
    uint32_t worst_child;  /* by subtree_extra; 0 if there is none */
    enum activity context; /* entered_as, of the outermost node on its path that has one */
};

struct ranking {
    const struct profile *profile;
    enum measure measure;
    double extra, noise;      /* what is significant is a share of `extra` */
    bool both_ways;           /* what got cheaper is reported too */
    struct account *accounts; /* by node */
    struct finding_list *findings;
};

static enum cause cause_of(enum activity activity)
{
    return (enum cause)(CAUSE_SLOWER + activity);
}

static const struct profile_node *parent_of(const struct ranking *ranking,
                                            const struct profile_node *node)
{
    return ranking->profile->nodes.data[node->parent];
}

static double per_typical_call(const struct ranking *ranking, uint64_t sum)
{
    return (double)sum / (double)ranking->profile->calls[SIDE_TYPICAL];
}

static double per_slow_call(const struct ranking *ranking, uint64_t sum)
{
    return (double)sum / (double)ranking->profile->calls[SIDE_SLOW];
}

/* How much a difference counts. */
static double weight(const struct ranking *ranking, double extra)
{
    return ranking->both_ways ? fabs(extra) : extra;
}

static bool is_absent(const struct spending *spending)
{
    return !spending->calls && !spending->instructions;
}

static bool is_on_one_side(const struct ranking *ranking, const struct profile_node *node)
{
    return node->number && (is_absent(&node->of[SIDE_TYPICAL]) ||
                            (ranking->both_ways && is_absent(&node->of[SIDE_SLOW])));
}

/* How many times as often it was called; at least 1, unless both ways count. */
static double call_ratio(const struct ranking *ranking, const struct profile_node *node)
{
    double usual = per_typical_call(ranking, node->of[SIDE_TYPICAL].calls);
    return usual > 0 ? fmax(!ranking->both_ways,
                            per_slow_call(ranking, node->of[SIDE_SLOW].calls) / usual)
                     : 1;
}

static void consider_source(const struct ranking *ranking, struct part *part,
                            const struct profile_node *source, double extra)
{
    if (weight(ranking, extra) > weight(ranking, part->from_source)) {
        part->source = source;
        part->from_source = extra;
    }
}

static void add_own(const struct ranking *ranking, struct part *part,
                    const struct profile_node *node, double extra, double usual,
                    double instructions)
{
    part->extra += extra;
    part->usual += usual;
    part->instructions += instructions;
    consider_source(ranking, part, node, extra);
}

static void split_running(const struct ranking *ranking, const struct profile_node *node,
                          struct account *account)
{
    const struct spending *slow = &node->of[SIDE_SLOW], *typical = &node->of[SIDE_TYPICAL];
    bool by_time = ranking->measure == MEASURE_TIME;
    double ran = per_slow_call(ranking, slow->instructions);
    double usually_ran = per_typical_call(ranking, typical->instructions);
    double cost = by_time ? per_slow_call(ranking, slow->ns[ACTIVITY_RUNNING]) : ran;
    double usual = by_time ? per_typical_call(ranking, typical->ns[ACTIVITY_RUNNING]) : usually_ran;
    struct part *parts = account->parts;
    account->subtree_extra += cost - usual;
    if (account->context != ACTIVITY_RUNNING || is_on_one_side(ranking, node)) {
        enum cause cause = account->context ? cause_of(account->context) : CAUSE_ONLY_HERE;
        add_own(ranking, &parts[cause], node, cost - usual, usual, ran - usually_ran);
        return;
    }
    double same = fmin(ran, usually_ran);
    double at_usual_length = usually_ran * call_ratio(ranking, node);
    double repeated = at_usual_length >= usually_ran ? fmin(ran, at_usual_length) - same
                                                     : fmax(same, at_usual_length) - usually_ran;
    double pace = ran > 0 ? cost / ran : 0, usual_pace = usually_ran > 0 ? usual / usually_ran : 0;
    double slower = same * (pace - usual_pace);
    add_own(ranking, &parts[CAUSE_SLOWER], node, slower, same * usual_pace, same);
    add_own(ranking, &parts[CAUSE_MORE_OFTEN], node, repeated * pace, 0, repeated);
    add_own(ranking, &parts[CAUSE_LONGER], node, cost - usual - slower - repeated * pace, 0,
            ran - usually_ran - repeated);
}

static void keep_longer_pause(struct part *part, struct pause pause)
{
    if (pause.ns > part->pause.ns)
        part->pause = pause;
}

static void split_waiting(const struct ranking *ranking, const struct profile_node *node,
                          struct account *account)
{
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        struct part *part = &account->parts[cause_of(activity)];
        double usual = per_typical_call(ranking, node->of[SIDE_TYPICAL].ns[activity]);
        if (activity != ACTIVITY_RUNNING)
            add_own(ranking, part, node,
                    per_slow_call(ranking, node->of[SIDE_SLOW].ns[activity]) - usual, usual, 0);
        keep_longer_pause(part, node->longest_pause[activity]);
    }
}

static void move_share(const struct ranking *ranking, struct part *to, struct part *from,
                       double share)
{
    to->extra += share * from->extra;
    to->usual += share * from->usual;
    to->instructions += share * from->instructions;
    keep_longer_pause(to, from->pause);
    consider_source(ranking, to, from->source, share * from->from_source);
    from->extra *= 1 - share;
    from->usual *= 1 - share;
    from->instructions *= 1 - share;
    from->from_source = 0;
}

static uint32_t mostly_in(const struct ranking *ranking, const struct profile_node *node,
                          double extra)
{
    uint32_t function = 0;
    for (uint32_t child = ranking->accounts[node->number].worst_child;
         child && ranking->accounts[child].subtree_extra / extra > 0.5;
         child = ranking->accounts[child].worst_child)
        function = ranking->profile->nodes.data[child]->function;
    return function;
}

static void report(struct ranking *ranking, const struct profile_node *node, enum cause cause,
                   struct part *part)
{
    bool in_handler = node->entered_as && cause == cause_of(node->entered_as);
    bool is_subtree = in_handler || cause == CAUSE_ONLY_HERE || cause == CAUSE_MORE_OFTEN;
    bool is_alone = !is_subtree && part->source && part->from_source / part->extra >= ALONE;
    if (is_alone)
        node = part->source;
    struct finding finding = {
        cause,
        .node = node->number,
        .with_callees = !is_alone,
        .in_handler = in_handler,
        .extra = part->extra,
        .usual = part->usual,
        .instructions = part->instructions,
        .calls = per_slow_call(ranking, node->of[SIDE_SLOW].calls),
        .typical_calls = per_typical_call(ranking, node->of[SIDE_TYPICAL].calls),
        .index = part->pause.ns && !in_handler ? part->pause.index : node->longest_call_index,
        .mostly_in = is_subtree ? mostly_in(ranking, node, part->extra) : 0,
    };
    size_t depth = 1;
    for (const struct profile_node *outer = node; outer->number; outer = parent_of(ranking, outer))
        depth++;
    vec_reserve(&finding.path, depth);
    for (finding.path.count = depth; depth--; node = parent_of(ranking, node))
        finding.path.data[depth] = node->function;
    vec_push(ranking->findings, finding);
    *part = (struct part){0};
}

static bool is_significant(const struct ranking *ranking, const struct profile_node *node,
                           enum cause cause, const struct part *part)
{
    double extra = weight(ranking, part->extra);
    return extra >= ranking->extra * (node->number ? SIGNIFICANT : SIGNIFICANT_AT_ROOT) &&
           (cause < CAUSE_SLOWER || weight(ranking, part->instructions) > 0 ||
            extra > ranking->noise) &&
           (cause != CAUSE_SLOWER || extra > 2 * ranking->noise);
}

/* The share of a part for which the node cannot answer, because its caller explains it. */
static double callers_share(const struct ranking *ranking, const struct profile_node *node,
                            enum cause cause)
{
    const struct profile_node *parent = parent_of(ranking, node);
    enum activity context = ranking->accounts[node->parent].context;
    if (!node->number)
        return 0;
    if (cause == CAUSE_ONLY_HERE)
        return is_on_one_side(ranking, parent);
    if (cause != CAUSE_MORE_OFTEN)
        return context && cause == cause_of(context);
    double ratio = call_ratio(ranking, node);
    return ratio != 1 ? fmin(1, (call_ratio(ranking, parent) - 1) / (ratio - 1)) : 1;
}

static void settle(struct ranking *ranking, const struct profile_node *node)
{
    struct account *account = &ranking->accounts[node->number];
    struct account *parent = &ranking->accounts[node->parent];
    split_running(ranking, node, account);
    if (ranking->measure == MEASURE_TIME)
        split_waiting(ranking, node, account);
    for (enum cause cause = 0; cause < CAUSE_REST; cause++) {
        struct part *part = &account->parts[cause];
        double share = callers_share(ranking, node, cause);
        if (share > 0)
            move_share(ranking, &parent->parts[cause], part, share);
        if (is_significant(ranking, node, cause, part))
            report(ranking, node, cause, part);
        if (cause <
            CAUSE_LONGER) /* to its caller, a callee's extra work is just more instructions */
            part->from_source = 0;
        if (node->number)
            move_share(ranking, &parent->parts[MAX_OF(cause, CAUSE_LONGER)], part, 1);
    }
    if (!node->number)
        return;
    parent->subtree_extra += account->subtree_extra;
    if (!parent->worst_child ||
        weight(ranking, account->subtree_extra) >
            weight(ranking, ranking->accounts[parent->worst_child].subtree_extra))
        parent->worst_child = node->number;
}

static int largest_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return fabs(a->extra) != fabs(b->extra) ? ORDER_OF(fabs(b->extra), fabs(a->extra))
                                            : ORDER_OF(a->index, b->index);
}

static void rank(struct ranking ranking, double extra, double extra_instructions)
{
    const struct profile *profile = ranking.profile;
    struct finding_list *findings = ranking.findings;
    struct account *accounts = ranking.accounts =
        alloc_zeroed(profile->nodes.count, sizeof *accounts);
    for (size_t i = 1; i < profile->nodes.count; i++) {
        const struct profile_node *node = profile->nodes.data[i];
        enum activity outer = accounts[node->parent].context;
        accounts[i].context = outer ? outer : node->entered_as;
    }
    for (size_t i = profile->nodes.count; i--;)
        settle(&ranking, profile->nodes.data[i]);
    alloc_free(accounts);

    vec_sort(findings, largest_first);
    struct finding rest = {CAUSE_REST, .extra = extra, .instructions = extra_instructions,
                           .index = UNKNOWN};
    vec_each (finding, findings) {
        rest.extra -= finding->extra;
        rest.instructions -= finding_extra_instructions(finding);
    }
    if (fabs(rest.extra) >= 0.5 || fabs(rest.instructions) >= 0.5)
        vec_push(findings, rest);
}

void causes_rank(const struct profile *profile, enum measure measure, double extra,
                 double extra_instructions, double noise, struct finding_list *findings)
{
    rank((struct ranking){profile, measure, extra, noise, .findings = findings}, extra,
         extra_instructions);
}

void causes_rank_both_ways(const struct profile *profile, enum measure measure, double extra,
                           double extra_instructions, double noise, struct finding_list *findings)
{
    struct ranking ranking = {profile, measure, fabs(extra), noise, true, .findings = findings};
    /* Changes can cancel out, so they are held against all that grew or all that shrank. Times are
     * too noisy for that. */
    double sums[2] = {0};
    for (size_t i = 0; measure == MEASURE_INSTRUCTIONS && i < profile->nodes.count; i++) {
        const struct spending *of = profile->nodes.data[i]->of;
        double change = per_slow_call(&ranking, of[SIDE_SLOW].instructions) -
                        per_typical_call(&ranking, of[SIDE_TYPICAL].instructions);
        sums[change > 0] += fabs(change);
    }
    ranking.extra = fmax(ranking.extra, fmax(sums[0], sums[1]));
    if (ranking.extra > noise)
        rank(ranking, extra, extra_instructions);
}
