// Expressions whose types and ranks are run-time values, so that each routine is compiled once.
#pragma once

#include <gx/detail/blas_arguments.hpp>

#include <functional>

namespace gx::detail::blas {

// Follows the rules of the public expressions.
class term {
 public:
  using recorder = std::function<value_id(recording&)>;

  term(dtype type, const shape& extents, recorder record);
  term(const input& source);
  term(const window& elements);
  term(const coefficient& factor);

  dtype type() const { return type_; }
  const shape& extents() const { return extents_; }
  value_id record(recording& out) const { return (*record_)(out); }
  formula as_formula() const;

 private:
  dtype type_;
  shape extents_;
  std::shared_ptr<const recorder> record_;
};

term apply(operation code, std::vector<term> operands);
inline term operator+(const term& a, const term& b) { return apply(operation::add, {a, b}); }
inline term mul(const term& a, const term& b) { return apply(operation::mul, {a, b}); }
term matmul(const term& a, const term& b);

// factor * value, but zero where the factor is, whatever the value.
term scaled(const coefficient& factor, const term& value);

// destination = alpha * value + beta * destination, leaving out what a zero multiplies.
void update(const window& destination, const coefficient& alpha, const term& value,
            const coefficient& beta);
// destination = beta * destination, or zeros.
void scale(const window& destination, const coefficient& beta);

inline void assign(const window& destination, const term& value) {
  detail::assign(destination, value.as_formula());
}

}  // namespace gx::detail::blas
