# On a tag such as v0.2.0, builds the wheels and archives, and publishes them to PyPI and the release page.
# PyPI must trust this workflow and its environment as a publisher.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag, the build and the changelog must name one version
        run: |
          grep -F "project(onnxslim VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
          grep -xF "## ${GITHUB_REF_NAME#v}" CHANGELOG.md

  build:
    needs: version
    uses: ./.github/workflows/platforms.yml

  pypi:
    needs: build
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: packages-*
          merge-multiple: true
          path: packages
      - run: mkdir dist && mv packages/*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1

  page:
    needs: pypi
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: packages-*
          merge-multiple: true
          path: packages
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v title="## ${GITHUB_REF_NAME#v}" '/^## /{inside = $0 == title; next} inside' CHANGELOG.md >notes.md
          gh release create "$GITHUB_REF_NAME" packages/* --verify-tag --notes-file notes.md
