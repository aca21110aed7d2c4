/* Functions of many shapes, whose bounds must be found without symbols. Linked twice, with and
 * without SECOND, it has static functions and cold parts that share their names. */
#define KEEP __attribute__((noinline, used))

static volatile int sink;

KEEP __attribute__((cold)) static void complain(int x)
{
    sink = x;
}

KEEP static int loop(int n)
{
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += i & 1 ? sink : -i;
    return sum;
}

KEEP static int split(int x)
{
    int result = loop(x);
    if (sink == 42) {
        complain(result);
        complain(x);
    }
    return result + loop(result) + x;
}

#ifdef SECOND
KEEP int second(int x)
{
    return split(x) + 1;
}
#else
int second(int);

KEEP static int only_by_pointer(int x)
{
    if (x > 7)
        return x - sink;
    return x * 5 + sink;
}

KEEP static int cases(int x)
{
    switch (x) {
    case 0:
        return sink + 11;
    case 1:
        return loop(3) * 2;
    case 2:
        return sink * 7;
    case 3:
        return loop(sink) - 1;
    case 4:
        return sink ^ 5;
    case 5:
        return sink >> 2;
    default:
        return 0;
    }
}

KEEP static int tail(int x)
{
    return loop(x + sink);
}

KEEP int main(void)
{
    int (*volatile pointer)(int) = only_by_pointer;
    return pointer(1) + cases(sink) + tail(2) + split(3) + second(4);
}
#endif
