/* Each call_NAME calls NAME through a stub. Needs no C library, so it links for any machine. */
int alpha(int), beta(int), taken(int);

static int variant(int x)
{
    return x * 3;
}

__attribute__((used)) static int (*resolve(void))(int)
{
    return variant;
}

__attribute__((visibility("hidden"), ifunc("resolve"))) int chosen(int);

int call_chosen(int x)
{
    return chosen(x) + 1;
}

#ifndef STATIC
int call_alpha(int x)
{
    return alpha(x) + 2;
}

int call_beta(int x)
{
    return beta(x) + 3;
}

int call_taken(int x)
{
    return taken(x) + 4;
}

/* A function whose address is taken too gets its stub in .plt.got. */
int (*address_taken(void))(int)
{
    return taken;
}
#endif
