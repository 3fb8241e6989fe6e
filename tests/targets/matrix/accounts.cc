// build: $COMPILE -g -o $OUT $SRC
// A method for the shell to stop in. It works until its input says to stop.
#include "../target.h"
#include <poll.h>
#include <string>

namespace bank
{

struct Holder {
    int branch = 12;
};

struct Account : Holder {
    long balance = 500;
    std::string owner = "a name that is too long to be stored in place";

    OPAQUE long probed(const std::string &reason, long id)
    {
        asm volatile("" : : "r"(&reason) : "memory");
        return balance + id + branch;
    }
};

int audits = 31;

struct Entry {
    Account &account;
    int day;
};

OPAQUE bool audit(const Entry &entry, const int &floor)
{
    return entry.account.balance > floor + entry.day;
}

} // namespace bank

int main()
{
    bank::Account account;
    const std::string reason = "rent";
    long calls = 0;
    wait_for_go();
    for (pollfd input = {0, POLLIN, 0}; !calls || poll(&input, 1, 1) == 0; calls++)
        check(account.probed(reason, 99) == 611 && bank::audit({account, 3}, 7), "wrong result");
    return ok(calls, calls);
}
