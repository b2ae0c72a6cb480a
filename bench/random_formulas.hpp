// Seeded random formulas, each with the least work that it takes.
#pragma once

#include <gx/gx.hpp>

#include <functional>
#include <string>

namespace bench {

struct random_formula {
  std::string description;
  double bytes = 0;       // that must be read or written
  double operations = 0;  // that are one instruction each
  double exponentials = 0;
  double tangents = 0;
  bool is_double = false;
  std::function<void()> run;
  std::function<gx::plan_report()> explain;
};

// Its operands are on the current device, and it moves at least `bytes`.
random_formula draw_formula(unsigned seed, double bytes);

}  // namespace bench
