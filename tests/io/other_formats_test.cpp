// tests/oracle/vocabulary.py exchanges archives with NumPy and the safetensors package.
#include <zlib.h>

#include <fstream>

#include "support/support.hpp"

namespace gx::testing {
namespace {

std::string file_with(const std::string& name, std::string_view bytes) {
  static const std::filesystem::path folder = scratch_folder();
  std::filesystem::create_directories(folder);
  std::ofstream(folder / name, std::ios::binary) << bytes;
  return folder / name;
}

std::string bytes_of(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

std::string safetensors_with(const std::string& header, std::string_view data) {
  const std::uint64_t length = header.size();
  return file_with(
      "made.safetensors",
      std::string(reinterpret_cast<const char*>(&length), 8).append(header).append(data));
}

::testing::AssertionResult is_refused(const std::string& path,
                                      std::initializer_list<std::string_view> mentions,
                                      const auto&... options) {
  return throws<io_error>([&] { load<matrix<float>>(path, options...); }, mentions);
}

TEST(Archives, KeepNamesTypesAndShapes) {
  const matrix<float> a{{1, 2}, {3, 4}};
  const std::string odd = "layer/\"0\".wé\n";
  for (const std::string name : {"a.npz", "a.safetensors"}) {
    const std::string path = file_with(name, "old");
    save(path, {{"half", cast<bfloat16>(a / 2)}, {odd, a.t()}, {"one", scalar<bool>(true)}});
    EXPECT_EQ(names_in(path), (std::vector<std::string>{"half", odd, "one"}));
    EXPECT_TRUE(holds(load<matrix<double>>(path, "half"), {0.5, 1, 1.5, 2}));
    EXPECT_TRUE(holds(load<matrix<float>>(path, odd), {1, 3, 2, 4}));
    EXPECT_TRUE(is_refused(path, {name, "'other'", "'half'"}, "other"));
    EXPECT_TRUE(is_refused(path, {"its rank is 0"}, "one"));
    EXPECT_TRUE(is_refused(path, {"by its name"}));
    EXPECT_TRUE(throws<io_error>([&] { save(path, {{"a", a}, {"a", a}}); }, {"'a'", "twice"}));
    EXPECT_TRUE(throws<io_error>([&] { save(path, {{"\xff", a}}); }));
    EXPECT_EQ(load<scalar<int>>(path, "one").item(), 1);
  }
}

TEST(Archives, ThatAreCutOrDamagedAreReadRightlyOrRefused) {
  for (const std::string name : {"a.npz", "a.safetensors"}) {
    const std::string path = file_with(name, "");
    save(path, {{"A", matrix<float>{{1, 2}}}});
    const std::string whole = bytes_of(path);
    for (std::size_t place = 0; place < whole.size(); ++place) {
      EXPECT_TRUE(is_refused(file_with(name, whole.substr(0, place)), {name}, "A")) << place;
      std::string damaged = whole;
      damaged[place] ^= 0x41;
      // Only the zip format has a checksum.
      if (name != "a.npz" && place >= whole.size() - 8) continue;
      file_with(name, damaged);
      EXPECT_TRUE(is_refused(path, {name}, "A") || holds(load<matrix<float>>(path, "A"), {1, 2}));
    }
  }
}

TEST(Archives, RefuseAHeaderThatPromisesTooMuch) {
  const auto entry = [](const std::string& type, const std::string& shape,
                        const std::string& last) {
    return safetensors_with(R"({"A":{"dtype":")" + type + R"(","shape":[)" + shape +
                                R"(],"data_offsets":[0,)" + last + "]}}",
                            "12345678");
  };
  EXPECT_TRUE(is_refused(entry("U8", "1000000,1000000", "1000000000000"), {"cut short"}, "A"));
  EXPECT_TRUE(is_refused(entry("F32", "2,2", "8"), {"16 bytes"}, "A"));
  EXPECT_TRUE(is_refused(entry("F32", "-1,2", "8"), {"shape"}, "A"));
  EXPECT_TRUE(is_refused(entry("F32", "4000000000,4000000000", "8"), {"too large"}, "A"));
  EXPECT_TRUE(is_refused(entry("F4", "4,4", "8"), {"'F4'"}, "A"));
  EXPECT_TRUE(
      is_refused(safetensors_with("{\"A\":" + std::string(100000, '['), ""), {"deeply"}, "A"));
  EXPECT_TRUE(is_refused(file_with("a.safetensors", "\xff\xff\xff\xff\xff\xff\xff\x7f{}"),
                         {"header"}, "A"));
}

TEST(Gzip, IsUnpackedAndChecked) {
  const auto packed = [](const std::string& name, const std::string& text) {
    std::string path = file_with(name, "");
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, text.data(), unsigned(text.size()));
    gzclose(file);
    return path;
  };
  EXPECT_TRUE(holds(load<matrix<int>>(packed("a.csv.gz", "1,2\n3,4\n")), {1, 2, 3, 4}));
  const std::string path =
      packed("a.mtx.gz", "%%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 7.5\n");
  EXPECT_TRUE(holds(load<csr_matrix<double>>(path) * vector<double>{1, 2}, {15}));
  std::string whole = bytes_of(path);
  EXPECT_TRUE(is_refused(file_with("b.mtx.gz", whole.substr(0, whole.size() - 3)), {"cut short"}));
  whole[whole.size() - 6] ^= 1;
  EXPECT_TRUE(is_refused(file_with("b.mtx.gz", whole), {"damaged"}));
}

TEST(Tables, AreReadAsPeopleSaveThem) {
  for (const char* text :
       {"1,2.5\n-3,4e1", "#X; Y\n1;2.5\n-3;40", "1\t2.5\n-3\t40", "1,\t2.5#why?\n-3,\t40",
        "\ufeff1, 2.5,\r\n,,\r\n\"-3\" ,+40,\r\n", "# x, y\r1,2.5 # first\r\r-3,40\r"})
    EXPECT_TRUE(holds(load<matrix<float>>(file_with("a.csv", text)), {1, 2.5, -3, 40})) << text;
  EXPECT_TRUE(
      holds(load<vector<double>>(file_with("a.txt", " 1 \t nan  -inf\n")), {1, nan, -infinity}));
  EXPECT_TRUE(holds(load<vector<int>>(file_with("a.dat", "title\nx;y\n1;2.0e+00\n"),
                                      {.separator = ';', .skip_lines = 2}),
                    {1, 2}));
  EXPECT_EQ(load<vector<std::uint64_t>>(file_with("a.tsv", "18446744073709551615")).item(), ~0ULL);
}

TEST(Tables, NameTheCauseOfARefusal) {
  EXPECT_TRUE(is_refused(file_with("a.csv", "x,y\n1,2\n"), {"line 1", "'x'", "skip_lines"}));
  EXPECT_TRUE(is_refused(file_with("a.csv", "1,5;2,5\n"), {"'1,5'", "decimal point"}));
  EXPECT_TRUE(is_refused(file_with("a.tsv", "1;2\n"), {"'1;2'", "separator"}));
  EXPECT_TRUE(is_refused(file_with("a.csv", "n/a,2\n"), {"'n/a'", "nan"}));
  for (const std::string cell : {"#DIV/0!", "#N/A", "#NAME?", "1.#INF"}) {
    EXPECT_TRUE(is_refused(file_with("a.csv", "1,2\n" + cell + ",4\n"), {"line 2", cell, "nan"}));
    EXPECT_TRUE(is_refused(file_with("a.csv", "1," + cell + "\n"), {"column 2", cell}));
  }
  EXPECT_TRUE(
      is_refused(file_with("a.csv", "1,5;2\n"), {"'1,5'", "decimal point"}, text_format{';'}));
  EXPECT_TRUE(is_refused(file_with("a.csv", "1,2,3\n4,,6\n"), {"line 2, column 2", "empty"}));
  EXPECT_TRUE(is_refused(file_with("a.csv", "1,2\n3\n"), {"line 2", "1 numbers"}));
  EXPECT_TRUE(throws<io_error>([] { load<vector<std::uint8_t>>(file_with("a.csv", "256")); },
                               {"'256' does not fit uint8"}));
}

TEST(Tables, AreSavedWithEveryDigit) {
  const matrix<double> a{{0.1, 1e-300}, {nan, 1.0 / 3}};
  const std::string path = file_with("a.csv", "");
  save(path, a);
  EXPECT_EQ(bytes_of(path), "0.1,1e-300\nnan,0.3333333333333333\n");
}

}  // namespace
}  // namespace gx::testing
