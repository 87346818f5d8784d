// Built with AddressSanitizer and UBSan. Prints the verdict and message of a sound body and of two broken
// ones.
#include <reweave/explore.h>
#include <reweave/task.h>

#include <climits>
#include <iostream>

namespace {

void show(const reweave::Result& result) { std::cout << result.verdict << ": " << result.message << '\n'; }

}  // namespace

int main(int count, char** /*arguments*/) {
  // More tasks than one worker is given.
  show(reweave::explore([] { reweave::spawn([] {}); }, {.runs = 600}));
  show(reweave::explore([count] { std::cout << INT_MAX + count; }));
  show(reweave::explore([] {
    int* const number = new int;
    reweave::spawn([number] { *number = 1; });
    delete number;
  }));
}
