// Inlined methods, templates and clean-up code. The comments say how often each is called.
#include <vector>

#define INLINED inline __attribute__((always_inline))

volatile unsigned sink, thousand = 1000;

__attribute__((noinline)) void check(unsigned value)
{
    if (value % 100 == 99)
        throw value;
}

namespace shop
{

struct Guard {
    INLINED ~Guard() // 1000 calls
    {
        sink = sink + 1;
    }
};

template <class Item> struct Basket {
    std::vector<Item> items;

    INLINED void add(Item item) // 990 calls
    {
        sink = item;
        items.push_back(item);
    }
};

INLINED unsigned price(unsigned item) // 990 calls
{
    return (item * 2654435761u >> 7) % (sink | 1);
}

} // namespace shop

int main()
{
    shop::Basket<unsigned> basket;
    for (unsigned i = 0; i < thousand; i++) {
        try {
            shop::Guard guard;
            check(i);
            basket.add(i);
        } catch (unsigned) {
        }
    }
    for (unsigned item : basket.items)
        sink = shop::price(item);
}
