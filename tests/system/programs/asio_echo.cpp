// An Asio echo server on two threads. It drops a client that stays silent, and stops on SIGTERM.
#include <asio.hpp>
#include <cassert>
#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

using asio::ip::tcp;

/// Always the same port, to show that parallel runs do not collide.
constexpr unsigned short kPort = 47811;
constexpr std::chrono::seconds kIdleTimeout(30);

class Session : public std::enable_shared_from_this<Session> {
 public:
  explicit Session(tcp::socket socket) : socket_(std::move(socket)), idle_(socket_.get_executor()) {}

  void start() {
    asio::post(socket_.get_executor(), [self = shared_from_this()] { self->read(); });
  }

 private:
  void read() {
    idle_.expires_after(kIdleTimeout);
    idle_.async_wait([self = shared_from_this()](asio::error_code error) {
      if (!error) self->socket_.close();
    });
    socket_.async_read_some(asio::buffer(bytes_),
                            [self = shared_from_this()](asio::error_code error, std::size_t size) {
                              self->idle_.cancel();
                              if (!error) self->write(size);
                            });
  }

  void write(std::size_t size) {
    asio::async_write(socket_, asio::buffer(bytes_, size),
                      [self = shared_from_this()](asio::error_code error, std::size_t) {
                        if (!error) self->read();
                      });
  }

  tcp::socket socket_;
  asio::steady_timer idle_;
  std::array<char, 4096> bytes_{};
};

void accept(asio::io_context& context, tcp::acceptor& acceptor) {
  acceptor.async_accept(asio::make_strand(context), [&](asio::error_code error, tcp::socket socket) {
    if (error) return;
    std::make_shared<Session>(std::move(socket))->start();
    accept(context, acceptor);
  });
}

void talk(char letter) {
  asio::io_context context;
  tcp::socket socket(context);
  asio::connect(socket, tcp::resolver(context).resolve("127.0.0.1", std::to_string(kPort)));
  socket.set_option(tcp::no_delay(true));
  for (const std::size_t size : {1, 100, 20'000}) {
    const std::string sent(size, letter);
    std::string received(size, '\0');
    asio::write(socket, asio::buffer(sent));
    asio::read(socket, asio::buffer(received));
    assert(received == sent);
  }
  const auto before = std::chrono::steady_clock::now();
  std::array<char, 1> byte{};
  asio::error_code error;
  socket.read_some(asio::buffer(byte), error);
  assert(error == asio::error::eof);
  assert(std::chrono::steady_clock::now() - before > kIdleTimeout / 2);
}

}  // namespace

int main() {
  asio::io_context context;
  const auto strand = asio::make_strand(context);
  tcp::acceptor acceptor(strand, {asio::ip::address_v4::loopback(), kPort});
  asio::signal_set signals(strand, SIGTERM);
  signals.async_wait([&](asio::error_code, int) { acceptor.close(); });
  accept(context, acceptor);
  const std::jthread first([&] { context.run(); });
  const std::jthread second([&] { context.run(); });
  {
    std::vector<std::jthread> clients;
    for (const char letter : {'a', 'b', 'c'}) clients.emplace_back(talk, letter);
  }
  kill(getpid(), SIGTERM);
}
