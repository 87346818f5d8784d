// Right: FAILURE, with four preemptions. With -DFIXED: PASS.
//
// Treiber's stack with elimination (Hendler, Shavit and Yerushalmi, SPAA 2004): a push and a pop that have
// both lost a race for the top may hand the value over directly. Here the pop claims an offer with a store,
// so it can claim one that has just been withdrawn, and the value is then popped twice.
#include <array>
#include <atomic>
#include <cassert>
#include <thread>

struct Node {
  std::atomic<Node*> next;
  std::atomic<int> times_popped;
};

class Stack {
 public:
  void push(Node* node) {
    for (;;) {
      Node* top = top_.load();
      node->next.store(top);
      if (top_.compare_exchange_strong(top, node) || hand_over(node)) return;
    }
  }

  Node* pop() {
    for (;;) {
      Node* top = top_.load();
      if (top == nullptr || top_.compare_exchange_strong(top, top->next.load())) return top;
      if (Node* node = take_offer()) return node;
    }
  }

 private:
  bool hand_over(Node* node) {
    Node* none = nullptr;
    return offer_.compare_exchange_strong(none, node) && !offer_.compare_exchange_strong(node, nullptr);
  }

  Node* take_offer() {
    Node* node = offer_.load();
    if (node == nullptr) return nullptr;
#ifdef FIXED
    return offer_.compare_exchange_strong(node, nullptr) ? node : nullptr;
#else
    offer_.store(nullptr);
    return node;
#endif
  }

  std::atomic<Node*> top_;
  std::atomic<Node*> offer_;
};

int main() {
  constexpr int kEach = 3;
  static Stack stack;
  static std::array<Node, 3 * kEach> nodes;
  const auto pop = [] {
    Node* node = stack.pop();
    if (node != nullptr) ++node->times_popped;
    return node != nullptr;
  };
  const auto work = [&](int first) {
    for (int index = first; index < first + kEach; ++index) {
      stack.push(&nodes[index]);
      pop();
    }
  };
  {
    const std::jthread first(work, 0), second(work, kEach), third(work, 2 * kEach);
  }
  while (pop()) {
  }
  for (const Node& node : nodes) assert(node.times_popped == 1);
}
