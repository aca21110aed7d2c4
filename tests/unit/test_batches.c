/* On random stores, the quick ways through a chunk tell what the plain one does. */
#include <unistd.h>

#include "query/analysis/merged.h"
#include "query/analysis/wait_history.h"
#include "query/engine/calls.h"
#include "tests/unit/random_trace.h"
#include "tests/unit/support.h"

enum { SEEDS = SAMPLED(12), CALLS_CHECKED = 20 };

static uint64_t evidence; /* that a check had something to compare */

static void for_each_thread(void (*check)(struct store *store, const struct span *span))
{
    const char *path = scratch_path("batches");
    evidence = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct fed_thread fed[RANDOM_THREADS] = {0};
        struct error error;
        unlink(path);
        write_random_store(seed, path, fed);
        struct store *store = store_open(path, &error);
        assert_ok(store, error);
        vec_each (thread, &store->threads) {
            struct span whole = span_of(thread, 0, UNKNOWN);
            struct span middle = span_of(thread, whole.end / 3, whole.end - whole.end / 4);
            check(store, &whole);
            check(store, &middle);
        }
        store_close(store);
        for (size_t i = 0; i < RANDOM_THREADS; i++) {
            vec_free(&fed[i].instructions);
            vec_free(&fed[i].events);
        }
    }
    assert_true(evidence > 0);
}

static void assert_same_costs(const struct merged_node *a, const struct merged_node *b)
{
    assert_memory_equal(&a->total, &b->total, sizeof a->total);
    assert_memory_equal(&a->waits, &b->waits, sizeof a->waits);
}

static void check_tree(struct store *store, const struct span *span)
{
    struct error error;
    struct merged_tree batched = {0}, plain = {0}, piece = {0};
    struct range range = {(struct span *)span, 1, 1};
    assert_ok(merged_of_range(&batched, store, &range, &error), error);

    merged_begin(&plain);
    struct scan scan = {.store = store};
    struct part_observer observer = merged_piece_observer(&plain, &piece);
    observer.batch = NULL;
    assert_ok(parts_of_span(&scan, span, &observer, &error), error);
    merged_add_piece(&plain, &piece);
    merged_finish(&plain);

    assert_int_equal(batched.count, plain.count);
    for (const struct merged_node *a = batched.root, *b = plain.root; a;
         a = merged_next(a, true), b = merged_next(b, true), evidence++) {
        assert_same_costs(a, b);
        assert_memory_equal(&a->self, &b->self, sizeof a->self);
        assert_int_equal(a->function, b->function);
        assert_int_equal(a->calls, b->calls);
    }
    scan_release(&scan);
    merged_release(&batched);
    merged_release(&plain);
}

static void batches_give_the_same_tree(void **state)
{
    (void)state;
    for_each_thread(check_tree);
}

static void check_inverted(struct store *store, const struct span *span)
{
    struct error error;
    struct merged_tree tree = {0}, inverted = {0}, again = {0};
    assert_ok(merged_of_range(&tree, store, &(struct range){(struct span *)span, 1, 1}, &error),
              error);
    merged_invert(&tree, &inverted);
    for (const struct merged_node *leaf = inverted.root->first_child; leaf;
         leaf = leaf->next_sibling) {
        struct merged_node sum = {0};
        for (const struct merged_node *node = tree.root; (node = merged_next(node, true));)
            if (node->function == leaf->function) {
                cost_add(&sum.self, node->self);
                sum.calls += node->calls;
            }
        assert_memory_equal(&leaf->total, &sum.self, sizeof sum.self);
        assert_int_equal(leaf->calls, sum.calls);
    }

    /* Reversing each path twice gives back the outermost functions' costs. */
    merged_invert(&inverted, &again);
    for (const struct merged_node *outer = tree.root->first_child; outer;
         outer = outer->next_sibling) {
        const struct merged_node *twin = again.root->first_child;
        while (twin->function != outer->function)
            twin = twin->next_sibling;
        assert_same_costs(outer, twin);
        evidence++;
    }
    merged_release(&tree);
    merged_release(&inverted);
    merged_release(&again);
}

static void an_inverted_tree_has_the_same_costs(void **state)
{
    (void)state;
    for_each_thread(check_inverted);
}

static void note_time(void *context, uint64_t index, uint64_t tsc)
{
    buffer_varint(context, index);
    buffer_varint(context, tsc);
}

static void note_event(void *context, const struct event *event)
{
    if (event->kind == EVENT_UNMATCHED_RETURN)
        return;
    buffer_varint(context, event->kind);
    note_time(context, event->index, event->tsc);
}

static void check_times(struct store *store, const struct span *span)
{
    struct error error;
    struct replay *replay = replay_create(store);
    struct buffer replayed = {0}, read = {0};
    struct chunk_row chunk;
    for (uint64_t ordinal = 0; store_chunk(store, span->thread->id, ordinal, &chunk, &error) > 0;
         ordinal++) {
        struct replay_observer observer = {&replayed, .event = note_event, .time = note_time};
        assert_ok(replay_load(replay, &chunk, &error) &&
                      replay_run(replay, UNKNOWN, &observer, &error),
                  error);
        observer.context = &read;
        assert_ok(replay_times(replay, &chunk, &observer, &error), error);
    }
    assert_int_equal(read.count, replayed.count);
    assert_memory_equal(read.data, replayed.data, read.count);
    evidence += read.count;
    vec_free(&replayed);
    vec_free(&read);
    replay_destroy(replay);
}

static void times_need_no_path(void **state)
{
    (void)state;
    for_each_thread(check_times);
}

static void check_waits(struct store *store, const struct span *span)
{
    struct error error;
    struct range range = {(struct span *)span, 1, 1};
    struct call_list calls = {0};
    struct wait_history history;
    struct span whole = span_of(span->thread, 0, UNKNOWN);
    assert_ok(wait_history_read(store, &(struct range){&whole, 1, 1}, &history, &error), error);
    assert_ok(calls_with_rows(store, &range, NULL, ANY_CALL, &calls, &error), error);
    calls.count = MIN_OF(calls.count, CALLS_CHECKED);
    vec_each (call, &calls) {
        struct waits waits = waits_of_call(&history, call);
        struct merged_tree tree = {0};
        assert_ok(merged_of_call(&tree, store, call, &error), error);
        /* A tree lacks the time on other stacks, and before the first instruction. */
        if (waits.kernel_ns != UNKNOWN && tree.root->total.ns == call->duration_ns) {
            assert_memory_equal(&waits, &tree.root->waits, sizeof waits);
            evidence += waits.kernel_ns + waits.switched_out_ns;
        }
        merged_release(&tree);
    }
    vec_free(&calls);
    vec_free(&history);
}

static void a_calls_waits_are_those_of_its_tree(void **state)
{
    (void)state;
    for_each_thread(check_waits);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_give_the_same_tree),
        cmocka_unit_test(an_inverted_tree_has_the_same_costs),
        cmocka_unit_test(times_need_no_path),
        cmocka_unit_test(a_calls_waits_are_those_of_its_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
