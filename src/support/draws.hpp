#pragma once

#include <cstdint>
#include <random>
#include <span>

// Random numbers that are the same with every standard library. The standard fixes what its engines give, but leaves
// its distributions to each library.
namespace onnxslim {

/// Both ends can be drawn. They must be less than 2^32 apart.
int64_t drawInteger(int64_t low, int64_t high, std::mt19937& random);

/// At least 0 and below 1.
double drawFraction(std::mt19937& random);

/// Close to the standard normal distribution, and never beyond 6.
double drawNormal(std::mt19937& random);

void shuffleNumbers(std::span<double> numbers, std::mt19937& random);

}  // namespace onnxslim
