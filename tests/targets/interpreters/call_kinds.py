"""Every kind of call, and every way for one to end. python_calls.py runs it."""
import asyncio
import contextlib
import functools
import sys
import threading


def plain(a, b=2):
    return a + b


def constant():
    return None


def recurse(n):
    return n and recurse(n - 1) + 1


def endless():
    endless()


def fails(kind):
    raise kind("on purpose")


def passes_on(kind):
    return fails(kind) + 1


def cleans_up():
    try:
        passes_on(KeyError)
    finally:
        plain(1)


def raises_again():
    raise


def catches():
    try:
        cleans_up()
    except KeyError:
        try:
            raises_again()
        except LookupError as error:
            return error


def catches_another():
    try:
        fails(ValueError)
    except KeyError:
        pass


def decorator(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


@decorator
def decorated(x):
    return x


@functools.lru_cache(maxsize=0)
def cached(x):
    return x


def make_closure(n):
    def closure(x):
        return x + n

    return closure


class Thing:
    class Inner:
        def method(self):
            return 1

    def __init__(self, n):
        if n < 0:
            raise ValueError(n)
        self.n = n

    def method(self):
        return self.n

    @property
    def size(self):
        return self.n

    @size.setter
    def size(self, n):
        self.n = n

    @property
    def missing(self):
        raise AttributeError

    @staticmethod
    def static():
        return 1

    @classmethod
    def make(cls):
        return cls(1)

    def __getitem__(self, index):
        if index > 2:
            raise IndexError
        return index

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        return True

    def größe(self):
        return 1


class Mortal:
    def __del__(self):
        plain(1)


def counts(n):
    for i in range(n):
        yield i


def delegates():
    yield from counts(2)  # traced again from 3.13
    return (yield from absorbs())  # traced again from 3.13


def absorbs():
    try:
        yield 1
    except ValueError:
        return 2


def guarded():
    try:
        yield 1
        yield 2
    except KeyError:
        yield 3
    finally:
        plain(1)


@contextlib.contextmanager
def managed():
    yield


def functions():
    thing = Thing.make()
    thing.size = thing.size + thing.method() + Thing.static() + Thing.Inner().method()
    plain(1), constant(), recurse(5), decorated(1), cached(1), make_closure(1)(2), thing.größe()
    sorted([3, 1, 2], key=lambda x: -x)
    thing[1], list(thing), hasattr(thing, "missing"), Mortal()
    catches()
    with thing:
        catches_another()  # traced again in 3.9
    with thing:
        Thing(-1)  # traced again in 3.9
    return [plain(i) for i in range(2)]


def generators():
    total = sum(counts(3)) + sum(x for x in range(2))
    for x in delegates():
        total += x
    for x in counts(3):
        break
    for generator, kind in ((guarded(), KeyError), (counts(2), KeyError), (delegates(), KeyError)):
        next(generator)
        with contextlib.suppress(KeyError):
            generator.throw(kind)  # traced again in 3.9
        generator.close()
    generator = delegates()
    next(generator), next(generator), next(generator)
    with contextlib.suppress(StopIteration):
        generator.throw(ValueError)  # traced again in 3.9
    with contextlib.suppress(KeyError):
        counts(1).throw(KeyError)  # traced again in 3.9
    with contextlib.suppress(KeyError), managed():
        fails(KeyError)  # traced again in 3.9


async def leaf(n):
    await asyncio.sleep(0)  # traced again from 3.13
    return n


async def waits():
    await asyncio.get_running_loop().create_future()  # traced again from 3.13


async def shielded():
    try:
        await waits()  # traced again from 3.13
    except asyncio.CancelledError:
        return 1


async def outer(inner):
    await inner()  # traced again from 3.13
    return await leaf(1)


async def stream(fail):
    yield await leaf(1)
    if fail:
        fails(KeyError)


async def consume(fail):
    async for item in stream(fail):
        plain(item)


async def abandons():
    async for _ in stream(False):
        break
    for _ in counts(2):
        break


async def coroutines():
    await abandons()
    tasks = [asyncio.ensure_future(each) for each in (outer(waits), outer(shielded), leaf(2))]
    await leaf(1)
    tasks += [asyncio.ensure_future(leaf(3))]
    for task in tasks:
        task.cancel()
    await asyncio.gather(consume(False), consume(True), *tasks, return_exceptions=True)


async def all_coroutines(rounds):
    for _ in range(rounds):
        await coroutines()


def reused_code(rounds):
    """Freed code leaves its address to the next, and one code serves under two modules."""
    for i in range(rounds):
        space = {"__name__": "elsewhere" if i % 3 else __name__}
        exec("def made_%d(): return 1\nmade_%d()" % (i % 7, i % 7), space)
        space.clear()
    for space in SPACES * rounds:
        exec(SHARED, space)


SHARED = compile("pass", "<shared>", "exec")
# Two dicts whose addresses differ only in their high bits.
SPACES, by_low_bits = [None, None], {}
while SPACES[0] is SPACES[1]:
    SPACES[1] = {"__name__": "elsewhere"}
    SPACES[0] = by_low_bits.setdefault(id(SPACES[1]) % (1 << 18), SPACES[1])
SPACES[1]["__name__"] = __name__


def in_thread(rounds):
    for _ in range(rounds):
        functions()
        generators()


def work(rounds):
    sys.setswitchinterval(1e-4)
    threads = [threading.Thread(target=in_thread, args=(rounds,)) for _ in range(3)]
    # With no GIL, the interpreter's own hooks miss calls that several threads make at first.
    take_turns = "t" in sys.abiflags and (sys.getprofile() or sys.gettrace())
    for thread in threads:
        thread.start()
        thread.join(None if take_turns else 0)
    asyncio.run(all_coroutines(rounds))
    reused_code(rounds)
    for thread in threads:
        thread.join()
