#!/usr/bin/env -S sonde -s
/*
 * Which functions are called most? Counts the calls into one module, and shows the top twenty.
 *
 *     sonde -s calls.d -p PID a.out
 */
#pragma D option quiet

pid$target:$1::entry
{
    @calls[probefunc] = count();
}

END
{
    trunc(@calls, 20);
    printa("%-40s %@12d\n", @calls);
}
