#pragma once

#include <stdexcept>

namespace foveal {

/// The base of everything foveal throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A call broke a rule. Its outputs are untouched.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// A device, or a library that it needs, is missing.
class DeviceUnavailable : public Error {
 public:
  using Error::Error;
};

/// A driver call failed. The message has the call and the status by name.
class DeviceError : public Error {
 public:
  using Error::Error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

class FileError : public Error {
 public:
  using Error::Error;
};

}  // namespace foveal
