// build: $COMPILE -g -o $OUT $SRC
// Mangled names: a method, overloads, a template and an operator.
#include "../target.h"

namespace shapes
{

class box
{
    long side = 3;

  public:
    OPAQUE long area(long scale) const
    {
        return side * side * scale;
    }
    OPAQUE long operator[](long index) const
    {
        return side + index;
    }
};

OPAQUE long grow(long by)
{
    return by + 1;
}

OPAQUE long grow(const char *by)
{
    return by[0];
}

template <typename T> OPAQUE T twice(T x)
{
    return x + x;
}

} // namespace shapes

int main()
{
    wait_for_go();
    const shapes::box box;
    check(box.area(2) == 18 && box[4] == 7, "wrong method");
    check(shapes::grow(5) == 6 && shapes::grow("A") == 'A', "wrong overload");
    check(shapes::twice(21L) == 42, "wrong template");
    return ok(0, 0);
}
