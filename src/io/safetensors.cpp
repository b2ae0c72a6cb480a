// A .safetensors file: the length of a JSON header, the header, and then the arrays' bytes.
#include <fmt/format.h>
#include <json/json.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/process/atomic_file.hpp"
#include "io/archives.hpp"
#include "io/npy.hpp"
#include "io/quoted.hpp"

namespace gx::detail {
namespace {

using length_word = std::uint64_t;

constexpr length_word max_header_bytes = 100'000'000;  // the format's own limit
constexpr const char* metadata = "__metadata__";

using named_type = std::pair<std::string_view, dtype>;
constexpr named_type types[]{
    {"BOOL", dtype::boolean},     {"I8", dtype::int8},          {"U8", dtype::uint8},
    {"I16", dtype::int16},        {"U16", dtype::uint16},       {"I32", dtype::int32},
    {"U32", dtype::uint32},       {"I64", dtype::int64},        {"U64", dtype::uint64},
    {"F8_E4M3", dtype::fp8_e4m3}, {"F8_E5M2", dtype::fp8_e5m2}, {"F16", dtype::float16},
    {"BF16", dtype::bfloat16},    {"F32", dtype::float32},      {"F64", dtype::float64},
    {"C64", dtype::complex64}};

Json::Value parsed(const std::string& text) {
  Json::CharReaderBuilder builder;
  Json::CharReaderBuilder::strictMode(&builder.settings_);
  builder["stackLimit"] = 16;
  Json::Value root;
  std::string cause = "it is no object";
  try {
    const std::unique_ptr<Json::CharReader> reader(builder.newCharReader());
    if (std::string errors;
        !reader->parse(text.data(), text.data() + text.size(), &root, &errors)) {
      cause = detail::quoted(errors.substr(0, errors.find('\n')));
    } else if (root.isObject()) {
      return root;
    }
  } catch (const Json::Exception&) {
    cause = "it is nested too deeply";
  }
  throw io_error(fmt::format("its JSON header is damaged: {}", cause));
}

std::vector<index_t> counts_in(const Json::Value& entry, const char* key) {
  const Json::Value& list = entry[key];
  const auto is_count = [](const Json::Value& item) {
    return item.isInt64() && item.asInt64() >= 0;
  };
  if (!list.isArray() || !std::all_of(list.begin(), list.end(), is_count))
    throw io_error(fmt::format("its {} is not a list of whole numbers", key));
  std::vector<index_t> counts;
  for (const Json::Value& item : list) counts.push_back(item.asInt64());
  return counts;
}

class safetensors final : public archive {
 public:
  explicit safetensors(const std::string& path) : file_(path, std::ios::binary) {
    std::error_code failure;
    const std::uintmax_t size = std::filesystem::file_size(path, failure);
    if (failure) throw io_error(failure.message());
    length_word length = 0;
    if (!file_.read(reinterpret_cast<char*>(&length), sizeof length) ||
        length > std::min<length_word>(size - sizeof length, max_header_bytes)) {
      throw io_error(
          fmt::format("it is cut short or damaged: its header would take {} bytes, and it has {}",
                      length, size));
    }
    std::string text(length, ' ');
    file_.read(text.data(), std::streamsize(length));
    header_ = parsed(text);
    header_.removeMember(metadata);
    start_ = index_t(sizeof length + length);
    data_bytes_ = index_t(size) - start_;
  }

  std::vector<std::string> names() const override { return header_.getMemberNames(); }

  window read(const std::string& name, dtype type, int rank) override {
    const Json::Value& entry = header_[name];
    if (!entry.isObject() || !entry["dtype"].isString()) throw io_error("it has no dtype");
    const std::string written = entry["dtype"].asString();
    const auto* const known = std::ranges::find(types, written, &named_type::first);
    if (known == std::end(types))
      throw io_error(fmt::format("gx has no element type for its {}", detail::quoted(written)));
    const npy::header described = npy::header_for(known->second, counts_in(entry, "shape"));
    const index_t bytes = npy::checked_shape(described, rank).size() * size_of(known->second);
    const std::vector<index_t> offsets = counts_in(entry, "data_offsets");
    if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes)
      throw io_error(fmt::format("its data_offsets do not span the {} bytes of its shape", bytes));
    if (offsets[1] > data_bytes_) {
      throw io_error(fmt::format("it is cut short: its bytes end at {}, and the file's at {}",
                                 offsets[1], data_bytes_));
    }
    file_.seekg(start_ + offsets[0]);
    return npy::read_elements(file_, described, type, rank);
  }

 private:
  std::ifstream file_;
  Json::Value header_;
  index_t start_ = 0, data_bytes_ = 0;
};

}  // namespace

std::unique_ptr<archive> open_safetensors(const std::string& path) {
  return std::make_unique<safetensors>(path);
}

void save_safetensors(const std::string& path, const std::vector<named_array>& arrays) {
  // The widest elements go first, so that every array is aligned.
  std::vector<named_array> ordered = arrays;
  std::ranges::stable_sort(ordered, std::greater(), [](const named_array& array) {
    return size_of(access::window_of(array).type);
  });
  Json::Value header;
  std::string body;
  for (const named_array& array : ordered) {
    const window& elements = access::window_of(array);
    const auto* const known = std::ranges::find(types, elements.type, &named_type::second);
    if (known == std::end(types)) {
      throw io_error(fmt::format("the format has no type for the {} of {}; use .npz",
                                 name_of(elements.type), detail::quoted(array.name())));
    }
    Json::Value& entry = header[array.name()];
    entry["dtype"] = std::string(known->first);
    entry["shape"] = Json::arrayValue;
    for (int axis = 0; axis < elements.where.extents.rank; ++axis)
      entry["shape"].append(Json::Int64{elements.where.extents[axis]});
    const std::size_t start = body.size();
    body.resize(start + elements.size_in_bytes());
    for (const Json::UInt64 offset : {start, body.size()}) entry["data_offsets"].append(offset);
    copy_to_host(elements, &body[start], std::size_t(elements.where.extents.size()));
  }
  Json::StreamWriterBuilder writer;
  writer["indentation"] = "";
  std::string text = Json::writeString(writer, header);
  if (header.isMember(metadata) || parsed(text).getMemberNames() != header.getMemberNames())
    throw io_error(fmt::format("a name is not UTF-8, or is {}", metadata));
  text.resize(round_up(text.size(), sizeof(length_word)), ' ');
  const length_word length = text.size();
  replace_file(path, {{reinterpret_cast<const char*>(&length), sizeof length}, text, body}, true);
}

}  // namespace gx::detail
