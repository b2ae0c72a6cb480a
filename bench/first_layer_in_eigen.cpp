// examples/first_layer.cpp as Eigen would have it. run.py times the compiler on both.
#include <Eigen/Dense>

#include <iostream>

int main() {
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(512, 256),
                        b = Eigen::MatrixXf::Random(256, 128);
  const Eigen::RowVectorXf bias = Eigen::RowVectorXf::Ones(128);

  const Eigen::MatrixXf d = ((a * b).rowwise() + bias).cwiseMax(0.0F);
  std::cout << d.block(0, 0, 2, 4) << '\n';
}
