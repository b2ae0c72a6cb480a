// One rank's formulas, stores and messages, before they are put in order. Every rank makes the same
// calls. Where it has no part of a value, its piece is absent, and so is whatever is made of that.
#pragma once

#include "distribution/plan.hpp"

namespace gx::detail::distribution {

// This rank's part of a value.
struct piece {
  ir::value value = -1;
  int round = 0;  // how many exchanges come before every rank has its piece

  bool is_present() const { return value >= 0; }
};

// Within a round, statements with one number run as one.
struct moment {
  int round = 0, statement = 0;

  auto operator<=>(const moment&) const = default;
};

struct unordered_work {
  struct store {
    ir::value value;
    place target;
    moment earliest;
  };
  struct round {
    exchange messages;
    std::vector<routing> routings;  // after the exchange
  };

  ir::dag formulas;
  std::vector<place> inputs;
  std::vector<store> stores;
  std::vector<round> rounds;
  std::vector<temporary> temporaries;
  std::vector<host_value> constants;

  place new_temporary(const problem& given, dtype type, const layout& where);
};

plan schedule(const problem& given, unordered_work work);

class builder {
 public:
  explicit builder(const problem& given) : given_(given) {}

  const ir::node& operator[](piece part) const { return work_.formulas[part.value]; }

  // Its operands are replaced. A view's map or a call's function is one of `source`.
  piece add(const ir::dag& source, ir::node item, std::span<const piece> operands);
  piece add(const ir::node& item, std::initializer_list<piece> operands = {});
  piece mapped(piece source, const index_map& map);
  // `source` is this rank's box of `has`.
  piece slice(piece source, const region& has, const region& wants);
  piece slice(piece source, int axis, interval indices);
  piece reshape(piece source, const shape& extents);
  piece apply(operation code, dtype type, std::initializer_list<piece> operands);
  piece cast(dtype type, piece source);
  // The axes stay, with extent 1.
  piece reduce(reduction kind, dtype type, piece source, axis_set axes);
  // Either may be absent.
  piece concat(dtype type, piece first, piece second, int axis);
  piece number(index_t value);
  piece filled(dtype type, const shape& extents, index_t value = 0);

  place new_temporary(dtype type, const layout& where);
  piece read(const std::optional<place>& source, int round = 0);
  // Of all reads so far.
  std::span<place> inputs() { return work_.inputs; }
  void store(piece source, const place& target);
  // Where it is already, or in a new temporary.
  std::optional<place> in_memory(piece source);

  // What is received in a round can be read in the next.
  void send(int round, int peer, const place& source);
  void receive(int round, int peer, const place& target);
  // Every rank must say so, even if it has no message.
  void note_exchange(int round, const std::string& purpose);
  void route(int round, routing work);

  plan finish() && { return schedule(given_, std::move(work_)); }

 private:
  unordered_work::round& round_at(int number);
  void note_write(const place& target, moment readable);

  const problem& given_;
  unordered_work work_;
  std::vector<moment> computable_;  // for each node
  std::vector<moment> readable_;    // for each temporary
};

}  // namespace gx::detail::distribution
