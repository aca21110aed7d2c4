// Names that a user would rather not type in full.
namespace shapes
{
template <typename T> struct box {
    T grow(T by) const
    {
        return by + 1;
    }
};

int area(int side)
{
    return side * side;
}

int area(int width, int height)
{
    return width * height;
}

template <typename T> T twice(T value)
{
    return 2 * value;
}

int size()
{
    return 1;
}
} // namespace shapes

extern "C" int size()
{
    return 2;
}

extern "C" int extent() __attribute__((alias("size")));

int main()
{
    int areas = shapes::area(2) + shapes::area(2, 3);
    return areas + shapes::box<int>().grow(1) + shapes::twice(3) + shapes::size() + size() != 21;
}
