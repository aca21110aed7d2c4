#include "indexer/decode/etm/path.h"

#include "indexer/decode/fast_walk.h"

/* A Cortex-M runs no code from here on. It traces such return addresses where there is none, as
 * when it goes from one handler straight to the next. */
#define M_SYSTEM_REGION 0xe0000000U

/* Straight code from the path's address on. */
struct run {
    struct etm_range range;
    const struct node *last;
    enum { RUN_ENDED, RUN_INTO_MISSING_CODE, RUN_TOO_LONG } outcome;
};

static uint64_t path_ip(const struct etm_path *path)
{
    return etm_ip_at(path, path->address);
}

static enum isa path_isa(const struct etm_path *path)
{
    return etm_isa_at(path, path->address);
}

static void go_to(struct etm_path *path, uint64_t address)
{
    path->address = address;
    path->position = ETM_AT_ADDRESS;
}

/* Calls and returns happen unseen from here on. */
static void lose_place(struct etm_path *path, enum etm_position position)
{
    path->position = position;
    path->returns.bottom = path->returns.top;
    path->lost_returns = true;
}

static bool takes_atom(const struct etm_path *path, const struct node *node)
{
    const struct code_block *code = node_place(node)->code;
    /* A system call is traced as an exception, and may fail its condition unseen. */
    return node_is_whole(node) &&
           ((code->block.flow != FLOW_NEXT && code->block.class != CLASS_FAR_CALL) ||
            code->binding == BINDS_ATOM ||
            (code->binding == BINDS_WAIT_ATOM && path->waits_take_atoms));
}

static bool is_branch(const struct run *run)
{
    const struct block *block = run->last ? node_block(run->last) : NULL;
    return block && run->range.end == node_place(run->last)->ip + block->size &&
           block->flow != FLOW_NEXT && block->class != CLASS_FAR_CALL;
}

/* Where a run stops, beside the first instruction that takes an atom. */
struct limit {
    uint64_t ip; /* before the instruction that holds this address */
    uint64_t instructions;
    bool passes_barriers; /* only a branch stops it */
};

static const struct limit no_limit = {UNKNOWN, UNKNOWN, false};

/* True if the run ends in the node. */
static bool extend_run(const struct etm_path *path, struct run *run, const struct node *node,
                       const struct limit *limit)
{
    struct etm_range *range = &run->range;
    const uint8_t *sizes = node_place(node)->code->sizes;
    for (unsigned i = 0; i < node->count; i++) {
        if (limit->ip - range->end < sizes[i] || range->count == limit->instructions)
            return true;
        range->end += range->last_size = sizes[i];
        range->count++;
        run->last = node;
    }
    return limit->passes_barriers ? is_branch(run) : takes_atom(path, node);
}

static struct run look_ahead(const struct etm_path *path, const struct limit *limit)
{
    uint64_t ip = path_ip(path);
    struct run run = {.range = {.start = ip, .end = ip, .isa = path_isa(path), .taken = true}};
    while (run.range.end != limit->ip && run.range.count != limit->instructions) {
        const struct node *node =
            graph_find(&path->flow->walker->graph, run.range.end, run.range.isa);
        if (!node || run.range.end - ip > ETM_MAX_STRAIGHT_CODE_BYTES) {
            run.outcome = node ? RUN_TOO_LONG : RUN_INTO_MISSING_CODE;
            break;
        }
        if (extend_run(path, &run, node, limit))
            break;
    }
    run.range.conditional = is_branch(&run) && node_block(run.last)->conditional;
    return run;
}

static void report_stray_run(struct etm_path *path)
{
    etm_flow_stray_code(path->flow, path_ip(path));
    lose_place(path, ETM_NOWHERE);
}

/* False if the path is lost at the run's end. */
static bool execute(struct etm_path *path, const struct run *run)
{
    if (run->outcome == RUN_TOO_LONG) {
        report_stray_run(path);
        return false;
    }
    if (run->range.count)
        etm_flow_range(path->flow, &run->range);
    path->address = etm_address_of(run->range.end, run->range.isa);
    if (run->outcome == RUN_ENDED)
        return true;
    etm_flow_unreadable(path->flow, run->range.end, run->range.isa);
    lose_place(path, ETM_IN_MISSING_CODE);
    return false;
}

static void execute_to_atom(struct etm_path *path, struct run *run, bool taken)
{
    bool branches = run->outcome == RUN_ENDED && is_branch(run);
    run->range.taken = taken || run->outcome != RUN_ENDED;
    run->range.contradicts_code =
        branches && !taken && !run->range.conditional && run->range.isa != ISA_THUMB;
    if (!execute(path, run) || !branches || !taken)
        return;
    const struct block *block = node_block(run->last);
    if (block->class == CLASS_CALL && path->has_return_stack)
        etm_push_return(&path->returns, run->last);
    if (block->flow == FLOW_DIRECT)
        path->address =
            etm_address_of(block_target(block, node_place(run->last)->ip), block->target_isa);
    else
        path->position = ETM_AFTER_INDIRECT_BRANCH;
    /* ETE has no packet for it. */
    if (block->class == CLASS_FAR_RETURN && path->unit->protocol == ETM_ETE && path->is_64_bit)
        etm_flow_event(path->flow, EVENT_EXCEPTION_RETURN, UNKNOWN);
}

/* Execution goes on, and no address has come. False if it is not known where. */
static bool settle_address(struct etm_path *path)
{
    struct etm_return_stack *returns = &path->returns;
    if (path->position >= ETM_AFTER_INDIRECT_BRANCH && etm_top_return(returns) != UNKNOWN) {
        go_to(path, etm_top_return(returns));
        returns->top--;
        if (returns->before_sync != UNKNOWN)
            returns->before_sync = MIN_OF(returns->before_sync, returns->top);
    } else if (path->position >= ETM_AFTER_INDIRECT_BRANCH || path->position == ETM_NOWHERE) {
        etm_flow_stray_branch(path->flow, path->has_return_stack && path->lost_returns);
        lose_place(path, ETM_NOWHERE);
    }
    return path->position == ETM_AT_ADDRESS && path->has_context;
}

static void run_fused(struct etm_path *path)
{
    struct etm_flow *flow = path->flow;
    struct walker *walker = flow->walker;
    if (path->returns.before_sync != UNKNOWN ||
        !graph_find(&walker->graph, path_ip(path), path_isa(path)) ||
        !etm_flow_arrive_plainly(flow, path_ip(path), path_isa(path)) || !fast_can_begin(walker))
        return;
    etm_run_fused(path);
    path->address = etm_address_of(walker_ip(walker), node_block(walker->node)->isa);
}

static void take_atoms(struct etm_path *path, uint32_t atoms)
{
    /* The loop reads on in the trace, so nothing may be waiting. */
    bool fused =
        path->fused && !path->speculation.max_depth && etm_speculation_is_empty(&path->speculation);
    for (path->atoms = atoms; path->atoms != ETM_NO_ATOMS; path->atoms >>= 1) {
        if (!settle_address(path))
            continue;
        if (fused)
            run_fused(path);
        struct run run = look_ahead(path, &no_limit);
        execute_to_atom(path, &run, path->atoms & 1);
    }
}

static void take_context(struct etm_path *path, const struct etm_packet *packet)
{
    if (!packet->has_context)
        return;
    path->has_context = true;
    path->is_64_bit = packet->is_64_bit;
    etm_flow_context(path->flow, &packet->context);
}

static void take_address(struct etm_path *path, uint64_t address)
{
    struct etm_return_stack *returns = &path->returns;
    if (address == UNKNOWN)
        return;
    go_to(path, address);
    if (returns->before_sync != UNKNOWN) {
        returns->bottom = MAX_OF(returns->bottom, returns->before_sync);
        returns->before_sync = UNKNOWN;
        path->lost_returns = false;
    }
}

/* Returns where the exception struck: a Cortex-M can name the middle of an instruction that it has
 * begun, and takes it up again afterwards. */
static uint64_t run_to_exception(struct etm_path *path, uint64_t ip)
{
    if (!settle_address(path) && path->position != ETM_IN_MISSING_CODE)
        return ip;
    struct run run = look_ahead(path, &(struct limit){ip, UNKNOWN, true});
    if (is_branch(&run) && run.range.end != ip) {
        report_stray_run(path);
        return ip;
    }
    return execute(path, &run) ? run.range.end : ip;
}

static void take_exception(struct etm_path *path, const struct etm_packet *packet)
{
    take_context(path, packet);
    uint64_t ip = packet->address == UNKNOWN ? UNKNOWN : etm_ip_at(path, packet->address);
    if (path->unit->profile != ETM_APPLICATION && ip >= M_SYSTEM_REGION)
        ip = UNKNOWN;
    /* Nothing runs between a handler's return or entry and an exception that follows at once. */
    bool at_once =
        path->position == ETM_NOWHERE ||
        (path->position == ETM_AFTER_EXCEPTION_RETURN &&
         (path->unit->profile != ETM_APPLICATION || etm_top_return(&path->returns) == UNKNOWN));
    if (ip != UNKNOWN && !packet->address_is_target && !at_once)
        ip = run_to_exception(path, ip);
    etm_flow_exception(path->flow, ip, etm_isa_at(path, packet->address), packet->value);
    path->position = ETM_NOWHERE;
}

/* The branches before the source address were not taken. */
static void take_source_address(struct etm_path *path, uint64_t address)
{
    uint64_t ip = etm_ip_at(path, address);
    if (settle_address(path) && ip - path_ip(path) > ETM_MAX_STRAIGHT_CODE_BYTES)
        report_stray_run(path);
    for (bool last = !path->has_context; !last;) {
        if (path->position != ETM_AT_ADDRESS)
            go_to(path, address);
        struct run run = look_ahead(path, &no_limit);
        last = run.range.end > ip || run.range.start == ip;
        if (run.outcome == RUN_ENDED && last && run.range.end - run.range.last_size != ip)
            report_stray_run(path);
        else
            execute_to_atom(path, &run, last);
    }
}

/* The path is known all the same if the instructions hold no branch before their last. */
static void take_unknown_path(struct etm_path *path, const struct etm_packet *packet)
{
    bool known = path->position == ETM_AT_ADDRESS && path->has_context;
    struct run run = {0};
    if (known)
        run = look_ahead(path, &(struct limit){UNKNOWN, packet->value, true});
    if (packet->value && run.range.count == packet->value &&
        (is_branch(&run) || run.range.end == etm_ip_at(path, packet->address)))
        etm_flow_range(path->flow, &run.range);
    else
        etm_flow_unknown_path(path->flow, known ? path_ip(path) : UNKNOWN, path_isa(path),
                              packet->value ? packet->value : UNKNOWN);
    lose_place(path, ETM_NOWHERE);
    take_context(path, packet);
    take_address(path, packet->address);
}

static void take_packet(void *context, const struct etm_packet *packet)
{
    static const enum event_kind plain_events[] = {
        [ETM_TX_BEGIN] = EVENT_TX_BEGIN,
        [ETM_TX_COMMIT] = EVENT_TX_COMMIT,
        [ETM_EVENT] = EVENT_MARKER,
        [ETM_INSTRUMENTATION] = EVENT_INSTRUMENTATION,
    };
    struct etm_path *path = context;
    struct etm_flow *flow = path->flow;
    if (unlikely(flow->phase == ETM_DONE))
        return;
    switch (packet->kind) {
    case ETM_ATOMS:
        take_atoms(path, packet->atoms);
        break;
    case ETM_ADDRESS:
        take_context(path, packet);
        take_address(path, packet->address);
        break;
    case ETM_EXCEPTION:
        take_exception(path, packet);
        break;
    case ETM_SOURCE_ADDRESS:
        take_source_address(path, packet->address);
        break;
    case ETM_UNKNOWN_PATH:
        take_unknown_path(path, packet);
        break;
    case ETM_EXCEPTION_RETURN:
        if (path->position == ETM_AFTER_INDIRECT_BRANCH)
            path->position = ETM_AFTER_EXCEPTION_RETURN;
        etm_flow_event(flow, EVENT_EXCEPTION_RETURN, UNKNOWN);
        break;
    case ETM_TRACE_INFO:
        path->returns.before_sync = path->returns.top;
        if (packet->in_transaction)
            etm_flow_event(flow, EVENT_TX_BEGIN, UNKNOWN);
        break;
    case ETM_TRACE_ON:
        lose_place(path, ETM_NOWHERE);
        path->lost_returns = false;
        etm_flow_trace_on(flow, ETM_ON_NORMALLY);
        break;
    case ETM_TX_ABORT:
        path->position = ETM_NOWHERE;
        etm_flow_event(flow, EVENT_TX_ABORT, UNKNOWN);
        break;
    case ETM_TX_BEGIN:
    case ETM_TX_COMMIT:
        etm_flow_event(flow, plain_events[packet->kind], UNKNOWN);
        break;
    case ETM_EVENT:
    case ETM_INSTRUMENTATION:
        etm_flow_event(flow, plain_events[packet->kind], packet->value);
        break;
    case ETM_TIMESTAMP:
        etm_flow_timestamp(flow, packet->value);
        break;
    case ETM_CYCLES:
        if (packet->value)
            etm_flow_event(flow, EVENT_CYCLES, packet->value);
        break;
    default:
        break;
    }
}

static void start(void *decoder)
{
    struct etm_path *path = decoder;
    etm_packets_start(&path->packets, path->unit);
    lose_place(path, ETM_NOWHERE);
    path->has_context = false;
}

static enum etm_break decode(void *decoder, const uint8_t *bytes, size_t size, size_t *unused)
{
    struct etm_path *path = decoder;
    struct etm_parser *parser = &path->packets.parser;
    etm_packets_add(&path->packets, bytes, size);
    for (struct etm_packet packet; etm_parse(parser, &packet);) {
        if (likely(packet.kind < ETM_OVERFLOW && etm_speculation_add(&path->speculation, &packet)))
            continue;
        etm_speculation_discard(&path->speculation, false);
        *unused = (size_t)(parser->end - parser->at);
        return packet.kind == ETM_OVERFLOW  ? ETM_OVERFLOWED
               : packet.kind == ETM_DISCARD ? ETM_DISCARDED
                                            : ETM_BAD_STREAM;
    }
    return ETM_NO_BREAK;
}

static void finish(void *decoder)
{
    etm_speculation_discard(&((struct etm_path *)decoder)->speculation, true);
}

static void report_break(void *decoder, enum etm_break cause, uint64_t bytes)
{
    etm_flow_break(((struct etm_path *)decoder)->flow, cause, bytes);
}

const struct etm_packet_decoder etm_path_functions = {start, decode, finish, report_break};

void etm_path_open(struct etm_path *path, struct etm_flow *flow, bool fused)
{
    const struct etm_unit *unit = &flow->settings->unit;
    memset(path, 0, offsetof(struct etm_path, packets));
    path->flow = flow;
    path->unit = unit;
    path->fused = fused;
    path->has_return_stack = etm_has_return_stack(unit);
    path->waits_take_atoms = etm_waits_take_atoms(unit);
    path->returns.before_sync = UNKNOWN;
    path->speculation =
        (struct etm_speculation){etm_speculation_depth(unit), path, .deliver = take_packet};
}

void etm_path_close(struct etm_path *path)
{
    vec_free(&path->speculation.waiting);
}
