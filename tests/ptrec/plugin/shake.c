/* Holds threads up at random, so that a test meets orders of events that an idle host rarely gives.
 * The simulated clocks do not count the wait. */
#include "recorder.h"

#include <stdlib.h>
#include <unistd.h>

enum { EAGER_TURNS = 8, SHORTEST_US = 16, DOUBLINGS = 12 };

void shake(struct thread *t)
{
    /* Ever less often, or a long run would do little but wait. */
    if (arc4random_uniform(2 * EAGER_TURNS + t->shake_turns++) < EAGER_TURNS)
        usleep((unsigned)SHORTEST_US << arc4random_uniform(DOUBLINGS + 1));
}
