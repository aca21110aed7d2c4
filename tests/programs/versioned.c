/* With -DWORK="name", a library whose one function has that symbol; otherwise its program. */
unsigned run(unsigned rounds);

#ifdef WORK
static volatile unsigned sink;

static void work(unsigned rounds) __asm__(WORK);

__attribute__((noipa)) static void work(unsigned rounds)
{
    while (rounds--)
        sink += rounds;
}

unsigned run(unsigned rounds)
{
    work(rounds);
    return sink;
}
#else
int main(void)
{
    return !run(1000);
}
#endif
