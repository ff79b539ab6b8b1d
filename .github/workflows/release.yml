# Publishes a version tag such as v0.1.0: binaries with checksums in a GitHub release, and an image on ghcr.io.
# This workflow has been checked with actionlint and has not been run.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

# Each job asks for what it needs.
permissions: {}

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  binary:
    permissions:
      contents: read
    strategy:
      matrix:
        # Linux builds on Debian 12, as the image does, so that the binaries need no glibc newer than 2.36.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04, container: "rust:1.95.0-bookworm" }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm, container: "rust:1.95.0-bookworm" }
          - { target: aarch64-apple-darwin, runner: macos-15, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        if: runner.os == 'macOS'
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo build --profile dist --locked
      - name: Check that the binary starts and has the tag's version
        run: |
          version=$(target/dist/ragsplice --version)
          if [[ $version != "ragsplice ${GITHUB_REF_NAME#v}" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml gives $version."
            exit 1
          fi
      - name: Pack
        env:
          NAME: ragsplice-${{ github.ref_name }}-${{ matrix.target }}
        run: |
          mkdir "$NAME"
          cp target/dist/ragsplice LICENSE README.md "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v6
        with:
          name: binary-${{ matrix.target }}
          path: ragsplice-*.tar.gz
          if-no-files-found: error

  # Waits for the binaries, so that a wrong tag or a failed build publishes nothing.
  image:
    needs: binary
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        # Each architecture builds on its own hardware, because compiling under emulation is slow.
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build and push
        env:
          ARCH: ${{ matrix.arch }}
          TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker build --file docker/Dockerfile --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm "$image" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"

  manifest:
    needs: image
    permissions:
      packages: write
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - name: Give both architectures one tag, and `latest` unless this is a pre-release
        env:
          TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          version=${GITHUB_REF_NAME#v}
          tags=(--tag "$image:$version")
          [[ $version == *-* ]] || tags+=(--tag "$image:latest")
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create "${tags[@]}" "$image:$version-amd64" "$image:$version-arm64"

  release:
    needs: [binary, manifest]
    permissions:
      contents: write
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: binary-*
          merge-multiple: true
      - name: Publish the binaries and their checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum ragsplice-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" ragsplice-*.tar.gz SHA256SUMS \
            --verify-tag --generate-notes --prerelease=${{ contains(github.ref_name, '-') }}
