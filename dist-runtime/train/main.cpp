// drover-trainer: one rank of the training, with the built-in models.

#include "drover/trainer.hpp"

int main(int argc, char** argv) {
  return drover::run_trainer(argc, argv, nullptr);
}
