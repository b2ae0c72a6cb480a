// KISS FFT transforms one line at a time, always in double.
#include "host/steps/fourier.hpp"

#include <omp.h>
#include <kissfft/kissfft.hh>

#include <algorithm>
#include <bit>
#include <deque>
#include <memory>
#include <mutex>
#include <numbers>

#include "core/process/environment.hpp"

namespace gx::detail::host {
namespace {

using number = std::complex<double>;

bool has_factor_above(index_t length, index_t limit) {
  for (index_t factor = 2; factor <= limit; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

// Forward. KISS FFT's time grows with the largest prime factor, so a length with a large one is
// rewritten as a convolution with a chirp, whose length is a power of two (Bluestein, 1968).
class line_plan {
 public:
  explicit line_plan(index_t length)
      : length_(length),
        padded_(has_factor_above(length, 37) ? index_t(std::bit_ceil(std::size_t(2 * length - 1)))
                                             : length),
        engine_(padded_, false) {
    if (padded_ == length) return;
    std::vector<number> taps(padded_);
    for (index_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
      chirp_.push_back(std::polar(1.0, -std::numbers::pi * double(square) / double(length)));
      taps[k] = taps[(padded_ - k) % padded_] = std::conj(chirp_[k]) / double(padded_);
    }
    filter_.resize(padded_);
    engine_.transform(taps.data(), filter_.data());
  }

  index_t length() const { return length_; }
  index_t room() const { return 2 * padded_; }
  // For other factors the engine writes to scratch space of its own.
  bool can_be_shared() const { return !has_factor_above(padded_, 5); }

  // The line is at the start of the room. Returns where its transform is.
  const number* run(number* line) const {
    number* const other = line + padded_;
    if (chirp_.empty()) {
      engine_.transform(line, other);
      return other;
    }
    for (index_t k = 0; k < padded_; ++k) line[k] = k < length_ ? line[k] * chirp_[k] : 0;
    engine_.transform(line, other);
    for (index_t k = 0; k < padded_; ++k) other[k] = std::conj(other[k] * filter_[k]);
    engine_.transform(other, line);
    for (index_t k = 0; k < length_; ++k) line[k] = std::conj(line[k]) * chirp_[k];
    return line;
  }

 private:
  index_t length_, padded_;
  kissfft<double> engine_;
  std::vector<number> chirp_, filter_;
};

std::shared_ptr<const line_plan> plan_for(index_t length) {
  constexpr std::size_t max_kept = 8;
  struct recent_plans {
    std::mutex mutex;
    std::deque<std::shared_ptr<const line_plan>> plans;  // the latest first
  };
  static auto& recent = immortal<recent_plans>();
  const std::lock_guard lock(recent.mutex);
  const auto found = std::find_if(recent.plans.begin(), recent.plans.end(),
                                  [&](const auto& plan) { return plan->length() == length; });
  if (found != recent.plans.end()) {
    std::rotate(recent.plans.begin(), found, found + 1);
  } else {
    recent.plans.push_front(std::make_shared<line_plan>(length));
    if (recent.plans.size() > max_kept) recent.plans.pop_back();
  }
  return recent.plans.front();
}

// One axis of a packed array.
struct pass {
  index_t lines, stride;
  index_t length, source_length, result_length;
  bool is_backward;  // which is forward between two conjugations
};

template <class From, class To>
void transform(const pass& along, const From* source, To* result) {
  const std::shared_ptr<const line_plan> shared = plan_for(along.length);
  const int threads = along.lines * along.length < (1 << 13)
                          ? 1
                          : int(std::min<index_t>(along.lines, omp_get_max_threads()));
  // Made out here, because an exception must not leave a parallel region.
  std::vector<number> rooms(threads * shared->room());
  const std::vector<line_plan> copies(shared->can_be_shared() ? 0 : threads, *shared);
  const double sign = along.is_backward ? -1 : 1;
#pragma omp parallel for num_threads(threads) schedule(static)
  for (index_t line = 0; line < along.lines; ++line) {
    const int thread = omp_get_thread_num();
    number* const room = &rooms[thread * shared->room()];
    const index_t outer = line / along.stride * along.stride, inner = line % along.stride;
    const From* const from = source + outer * along.source_length + inner;
    for (index_t k = 0; k < along.source_length; ++k)
      room[k] = {std::real(from[k * along.stride]), sign * std::imag(from[k * along.stride])};
    for (index_t k = along.source_length; k < along.length; ++k)
      room[k] = std::conj(room[along.length - k]);
    const number* const found = (copies.empty() ? *shared : copies[thread]).run(room);
    To* const to = result + outer * along.result_length + inner;
    for (index_t k = 0; k < along.result_length; ++k) {
      if constexpr (std::is_floating_point_v<To>) {
        to[k * along.stride] = To(found[k].real());
      } else {
        to[k * along.stride] = To(number(found[k].real(), sign * found[k].imag()));
      }
    }
  }
}

template <class T>
void transform_all(const fourier_shape& sizes, void* source, void* result) {
  using enum fourier_kind;
  const index_t length = sizes.last_length(), frequencies = sizes.last_frequencies();
  const bool is_backward = sizes.kind == backward || sizes.kind == to_real;
  auto* const spectrum = static_cast<std::complex<T>*>(sizes.kind == to_real ? source : result);
  if (sizes.kind == from_real) {
    transform({sizes.lines(), 1, length, length, frequencies}, static_cast<T*>(source), spectrum);
  } else if (sizes.kind != to_real) {
    transform({sizes.lines(), 1, length, length, length, is_backward},
              static_cast<std::complex<T>*>(source), spectrum);
  }
  index_t stride = frequencies;
  for (int axis = sizes.rank - 2; axis >= 0; stride *= sizes.lengths[axis--]) {
    const index_t own = sizes.lengths[axis];
    transform({sizes.lines() / own * frequencies, stride, own, own, own, is_backward}, spectrum,
              spectrum);
  }
  if (sizes.kind == to_real)
    transform({sizes.lines(), 1, length, frequencies, length, true}, spectrum,
              static_cast<T*>(result));
}

}  // namespace

void run_fourier(const fourier_shape& sizes, void* source, void* result) {
  (sizes.is_double ? transform_all<double> : transform_all<float>)(sizes, source, result);
}

}  // namespace gx::detail::host
