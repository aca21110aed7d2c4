#include "query/engine/signature.h"
#include "tests/unit/support.h"

#define PUSH_BACK "std::vector<shop::Item, std::allocator<shop::Item> >::push_back(shop::Item&&)"

static void parts_can_be_left_out(void **state)
{
    (void)state;
    assert_true(signature_fits("vector<Item>::push_back", PUSH_BACK));
    assert_true(signature_fits("vector::push_back(Item &&)", PUSH_BACK));
    assert_true(signature_fits("std::vector<…>::push_back(…)", PUSH_BACK));
    assert_true(signature_fits("vector<…>::push_back", PUSH_BACK));
    assert_true(signature_fits("twice<long>", "long shop::twice<long>(long)"));
    assert_true(signature_fits("shop::f(int)", "shop::(anonymous namespace)::f(int)"));
    assert_true(signature_fits("name(int)", "name[abi:cxx11](int) const"));
    assert_true(signature_fits("parse()", "parse"));
}

static void another_overload_does_not_fit(void **state)
{
    (void)state;
    assert_false(signature_fits("vector<int>::push_back", PUSH_BACK));
    assert_false(signature_fits("push_back(Item const&)", PUSH_BACK));
    assert_false(signature_fits("f()", "f(int)"));
    assert_false(signature_fits("f(int)", "f"));
    assert_false(signature_fits("f(int)", "f(int, int)"));
    assert_false(signature_fits("f(int)", "f(int*)"));
    assert_false(signature_fits("f(int)", "f(int (*)(char))"));
    assert_false(signature_fits("f(long)", "f(unsigned long)"));
    assert_false(signature_fits("f(…)", "f()"));
    assert_false(signature_fits("f(…)", "void f<int>(int)"));
    assert_false(signature_fits("f(…)", "f(int) [clone .isra.0]"));
    assert_false(signature_fits("f<int>", "void f<int [3]>()"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_can_be_left_out),
        cmocka_unit_test(another_overload_does_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
