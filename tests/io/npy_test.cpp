// Loading and saving .npy files.
#include <fstream>
#include <numeric>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using namespace std::string_literals;

std::string write_file(const std::string& bytes) {
  std::string path = scratch_folder() / "array.npy";
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string npy_file(const std::string& header, const std::string& elements, char version = 1) {
  std::string length{char(header.size() & 0xff), char(header.size() >> 8)};
  length.resize(version == 1 ? 2 : 4);
  return write_file("\x93NUMPY"s + version + '\0' + length + header + elements);
}

template <class T>
void check_round_trip() {
  const std::string path = scratch_folder() / "array.npy";
  const matrix<T> original = cast<T>(counting<int>(2, 3));
  save(path, original.t());
  EXPECT_TRUE(is_filled_with(load<matrix<T>>(path) == original.t(), 1))
      << name_of(detail::dtype_of<T>);
}

TEST(Npy, EveryTypeSurvivesARoundTrip) {
  check_round_trip<bool>();
  check_round_trip<std::uint8_t>();
  check_round_trip<std::int64_t>();
  check_round_trip<float16>();
  check_round_trip<bfloat16>();
  check_round_trip<fp8_e4m3>();
  check_round_trip<double>();
  check_round_trip<std::complex<float>>();
}

TEST(Npy, IsWrittenAsNumPyWritesIt) {
  const std::string path = scratch_folder() / "array.npy";
  save(path, vector<std::int8_t>{1, 2});
  std::string header = "{'descr': '|i1', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(text_of(std::ifstream(path).rdbuf()), "\x93NUMPY\1\0\x76\0"s + header + "\n\1\2");
  save(path, scalar<double>(2.5));
  EXPECT_EQ(load<scalar<double>>(path).item(), 2.5);
}

TEST(Npy, ReadsEveryVersionOrderAndSpelling) {
  const std::string elements = "\0\1\0\2\0\3\xff\xff"s;
  for (const char version : {'\1', '\2', '\3'}) {
    std::string header = R"({"shape": (2L,2L), "fortran_order":True, "descr": ">i2"})";
    header.resize(512, ' ');
    EXPECT_TRUE(holds(load<matrix<int>>(npy_file(header, elements, version)), {1, 3, 2, -1}));
  }
  const std::string wide =
      npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (0, 3000000000)}", "");
  EXPECT_EQ(load<matrix<float>>(wide).cols(), 3000000000);
}

// The bytes are those that numpy.save writes for 1, -2.5 and 3 in the types of ml_dtypes 0.7.
TEST(Npy, ReadsTheSmallFloatsOfMlDtypes) {
  const auto file = [](const std::string& type, const std::string& elements) {
    return npy_file("{'descr': '" + type + "', 'fortran_order': False, 'shape': (3,), }", elements);
  };
  const std::vector<double> expected{1, -2.5, 3};
  const std::string brain = "\x80\x3f\x20\xc0\x40\x40", e4m3 = "\x38\xc2\x44",
                    e5m2 = "\x3c\xc1\x42";
  EXPECT_TRUE(holds(load<vector<bfloat16>>(file("<V2", brain)), expected));
  EXPECT_TRUE(holds(load<vector<bfloat16>>(file("|V2", brain)), expected));
  EXPECT_TRUE(holds(load<vector<fp8_e4m3>>(file("<V1", e4m3)), expected));
  EXPECT_TRUE(holds(load<vector<fp8_e5m2>>(file("|V1", e5m2)), expected));
  EXPECT_TRUE(holds(load<vector<fp8_e5m2>>(file("<f1", e5m2)), expected));
  EXPECT_TRUE(holds(load<vector<fp8_e4m3>>(file("<f1", e5m2)), expected));
  EXPECT_TRUE(holds(load<vector<double>>(file("<f1", e5m2)), expected));
  EXPECT_TRUE(
      throws<io_error>([&] { load<vector<float16>>(file("<V2", brain)); }, {"gx::bfloat16"}));
  EXPECT_TRUE(throws<io_error>([&] { load<vector<float>>(file("<V2", brain)); }, {"gx::bfloat16"}));
  EXPECT_TRUE(
      throws<io_error>([&] { load<vector<fp8_e5m2>>(file("<V1", e4m3)); }, {"gx::fp8_e4m3"}));
}

TEST(Npy, ABadFileNamesItselfAndTheCause) {
  const auto fails = [](const std::string& path, std::string_view cause) {
    return throws<io_error>([&] { load<vector<std::int8_t>>(path); }, {path, cause});
  };
  const auto with = [](const std::string& type, const std::string& shape,
                       const std::string& elements) {
    return npy_file("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}",
                    elements);
  };
  EXPECT_TRUE(fails(scratch_folder() / "absent.npy", "No such file"));
  EXPECT_TRUE(fails(scratch_folder(), "Is a directory"));
  EXPECT_TRUE(fails(write_file(""), "no .npy file"));
  EXPECT_TRUE(fails(write_file("PK\3\4 archive"), "zip"));
  EXPECT_TRUE(fails(write_file("\x93NUMPY\1\0\x50\0{"s), "ends within its header"));
  EXPECT_TRUE(fails(npy_file("{}", "", 4), "version 4"));
  EXPECT_TRUE(fails(npy_file("{'descr': '|i1'}", ""), "lacks"));
  EXPECT_TRUE(fails(with("'|i1'", "(1000000000000000,)", "x"), "cut short"));
  EXPECT_TRUE(fails(with("'|i1'", "(9223372036854775807,)", "x"), "too large"));
  EXPECT_TRUE(fails(with("'|i1'", "(-1,)", ""), "malformed"));
  EXPECT_TRUE(fails(with("'|i1'", "(1, 1)", "x"), "rank is 2"));
  EXPECT_TRUE(fails(with("'<U2'", "(1,)", "12345678"), "<U2"));
  EXPECT_TRUE(fails(with("'<\x1b\xff!'", "(1,)", ""), "are '<??"));
  EXPECT_TRUE(fails(with("[('a', '<i4')]", "(1,)", "1234"), "structured"));
  EXPECT_TRUE(fails(with("'<f4'", "(1,)", "1234"), "cast"));
  EXPECT_TRUE(fails(with("'|u1'", "(1,)", "\xc8"), "200"));
}

TEST(Npy, AFailedSaveLeavesTheOldFile) {
  const std::filesystem::path folder = scratch_folder();
  vector<float> x{1};
  save(folder / "x.npy", x);
  const auto stale = x + 1;
  x += 1;
  EXPECT_THROW(save(folder / "x.npy", stale), stale_expression);
  EXPECT_TRUE(
      throws<io_error>([&] { save(folder / "absent" / "x.npy", x); }, {"absent", "No such file"}));
  EXPECT_TRUE(throws<io_error>([&] { save(folder / "x.xlsx", x); }, {".npy"}));
  std::filesystem::create_directory(folder / "taken.npy");
  EXPECT_TRUE(throws<io_error>([&] { save(folder / "taken.npy", x); }, {"directory"}));
  EXPECT_TRUE(holds(load<vector<float>>(folder / "x.npy"), {1}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 2);
}

using complex = std::complex<double>;

template <int Rank = 0>
std::vector<complex> load_any_rank(const std::string& path, int rank) {
  if constexpr (Rank < 3) {
    if (rank > Rank) return load_any_rank<Rank + 1>(path, rank);
  }
  return load<tensor<complex, Rank>>(path).to_host();
}

// The numbers in Python's spelling of a value or a list, such as "[0j, (1-1j), True, nan]".
std::vector<complex> parse_numbers(std::string text) {
  std::erase_if(text,
                [](char c) { return std::string_view("[]() ").find(c) != std::string_view::npos; });
  std::vector<complex> numbers;
  std::istringstream list(text);
  for (std::string item; std::getline(list, item, ',');) {
    char* rest = nullptr;
    const double first = item == "True" ? 1 : std::strtod(item.c_str(), &rest);
    numbers.push_back(!item.ends_with('j') ? complex(first)
                      : *rest == 'j'       ? complex(0, first)
                                           : complex(first, std::strtod(rest, nullptr)));
  }
  return numbers;
}

std::vector<double> parts_of(const std::vector<complex>& numbers) {
  std::vector<double> parts;
  for (const complex& z : numbers) parts.insert(parts.end(), {z.real(), z.imag()});
  return parts;
}

TEST(Npy, FilesFromOtherToolsGiveWhatNumPyGives) {
  const std::filesystem::path folder = data_folder("npy");
  if (folder.empty()) GTEST_SKIP() << "needs the shared data";
  std::ifstream table(folder / "EXPECTED.tsv");
  std::string line;
  std::getline(table, line);
  int files = 0;
  for (; std::getline(table, line); ++files) {
    SCOPED_TRACE(line);
    std::istringstream cells(line);
    std::array<std::string, 6> cell;
    for (std::string& text : cell) std::getline(cells, text, '\t');
    const auto& [name, type, order, shape, sum, first] = cell;
    const int rank = int(parse_numbers(shape).size());
    if (sum.empty()) {
      EXPECT_THROW(load_any_rank(folder / name, rank), io_error);
      continue;
    }
    std::vector<complex> loaded = load_any_rank(folder / name, rank);
    EXPECT_TRUE(same(parts_of({std::accumulate(loaded.begin(), loaded.end(), complex())}),
                     parts_of(parse_numbers(sum))));
    loaded.resize(std::min<std::size_t>(loaded.size(), 6));
    EXPECT_TRUE(same(parts_of(loaded), parts_of(parse_numbers(first))));
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace gx::testing
