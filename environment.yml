# Everything that builds, tests and checks the C++ code. scripts/build installs it.
# It adds libonnx and ONNX Runtime from scripts/packaging/downloads.py. Of onnxruntime-cpp, only the headers are used.
name: onnxslim-cpp
channels:
  - conda-forge
dependencies:
  - libprotobuf=3.21.12
  - onnxruntime-cpp=1.24.2=*_cpu
  - eigen=5.0.1
  - fmt=12.2.0
  - libzip=1.11.4
  - zlib=1.3
  - libpng=1.6.59
  - libjpeg-turbo=3.2.0
  - nlohmann_json=3.12.0
  - utfcpp=4.0.8
  - gtest=1.18.0
  - gxx=15.3.0
  - sysroot_linux-64=2.28
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - patchelf=0.19.2
  - clang-tools=22.1.0
  - clang-22=22.1.5
  - actionlint=1.7
