// A workload: books random orders through standard containers, virtual calls and std::function.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#ifndef ORDERS
#define ORDERS 20000
#endif

struct Order {
    std::string account;
    long price, quantity;
};

struct Fee {
    virtual ~Fee() = default;
    virtual long of(const Order &order) const = 0;
};

struct FlatFee : Fee {
    long of(const Order &) const override
    {
        return 7;
    }
};

struct ShareFee : Fee {
    long of(const Order &order) const override
    {
        return order.price * order.quantity / 200;
    }
};

struct TieredFee : Fee {
    std::map<long, long> tiers{{0, 9}, {10, 6}, {40, 4}, {80, 1}};
    long of(const Order &order) const override
    {
        return std::prev(tiers.upper_bound(order.quantity))->second;
    }
};

struct Ledger {
    std::map<long, std::deque<Order>> book;
    std::unordered_map<std::string, long> balances;
    std::vector<std::function<void(const Order &)>> listeners;

    void add(const Order &order)
    {
        auto best = book.lower_bound(order.price);
        if (order.quantity % 2 || best == book.end()) {
            book[order.price].push_back(order);
            return;
        }
        for (const auto &listener : listeners)
            listener(best->second.front());
        best->second.pop_front();
        if (best->second.empty())
            book.erase(best);
    }
};

static long trade_for_a_day(std::mt19937 &dice)
{
    std::vector<std::unique_ptr<Fee>> fees;
    fees.push_back(std::make_unique<FlatFee>());
    fees.push_back(std::make_unique<ShareFee>());
    fees.push_back(std::make_unique<TieredFee>());
    Ledger ledger;
    std::vector<Order> trades;
    ledger.listeners.emplace_back([&](const Order &order) { trades.push_back(order); });
    ledger.listeners.emplace_back([&](const Order &order) {
        ledger.balances[order.account] +=
            order.price * order.quantity - fees[dice() % fees.size()]->of(order);
    });
    for (int i = 0; i < ORDERS; i++)
        ledger.add({"customer-account-" + std::to_string(dice() % 3000), long(dice() % 500),
                    long(dice() % 100)});
    std::function<bool(const Order &, const Order &)> by_account =
        [](const Order &a, const Order &b) { return a.account < b.account; };
    std::sort(trades.begin(), trades.end(), by_account);
    return ledger.balances[trades.front().account];
}

int main(int argc, char **argv)
{
    std::mt19937 dice(1);
    long total = 0;
    for (int days = argc > 1 ? std::atoi(argv[1]) : 1; days; days--)
        total += trade_for_a_day(dice);
    std::printf("%ld\n", total);
}
