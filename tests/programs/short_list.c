/* Walks one node past the end of a list, and so crashes. */
#include <stddef.h>

struct node {
    struct node *next;
    int value;
};

static int total(const struct node *node, int count)
{
    int sum = 0;                      /* start */
    while (count--) {                 /* test */
        sum += node->value; /* add */ // NOLINT(clang-analyzer-core.NullDereference)
        node = node->next;            /* follow */
    }
    return sum;
}

int main(void)
{
    struct node last = {NULL, 2}, first = {&last, 1};
    return total(&first, 3); /* call */
}
