/* The names of Arm's exceptions, by the numbers that each trace protocol gives them. */
#include <stdio.h>

#include "store/base/alloc.h"
#include "store/model.h"

enum { NAMED_NUMBERS = 27, ETM4_M_INTERRUPTS = 0x200, ETM3_M_INTERRUPTS = 16 };

// clang-format off
static const char *const names[][NAMED_NUMBERS] = {
    [EXCEPTIONS_ETM4] = {
        "Reset", "DebugHalt", "Call", "Trap", "SystemError", NULL, "InstructionDebug", "DataDebug",
        NULL, NULL, "Alignment", "InstructionFault", "DataFault", NULL, "IRQ", "FIQ"},
    [EXCEPTIONS_ETM4_M] = {
        NULL, "Reset", "NMI", "HardFault", "MemManage", "BusFault", "UsageFault", "SecureFault",
        NULL, NULL, NULL, "SVCall", "DebugMonitor", NULL, "PendSV", "SysTick",
        "IRQ0", "IRQ1", "IRQ2", "IRQ3", "IRQ4", "IRQ5", "IRQ6", "IRQ7",
        "DebugHalt", "LazyFPPush", "Lockup"},
    [EXCEPTIONS_ETM3] = {
        NULL, "DebugHalt", "SMC", "Hyp", "AsyncDataAbort", "Jazelle", NULL, NULL,
        "Reset", "Undefined", "SVC", "PrefetchAbort", "DataAbort", NULL, "IRQ", "FIQ"},
    [EXCEPTIONS_ETM3_M] = {
        NULL, "IRQ1", "IRQ2", "IRQ3", "IRQ4", "IRQ5", "IRQ6", "IRQ7",
        "IRQ0", "UsageFault", "NMI", "SVCall", "DebugMonitor", "MemManage", "PendSV", "SysTick",
        NULL, "Reset", NULL, "HardFault", NULL, "BusFault"},
};
// clang-format on

struct exception_name exception_name(const struct event *event)
{
    struct exception_name name = {""};
    if (event->kind != EVENT_INTERRUPT || event->numbering >= COUNT_OF(names))
        return name;
    unsigned number = (uint16_t)event->value;
    unsigned first_interrupt = event->numbering == EXCEPTIONS_ETM4_M   ? ETM4_M_INTERRUPTS
                               : event->numbering == EXCEPTIONS_ETM3_M ? ETM3_M_INTERRUPTS
                                                                       : UINT16_MAX;
    if (number >= first_interrupt + 8) /* the first eight have short numbers */
        snprintf(name.text, sizeof name.text, "IRQ%u", number - first_interrupt);
    else if (number < NAMED_NUMBERS && names[event->numbering][number])
        snprintf(name.text, sizeof name.text, "%s", names[event->numbering][number]);
    return name;
}
