// Trains a small network to tell three rings apart. One step of gradient descent is captured, and
// the loop replays it without waiting for the device.
#include <gx/gx.hpp>

#include <iostream>

int main() try {
  constexpr gx::index_t n = 1536, hidden = 32, classes = 3;
  constexpr double rate = 0.3;
  using gx::axis;

  gx::rng rng(3);
  const gx::vector<gx::index_t> labels = mod(gx::arange<gx::index_t>(n), classes);
  const gx::matrix<float> directions = rng.normal<float>({n, 2});
  const auto radii = 0.5 + gx::cast<float>(labels) + rng.normal<float>({n}, 0, 0.1);
  const gx::matrix<float> X = mul(directions, as_col(radii / norm(directions, axis(1))));
  const gx::matrix<float> targets = as_col(labels) == gx::arange<gx::index_t>(classes);

  gx::matrix<float> W1 = rng.normal<float>({2, hidden}),
                    W2 = rng.normal<float>({hidden, classes}, 0, 0.1);
  gx::vector<float> b1(hidden), b2(classes);
  gx::scalar<float> loss;

  const auto step = gx::capture([&] {
    const gx::matrix<float> H = relu(X * W1 + b1);
    const auto logits = H * W2 + b2;
    gx::matrix<float> output_error;
    gx::tie(output_error, loss) = gx::results((softmax(logits, axis(1)) - targets) / n,
                                              -sum(log_softmax(logits, axis(1)) % targets) / n);
    const gx::matrix<float> hidden_error = where(H > 0, output_error * W2.t(), 0);
    W2 -= rate * H.t() * output_error;
    b2 -= rate * sum(output_error, axis(0));
    W1 -= rate * X.t() * hidden_error;
    b1 -= rate * sum(hidden_error, axis(0));
  });

  for (int epoch = 1; epoch <= 600; ++epoch) {
    step();
    if (epoch % 100 == 0) std::cout << "epoch " << epoch << ": loss " << loss << '\n';
  }
  const double accuracy = mean(argmax(relu(X * W1 + b1) * W2 + b2, axis(1)) == labels);
  std::cout << "accuracy: " << accuracy << '\n';
  return accuracy > 0.99 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "train_network: " << failure.what() << '\n';
  return 1;
}
