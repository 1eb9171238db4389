#include "runtime/messages.hpp"

namespace onnxslim {
namespace {

constexpr std::chrono::milliseconds kLongestWait{50};

}  // namespace

void Messages::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const auto sent = channel_.send(bytes, kLongestWait);
    if (!sent) throw Disconnected();
    bytes = bytes.subspan(*sent);
    onWait_();
  }
}

void Messages::read(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const auto received = channel_.receive(bytes, kLongestWait);
    if (!received) throw Disconnected();
    bytes = bytes.subspan(*received);
    onWait_();
  }
}

void Messages::sendNumber(uint64_t number) const { write(std::as_bytes(std::span(&number, 1))); }

void Messages::sendBytes(std::span<const std::byte> bytes) const {
  sendNumber(bytes.size());
  write(bytes);
}

void Messages::sendTensor(const Tensor& tensor) const {
  sendNumber(static_cast<uint64_t>(tensor.type()));
  sendNumber(tensor.rank());
  write(std::as_bytes(std::span(tensor.dims())));
  sendNumber(tensor.byteSize());
  tensor.source()->streamInOrder([&](uint64_t, std::span<const std::byte> piece) { write(piece); });
}

uint64_t Messages::receiveNumber() const {
  uint64_t number = 0;
  read(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

Bytes Messages::receiveBytes() const {
  Bytes bytes(receiveNumber());
  read(bytes);
  return bytes;
}

std::string Messages::receiveText() const {
  std::string text(receiveNumber(), '\0');
  read(std::as_writable_bytes(std::span(text)));
  return text;
}

Tensor Messages::receiveTensor() const {
  const auto type = static_cast<DataType>(receiveNumber());
  Ints dims(receiveNumber());
  read(std::as_writable_bytes(std::span(dims)));
  return {type, std::move(dims), ownBytes(receiveBytes())};
}

}  // namespace onnxslim
