# Builds and tests the program on each platform, and keeps the packages. docs/development/platforms.md says what has been run.
name: platforms
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
env:
  ORT_DISABLE_TELEMETRY: "1"
defaults:
  run:
    shell: bash -el {0}

jobs:
  # Some sources are found through Debian's own apt, so one job fetches them for all.
  sources:
    runs-on: ubuntu-24.04
    container: debian:bookworm
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends python3
      - uses: actions/checkout@v4
      - run: XDG_CACHE_HOME=$PWD/.cache python3 scripts/packaging/downloads.py
      - uses: actions/upload-artifact@v4
        with:
          name: sources
          path: .cache/onnxslim-cpp/downloads
          include-hidden-files: true

  test:
    needs: sources
    strategy:
      fail-fast: false
      matrix:
        include:
          - {platform: linux-x86_64, runner: ubuntu-24.04, compiler: gxx=15.3.0 ccache}
          - {platform: linux-aarch64, runner: ubuntu-24.04-arm}
          - {platform: windows-x86_64, runner: windows-2025, ending: .exe}
          - {platform: macos-arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      XDG_CACHE_HOME: ${{ github.workspace }}/.cache
      PLATFORM: ${{ matrix.platform }}
      ONNXSLIM_PROGRAM: build-${{ matrix.platform }}/onnxslim-cpp${{ matrix.ending }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: sources
          path: .cache/onnxslim-cpp/downloads
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: tools
          create-args: >-
            python=3.12 pip cmake ninja libprotobuf=3.21.12 eigen=5.0.1 fmt=12.2.0 nlohmann_json=3.12.0
            utfcpp=4.0.8 ${{ matrix.compiler }}
      - name: Install zig and the headers of ONNX Runtime
        run: |
          pip install -r scripts/packaging/zig-requirements.txt -r tests/python/requirements.txt
          tools=$(python -c 'import sys; print(sys.prefix + ("/Library" if sys.platform == "win32" else ""))')
          # Only its headers are used, and those are the same everywhere.
          micromamba create --yes --prefix "$RUNNER_TEMP/runtime" --platform linux-64 --no-deps 'onnxruntime-cpp=1.24.2=*_cpu'
          cp -R "$RUNNER_TEMP/runtime/include/onnxruntime" "$tools/include/"
          echo "ONNXSLIM_TOOLS=$tools" >>"$GITHUB_ENV"
          echo "ONNXSLIM_ZIG=$(python -c 'import shutil, ziglang; print(shutil.which("zig", path=ziglang.__path__[0]))')" >>"$GITHUB_ENV"
      - run: python scripts/packaging/product.py "$PLATFORM" all
      - run: ctest --test-dir "build-$PLATFORM" --parallel --output-on-failure --no-tests=error
      - run: python -m pytest tests/platforms/test_files.py

  package:
    needs: sources
    strategy:
      fail-fast: false
      matrix:
        platform: [linux-x86_64, linux-aarch64, windows-x86_64, macos-arm64]
    runs-on: ubuntu-24.04
    env:
      XDG_CACHE_HOME: ${{ github.workspace }}/.cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: sources
          path: .cache/onnxslim-cpp/downloads
      - run: scripts/package --platform ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.platform }}
          path: dist
