#!/usr/bin/env -S sonde -s
/*
 * Which function is slow in itself? Self time leaves out the module's other functions.
 *
 *     sonde -s selftime.d -p PID a.out
 */
#pragma D option quiet

pid$target:$1::return
{
    @own[probefunc] = sum(selftime);
    @total[probefunc] = sum(duration);
    @calls[probefunc] = count();
}

END
{
    normalize(@own, 1000);
    normalize(@total, 1000);
    printf("%-40s %12s %12s %12s\n", "FUNCTION", "SELF us", "TOTAL us", "CALLS");
    printa("%-40s %@12d %@12d %@12d\n", @own, @total, @calls);
}
