/* The perf.data reader, for Intel PT and CoreSight. */
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_input(fuzz_file("perf.data", data, size));
    fuzz_clear();
    return 0;
}
