#include "launcher/bundle/elf.hpp"

#include <elf.h>
#include <fcntl.h>

#include <cstring>

#include "base/error.hpp"
#include "base/mapping.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

class ElfFile {
 public:
  explicit ElfFile(const fs::path& path)
      : path_(path), mapping_(open_file(path, O_RDONLY).get(), Mapping::Access::read, path_) {}

  ElfNeeds needs() const {
    ElfNeeds needs;
    if (!from(0).starts_with(ELFMAG "\2")) return needs;
    const auto header = at<Elf64_Ehdr>(0);
    for (size_t number = 0; number < header.e_phnum; ++number) {
      const auto segment = at<Elf64_Phdr>(header.e_phoff + number * sizeof(Elf64_Phdr));
      if (segment.p_type == PT_INTERP) needs.platform.loader = text_at(segment.p_offset);
    }
    const auto section_of = [&](size_t number) {
      return at<Elf64_Shdr>(header.e_shoff + number * sizeof(Elf64_Shdr));
    };
    for (size_t number = 0; number < header.e_shnum; ++number) {
      const Elf64_Shdr section = section_of(number);
      if (section.sh_type == SHT_DYNAMIC) {
        read_dynamic(section, section_of(section.sh_link).sh_offset, needs);
      } else if (section.sh_type == SHT_GNU_verneed) {
        needs.platform.glibc = newest_glibc(section, section_of(section.sh_link).sh_offset);
      }
    }
    return needs;
  }

 private:
  std::string_view from(uint64_t offset, size_t least = 0) const {
    const auto bytes = mapping_.bytes();
    if (offset > bytes.size() || least > bytes.size() - offset) fail("{} is cut short", path_);
    return {reinterpret_cast<const char*>(bytes.data()) + offset, bytes.size() - offset};
  }

  template <class Record>
  Record at(uint64_t offset) const {
    Record record;
    from(offset, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
    return record;
  }

  std::string text_at(uint64_t offset) const {
    const std::string_view rest = from(offset);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  void read_dynamic(const Elf64_Shdr& section, uint64_t strings, ElfNeeds& needs) const {
    for (uint64_t offset = 0; offset < section.sh_size; offset += sizeof(Elf64_Dyn)) {
      const auto [tag, value] = at<Elf64_Dyn>(section.sh_offset + offset);
      if (tag == DT_NULL) break;
      if (tag == DT_NEEDED) needs.libraries.push_back(text_at(strings + value.d_val));
      if (tag == DT_RPATH) needs.rpath = text_at(strings + value.d_val);
      if (tag == DT_RUNPATH) needs.runpath = text_at(strings + value.d_val);
    }
  }

  /// The newest glibc among the file's symbol versions, which have names such as "GLIBC_2.27".
  std::array<int, 2> newest_glibc(const Elf64_Shdr& section, uint64_t strings) const {
    std::array<int, 2> newest{};
    for (uint64_t offset = section.sh_offset;;) {
      const auto library = at<Elf64_Verneed>(offset);
      uint64_t next = offset + library.vn_aux;
      for (size_t count = 0; count < library.vn_cnt; ++count) {
        const auto version = at<Elf64_Vernaux>(next);
        next += version.vna_next;
        const std::string name = text_at(strings + version.vna_name);
        const auto pieces = split(name, '.');
        if (pieces.size() < 2 || !name.starts_with("GLIBC_")) continue;
        newest = std::max(newest, {parse_number<int>(pieces[0].substr(6)).value_or(0),
                                   parse_number<int>(pieces[1]).value_or(0)});
      }
      if (library.vn_next == 0) return newest;
      offset += library.vn_next;
    }
  }

  std::string path_;
  Mapping mapping_;
};

}  // namespace

ElfNeeds read_elf(const fs::path& file) {
  return ElfFile(file).needs();
}

}  // namespace drover::launcher
