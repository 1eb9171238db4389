#include <onnxslim/onnxslim.hpp>

#include <iostream>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 3) return 2;
  try {
    onnxslim::Options options;
    options.check = onnxslim::CheckOptions{};
    const onnxslim::Report report = onnxslim::slim(argv[1], argv[2], options);
    std::cout << onnxslim::version() << ": " << report.before.nodes << " -> " << report.after.nodes << '\n';
    return 0;
  } catch (const onnxslim::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
