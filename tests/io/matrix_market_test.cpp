#include <algorithm>
#include <fstream>

#include "support/support.hpp"

namespace gx::testing {
namespace {

using csr = csr_matrix<double>;
using complex = std::complex<double>;

class MatrixMarket : public ::testing::Test {
 protected:
  std::string file_with(const std::string& text) const {
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }
  std::string file_of(const std::string& kind, const std::string& rest) const {
    return file_with("%%MatrixMarket " + kind + '\n' + rest);
  }

  // As a dense matrix and as a sparse one.
  static void expect_loaded(const std::string& file, const std::vector<double>& expected) {
    EXPECT_TRUE(holds(load<matrix<double>>(file), expected));
    EXPECT_TRUE(holds(load<csr>(file).to_dense(), expected));
  }
  void expect_refused(const std::string& file, std::string_view line,
                      std::string_view cause) const {
    EXPECT_TRUE(throws<io_error>([&] { load<matrix<complex>>(file); }, {path, line, cause}));
    EXPECT_TRUE(throws<io_error>([&] { load<csr_matrix<complex>>(file); }, {path, line, cause}));
  }

  const std::filesystem::path folder = scratch_folder();
  const std::string path = folder / "matrix.mtx";
};

TEST_F(MatrixMarket, ReadsWhatToolsWrite) {
  for (const std::string ending : {"\n", "\r\n", "\r"}) {
    std::string text = "\xef\xbb\xbf";
    for (const char* line :
         {"", " %matrixMarket  MATRIX\tCoordinate Real GENERAL ", "% note", "", "  2 3 6", "1 1 3.",
          "%", "\t1 2 -1.5E1  ", "", "1 3 1.0D+00 % note", "+2 1.0e0 +.5", "2 2 1.0-100"})
      text += line + ending;
    expect_loaded(file_with(text + "2 3 1e-999"), {3, -15, 1, 0.5, 1e-100, 0});
  }
  expect_loaded(file_of("matrix array double general", "1 3\n-Inf\nNaN\n4.9e-324\n"),
                {-infinity, nan, 4.9e-324});
}

TEST_F(MatrixMarket, ReadsEveryFieldAndSymmetry) {
  expect_loaded(file_of("matrix coordinate integer general", "1 2 3\n1 2 4\n1 1 7\n1 2 5\n"),
                {7, 9});
  expect_loaded(file_of("matrix coordinate pattern symmetric", "2 2 2\n1 2\n2 2\n"), {0, 1, 1, 1});
  expect_loaded(file_of("matrix coordinate real hermitian", "2 2 1\n2 1 3\n"), {0, 3, 3, 0});
  expect_loaded(file_of("matrix coordinate real skew-symmetric", "2 2 2\n2 1 3\n1 1 0\n"),
                {0, -3, 3, 0});
  expect_loaded(file_of("matrix array real general", "2 2\n1\n2\n3\n4\n"), {1, 3, 2, 4});
  expect_loaded(file_of("matrix array real symmetric", "2 2\n1\n2\n3\n"), {1, 2, 2, 3});
  expect_loaded(file_of("matrix array real skew-symmetric", "2 2\n2\n"), {0, -2, 2, 0});
  expect_loaded(file_of("matrix array real skew-symmetric", "2 2\n0\n2\n0\n"), {0, -2, 2, 0});
  expect_loaded(file_of("matrix array real general", "0 3\n"), {});
  EXPECT_EQ(load<matrix<complex>>(file_of("matrix array complex hermitian", "2 2\n1 0\n2 3\n4 0\n"))
                .to_host(),
            (std::vector<complex>{1, {2, -3}, {2, 3}, 4}));
  EXPECT_TRUE(holds(load<vector<float>>(file_of("vector coordinate real general", "3 1\n2 5\n")),
                    {0, 5, 0}));
  EXPECT_TRUE(
      holds(load<vector<int>>(file_of("matrix array integer general", "1 2\n5\n6\n")), {5, 6}));
  EXPECT_TRUE(
      holds(load<bsr_matrix<float>>(file_of("matrix coordinate real general", "2 4 1\n2 3 5\n"), 2)
                .values(),
            {0, 0, 5, 0}));
}

// The values are those of SciPy 1.17.
TEST_F(MatrixMarket, IgnoresFurtherColumnsAndRoundsHugeValues) {
  const std::string real = "matrix coordinate real general";
  expect_loaded(file_of(real + " extra", "2 2 2\n1 1 1 a label\n2 2 3 4 5"), {1, 0, 0, 3});
  expect_loaded(file_of("matrix array integer general", "2 1\r\n1 9\r\n2 9\r\n"), {1, 2});
  expect_loaded(file_of("matrix coordinate pattern symmetric", "2 2 2\n2 1 7.5\n2 2 0\n"),
                {0, 1, 1, 1});
  expect_loaded(file_of(real, "1 4 4\n1 1 1e309\n1 2 -1e99999\n1 3 1e-99999\n1 4 +2e308\n"),
                {infinity, -infinity, 0, infinity});
  EXPECT_EQ(
      load<matrix<complex>>(file_of("matrix coordinate complex general", "1 1 1\n1 1 1 2 3\n"))
          .to_host(),
      (std::vector<complex>{{1, 2}}));
}

TEST_F(MatrixMarket, NamesTheFormatOfAForeignFile) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> files{
      {"\x1f\x8b\x08", "gzip"},
      {"BZh91AY&SY\xc1\x02", "bzip2"},
      {"\xfd\x37zXZ\0\0\4"s, "with xz"},
      {"\x28\xb5\x2f\xfd\x04", "zstd"},
      {"PK\3\4\x14", "zip archive"},
      {std::string("m.mtx").append(252, '\0') + "ustar", "tar archive"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {std::string("MATLAB 7.3 MAT-file").append(493, ' ') + "\x89HDF", "MATLAB"},
      {"\x80\4\x95", "pickle"},
      {"\x40\0\0\0\0\0\0\0{\"w\":"s, "safetensors"},
      {"\xff\xfe%", "UTF-16"},
      {"%\0%\0M\0"s, "UTF-16"},
      {"<!DOCTYPE html>", "web page"},
      {"\xc3\0\0\x80\x3f"s, "binary data"}};
  const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
  for (const auto& [bytes, format] : files) {
    for (const char* name : {"m.mtx", "m.npy", "m.mtx.bz2"}) {
      std::ofstream(folder / name, std::ios::binary) << bytes;
      try {
        load<csr>(folder / name);
        ADD_FAILURE() << format << " was read";
      } catch (const io_error& failure) {
        const std::string message = failure.what();
        const std::string cause = message.substr(message.rfind(name));
        EXPECT_NE(cause.find(format), std::string::npos) << message;
        EXPECT_TRUE(std::all_of(cause.begin(), cause.end(), is_printable)) << message;
      }
    }
  }
  std::ofstream(folder / "m.csv") << "1,2\n";
  EXPECT_TRUE(holds(load<csr>(folder / "m.csv").to_dense(), {1, 2}));
  // Neither its name nor its comments make a good file foreign.
  std::ofstream(folder / "m.mat") << "%%MatrixMarket matrix array real general\n%\1" +
                                         std::string(214, ' ') + "ustar" + std::string(5000, ' ') +
                                         "\n1 1\n5\n";
  expect_loaded(folder / "m.mat", {5});
}

TEST_F(MatrixMarket, ErrorsGiveTheFileTheLineAndTheCause) {
  const std::string real = "matrix coordinate real general";
  expect_refused(file_with(""), "line 1", "empty");
  expect_refused(file_with("2 2 1\n1 1 1\n"), "line 1", "%%MatrixMarket");
  expect_refused(file_of("matrix coordinate float general", ""), "line 1", "'float'");
  expect_refused(file_of("matrix array pattern general", ""), "line 1", "pattern");
  expect_refused(file_of("matrix array real symmetric", "2 3\n"), "line 2", "square");
  expect_refused(file_of(real, "%\n2 -2 0\n"), "line 3", "negative");
  expect_refused(file_of(real, "2 2\n"), "line 2", "entries is missing");
  expect_refused(file_of(real, "2 2 3\n1 1 1\n"), "line 3",
                 "after 1 entries, and its header promises 3");
  expect_refused(file_of(real, "2 2 1000000000000000\n1 1 1\n"), "line 3", "1000000000000000");
  expect_refused(file_of("matrix array real general", "100000000 10000000\n1\n"), "line 3",
                 "after 1");
  expect_refused(file_of(real, "2 2 1\r\n1 1 1\r\n\r\n2 2 1\r\n"), "line 5", "goes on");
  expect_refused(file_of(real, "2 2 1\n0 1 1\n"), "line 3", "the row is 0; it must be from 1 to 2");
  expect_refused(file_of(real, "2 2 1\n1 1.5 1\n"), "line 3", "'1.5' is not a whole number");
  expect_refused(file_of(real, "2 2 1\n1 1 1,5\n"), "line 3", "'1,5' is not a number");
  expect_refused(file_of(real, "2 2 1 7\n1 1 1\n"), "line 2", "'7' follows the number of entries");
  expect_refused(file_of(real, "2 2 1\n1 1 \xe2\x88\x92\x1b\n"), "line 3", R"(????)");
  expect_refused(file_of("matrix array real general", "2 2\n1 2\n3 4\n"), "line 4",
                 "a line of its own");
  expect_refused(file_of("matrix array complex general", "1 1\n1\n"), "line 3", "imaginary");
  expect_refused(file_of("matrix array real general", "4000000000000 4000000000000\n"), "line 2",
                 "no file holds");
  EXPECT_TRUE(throws<io_error>([&] { load<csr>(folder); }, {"directory"}));
}

TEST_F(MatrixMarket, RefusesWhatTheResultCannotHold) {
  EXPECT_TRUE(throws<io_error>([&] { load<csr>(file_of("matrix array complex general", "0 0\n")); },
                               {"complex"}));
  EXPECT_TRUE(throws<io_error>(
      [&] { load<matrix<int>>(file_of("matrix array real general", "0 0\n")); }, {"real"}));
  EXPECT_TRUE(throws<io_error>(
      [&] { load<matrix<std::int8_t>>(file_of("matrix array integer general", "1 1\n300\n")); },
      {"300"}));
  const std::string huge = file_of("matrix coordinate real general", "100000000000000 2 0\n");
  EXPECT_TRUE(throws<io_error>([&] { load<csr>(huge); }, {path, "int64_t"}));
  EXPECT_TRUE(throws<io_error>([&] { load<vector<double>>(huge); }, {"rank"}));
  EXPECT_THROW(load<matrix<double>>(huge), out_of_memory);
}

TEST_F(MatrixMarket, SavesEveryBit) {
  const matrix<double> dense = rng(1).normal<double>({5, 3}) * 1e-200;
  save(path, dense.t());
  expect_loaded(path, values(dense.t()));
  const csr s(where(dense > 0, dense, 0));
  save(path, s.t());
  EXPECT_EQ(load<csr>(path).nnz(), s.nnz());
  expect_loaded(path, values(s.to_dense().t()));
  save(folder / "matrix.npy", s);
  expect_loaded(folder / "matrix.npy", values(s.to_dense()));

  const vector<index_t> large{(index_t{1} << 62) + 1, -3};
  save(path, large);
  EXPECT_EQ(load<vector<index_t>>(path).to_host(), large.to_host());
  const matrix<std::complex<float>> numbers{{{0.1F, -7e-26F}}};
  save(path, csr_matrix<std::complex<float>>(numbers));
  EXPECT_EQ(load<matrix<std::complex<float>>>(path).to_host(), numbers.to_host());
}

TEST_F(MatrixMarket, AFailedSaveLeavesTheOldFile) {
  save(path, vector<bool>{true, false});
  EXPECT_TRUE(throws<io_error>([&] { save(path, tensor<float, 3>(1, 1, 1)); }, {path, ".npy"}));
  EXPECT_TRUE(holds(load<vector<bool>>(path), {1, 0}));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST_F(MatrixMarket, FilesFromOtherToolsGiveWhatSciPyGives) {
  const std::filesystem::path data = data_folder("mtx");
  if (data.empty()) GTEST_SKIP() << "needs the shared data";
  std::ifstream table(data / "EXPECTED.tsv");
  std::string line;
  std::getline(table, line);
  int files = 0;
  for (; std::getline(table, line); ++files) {
    SCOPED_TRACE(line);
    std::string name, kind;
    double rows = 0, columns = 0, total = 0, length = 0;
    std::istringstream(line) >> name >> kind >> rows >> columns >> total >> length;
    if (kind == "error") {
      EXPECT_TRUE(
          throws<io_error>([&] { load<csr_matrix<complex>>(data / name); }, {name, "line "}));
      EXPECT_TRUE(throws<io_error>([&] { load<matrix<complex>>(data / name); }, {name, "line "}));
      continue;
    }
    const auto expect_summary = [&](const auto& source, const auto& elements) {
      EXPECT_TRUE(
          near({double(source.rows()), double(source.cols()), sum(real(elements)), norm(elements)},
               {rows, columns, total, length}, 1e-11));
    };
    const auto sparse = load<csr_matrix<complex>>(data / name);
    expect_summary(sparse, sparse.values());
    if (kind == "complex") continue;
    const auto dense = load<matrix<double>>(data / name);
    expect_summary(dense, dense);
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace gx::testing
