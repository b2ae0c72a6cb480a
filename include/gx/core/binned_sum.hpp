// A sum of floating-point numbers whose bits do not depend on their order or grouping, for the
// device and the host alike (after Demmel and Nguyen). The range of exponents is cut into fixed
// bins of 32 bits. The sum keeps an integer for the highest bin that any term reaches and for the
// two below it, and nothing carries between those, so at least 64 bits below the largest term
// count.
#pragma once

#include <gx/core/complex_functions.hpp>

namespace gx::detail::math {

// Of up to 2^31 terms.
template <class T>
struct binned_sum {
  int64 high = 0, middle = 0, low = 0;
  int bin = 0;

  static constexpr int fraction_bits = sizeof(T) == 4 ? 23 : 52;
  static constexpr int bias = sizeof(T) == 4 ? 127 : 1023;
  // Far above the others. It counts the positive and the negative infinities, and a NaN is both.
  static constexpr int not_finite = 100;

  static GX_FUNCTION binned_sum of(T x) {
    if (!isfinite(x)) return {int64(!(x < 0)), int64(!(x > 0)), 0, not_finite};
    uint64 bits = 0;
    if constexpr (sizeof(T) == 4) {
      bits = bit_cast<uint32>(abs(x));
    } else {
      bits = bit_cast<uint64>(abs(x));
    }
    const int stored = int(bits >> fraction_bits);
    const int exponent = stored > 0 ? stored : 1;
    const uint64 digits = bits << (64 - fraction_bits) >> 1 | uint64(stored > 0) << 63;
    const uint64 rest = digits << (exponent % 32 + 1);
    const int64 high = int64(digits >> (63 - exponent % 32)), middle = int64(rest >> 32),
                low = uint32(rest);
    // Without a branch, which a CPU would mispredict for half of all terms.
    const int64 sign = -int64(x < 0);
    return {(high ^ sign) - sign, (middle ^ sign) - sign, (low ^ sign) - sign, exponent / 32};
  }

  GX_FUNCTION void add(binned_sum other) {
    if (other.bin > bin) raise_to(other.bin);
    other.raise_to(bin);
    high += other.high;
    middle += other.middle;
    low += other.low;
  }

  GX_FUNCTION double added_to(double start) const {
    const double infinity = bit_cast<float>(0x7f800000U);
    if (bin == not_finite) return start + ((high > 0 ? infinity : 0) - (middle > 0 ? infinity : 0));
    // With the carries done, whatever cancels has cancelled before anything is rounded.
    const int64 carried = middle + (low >> 32);
    const double upper = fma(double(high + (carried >> 32)), 0x1p32, double(uint32(carried)));
    // In two factors, because the power itself may not fit.
    const int exponent = 32 * bin - bias - 64;
    const auto power = [](int of_two) { return bit_cast<double>(uint64(1023 + of_two) << 52); };
    return start + fma(upper, 0x1p32, double(uint32(low))) * power(exponent / 2) *
                       power(exponent - exponent / 2);
  }

 private:
  GX_FUNCTION void raise_to(int higher) {
    const int distance = higher - bin;
    low = distance == 0 ? low : distance == 1 ? middle : distance == 2 ? high : 0;
    middle = distance == 0 ? middle : distance == 1 ? high : 0;
    high = distance == 0 ? high : 0;
    bin = higher;
  }
};

template <class T>
struct binned_sum<complex<T>> {
  binned_sum<T> real, imag;

  static GX_FUNCTION binned_sum of(complex<T> z) {
    return {binned_sum<T>::of(z.real), binned_sum<T>::of(z.imag)};
  }
  GX_FUNCTION void add(const binned_sum& other) {
    real.add(other.real);
    imag.add(other.imag);
  }
  GX_FUNCTION complex<T> added_to(complex<T> start) const {
    return {T(real.added_to(start.real)), T(imag.added_to(start.imag))};
  }
};

// Rounds the sum of both to the element's type.
template <class Element, class T>
GX_FUNCTION void accumulate(Element& element, const binned_sum<T>& sum) {
  element = cast<Element>(sum.added_to(cast<T>(element)));
}

}  // namespace gx::detail::math
