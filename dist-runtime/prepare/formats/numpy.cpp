#include "dist-runtime/prepare/formats/numpy.hpp"

#include <zip.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

using Kind = ArrayLayout::Kind;

constexpr uint32_t max_header_bytes = 64 * kib;

/// The text of an .npy header, which is a Python dictionary of three known keys.
struct Header {
  const std::string& file;
  std::string text;

  [[noreturn]] void damaged() const { fail("{}: the .npy header is damaged", file); }

  /// All that follows the key and its colon.
  std::string_view value(std::string_view key) const {
    const size_t at = text.find(key);
    const size_t colon = at == std::string::npos ? at : text.find(':', at);
    if (colon == std::string::npos) damaged();
    return trim(std::string_view(text).substr(colon + 1));
  }

  void read_type(ArrayLayout& layout) const {
    std::string_view type = value("descr");
    if (type.starts_with('[')) fail("{}: the array has named fields; save each on its own", file);
    if (type.size() < 3) damaged();
    type = type.substr(1, type.find(type[0], 1) - 1);
    layout.big_endian = type.starts_with('>');
    type.remove_prefix(std::min(type.find_first_not_of("<>|="), type.size()));
    if (type.starts_with('O')) {
      fail("{}: the array holds pickled Python objects; save it with a dtype of numbers or of str",
           file);
    }
    const size_t kind =
        type.empty() ? std::string_view::npos : std::string_view("biufSU").find(type[0]);
    const auto size = type.empty() ? std::nullopt : parse_number<uint32_t>(type.substr(1));
    if (kind == std::string_view::npos || !size) {
      fail("{}: Drover reads booleans, integers, floats and strings, and not the dtype {}", file,
           in_quotes(type));
    }
    layout.kind = static_cast<Kind>(kind);
    layout.element_bytes = size_t{*size} * (layout.kind == Kind::utf32 ? 4 : 1);
  }

  void read_shape(ArrayLayout& layout) const {
    const std::string_view shape = value("shape");
    const size_t end = shape.find(')');
    if (!shape.starts_with('(') || end == std::string_view::npos) damaged();
    layout.column_major = value("fortran_order").starts_with("True");
    layout.rows = 1;
    size_t dimensions = 0;
    for (std::string_view piece : split(shape.substr(1, end - 1), ',')) {
      piece = trim(piece);
      if (piece.ends_with('L')) piece.remove_suffix(1);  // Python 2 wrote that.
      if (piece.empty()) continue;
      const auto size = parse_number<uint64_t>(piece);
      uint64_t& extent = dimensions++ == 0 ? layout.rows : layout.width;
      if (!size || __builtin_mul_overflow(extent, *size, &extent)) damaged();
    }
    if (dimensions > 2 && layout.column_major) {
      fail("{}: the array has {} dimensions in Fortran's order; reshape it to two", file,
           dimensions);
    }
  }
};

class ZipMember final : public Bytes {
 public:
  ZipMember(std::string name, std::shared_ptr<zip> archive, const std::string& entry,
            const Workspace& workspace)
      : Bytes(std::move(name)),
        archive_(std::move(archive)),
        file_(zip_fopen(archive_.get(), entry.c_str(), 0), zip_fclose),
        workspace_(workspace) {
    if (!file_ || zip_stat(archive_.get(), entry.c_str(), 0, &status_) != 0) {
      fail("{}: {}", this->name(), lowercase(zip_strerror(archive_.get())));
    }
  }

 private:
  size_t produce(std::span<char> buffer) override {
    const zip_int64_t count = zip_fread(file_.get(), buffer.data(), buffer.size());
    if (count < 0) {
      fail("{}: the archive is damaged ({}); copy or download it again", name(),
           zip_file_strerror(file_.get()));
    }
    workspace_.progress("reading " + name(), done_ += count, status_.size);
    return static_cast<size_t>(count);
  }

  std::shared_ptr<zip> archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  const Workspace& workspace_;
  zip_stat_t status_{};
  uint64_t done_ = 0;
};

}  // namespace

ArrayLayout read_npy_header(Bytes& npy) {
  Header header{.file = npy.name(), .text = std::string(npy_magic.size() + 2, 0)};
  if (npy.read(header.text) < header.text.size() || !header.text.starts_with(npy_magic)) {
    header.damaged();
  }
  uint32_t length = 0;
  const bool first_version = header.text[npy_magic.size()] == 1;
  npy.read({reinterpret_cast<char*>(&length), first_version ? size_t{2} : size_t{4}});
  if (length > max_header_bytes) {
    fail("{}: its header claims {}, and the limit is {}", npy.name(), format_size(length),
         format_size(max_header_bytes));
  }
  header.text.resize(length);
  if (npy.read(header.text) < length) fail("{}: the file is cut short", npy.name());
  ArrayLayout layout;
  header.read_type(layout);
  header.read_shape(layout);
  return layout;
}

Npz::Npz(Bytes& archive, const Workspace& workspace)
    : name_(archive.name()), workspace_(&workspace) {
  Fd file = duplicate(as_region(archive, workspace).file->get());
  zip_t* opened = zip_fdopen(file.get(), 0, nullptr);
  if (opened == nullptr) {
    fail("{}: the archive is cut short or damaged; copy or download it again", name_);
  }
  file.release();  // libzip has closed it.
  archive_.reset(opened, zip_discard);
  for (zip_int64_t entry = 0; entry < zip_get_num_entries(opened, 0); ++entry) {
    const char* member = zip_get_name(opened, entry, 0);
    const std::string_view key = member != nullptr ? member : "";
    if (key.ends_with(".npy")) keys_.emplace_back(key.substr(0, key.size() - 4));
    if (key == "xl/workbook.xml") fail("{} is an Excel workbook; save its sheet as CSV", name_);
    if (key.ends_with("/data.pkl")) {
      fail("{} was saved by PyTorch; save its tensors with numpy.save or numpy.savez", name_);
    }
  }
  if (keys_.empty()) fail("{} is a ZIP archive with no NumPy arrays in it; unzip it first", name_);
}

std::unique_ptr<Bytes> Npz::open(const std::string& key) const {
  if (std::ranges::count(keys_, key) == 0) {
    fail("{} has no array {}; it has {}", name_, in_quotes(key), listed(keys_, 12));
  }
  return std::make_unique<ZipMember>(strf("{}:{}", name_, key), archive_, key + ".npy",
                                     *workspace_);
}

}  // namespace drover::prepare
