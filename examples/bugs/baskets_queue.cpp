// Right: FAILURE, with four preemptions. With -DFIXED: PASS.
//
// The enqueue of Michael and Scott's queue (PODC 1996), with baskets (Hoffman, Shalev and Shavit, OPODIS
// 2007): those that lose the race for the last link overlap with the winner, so they may go in beside it, in
// any order. Here that is allowed until the tail moves on. One that loses again within the basket tries once
// more, but keeps its old link, and so cuts out the node that beat it.
#include <array>
#include <atomic>
#include <cassert>
#include <thread>

struct Node {
  std::atomic<Node*> next;
};

class Queue {
 public:
  void enqueue(Node* node) {
    for (;;) {
      Node* tail = tail_.load();
      Node* next = tail->next.load();
      if (next != nullptr) {
        tail_.compare_exchange_strong(tail, next);
        continue;
      }
      node->next.store(nullptr);
      if (tail->next.compare_exchange_strong(next, node)) {
        tail_.compare_exchange_strong(tail, node);
        return;
      }
      if (join_basket(tail, node)) return;
    }
  }

  [[nodiscard]] std::size_t size() const {
    std::size_t size = 0;
    for (const Node* node = head_.next; node != nullptr; node = node->next) ++size;
    return size;
  }

 private:
  bool join_basket(Node* tail, Node* node) {
    Node* next = tail->next.load();
    node->next.store(next);
    while (tail_.load() == tail) {
      if (tail->next.compare_exchange_strong(next, node)) return true;
#ifdef FIXED
      node->next.store(next);
#endif
    }
    return false;
  }

  Node head_{};
  std::atomic<Node*> tail_ = &head_;
};

int main() {
  constexpr int kEach = 3;
  static Queue queue;
  static std::array<Node, 3 * kEach> nodes;
  const auto work = [](int first) {
    for (int index = first; index < first + kEach; ++index) queue.enqueue(&nodes[index]);
  };
  {
    const std::jthread first(work, 0), second(work, kEach), third(work, 2 * kEach);
  }
  assert(queue.size() == nodes.size());
}
