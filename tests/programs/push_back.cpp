// The third push_back finds the vector full, and has to move it.
#include <vector>

int main()
{
    std::vector<int> numbers;
    numbers.reserve(2);
    numbers.push_back(1);
    numbers.push_back(2);
    numbers.push_back(3);
    return numbers.size() == 3 ? 0 : 1;
}
