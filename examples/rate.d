#!/usr/bin/env -S sonde -s
/*
 * How busy is a function? Prints its calls and their mean and worst time, every second.
 *
 *     sonde -s rate.d -p PID FUNCTION
 */
#pragma D option quiet

BEGIN
{
    printf("%10s %12s %12s\n", "CALLS", "MEAN ns", "WORST ns");
}

pid$target::$1:return
{
    @calls = count();
    @mean = avg(duration);
    @worst = max(duration);
}

tick-1s,
END
{
    printa("%@10d %@12d %@12d\n", @calls, @mean, @worst);
    trunc(@calls);
    trunc(@mean);
    trunc(@worst);
}
