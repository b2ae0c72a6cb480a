// GPT-2 continues a text, by taking the likeliest token each time. Prints the ids of all the
// tokens, and saves the logits from which the last was chosen as logits.npy.
//
// usage: gpt2 FOLDER COUNT TOKEN...     where FOLDER has the model.safetensors of any GPT-2
#include "gpt2.hpp"

#include <iostream>

int main(int argc, char** argv) try {
  using gpt2::indices, gx::index_t;
  if (argc < 4 || std::stol(argv[2]) < 1)
    throw std::runtime_error("usage: gpt2 FOLDER COUNT TOKEN...");
  const index_t count = std::stol(argv[2]), given = argc - 3;
  std::vector<index_t> prompt;
  for (const char* token : std::span(argv + 3, given)) prompt.push_back(std::stol(token));

  gpt2::model network(gpt2::weights(argv[1]), given + count);
  indices text = pad(indices(prompt), {0, count}), token(1), position{given - 1};
  gx::vector<float> logits = network.read(indices(prompt), gx::arange<index_t>(given));
  const auto choose = [&] {
    token = argmax(logits, gx::keepdims);
    position += 1;
    put(text, position, token);
  };
  choose();
  const auto step = gx::capture([&] {
    logits = network.read(token, position);
    choose();
  });
  step(count - 1);

  for (const index_t id : text.to_host()) std::cout << id << ' ';
  std::cout << '\n';
  gx::save("logits.npy", logits);
} catch (const std::exception& failure) {
  std::cerr << "gpt2: " << failure.what() << '\n';
  return 1;
}
