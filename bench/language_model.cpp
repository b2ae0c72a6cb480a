// The GPT-2 example, with random weights of the small model's shapes, on a GPU.
// language_model_peer.py has the rival.
#include <filesystem>

#include "../examples/gpt2.hpp"
#include "trial.hpp"

namespace bench {
namespace {

constexpr index_t layers = 12, width = 768, vocabulary = 50257, tokens = 1024;

gpt2::model random_model() {
  std::vector<gx::named_array> arrays;
  const auto add = [&](const std::string& name, float centre, auto... extents) {
    arrays.emplace_back(name, centre + 0.04F * data(int(arrays.size()), extents...));
  };
  const auto add_norm = [&](const std::string& name) {
    add(name + ".weight", 1, width);
    add(name + ".bias", 0, width);
  };
  const auto add_linear = [&](const std::string& name, index_t inputs, index_t outputs) {
    add(name + ".weight", 0, inputs, outputs);
    add(name + ".bias", 0, outputs);
  };
  add("wte.weight", 0, vocabulary, width);
  add("wpe.weight", 0, tokens, width);
  add_norm("ln_f");
  for (index_t layer = 0; layer < layers; ++layer) {
    const std::string name = "h." + std::to_string(layer) + ".";
    add_norm(name + "ln_1");
    add_linear(name + "attn.c_attn", width, 3 * width);
    add_linear(name + "attn.c_proj", width, width);
    add_norm(name + "ln_2");
    add_linear(name + "mlp.c_fc", width, 4 * width);
    add_linear(name + "mlp.c_proj", 4 * width, width);
  }
  std::string folder = std::filesystem::temp_directory_path() / "gx_bench_XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  gx::save(folder + "/model.safetensors", arrays);
  gpt2::model made(gpt2::weights(folder), tokens);
  std::filesystem::remove_all(folder);
  return made;
}

// Reads the last `count` tokens of a text, with those before them in the cache.
void read_last(const trial& t, index_t count) {
  static gpt2::model network = random_model();
  const gpt2::indices text = indices(tokens, vocabulary), places = gx::arange<index_t>(tokens);
  gx::vector<float> logits = network.read(text, places);
  const range last(tokens - count, tokens);
  const gpt2::indices own = text(last), positions = places(last);
  const auto step = gx::capture([&] { logits = network.read(own, positions); });
  t.run(logits, [&](int) { step(); });
}

}  // namespace

void add_language_model_benchmarks(stopwatch seconds) {
  add_rows("gpt2/",
           {{"prompt", [](const trial& t) { read_last(t, tokens); }},
            {"token", [](const trial& t) { read_last(t, 1); }}},
           false, seconds);
}

}  // namespace bench
