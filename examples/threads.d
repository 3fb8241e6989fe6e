#!/usr/bin/env -S sonde -s
/*
 * Is the work spread evenly? Shows each thread's calls of a function, and its time in them.
 *
 *     sonde -s threads.d -p PID FUNCTION
 */
#pragma D option quiet

pid$target::$1:return
{
    @calls[tid] = count();
    @time[tid] = sum(duration);
}

END
{
    normalize(@time, 1000);
    printa("thread %d: %@d calls in %@d us\n", @calls, @time);
}
