// Operators that are templates, whose symbols run into their arguments' brackets.
namespace accounts
{
template <typename T> struct amount_of_money {
    T cents;
};

template <typename T> T operator-(amount_of_money<T> a, amount_of_money<T> b)
{
    return a.cents - b.cents;
}

template <typename T> bool operator<(amount_of_money<T> a, amount_of_money<T> b)
{
    return a.cents < b.cents;
}

template <typename T> T operator<<(amount_of_money<T> a, amount_of_money<T> b)
{
    return a.cents << b.cents;
}

template <typename T> T operator+(amount_of_money<T> a, amount_of_money<T> b)
{
    return a.cents + b.cents;
}

long operator+(amount_of_money<long> a, long cents)
{
    return a.cents + cents;
}
} // namespace accounts

int main()
{
    accounts::amount_of_money<long> a{1}, b{2};
    return (a - b) + (a < b) + (a << b) + (a + b) + (a + 1L) != 9;
}
