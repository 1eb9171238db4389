# Everything that builds, tests and checks the C++ code. scripts/build installs it.
name: onnxslim-cpp
channels:
  - conda-forge
dependencies:
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - onnxruntime-cpp=1.24.2=*_cpu
  - eigen=5.0.1
  - fmt=12.2.0
  - miniz=3.1.1
  - nlohmann_json=3.12.0
  - rapidjson=1.1.0.post20250205
  - gtest=1.18.0
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - clang-tools=22.1.0
  - clang-22=22.1.5
