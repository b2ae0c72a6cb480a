// NumPy's .npz: a zip archive of .npy files.
#include <fmt/format.h>
#include <zip.h>

#include <deque>

#include "io/archives.hpp"
#include "io/npy.hpp"
#include "io/pulled_stream.hpp"
#include "io/quoted.hpp"

namespace gx::detail {
namespace {

constexpr std::string_view member_ending = ".npy";

using zip_pointer = std::unique_ptr<zip_t, decltype(&zip_discard)>;

zip_pointer opened(const std::string& path, int flags) {
  int code = 0;
  zip_pointer file(zip_open(path.c_str(), flags, &code), zip_discard);
  if (file) return file;
  if (code == ZIP_ER_NOZIP) throw io_error("it is cut short, or is not a zip archive");
  zip_error_t cause;
  zip_error_init_with_code(&cause, code);
  const std::string text = zip_error_strerror(&cause);
  zip_error_fini(&cause);
  throw io_error(text);
}

class npz final : public archive {
 public:
  explicit npz(const std::string& path) : file_(opened(path, ZIP_RDONLY)) {}

  std::vector<std::string> names() const override {
    std::vector<std::string> found;
    for (zip_int64_t i = 0; i < zip_get_num_entries(file_.get(), 0); ++i) {
      const char* const name = zip_get_name(file_.get(), zip_uint64_t(i), 0);
      if (name == nullptr) throw io_error(zip_strerror(file_.get()));
      if (const std::string_view whole = name; whole.ends_with(member_ending))
        found.emplace_back(whole.substr(0, whole.size() - member_ending.size()));
    }
    return found;
  }

  window read(const std::string& name, dtype type, int rank) override {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
        zip_fopen(file_.get(), (name + std::string(member_ending)).c_str(), 0), zip_fclose);
    if (!member) throw io_error(zip_strerror(file_.get()));
    pulled_stream stream([&](char* buffer, std::size_t capacity) {
      const zip_int64_t count = zip_fread(member.get(), buffer, capacity);
      if (count < 0)
        throw io_error(fmt::format("it is damaged: {}", zip_file_strerror(member.get())));
      return std::size_t(count);
    });
    window elements = npy::read(stream, type, rank);
    stream.finish();
    return elements;
  }

 private:
  zip_pointer file_;
};

}  // namespace

std::unique_ptr<archive> open_npz(const std::string& path) { return std::make_unique<npz>(path); }

// libzip writes beside the file, and renames once it is complete.
void save_npz(const std::string& path, const std::vector<named_array>& arrays) {
  std::deque<std::string> members;  // which must stay in place until then
  zip_pointer file = opened(path, ZIP_CREATE | ZIP_TRUNCATE);
  for (const named_array& array : arrays) {
    file_contents contents = npy::format(access::window_of(array));
    const std::string& bytes =
        members.emplace_back(std::move(contents.body.insert(0, contents.header)));
    zip_source_t* const source = zip_source_buffer(file.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(
        file.get(), (array.name() + std::string(member_ending)).c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    if (index < 0 ||
        zip_set_file_compression(file.get(), zip_uint64_t(index), ZIP_CM_STORE, 0) != 0)
      throw io_error(
          fmt::format("the array {}: {}", detail::quoted(array.name()), zip_strerror(file.get())));
  }
  if (zip_close(file.get()) != 0) throw io_error(zip_strerror(file.get()));
  [[maybe_unused]] const zip_t* const freed = file.release();
}

}  // namespace gx::detail
