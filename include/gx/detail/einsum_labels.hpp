// Reads einsum's subscripts, when compiling or when running.
#pragma once

#include <gx/core/shape.hpp>

#include <string_view>

// Each is a compile error for a literal, and otherwise an exception.
#define GX_SUBSCRIPT_FAULTS(X)                                                               \
  X(character, "einsum: subscripts are letters, commas, one ... for each term and one ->")   \
  X(count, "einsum: there must be one term for each operand, with commas between them")      \
  X(rank, "einsum: a term must have a letter for each axis of its operand, or ... for some") \
  X(repeated, "einsum: a letter may come only once in the result")                           \
  X(unknown, "einsum: each letter of the result must be in some operand")                    \
  X(ellipsis, "einsum: the result needs ... for the axes that have no letter")               \
  X(too_many, "einsum: the result may have at most 8 axes")

namespace gx::detail {

inline constexpr int max_einsum_operands = 32;

enum class subscript_fault : std::uint8_t {
  none,
#define GX_NAME(name, text) name,
  GX_SUBSCRIPT_FAULTS(GX_NAME)
#undef GX_NAME
};

// A label is its letter, or for an axis under ..., its distance from the last of those.
class einsum_labels {
 public:
  struct list {
    std::array<char, max_rank> labels{};
    int rank = 0;
  };

  constexpr einsum_labels(std::string_view text, std::span<const int> ranks) : text_(text) {
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      if (i > 0 && !skip(",")) note_fault(is_at_an_end() ? count : character);
      if (fault == none) read_operand(operands[i], ranks[i]);
    }
    if (skip("->")) {
      read_result();
    } else if (fault == none) {
      imply_result();
    }
    if (place < text.size()) note_fault(text[place] == ',' && !has_arrow_ ? count : character);
  }

  std::array<list, max_einsum_operands> operands{};
  list result;
  subscript_fault fault{};
  std::size_t place = 0;  // of the fault

 private:
  static constexpr auto none = subscript_fault::none, count = subscript_fault::count,
                        character = subscript_fault::character;

  // Only the first counts, and nothing is read after it.
  constexpr void note_fault(subscript_fault found) { fault = fault == none ? found : fault; }

  constexpr bool skip(std::string_view wanted) {
    while (fault == none && place < text_.size() && text_[place] == ' ') ++place;
    if (fault != none || !text_.substr(place).starts_with(wanted)) return false;
    place += wanted.size();
    return true;
  }
  constexpr bool is_at_an_end() const {
    return place == text_.size() || text_[place] == ',' || text_.substr(place).starts_with("->");
  }
  constexpr bool is_at_a_letter() {
    const char next = skip("") && place < text_.size() ? text_[place] : ' ';
    return (next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z');
  }

  constexpr int& uses_of(char letter) { return uses_[static_cast<unsigned char>(letter)]; }

  constexpr void read_operand(list& term, int rank) {
    const std::size_t start = place;
    std::array<char, max_rank> letters{};
    int length = 0, before_ellipsis = -1;
    while (true) {
      if (before_ellipsis < 0 && skip("...")) before_ellipsis = length;
      if (!is_at_a_letter()) break;
      if (length < max_rank) letters[length] = text_[place];
      ++length, ++uses_of(text_[place++]);
    }
    if (!is_at_an_end()) return note_fault(character);
    if (length > rank || (length < rank && before_ellipsis < 0)) {
      place = start;
      return note_fault(subscript_fault::rank);
    }
    for (int i = 0; i <= length; ++i) {
      for (int left = rank - length; i == before_ellipsis && left > 0;)
        term.labels[term.rank++] = char(--left);
      if (i < length) term.labels[term.rank++] = letters[i];
    }
    unnamed_ = rank - length > unnamed_ ? rank - length : unnamed_;
  }

  constexpr void add_to_result(char label) {
    if (result.rank == max_rank) return note_fault(subscript_fault::too_many);
    result.labels[result.rank++] = label;
  }
  constexpr void add_unnamed() {
    while (unnamed_ > 0) add_to_result(char(--unnamed_));
  }

  constexpr void read_result() {
    has_arrow_ = true;
    for (bool has_ellipsis = false;; place += std::size_t(fault == none)) {
      if (!has_ellipsis && skip("...")) has_ellipsis = true, add_unnamed();
      if (!is_at_a_letter()) break;
      int& uses = uses_of(text_[place]);
      if (uses <= 0) note_fault(uses == 0 ? subscript_fault::unknown : subscript_fault::repeated);
      uses = -1;
      add_to_result(text_[place]);
    }
    if (place == text_.size() && unnamed_ > 0) note_fault(subscript_fault::ellipsis);
  }

  // The letters that come once, capitals first.
  constexpr void imply_result() {
    add_unnamed();
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (uses_of(letter) == 1) add_to_result(letter);
    }
  }

  std::string_view text_;
  std::array<int, 'z' + 1> uses_{};
  int unnamed_ = 0;
  bool has_arrow_ = false;
};

}  // namespace gx::detail
