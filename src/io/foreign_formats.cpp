#include "io/foreign_formats.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <string>

namespace gx::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view convert_it =
    "save the array with numpy.save, or with scipy.io.mmwrite if it is sparse";
constexpr std::string_view recode = "save it as ASCII or UTF-8";
constexpr std::string_view fetch_it = "download the file itself";

struct signature {
  std::string_view bytes;
  std::string_view format;
  std::string_view remedy = convert_it;
  std::size_t offset = 0;
};

// The first that matches applies.
constexpr signature signatures[]{
    {"\x1f\x8b", "compressed with gzip", "unpack it first, with gunzip or tar xf"},
    {"\x1f\x9d", "compressed with Unix compress", "unpack it first, with gunzip"},
    {"BZh", "compressed with bzip2", "unpack it first, with bunzip2 or tar xf"},
    {"\xfd\x37zXZ", "compressed with xz", "unpack it first, with unxz or tar xf"},
    {"\x5d\0\0"sv, "compressed with LZMA", "unpack it first, with unlzma"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it first, with unzstd or tar xf"},
    {"\x04\x22\x4d\x18", "compressed with LZ4", "unpack it first, with unlz4"},
    {"LZIP", "compressed with lzip", "unpack it first, with lzip -d"},
    {"7z\xbc\xaf", "a 7-Zip archive", "unpack it first, with 7z x"},
    {"Rar!\x1a", "a RAR archive", "unpack it first, with unrar x"},
    {"ustar", "a tar archive", "unpack it first, with tar xf", 257},
    {"PK\3\4", "a zip archive, as .npz, .pt and .xlsx files are",
     "load an array of a .npz file by its name, which gx::names_in lists, or save it with "
     "numpy.save"},
    {"PK\5\6", "an empty zip archive"},
    {"MATLAB ", "a MATLAB .mat file"},
    {"# Created by Octave", "an Octave file"},
    {"\x89HDF", "an HDF5 file"},
    {"\x89HDF", "an HDF5 file", convert_it, 512},
    {"\x0e\x03\x13\x01", "an HDF4 file"},
    {"CDF\1", "a NetCDF file"},
    {"CDF\2", "a NetCDF file"},
    {"CDF\5", "a NetCDF file"},
    {"SIMPLE  =", "a FITS file"},
    {"PAR1", "a Parquet file"},
    {"ARROW1", "an Arrow file"},
    {"GGUF", "a GGUF file"},
    {"\0\0\0\0{\""sv, "a safetensors file", "load an array by its name, which gx::names_in lists",
     4},
    {"ARMA_", "an Armadillo file"},
    {"\x00\x12\x7b\x50"sv, "a PETSc matrix"},
    {"\x80\2", "a Python pickle"},
    {"\x80\3", "a Python pickle"},
    {"\x80\4", "a Python pickle"},
    {"\x80\5", "a Python pickle"},
    {"\xd0\xcf\x11\xe0", "an Excel or other Office file"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"\xff\xfe\0\0"sv, "UTF-32 text", recode},
    {"\0\0\xfe\xff"sv, "UTF-32 text", recode},
    {"\xff\xfe", "UTF-16 text", recode},
    {"\xfe\xff", "UTF-16 text", recode},
    {"\0%\0%"sv, "UTF-16 text", recode},
    {"%\0%\0"sv, "UTF-16 text", recode},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the file itself, with git lfs pull"},
    {"<!DOCTYPE", "a web page", fetch_it},
    {"<!doctype", "a web page", fetch_it},
    {"<html", "a web page", fetch_it}};

// These have no signature.
constexpr std::pair<std::string_view, std::string_view> endings[]{
    {".json", "a JSON file"},
    {".mat", "a MATLAB .mat file"},
    {".rb", "a Rutherford-Boeing file"},
    {".hb", "a Harwell-Boeing file"},
    {".rsa", "a Harwell-Boeing file"},
    {".rua", "a Harwell-Boeing file"}};

[[noreturn]] void refuse(std::string_view format, std::string_view remedy) {
  throw io_error(fmt::format("it is {}; {}", format, remedy));
}

}  // namespace

bool starts_as_matrix_market(std::string_view start) {
  start.remove_prefix(std::min(start.find_first_not_of("\xef\xbb\xbf \t\r\n"), start.size()));
  return start.starts_with('%') && !start.starts_with("%\0"sv);
}

void refuse_foreign_format(std::string_view start, std::string_view ending) {
  if (starts_as_matrix_market(start)) return;
  for (const auto& [bytes, format, remedy, offset] : signatures) {
    if (offset <= start.size() && start.substr(offset).starts_with(bytes)) refuse(format, remedy);
  }
  for (const auto& [known, format] : endings) {
    if (ending == known) refuse(format, convert_it);
  }
  const auto is_control = [](unsigned char letter) { return letter < '\t'; };
  if (std::any_of(start.begin(), start.end(), is_control))
    refuse("binary data, and neither a .npy nor a .mtx file", convert_it);
}

}  // namespace gx::detail
