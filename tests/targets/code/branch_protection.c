// build: gcc -O2 -g $(case $(gcc -dumpmachine) in x86*) echo -fcf-protection=full ;; *) echo -mbranch-protection=standard ;; esac) -fno-align-jumps -fno-align-labels -o $OUT $SRC
// As Ubuntu builds everything: functions start with endbr64, and a switch uses notrack jmp.
#include "jump_table.c"
