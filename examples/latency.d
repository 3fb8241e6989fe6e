#!/usr/bin/env -S sonde -s
/*
 * How long does a function take? A histogram shows the outliers that an average hides.
 *
 *     sonde -s latency.d -p PID FUNCTION
 */
#pragma D option quiet

pid$target::$1:return
{
    @nanoseconds[probefunc] = quantize(duration);
}

END
{
    printa("%s, in nanoseconds%@d\n", @nanoseconds);
}
