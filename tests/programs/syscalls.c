/* One thread that visits every CPU several times. */
#include <unistd.h>

int main(void)
{
    for (int i = 0; i < 200; i++)
        getppid();
    return 0;
}
