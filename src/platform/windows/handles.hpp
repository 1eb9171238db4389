#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <cerrno>
#include <system_error>

#include "platform/file.hpp"

// Between the handles and errors of Windows and those of this layer.
namespace onnxslim::os {

inline HANDLE handleOf(const FileDescriptor& file) {
  return reinterpret_cast<HANDLE>(file.get());  // NOLINT(performance-no-int-to-ptr)
}

/// Passes on the result of a call. If it failed, errno gets the cause.
inline bool succeeded(BOOL result) {
  if (result != FALSE) return true;
  const std::error_condition cause = std::system_category().default_error_condition(static_cast<int>(::GetLastError()));
  errno = cause.category() == std::generic_category() ? cause.value() : EIO;
  return false;
}

/// Takes what a call has returned, which on failure is null for some calls and INVALID_HANDLE_VALUE for others.
inline FileDescriptor owned(HANDLE handle) {
  const auto number = reinterpret_cast<FileDescriptor::Native>(handle);
  return succeeded(number > 0 ? TRUE : FALSE) ? FileDescriptor(number) : FileDescriptor();
}

}  // namespace onnxslim::os
