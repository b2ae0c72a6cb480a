// What reshape gives for a tensor or a view that can be written.
#pragma once

#include <gx/view.hpp>

namespace gx::detail {

// Throws if they are a formula.
const window& writable_place(const window_or_formula& elements);

namespace isolated {

// Whether strides can express a reshape is known only at run time, so this type is a view where
// they can, and a formula where they cannot. Its slices are of the same kind.
template <class T, int Rank>
class reshaped : public expression_interface<reshaped<T, Rank>, T, Rank> {
 public:
  reshaped(const reshaped&) = default;
  reshaped(reshaped&&) noexcept = default;
  ~reshaped() = default;

  // As for a view.
  reshaped& operator=(const reshaped&) & = delete;
  reshaped& operator=(reshaped&&) & = delete;
  reshaped& operator=(const reshaped& source) && { return operator=<reshaped>(source); }
  template <expression_or_scalar E>
  reshaped& operator=(const E& source) {
    assign(source);
    return *this;
  }
  template <expression_or_scalar E>
  void assign(const E& source) const {
    view<T, Rank>(*this).assign(source);
  }

  // Explicit, so that a call to overloads for a view and for a tensor takes the tensor.
  explicit operator view<T, Rank>() const {
    return access::make<view<T, Rank>>(writable_place(elements_));
  }

 private:
  friend access;

  reshaped(access /*key*/, window_or_formula elements) : elements_(std::move(elements)) {}
  const detail::shape& extents() const { return elements_.place.where.extents; }

  window_or_formula elements_;
};

}  // namespace isolated
}  // namespace gx::detail
