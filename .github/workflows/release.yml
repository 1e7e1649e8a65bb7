name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: "2_28"
          args: --release --locked --out dist --interpreter python${{ matrix.python }}
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Run a job with the wheel
        env:
          CRONLITE_HOME: ${{ runner.temp }}/cronlite
        run: |
          python -m pip install dist/*.whl
          cronlite add hello "0 2 * * *" "echo hello"
          cronlite trigger hello
      - name: Make a package for Debian 12 or 13
        if: matrix.python == '3.11' || matrix.python == '3.13'
        run: |
          packaging/deb/build.sh python dist/*.whl debs
          sudo apt-get -qq update
          sudo apt-get -qq install --no-install-recommends lintian
          lintian --profile debian --fail-on error debs/*.deb
      - uses: actions/upload-artifact@v4
        with:
          name: pypi-${{ matrix.runner }}-${{ matrix.python }}
          path: dist
      - uses: actions/upload-artifact@v4
        if: matrix.python == '3.11' || matrix.python == '3.13'
        with:
          name: deb-${{ matrix.runner }}-${{ matrix.python }}
          path: debs

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: pypi-sdist
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [wheels, sdist]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: pypi-*
          merge-multiple: true
          path: dist
      - uses: actions/download-artifact@v4
        with:
          pattern: deb-*
          merge-multiple: true
          path: debs
      - name: Check that the tag names the version that was built
        run: test -f "dist/cronlite_scheduler-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: pypa/gh-action-pypi-publish@release/v1
      - run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*.whl dist/*.tar.gz debs/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
