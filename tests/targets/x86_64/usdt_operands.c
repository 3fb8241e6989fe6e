// build: gcc -O2 -o $OUT $SRC
// Static probes written in assembly, with the operands that a compiler picks only now and then.
#include "../target.h"
#include <sys/sdt.h>

long table[4] = {100, 101, 102, 103};
__thread long own[2] = {7, -8};

void operands(void), undecodable(void), outside(void);

// clang-format off
__asm__(".pushsection .text\n"
    ASM_BEGIN(operands)
    "movabs $0x1122334455668899, %rax; lea table(%rip), %rsi; mov $2, %ecx\n"
    "movabs $0x4004000000000000, %rdx; movq %rdx, %xmm9; mov $own@tpoff, %r10\n"
    STAP_PROBE_ASM(forms, registers, 1@%ah -1@%ah -1@%al 2@%ax -4@%eax 8@%eax 8f@%xmm9 %rcx)
    STAP_PROBE_ASM(forms, memory, 8@8(%rsi,%rcx,8) 8@(%rsi) 8@8+table(%rip) 8@table+16(%rip)
                   8@%fs:own@tpoff -8@%fs:8+own@tpoff -8@%fs:8(%r10) 8@table@GOTPCREL(%rip) 8@$table)
    STAP_PROBE_ASM(forms, hard, -4@$-5 8@missing(%rip) 16@%rax)
    "ret\n"
    ASM_END(operands)
    ASM_BEGIN(undecodable)
    "mov $3, %edi\n"
    STAP_PROBE_ASM(forms, lost, -4@%edi)
    "test %edi, %edi; jz 1f; ret; 1: .byte 0x06\n"
    ASM_END(undecodable)
    // With neither a symbol of its own nor an unwind entry.
    "outside: mov $4, %edi\n"
    STAP_PROBE_ASM(forms, lost, -4@%edi)
    "ret\n"
    ".popsection\n");
// clang-format on

int main(void)
{
    wait_for_go();
    operands();
    undecodable();
    outside();
    return ok(0, 0);
}
