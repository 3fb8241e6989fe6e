// build: gcc -O2 -g -nostartfiles -mbranch-protection=standard -Wl,-z,now,-e,start -o $OUT $SRC
// A function that makes calls has no BTI, and its landing pad is the signing of its return address.
#define SIGNS
#include "landing_pads.c"
