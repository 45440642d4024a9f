# Releases the Windows half of your RKE2 fork whenever you push a release tag, such as v1.34.2+acme.1.
# Commit the lock that `rke2-xtask lock` writes before you tag.
# Save it as .github/workflows/windows-release.yml. reference/releases.md lists the variables and secrets that it needs.
name: Windows release

on:
  push:
    # A release tag has a plus sign. A release candidate, such as v1.34.2-rc1+acme.1, does not match.
    tags: ['v[0-9]+.[0-9]+.[0-9]+\+*']

permissions:
  contents: write

concurrency: windows-release-${{ github.ref }}

jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      # RKE2's scripts read these two. An empty value keeps the scripts' default.
      REGISTRY: ${{ vars.REGISTRY }}
      REPO: ${{ vars.REPO }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false

      - name: Install the tool
        env:
          URL: ${{ vars.XTASK_URL }}
          SHA256: ${{ vars.XTASK_SHA256 }}
        run: |
          mkdir -p "$RUNNER_TEMP/bin"
          curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/bin/rke2-xtask" "$URL"
          echo "$SHA256  $RUNNER_TEMP/bin/rke2-xtask" | sha256sum --check
          chmod +x "$RUNNER_TEMP/bin/rke2-xtask"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - name: Install MinGW
        run: sudo apt-get update && sudo apt-get install --yes gcc-mingw-w64-x86-64

      # The committed lock pins every download and image, so the job fails if one of them has changed.
      - name: Build
        run: rke2-xtask build-windows --release --tag "$GITHUB_REF_NAME" --locked --out "$RUNNER_TEMP/release"

      # If you also release for Linux, copy make's Linux files into "$RUNNER_TEMP/release" here.

      - name: Seal and verify
        env:
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
          COSIGN_PUBLIC_KEY: ${{ vars.COSIGN_PUBLIC_KEY }}
        run: |
          rke2-xtask seal "$RUNNER_TEMP/release" --sign-key env://COSIGN_KEY
          printenv COSIGN_PUBLIC_KEY > "$RUNNER_TEMP/cosign.pub"
          rke2-xtask verify "$RUNNER_TEMP/release" --key "$RUNNER_TEMP/cosign.pub"

      - name: Log in to the registry
        if: env.REGISTRY != ''
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv REGISTRY_PASSWORD | docker login "$REGISTRY" --username "$REGISTRY_USER" --password-stdin

      - name: Push the images
        if: env.REGISTRY != ''
        run: rke2-xtask push "$RUNNER_TEMP/release" --to "$REGISTRY"

      - name: Upload the files to the tag's release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --notes ""
          gh release upload "$GITHUB_REF_NAME" --clobber "$RUNNER_TEMP"/release/*
