// The GPT-2 language model, with a cache of keys and values. gpt2.cpp runs it.
#pragma once

#include <gx/gx.hpp>

#include <algorithm>

namespace gpt2 {

using gx::axis, gx::index_t;
using matrix = gx::matrix<float>;
using vector = gx::vector<float>;
using indices = gx::vector<index_t>;

inline constexpr index_t head_size = 64;
inline constexpr float infinity = std::numeric_limits<float>::infinity();

class weights {
 public:
  explicit weights(const std::string& folder)
      : path_(folder + "/model.safetensors"), names_(gx::names_in(path_)) {
    if (!has("wte.weight")) prefix_ = "transformer.";
  }

  bool has(const std::string& name) const {
    return std::find(names_.begin(), names_.end(), prefix_ + name) != names_.end();
  }
  template <class Tensor>
  Tensor get(const std::string& name) const {
    return gx::load<Tensor>(path_, prefix_ + name);
  }

 private:
  std::string path_;
  std::vector<std::string> names_;
  std::string prefix_;
};

struct linear {
  matrix weight;
  vector bias;

  linear(const weights& file, const std::string& name)
      : weight(file.get<matrix>(name + ".weight")), bias(file.get<vector>(name + ".bias")) {}

  auto operator()(const auto& x) const { return x * weight + bias; }
};

struct layer_norm {
  vector weight, bias;

  layer_norm(const weights& file, const std::string& name)
      : weight(file.get<vector>(name + ".weight")), bias(file.get<vector>(name + ".bias")) {}

  auto operator()(const auto& x) const {
    const auto centred = x - mean(x, axis(-1), gx::keepdims);
    return mul(centred / sqrt(variance(x, axis(-1), gx::keepdims) + 1e-5F), weight) + bias;
  }
};

class block {
 public:
  block(const weights& file, const std::string& name, index_t capacity)
      : before_attention_(file, name + "ln_1"),
        before_network_(file, name + "ln_2"),
        split_(file, name + "attn.c_attn"),
        join_(file, name + "attn.c_proj"),
        widen_(file, name + "mlp.c_fc"),
        narrow_(file, name + "mlp.c_proj"),
        keys_(join_.bias.size() / head_size, capacity, head_size),
        values_(keys_) {}

  // Each row of x is a token, at one of the positions.
  void apply(matrix& x, const indices& positions) {
    const matrix mixed = split_(before_attention_(x));
    const auto parts = permute(reshape(mixed, {x.rows(), 3, -1, head_size}), {1, 2, 0, 3});
    put(keys_, positions, parts(1), axis(1));
    put(values_, positions, parts(2), axis(1));

    const auto is_visible = gx::arange<index_t>(keys_.extent(1)) <= as_col(positions);
    const auto scores = parts(0) * keys_.t() / std::sqrt(float(head_size));
    const auto heads = softmax(where(is_visible, scores, -infinity), axis(-1)) * values_;
    x += join_(reshape(permute(heads, {1, 0, 2}), {x.rows(), -1}));
    x += narrow_(gelu_tanh(widen_(before_network_(x))));
  }

 private:
  layer_norm before_attention_, before_network_;
  linear split_, join_, widen_, narrow_;
  gx::tensor<float, 3> keys_, values_;  // of the tokens so far: by head, position and element
};

class model {
 public:
  model(const weights& file, index_t capacity)
      : of_token_(file.get<matrix>("wte.weight")),
        of_position_(file.get<matrix>("wpe.weight")),
        last_norm_(file, "ln_f") {
    if (capacity > of_position_.rows())
      throw std::runtime_error("this model takes at most " + std::to_string(of_position_.rows()) +
                               " tokens");
    const auto next_name = [&] { return "h." + std::to_string(blocks_.size()) + "."; };
    while (file.has(next_name() + "ln_1.weight")) blocks_.emplace_back(file, next_name(), capacity);
  }

  // Remembers these tokens, and returns the logits of the one that follows them.
  auto read(const indices& tokens, const indices& positions) {
    matrix x = take(of_token_, tokens, axis(0)) + take(of_position_, positions, axis(0));
    for (block& each : blocks_) each.apply(x, positions);
    const vector last = last_norm_(x.row(x.rows() - 1));
    return of_token_ * last;
  }

 private:
  matrix of_token_, of_position_;
  layer_norm last_norm_;
  std::vector<block> blocks_;
};

}  // namespace gpt2
