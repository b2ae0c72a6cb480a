// The user's own scalar functions, which fuse like the built-in ones.
#pragma once

#include <gx/core/user_function.hpp>
#include <gx/elementwise.hpp>

namespace gx {
namespace detail {

// Checks the names, and fills in what does not depend on the types.
void describe_function(user_function& function, std::string_view name, std::string_view parameters,
                       std::string_view body, const char* file, int line);
value_id record_call(recording& out, const std::shared_ptr<const user_function>& function,
                     const shape& extents, value_ids operands);

namespace isolated {

template <class Callable, class Result, class... Parameters>
class callable_function final : public user_function {
 public:
  explicit callable_function(Callable callable) : callable_(std::move(callable)) {
    parameter_types = {dtype_of<Parameters>...};
    result_type = dtype_of<Result>;
  }

  void run_on_host(void* results, const void* const* operands, int count) const override {
    run(static_cast<Result*>(results), operands, count, std::index_sequence_for<Parameters...>{});
  }

 private:
  template <std::size_t... Position>
  void run(Result* results, const void* const* operands, int count,
           std::index_sequence<Position...> /*positions*/) const {
    for (int i = 0; i < count; ++i)
      results[i] = Result(callable_(static_cast<const Parameters*>(operands[Position])[i]...));
  }

  Callable callable_;
};

template <class T, int Rank>
struct call_tag : typed<T, Rank> {
  std::shared_ptr<const user_function> function;

  value_id record(recording& out, const shape& extents, value_ids operands) const {
    return record_call(out, function, extents, operands);
  }
};

}  // namespace isolated
}  // namespace detail

template <class Signature>
class function;

/// An elementwise function that is given twice: as the body of a CUDA C++ function, and as a
/// callable for the host. Both must depend on their arguments alone.
template <class Result, class... Parameters>
class function<Result(Parameters...)> {
  template <class T>
  static constexpr bool is_plain = detail::element<T>&& std::is_arithmetic_v<T>;
  static_assert(is_plain<Result> && (is_plain<Parameters> && ...),
                "a gx::function takes and returns bool, integers, float or double; small floats "
                "are passed as float");
  static_assert(sizeof...(Parameters) >= 1 &&
                    sizeof...(Parameters) <= detail::user_function::max_parameters,
                "a gx::function has from 1 to 9 parameters");

 public:
  /// `parameters` names them, as in "x, y". The name appears in errors, plans and profiles.
  template <std::invocable<Parameters...> Callable>
  function(std::string_view name, std::string_view parameters, std::string_view body,
           Callable on_host, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    auto made = std::make_shared<detail::callable_function<Callable, Result, Parameters...>>(
        std::move(on_host));
    detail::describe_function(*made, name, parameters, body, file, line);
    function_ = std::move(made);
  }
  function(const function&) = default;
  function& operator=(const function&) = default;
  ~function() = default;

  /// The arguments broadcast, and convert as in an assignment. All but one may be host scalars.
  template <class... Arguments>
  requires(sizeof...(Arguments) == sizeof...(Parameters) && detail::operands<Arguments...>) auto
  operator()(const Arguments&... arguments) const {
    (detail::check_conversion<Parameters, Arguments>(), ...);
    using tag = detail::call_tag<Result, detail::highest_rank<Arguments...>()>;
    return detail::make_broadcast_node(tag{{}, function_}, function_->name,
                                       detail::as_expression<Parameters>(arguments)...);
  }

 private:
  std::shared_ptr<const detail::user_function> function_;
};

}  // namespace gx
