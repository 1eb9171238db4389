#pragma once

#include <functional>

#include "platform/child_process.hpp"
#include "tensor/tensor.hpp"

namespace onnxslim {

/// The other process is gone.
class Disconnected : public std::exception {};

/// Sends numbers, texts and tensors to another process of the same program. Every call may throw Disconnected.
class Messages {
 public:
  /// `onWait` is called at least twenty times a second while a call lasts, and may throw.
  explicit Messages(
      const Channel& channel, std::function<void()> onWait = [] {})
      : channel_(channel), onWait_(std::move(onWait)) {}

  void sendNumber(uint64_t number) const;
  void sendBytes(std::span<const std::byte> bytes) const;
  void sendText(std::string_view text) const { sendBytes(std::as_bytes(std::span(text))); }
  void sendTensor(const Tensor& tensor) const;

  uint64_t receiveNumber() const;
  Bytes receiveBytes() const;
  std::string receiveText() const;
  Tensor receiveTensor() const;

 private:
  void write(std::span<const std::byte> bytes) const;
  void read(std::span<std::byte> bytes) const;

  const Channel& channel_;
  std::function<void()> onWait_;
};

}  // namespace onnxslim
