// Two threads fill a LevelDB in $TMPDIR through several compactions. Then it is opened again and checked.
#include <leveldb/db.h>

#include <cassert>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>

namespace {

constexpr int kKeys = 100;

std::unique_ptr<leveldb::DB> open(bool is_new) {
  leveldb::Options options;
  options.create_if_missing = options.error_if_exists = is_new;
  options.write_buffer_size = 64 << 10;
  leveldb::DB* database = nullptr;
  const leveldb::Status status =
      leveldb::DB::Open(options, std::string(std::getenv("TMPDIR")) + "/db", &database);
  assert(status.ok());
  return std::unique_ptr<leveldb::DB>(database);
}

std::string value_of(int key) { return std::to_string(key) + std::string(2000, 'v'); }

void fill(leveldb::DB* database, int first) {
  for (int key = first; key < kKeys; key += 2) {
    const leveldb::Status status = database->Put({}, std::to_string(key), value_of(key));
    assert(status.ok());
  }
}

}  // namespace

int main() {
  auto database = open(true);
  {
    const std::jthread even(fill, database.get(), 0);
    const std::jthread odd(fill, database.get(), 1);
  }
  database.reset();
  database = open(false);
  for (int key = 0; key < kKeys; ++key) {
    std::string value;
    const leveldb::Status status = database->Get({}, std::to_string(key), &value);
    assert(status.ok() && value == value_of(key));
  }
}
