// What NVIDIA publishes about its cards.
#pragma once

#include <array>
#include <string_view>

namespace gx::detail::cost {

struct data_sheet {
  std::string_view model;
  int capability, multiprocessors, shared_kibibytes, cache_mebibytes, megahertz;
  int gigabytes_per_second;
  // In TFLOP/s. The last two are the tensor cores', without sparsity and with sums in float.
  double in_float, in_double, tensor_double, tensor_half;
};

// By architecture. The first of each stands for it.
// clang-format off
inline constexpr std::array<data_sheet, 14> data_sheets{{
    {"T4",        75,  40,  64,   4, 1590,  320,   8.1, 0.25,    0,   65},
    {"A100",      80, 108, 163,  40, 1410, 2039,  19.5,  9.7, 19.5,  312},
    {"A10",       86,  72,  99,   6, 1695,  600,  31.2, 0.49,    0,  125},
    {"Orin",      87,  16, 163,   4, 1300,  205,   5.3, 0.08,    0,   43},
    {"L40S",      89, 142,  99,  96, 2520,  864,  91.6, 1.43,    0,  362},
    {"RTX 4090",  89, 128,  99,  72, 2520, 1008,  82.6, 1.29,    0,  165},
    {"H100",      90, 132, 227,  50, 1980, 3350,    67,   34,   67,  989},
    {"H200",      90, 132, 227,  50, 1980, 4800,    67,   34,   67,  989},
    {"H800",      90, 132, 227,  50, 1980, 3350,    67,    1,    0,  989},
    {"H20",       90,  78, 227,  60, 1980, 4000,    44,    1,    0,  148},
    {"B200",     100, 148, 227, 126, 1965, 7700,    75,   37,   37, 2250},
    {"B300",     103, 148, 227, 126, 1965, 7700,    75,  1.2,    0, 2250},
    {"RTX 5090", 120, 170,  99,  96, 2407, 1792, 104.8, 1.64,    0,  210},
    {"GB10",     121,  48,  99,  24, 2400,  273,    30, 0.47,    0,  100}}};
// clang-format on

}  // namespace gx::detail::cost
