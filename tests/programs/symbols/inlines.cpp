// Inlined calls, nested and in every kind of scope.
#include <algorithm>
#include <vector>

namespace geometry
{
struct Box {
    int width, height;
    __attribute__((always_inline)) int area() const
    {
        return width * height;
    }
};

__attribute__((noinline)) int largest(const std::vector<Box> &boxes)
{
    auto measure = [](const Box &box) __attribute__((noinline))
    {
        return box.area() + 1;
    };
    int best = 0;
    for (const Box &box : boxes)
        best = std::max(best, measure(box));
    return best;
}
} // namespace geometry

int main(int count, char **)
{
    std::vector<geometry::Box> boxes;
    while (count--)
        boxes.push_back({count, 2});
    return geometry::largest(boxes);
}
