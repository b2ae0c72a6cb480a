// The headers that most files spend most of their parsing on, for the checks to precompile. The
// ordinary build does without them, and so still finds a missing include.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <chrono>
#include <complex>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <span>
#include <vector>
