/* tracedb's own PT decoder: gives each packet its meaning in the block graph. After missing code
 * or a mismatch it goes on at the next packet that names an address. */
#include "indexer/decode/fast_walk.h"
#include "indexer/decode/pt/walk.h"

struct decoder_state {
    struct pt_path path;
    uint64_t fup_ip;  /* of an interrupt that waits for its TIP or TIP.PGD, or UNKNOWN */
    bool fup_pending; /* also set where the address is suppressed */
    unsigned tsx;     /* a MODE.TSX that waits for its FUP */
    bool tsx_pending;
    bool other_fup;        /* the next FUP belongs to a packet that means nothing to us */
    bool other_interrupts; /* and is an interrupt's, if a TIP follows */
    bool synced;           /* a PSB has said whether tracing is enabled */
    bool forgot_calls;     /* since the last PSB, so a compressed return may have no call */
};

static void lose_path(struct decoder_state *state, enum event_kind kind, const char *message)
{
    struct pt_context *context = &state->path.context;
    const struct walker *walker = context->walker;
    uint64_t ip = UNKNOWN;
    if (walker->node)
        ip = node_address(walker->node, walker->done - (walker->done == walker->node->count));
    pt_lose_path(context, kind, ip, UNKNOWN, message);
    pt_forget_calls(&state->path);
    state->forgot_calls = true;
    state->path.outcomes = NO_OUTCOMES;
}

static bool walk(struct decoder_state *state, enum goal_kind kind, uint64_t ip)
{
    const struct pt_context *context = &state->path.context;
    enum reach reach = pt_walk(&state->path, (struct goal){kind, ip});
    /* No packet is at odds with the instructions up to the next branch that needs one. */
    if (reach == UNREACHABLE && pt_walk(&state->path, (struct goal){GOAL_BRANCH, UNKNOWN}) == LOST)
        reach = LOST;
    if (reach == LOST && !context->loss)
        lose_path(state, EVENT_MISMATCH, "the trace has branches where no code is running");
    else if (reach == ENDLESS)
        lose_path(state, EVENT_ENDLESS_LOOP,
                  "the code is a loop of direct jumps, but the trace goes on elsewhere");
    else if (reach == UNREACHABLE)
        lose_path(state, EVENT_MISMATCH,
                  "the trace names a place that the code does not lead to; is the binary right?");
    state->forgot_calls |= reach != REACHED;
    return reach == REACHED;
}

/* Executes the next branch that needs trace, and returns its node. A new packet brings its time. */
static struct node *reach_branch(struct decoder_state *state, bool new_packet)
{
    struct pt_context *context = &state->path.context;
    if (!walk(state, GOAL_BRANCH, UNKNOWN))
        return NULL;
    struct node *branch = context->walker->node;
    if (new_packet)
        pt_apply_time(context);
    return branch;
}

static void branch_to(struct decoder_state *state, uint64_t ip, bool taken)
{
    if (pt_branch_to(&state->path.context, ip, taken))
        return;
    pt_forget_calls(&state->path);
    state->forgot_calls = true;
}

static void follow_tip(struct decoder_state *state, struct node *branch, uint64_t ip)
{
    struct pt_path *path = &state->path;
    if (ip == UNKNOWN) {
        lose_path(state, EVENT_MISMATCH, "a branch's target is suppressed");
        return;
    }
    if (branch && node_block(branch)->class == CLASS_RETURN)
        pt_pop_call(path);
    else if (branch)
        pt_push_call(path, branch);
    pt_take_tip(&path->context, ip);
    if (!path->context.walker->node) {
        pt_forget_calls(path);
        state->forgot_calls = true;
    }
}

/* A CPU may write an indirect branch's TIP after the TNT packet that holds later outcomes. */
static void take_deferred_tip(struct decoder_state *state, struct node *branch)
{
    struct pt_context *context = &state->path.context;
    struct packet_reader ahead = context->reader;
    struct packet packet = packet_next(&ahead);
    if (packet.kind != PACKET_TIP) {
        lose_path(state, EVENT_MISMATCH,
                  "the trace has an outcome where the code has an indirect branch; is the binary "
                  "right?");
        return;
    }
    context->reader = ahead;
    follow_tip(state, branch, packet.value);
}

static void take_compressed_return(struct decoder_state *state)
{
    const struct node *call = pt_pop_call(&state->path);
    if (call)
        branch_to(state, node_end(call), true);
    else if (state->forgot_calls)
        lose_path(state, EVENT_MISSING_CODE, "a return goes back to a call made during a gap");
    else
        lose_path(state, EVENT_MISMATCH, "the trace has a compressed return without a call");
}

static void take_outcome(struct decoder_state *state, bool new_packet)
{
    struct pt_path *path = &state->path;
    struct node *branch = reach_branch(state, new_packet);
    if (!branch) {
        path->outcomes = NO_OUTCOMES;
        return;
    }
    const struct block *block = node_block(branch);
    bool taken = path->outcomes & 1;
    if (!block->conditional && !(block->class == CLASS_RETURN && taken)) {
        take_deferred_tip(state, branch);
        return;
    }
    path->outcomes >>= 1;
    if (block->conditional)
        branch_to(state, taken ? block_target(block, node_place(branch)->ip) : node_end(branch),
                  taken);
    else
        take_compressed_return(state);
}

static void take_tip(struct decoder_state *state, uint64_t ip)
{
    struct pt_context *context = &state->path.context;
    if (state->fup_pending && context->enabled && !context->loss) {
        pt_report_interrupt(context, state->fup_ip);
        follow_tip(state, NULL, ip);
        return;
    }
    struct node *branch = reach_branch(state, true);
    if (branch && !node_block(branch)->conditional) {
        follow_tip(state, branch, ip);
        return;
    }
    if (branch)
        lose_path(state, EVENT_MISMATCH,
                  "the trace has a target where the code has a conditional branch; is the binary "
                  "right?");
    if (ip != UNKNOWN)
        pt_resume_at(context, ip);
}

/* Erratum SKD022: the FUP at a VM entry that ends tracing is no interrupt's. */
static bool entered_guest_untraced(const struct pt_context *context)
{
    const struct walker *walker = context->walker;
    const struct block *block = walker->node ? node_block(walker->node) : NULL;
    return context->reader.errata & SKD022 && block && walker->done + 1 == block->count &&
           block->class == CLASS_FAR_RETURN && block->effect == EFFECT_NONE;
}

static void take_disable(struct decoder_state *state, uint64_t ip)
{
    struct pt_context *context = &state->path.context;
    if (!context->enabled)
        return;
    if (state->fup_pending && !context->loss && !entered_guest_untraced(context)) {
        pt_report_interrupt(context, state->fup_ip);
    } else if (context->walker->node && walk(state, ip == UNKNOWN ? GOAL_DISABLE : GOAL_EXIT, ip) &&
               walker_at_branch(context->walker) &&
               node_block(context->walker->node)->class == CLASS_RETURN) {
        pt_pop_call(&state->path);
    }
    pt_report_disabled(context, ip);
}

static void take_enable(struct decoder_state *state, uint64_t ip)
{
    struct pt_context *context = &state->path.context;
    if (state->fup_pending) /* erratum SKD022 leaves out the TIP.PGD */
        take_disable(state, UNKNOWN);
    else if (context->walker->node)
        lose_path(state, EVENT_MISMATCH, "tracing is enabled twice, so packets are missing");
    if (ip == UNKNOWN)
        lose_path(state, EVENT_MISMATCH, "tracing is enabled at a suppressed address");
    else
        pt_report_enabled(context, ip);
}

/* Goes to an address that a packet names, after a gap if need be. */
static void go_to(struct decoder_state *state, uint64_t ip)
{
    struct pt_context *context = &state->path.context;
    if (ip != UNKNOWN && !walk(state, GOAL_ADDRESS, ip))
        pt_resume_at(context, ip);
}

static void take_transaction(struct decoder_state *state, uint64_t ip)
{
    struct pt_context *context = &state->path.context;
    /* Erratum BDM64: an abort just after a branch can give that branch a wrong target. */
    if (!(state->tsx & TSX_ABORT) || ip == UNKNOWN)
        go_to(state, ip);
    else
        pt_walk(&state->path, (struct goal){GOAL_ADDRESS, ip});
    pt_report_transaction(context, ip, state->tsx);
    state->fup_pending = context->aborting;
}

static bool branch_follows(struct packet_reader reader)
{
    for (;;) {
        enum packet_kind kind = packet_next(&reader).kind;
        if (kind < PACKET_MODE_EXEC)
            return kind == PACKET_TIP || kind == PACKET_PGD;
    }
}

static void take_fup(struct decoder_state *state, uint64_t ip)
{
    struct pt_context *context = &state->path.context;
    bool bound = state->other_fup, tsx = state->tsx_pending;
    state->other_fup = state->tsx_pending = false;
    state->fup_ip = ip;
    if (!context->enabled) {
        /* After an overflow, this is where tracing goes on. */
        if (context->loss && !bound && ip != UNKNOWN && !pt_enable_follows(context->reader))
            pt_resume_at(context, ip);
    } else if (tsx) {
        take_transaction(state, ip);
    } else if (!bound || (state->other_interrupts && branch_follows(context->reader))) {
        go_to(state, ip);
        state->fup_pending = true;
    } else if (context->loss) {
        go_to(state, ip);
    }
}

/* The address in the FUP that belongs to the last packet, which this consumes. */
static uint64_t take_bound_fup(struct pt_context *context)
{
    struct packet_reader ahead = context->reader;
    struct packet packet = packet_next(&ahead);
    if (packet.kind != PACKET_FUP)
        return UNKNOWN;
    context->reader = ahead;
    return packet.value;
}

/* A FUP after MODE.Exec is the place of a change without a branch, such as of the interrupt flag.
 */
static void take_mode(struct decoder_state *state, enum isa isa)
{
    struct pt_context *context = &state->path.context;
    uint64_t ip = context->enabled && !state->fup_pending ? take_bound_fup(context) : UNKNOWN;
    if (!context->loss)
        go_to(state, ip);
    context->next_isa = isa;
    if (ip != UNKNOWN && (context->loss || isa != context->isa)) {
        walker_stop(context->walker);
        pt_resume_at(context, ip);
    }
}

static void take_event(struct decoder_state *state, const struct packet *packet)
{
    struct pt_context *context = &state->path.context;
    const struct walker *walker = context->walker;
    uint64_t ip = packet->has_fup ? take_bound_fup(context) : UNKNOWN;
    if (packet->event == EVENT_MWAIT || packet->event == EVENT_POWER_ENTRY)
        ip = packet_upcoming_stop_ip(context->reader);
    if (context->enabled && context->loss && !state->fup_pending)
        go_to(state, ip);
    if (walker->node && !state->fup_pending) {
        if (packet->event == EVENT_PTWRITE && walk(state, GOAL_PTWRITE, ip))
            ip = node_address(walker->node, walker->done - 1);
        else if (packet->event == EVENT_PAGING)
            walk(state, GOAL_CONTEXT, UNKNOWN);
        else if (packet->event != EVENT_PTWRITE)
            go_to(state, ip);
    }
    pt_report_event(context, packet->event, ip, packet->value);
}

static void take_psb(struct decoder_state *state, bool of_next_piece)
{
    struct pt_context *context = &state->path.context;
    struct psb_header header = pt_read_psb_header(&context->reader, context->next_isa);
    bool followed = context->walker->node;
    if (followed && header.ip == UNKNOWN && !header.cut_short)
        lose_path(state, EVENT_MISMATCH, "tracing is off at a sync point, so packets are missing");
    if (state->synced && !context->enabled && !context->loss && header.ip != UNKNOWN) {
        pt_catch_up(context);
        lose_path(state, EVENT_MISMATCH, "tracing is on at a sync point, so packets are missing");
    }
    state->synced = true;
    followed = followed && header.ip != UNKNOWN && walk(state, GOAL_ADDRESS, header.ip);
    if (followed && header.isa != context->isa && header.isa != context->next_isa) {
        lose_path(state, EVENT_MISMATCH,
                  "the mode differs at a sync point, so packets are missing");
        followed = false;
    }
    if (of_next_piece)
        return;
    pt_forget_calls(&state->path);
    state->forgot_calls = state->tsx_pending = state->other_fup = false;
    pt_restate(context, &header, followed);
}

static void take_packet(struct decoder_state *state, const struct packet *packet)
{
    struct pt_context *context = &state->path.context;
    switch (packet->kind) {
    case PACKET_TNT:
        if (state->fup_pending && context->walker->node)
            lose_path(state, EVENT_MISMATCH, "an interrupt has no target");
        state->path.outcomes = packet->value;
        take_outcome(state, true);
        break;
    case PACKET_TIP:
        take_tip(state, packet->value);
        break;
    case PACKET_PGE:
        take_enable(state, packet->value);
        break;
    case PACKET_PGD:
        take_disable(state, packet->value);
        break;
    case PACKET_PSB:
        take_psb(state, false);
        break;
    case PACKET_OVF:
        pt_report_overflow(context);
        pt_forget_calls(&state->path);
        state->tsx_pending = state->other_fup = false;
        break;
    case PACKET_BAD:
        pt_skip_to_psb(context, packet);
        break;
    case PACKET_FUP:
        take_fup(state, packet->value);
        return;
    case PACKET_MODE_EXEC:
        take_mode(state, (enum isa)packet->value);
        return;
    case PACKET_MODE_TSX:
        state->tsx = (unsigned)packet->value;
        state->tsx_pending = context->enabled;
        if (!context->enabled)
            pt_report_transaction(context, UNKNOWN, state->tsx);
        return;
    case PACKET_EVENT:
        take_event(state, packet);
        return;
    default:
        state->other_fup = packet->has_fup;
        state->other_interrupts = packet->value;
        return;
    }
    state->fup_pending = false;
}

static bool can_run_fused(const struct decoder_state *state)
{
    const struct pt_context *context = &state->path.context;
    return fast_can_begin(context->walker) && !state->fup_pending && !context->reader.item_bytes &&
           context->isa == context->next_isa;
}

static void run(struct decoder_state *state, bool fused)
{
    struct pt_context *context = &state->path.context;
    struct walker *walker = context->walker;
    for (;;) {
        bool in_packet = fused && can_run_fused(state) && pt_run_fused(&state->path);
        if (state->path.outcomes != NO_OUTCOMES) {
            take_outcome(state, false);
            continue;
        }
        if (!in_packet && walker->index >= SECTION_INSTRUCTIONS && !walker_at_branch(walker))
            walker_split(walker);
        struct packet packet = packet_next(&context->reader);
        if (packet.kind == PACKET_END)
            break;
        take_packet(state, &packet);
    }
    /* The piece ends where the next one starts. */
    context->reader.end = context->trace_end;
    if (packet_next(&context->reader).kind == PACKET_PSB)
        take_psb(state, true);
}

static bool decode(const struct piece *piece, struct walker *walker, bool fused,
                   struct error *error)
{
    struct decoder_state state = {.path.outcomes = NO_OUTCOMES};
    if (!pt_context_open(&state.path.context, piece, walker, error))
        return false;
    walker->decoded->on_fast_path = true;
    run(&state, fused);
    pt_context_close(&state.path.context);
    return true;
}

static bool decode_fused(const struct recording *recording, const struct piece *piece,
                         struct walker *walker, struct error *error)
{
    (void)recording;
    return decode(piece, walker, true, error);
}

static bool decode_plainly(const struct recording *recording, const struct piece *piece,
                           struct walker *walker, struct error *error)
{
    (void)recording;
    return decode(piece, walker, false, error);
}

const struct decoder pt_decoder = {pt_plan, decode_fused, NULL};
const struct decoder pt_plain_decoder = {pt_plan, decode_plainly, NULL};
