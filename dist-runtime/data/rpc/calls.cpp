#include "dist-runtime/data/rpc/calls.hpp"

#include <boost/pfr/core.hpp>

#include <cstring>

#include "base/error.hpp"

namespace drover::data {

namespace {

constexpr size_t words_in(size_t bytes) {
  return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

void append_padded(EncodedCall& out, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const size_t end = out.size();
  out.resize(end + words_in(bytes.size()));
  out.back() = 0;
  std::memcpy(&out[end], bytes.data(), bytes.size());
}

template <class Field>
void write_field(EncodedCall& out, const Field& field) {
  static_assert(std::has_unique_object_representations_v<Field> || std::is_floating_point_v<Field>);
  append_padded(out, std::as_bytes(std::span(&field, 1)));
}

template <class Element>
void write_field(EncodedCall& out, std::span<const Element> field) {
  out.push_back(field.size());
  append_padded(out, std::as_bytes(field));
}

/// Takes `count` elements off the request.
template <class Element>
std::span<const Element> take(std::span<const uint64_t>& request, uint64_t count) {
  if (count > request.size_bytes() / sizeof(Element)) fail("the request is cut short");
  const std::span taken(reinterpret_cast<const Element*>(request.data()), count);
  request = request.subspan(words_in(taken.size_bytes()));
  return taken;
}

template <class Field>
void read_field(std::span<const uint64_t>& request, Field& field) {
  std::memcpy(&field, take<Field>(request, 1).data(), sizeof field);
}

template <class Element>
void read_field(std::span<const uint64_t>& request, std::span<const Element>& field) {
  const uint64_t count = take<uint64_t>(request, 1)[0];
  field = take<Element>(request, count);
}

}  // namespace

std::string_view path_of(const Call& call) {
  return std::visit([](const auto& held) { return held.path; }, call);
}

std::optional<Call> call_at(std::string_view path) {
  static constexpr auto all = []<class... Calls>(std::type_identity<std::variant<Calls...>>) {
    return std::array{Call(Calls())...};
  }(std::type_identity<Call>());
  const auto* const found = std::ranges::find(all, path, path_of);
  return found == all.end() ? std::nullopt : std::optional(*found);
}

EncodedCall encode(const Call& call) {
  EncodedCall out;
  std::visit(
      [&](const auto& held) {
        boost::pfr::for_each_field(held, [&](const auto& field) { write_field(out, field); });
      },
      call);
  return out;
}

void decode(std::span<const uint64_t> request, Call& call) {
  std::visit(
      [&](auto& held) {
        boost::pfr::for_each_field(held, [&](auto& field) { read_field(request, field); });
      },
      call);
  if (!request.empty()) fail("the request goes on after its last field");
}

}  // namespace drover::data
