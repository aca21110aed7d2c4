/* Running out of memory on any worker reaches the asker, after all threads have ended. */
#include "store/workers.h"
#include "tests/unit/support.h"

enum { TASKS = 12, JOBS = 4 };

struct plan {
    struct store *store;
    size_t failing_run, failing_finish, finished;
    void *results[TASKS];
};

static bool run_task(void *context, struct worker *worker, size_t task)
{
    (void)worker;
    struct plan *plan = context;
    plan->results[task] = alloc_zeroed(1, 1);
    STORE_LOCKED(plan->store);
    if (task == plan->failing_run)
        out_of_memory();
    return true;
}

static void finish_task(void *context, size_t task)
{
    struct plan *plan = context;
    if (task == plan->failing_finish)
        out_of_memory();
    alloc_free(plan->results[task]);
    plan->finished++;
}

static bool completes(struct plan *plan, struct pool *pool)
{
    ON_OUT_OF_MEMORY (pool)
        return false;
    return workers_run(plan->store, &(struct tasks){plan, TASKS, 1, run_task, finish_task},
                       &(struct error){0});
}

static void a_lack_of_memory_reaches_the_asker(void **state)
{
    (void)state;
    struct store store = {.jobs = JOBS, .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    for (size_t at = 0; at <= 2 * (size_t)TASKS; at++) {
        struct pool pool = {0};
        struct plan plan = {&store, at < TASKS ? at : TASKS, at - TASKS};
        bool fails = at < 2 * (size_t)TASKS;
        assert_int_equal(completes(&plan, &pool), !fails);
        assert_true(fails ? plan.finished <= at % TASKS : plan.finished == TASKS);
        assert_int_equal(pool.count > 0, fails);
        pool_release(&pool);
        assert_int_equal(pthread_mutex_trylock(&store.lock), 0);
        pthread_mutex_unlock(&store.lock);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_lack_of_memory_reaches_the_asker)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
