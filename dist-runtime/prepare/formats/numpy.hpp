#pragma once

#include "dist-runtime/prepare/formats/array_rows.hpp"

struct zip;

namespace drover::prepare {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Takes an .npy file's header off its stream. An array of fewer than two dimensions is one column,
/// and one of more has the rest flattened into its rows.
ArrayLayout read_npy_header(Bytes& npy);

/// An .npz file. Its arrays are streamed, whatever their size.
class Npz {
 public:
  Npz(Bytes& archive, const Workspace& workspace);

  const std::string& name() const { return name_; }
  /// The arrays' names, without ".npy".
  const std::vector<std::string>& keys() const { return keys_; }
  /// Opens the array's .npy file, named "FILE:KEY". The stream may outlive this object.
  std::unique_ptr<Bytes> open(const std::string& key) const;

 private:
  std::string name_;
  std::shared_ptr<zip> archive_;
  std::vector<std::string> keys_;
  const Workspace* workspace_;
};

}  // namespace drover::prepare
