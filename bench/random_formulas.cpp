#include "random_formulas.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace bench {
namespace {

using gx::index_t;

// Formulas of lower rank have leading extents of 1.
constexpr int rank = 4;
using extent_list = std::array<index_t, rank>;

double count_of(const extent_list& extents) {
  return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies{});
}

std::string text_of(const extent_list& extents) {
  std::string text;
  for (const index_t extent : extents) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text;
}

template <class T>
class drawer {
  using formula = gx::expr<T, rank>;

 public:
  drawer(std::mt19937& random, double bytes) : random_(random), first_axis_(below(rank)) {
    // The elements are shared out among the axes in random proportions, and one takes the rest.
    const double elements = bytes / sizeof(T) * (1 + unit());
    std::vector<int> axes(rank - first_axis_);
    std::iota(axes.begin(), axes.end(), first_axis_);
    std::shuffle(axes.begin(), axes.end(), random_);
    for (const int axis : axes) {
      const double left = elements / count_of(extents_);
      const double wanted = axis == axes.back() ? left : std::pow(left, 0.7 * unit());
      extents_[axis] = index_t(std::ceil(wanted));
      if (extents_[axis] > 16 && below(2) == 0) extents_[axis] = (extents_[axis] + 15) / 16 * 16;
    }
  }

  random_formula draw(const std::string& type) && {
    made_.description = type + " " + text_of(extents_) + ":";
    made_.is_double = std::is_same_v<T, double>;
    constexpr std::array kinds{&drawer::elementwise, &drawer::elementwise,   &drawer::reduction,
                               &drawer::reduction,   &drawer::normalisation, &drawer::running_sum,
                               &drawer::stencil,     &drawer::joined,        &drawer::gathered};
    (this->*kinds[below(kinds.size())])();
    return std::move(made_);
  }

 private:
  int below(std::size_t limit) { return int(random_() % limit); }
  double unit() { return double(random_()) / std::mt19937::max(); }
  void say(const std::string& words) { made_.description += " " + words; }

  gx::axis any_axis(const std::string& purpose) {
    int chosen = first_axis_ + below(rank - first_axis_);
    while (extents_[chosen] == 1) chosen = (chosen + 1) % rank;
    say(purpose + "(" + std::to_string(chosen) + ")");
    return gx::axis(chosen);
  }

  template <class Source>
  static auto box(const Source& source, const extent_list& first, const extent_list& extents) {
    const auto along = [&](int axis) {
      return gx::range(first[axis], first[axis] + extents[axis]);
    };
    return source(along(0), along(1), along(2), along(3));
  }

  gx::tensor<T, rank> filled(const extent_list& e) {
    const auto angles = gx::arange<double>(index_t(count_of(e))) * (1 + unit());
    return reshape(gx::cast<T>(sin(angles)), {e[0], e[1], e[2], e[3]});
  }

  // Contiguous, a part of a larger array, or with its axes in another order.
  formula operand(const extent_list& extents) {
    made_.bytes += count_of(extents) * sizeof(T);
    const int layout = below(5);
    extent_list stored = extents;
    if (layout == 0) {
      extent_list first{};
      const int axis = first_axis_ + below(rank - first_axis_);
      // Skipping most of each sector would be the data's fault.
      if (extents[axis] >= 64) stored[axis] += 2 * (first[axis] = 1 + below(4));
      say("slice[" + text_of(stored) + "]");
      return box(filled(stored), first, extents);
    }
    if (layout > 1) return filled(extents);
    std::array<int, rank> order{0, 1, 2, 3};
    std::shuffle(order.begin() + first_axis_, order.end(), random_);
    for (int axis = 0; axis < rank; ++axis) stored[order[axis]] = extents[axis];
    say("permuted[" + text_of(stored) + "]");
    return permute(filled(stored), order[0], order[1], order[2], order[3]);
  }

  formula function_of(const formula& x) {
    made_.operations += count_of(extents_);
    switch (below(6)) {
      case 0: return made_.exponentials += count_of(extents_), say("exp"), exp(x);
      case 1: return made_.tangents += count_of(extents_), say("tanh"), tanh(x);
      case 2: return say("square"), square(x);
      case 3: return say("relu"), relu(x);
      default: return 2 * x;
    }
  }

  // Of one to three operands, which may broadcast.
  formula mixture() {
    formula x = function_of(operand(extents_));
    for (int more = below(3); more > 0; --more) {
      extent_list extents = extents_;
      if (below(2) == 0) {
        for (index_t& extent : extents) extent = below(2) == 0 ? 1 : extent;
      }
      say("with " + text_of(extents));
      const formula y = operand(extents);
      x = below(2) == 0 ? formula(x + y) : formula(mul(x, y));
      made_.operations += count_of(extents_);
    }
    return x;
  }

  template <class Source>
  void store(const Source& source) {
    keep<typename Source::value_type>(source);
  }

  template <class Result>
  void keep(const gx::expr<Result, rank>& kept) {
    const auto destination = std::make_shared<gx::tensor<Result, rank>>(
        kept.extent(0), kept.extent(1), kept.extent(2), kept.extent(3));
    made_.bytes += double(kept.size()) * sizeof(Result);
    made_.run = [destination, kept] { *destination = kept; };
    made_.explain = [kept] { return gx::explain(kept); };
  }

  void elementwise() { store(mixture()); }

  void reduction() {
    const formula x = mixture();
    made_.operations += count_of(extents_);
    switch (below(7)) {
      case 0: return store(max(x, any_axis("max"), gx::keepdims));
      case 1: return store(argmax(x, any_axis("argmax"), gx::keepdims));
      case 2: return store(variance(x, any_axis("variance"), gx::keepdims));
      case 3:
        made_.exponentials += count_of(extents_);
        return store(logsumexp(x, any_axis("logsumexp"), gx::keepdims));
      case 4: return say("sum"), store(reshape(sum(x), {1, 1, 1, 1}));
      default: return store(sum(x, any_axis("sum"), gx::keepdims));
    }
  }

  void normalisation() {
    const formula x = mixture();
    made_.operations += 3 * count_of(extents_);
    const bool is_softmax = below(2) == 0;
    const gx::axis along = any_axis(is_softmax ? "softmax" : "centre");
    // No GPU can hold a longer line until its result is known.
    constexpr double max_line_bytes = 1e8;
    if (double(extents_[along.index]) * sizeof(T) > max_line_bytes)
      made_.bytes += count_of(extents_) * sizeof(T);
    made_.exponentials += is_softmax ? count_of(extents_) : 0;
    is_softmax ? store(softmax(x, along)) : store(x - mean(x, along, gx::keepdims));
  }

  void running_sum() {
    const formula x = mixture();
    made_.operations += count_of(extents_);
    store(cumsum(x, any_axis("cumsum")));
  }

  // A star, along every axis that is long enough.
  void stencil() {
    const index_t radius = 1 + below(3);
    say("stencil of radius " + std::to_string(radius));
    const gx::tensor<T, rank> field = filled(extents_);
    made_.bytes += count_of(extents_) * sizeof(T);
    extent_list centre{};
    extent_list inner = extents_;
    for (int axis = 0; axis < rank; ++axis) {
      if (extents_[axis] >= 16 * radius) inner[axis] -= 2 * (centre[axis] = radius);
    }
    formula total = box(field, centre, inner);
    for (int axis = 0; axis < rank; ++axis) {
      for (index_t shift = -centre[axis]; shift <= centre[axis]; ++shift) {
        extent_list first = centre;
        first[axis] += shift;
        total = total + 0.25F * box(field, first, inner);
        made_.operations += count_of(inner);
      }
    }
    store(total);
  }

  void joined() {
    if (below(3) == 0) {
      const formula x = mixture();
      const index_t shift = 1 + below(5);
      return store(roll(x, shift, any_axis("roll")));
    }
    const gx::axis along = any_axis("concat");
    const index_t parts = std::min<index_t>(2 + below(4), extents_[along.index]);
    extents_[along.index] = (extents_[along.index] + parts - 1) / parts;
    say("of " + std::to_string(parts));
    formula whole = function_of(operand(extents_));
    for (index_t part = 1; part < parts; ++part)
      whole = concat(whole, function_of(operand(extents_)), along);
    store(whole);
  }

  // Every slice once, in a scrambled order.
  void gathered() {
    const formula x = operand(extents_);
    const gx::axis along = any_axis("take");
    const index_t length = extents_[along.index];
    index_t step = length / 3 + 1;
    while (std::gcd(step, length) != 1) ++step;
    const gx::vector<index_t> indices = mod(gx::arange<index_t>(length) * step, length);
    made_.bytes += double(length) * sizeof(index_t);
    store(function_of(take(x, indices, along)));
  }

  std::mt19937& random_;
  int first_axis_;
  extent_list extents_{1, 1, 1, 1};
  random_formula made_;
};

}  // namespace

random_formula draw_formula(unsigned seed, double bytes) {
  std::mt19937 random(seed);
  switch (random() % 4) {
    case 0: return drawer<double>(random, bytes).draw("double");
    case 1: return drawer<gx::bfloat16>(random, bytes).draw("bfloat16");
    default: return drawer<float>(random, bytes).draw("float");
  }
}

}  // namespace bench
