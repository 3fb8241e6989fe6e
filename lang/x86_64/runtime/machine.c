#include "lang/runtime/calls.h"
#include "lang/runtime/hooks.h"
#include "lang/runtime/host.h"

#include <cpuid.h>

enum { USER_CODE_SEGMENT = 0x33, USER_STACK_SEGMENT = 0x2b };

static const uint8_t machine_places[UREG_COUNT] = {
    [UREG_R15] = R15, [UREG_R14] = R14, [UREG_R13] = R13,           [UREG_R12] = R12,
    [UREG_RBP] = RBP, [UREG_RBX] = RBX, [UREG_R11] = R11,           [UREG_R10] = R10,
    [UREG_R9] = R9,   [UREG_R8] = R8,   [UREG_RAX] = RAX,           [UREG_RCX] = RCX,
    [UREG_RDX] = RDX, [UREG_RSI] = RSI, [UREG_FLAGS] = VALUE_FLAGS, [UREG_RDI] = RDI,
    [UREG_RSP] = RSP,
};

uint64_t call_ureg(struct context *context, uint64_t ureg)
{
    if (ureg >= UREG_COUNT)
        return context_fault(context, FAULT_BADINDEX, ureg);
    // A 64-bit process has null data segments, and no trap is in progress.
    if (!context->site || ureg >= UREG_DS)
        return 0;
    switch (ureg) {
    case UREG_ORIG_RAX:
        return UINT64_MAX; // not in a system call
    case UREG_RIP:
        return context->site->address;
    case UREG_CS:
        return USER_CODE_SEGMENT;
    case UREG_SS:
        return USER_STACK_SEGMENT;
    default:
        return context->values[machine_places[ureg]];
    }
}

// In a target, a hook's guard has pushed rcx, and will pop it.
void machine_set_result(struct context *context, unsigned place, uint64_t word)
{
    if (place >= UREG_COUNT)
        host_set_vector_word(context, place - UREG_COUNT, word);
    else
        context->values[machine_places[place]] = word;
    if (!__STDC_HOSTED__ && place == UREG_RCX)
        host_write_mapped(context, context->block->thread_stack, &word, sizeof word);
}

bool machine_destination(struct context *context, struct operand operand, uint64_t *destination)
{
    uint64_t address = operand.base < REG_COUNT ? context->values[operand.base] : 0;
    if (!operand.is_memory) {
        *destination = address;
        return true;
    }
    address += operand.displacement;
    if (operand.index < REG_COUNT)
        address += context->values[operand.index] * operand.scale;
    if (operand.segment == SEGMENT_FS)
        address += host_thread_pointer(context);
    return host_read(context, address, destination, sizeof *destination);
}

enum cpu_source machine_cpu_source(void)
{
    enum { HAS_RDPID = 1 << 22, HAS_RDTSCP = 1 << 27 };
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ecx & HAS_RDPID)
        return CPU_FROM_RDPID;
    if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx) && edx & HAS_RDTSCP)
        return CPU_FROM_RDTSCP;
    return CPU_FROM_KERNEL;
}

bool machine_ticks_are_invariant(void)
{
    enum { INVARIANT_TSC = 1 << 8 };
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && edx & INVARIANT_TSC;
}

uint64_t machine_return_address(struct context *context, uint64_t slot)
{
    uint64_t address = 0;
    return host_read_mapped(context, slot, &address) ? address : 0;
}

bool machine_keeps_return_address(struct context *context, uint64_t slot, uint64_t below,
                                  uint64_t expected)
{
    uint64_t found = 0;
    return !(below ? host_read_mapped(context, slot, &found)
                   : host_read(context, slot, &found, sizeof found)) ||
           found == expected;
}
