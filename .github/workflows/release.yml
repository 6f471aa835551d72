# Builds the wheels for a tag, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    strategy:
      matrix:
        architecture: [x86_64, aarch64]
    steps:
      - uses: actions/checkout@v4
      - run: utils/wheel ${{ matrix.architecture }}
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.architecture }}
          path: dist/*.whl

  try:
    needs: build
    runs-on: ${{ matrix.machine }}
    strategy:
      matrix:
        machine: [ubuntu-24.04, ubuntu-24.04-arm]
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: pip install numpy onnxruntime
      - run: pip install --no-index --find-links dist quant-opt
      - working-directory: docs/examples/fashion-mnist
        run: quant-opt model.onnx --quantize-pipeline="data=calibration.npz check=error" -o out.onnx

  publish:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" dist/*.whl
        env:
          GH_TOKEN: ${{ github.token }}
