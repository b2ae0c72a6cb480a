// What the tests share. They run on whichever device is current.
#pragma once

#include <gx/gx.hpp>

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

namespace gx::testing {

// Twins of the current device with and without fusion. Each has tensors of its own.
context unfused_context();
context fresh_context();

// Runs the plan with each of its algorithms, in a workspace full of NaN that starts at an odd
// address. Calls `before` and `check` around each.
void with_every_algorithm(const prepared_plan& plan, const std::function<void()>& check,
                          const std::function<void()>& before = {});

// False on the host, and true in the emulator too.
bool runs_kernels();
bool has_real_gpu();
bool has_nvrtc();

// Empty if the shared data is absent.
std::filesystem::path data_folder(const std::string& name);
// New and empty, for the running test.
std::filesystem::path scratch_folder();

// Each value is within its bound of the expected one. NaN matches only NaN.
::testing::AssertionResult within(const std::vector<double>& actual,
                                  const std::vector<double>& expected,
                                  const std::vector<double>& bounds);
::testing::AssertionResult near(const std::vector<double>& actual,
                                const std::vector<double>& expected, double relative,
                                double absolute = 0);
inline ::testing::AssertionResult same(const std::vector<double>& actual,
                                       const std::vector<double>& expected) {
  return near(actual, expected, 0);
}

template <expression E>
std::vector<double> values(const E& source) {
  const auto host = source.to_host();
  return {host.begin(), host.end()};
}

template <expression E>
::testing::AssertionResult holds(const E& source, const std::vector<double>& expected) {
  return same(values(source), expected);
}

template <expression E>
void expect_from_every_algorithm(const E& source, const std::vector<double>& expected) {
  tensor<typename E::value_type, E::rank> result;
  with_every_algorithm(
      prepare(result, source), [&] { EXPECT_TRUE(holds(result, expected)); }, [&] { result = 77; });
}

template <expression E>
::testing::AssertionResult is_filled_with(const E& source, double expected) {
  return holds(source, std::vector<double>(source.size(), expected));
}

// A(i, j) = cols * i + j, from host memory.
template <class T>
matrix<T> counting(index_t rows, index_t cols) {
  std::vector<index_t> host(rows * cols);
  for (std::size_t i = 0; i < host.size(); ++i) host[i] = index_t(i);
  return matrix<T>(rows, cols, host);
}

template <class Function>
std::vector<double> tabulate(index_t rows, index_t cols, Function function) {
  std::vector<double> table;
  for (index_t i = 0; i < rows; ++i) {
    for (index_t j = 0; j < cols; ++j) table.push_back(double(function(i, j)));
  }
  return table;
}

template <class Error, class Action>
::testing::AssertionResult throws(Action&& action,
                                  std::initializer_list<std::string_view> mentions = {}) {
  try {
    action();
  } catch (const Error& failure) {
    for (const std::string_view text : mentions) {
      if (std::string_view(failure.what()).find(text) == std::string_view::npos) {
        return ::testing::AssertionFailure()
               << '"' << failure.what() << "\" lacks \"" << text << '"';
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

template <class T>
std::string text_of(const T& printed) {
  std::ostringstream text;
  text << printed;
  return text.str();
}

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace gx::testing
