# `./just RECIPE` installs what a recipe needs, `just` included.

lab_tools := env("LAB_TOOLS", env("HOME") / ".cache/fractald-lab")
npm_tool := 'PATH="' + lab_tools + '/bin:$PATH" tests/browser/node_modules/.bin'
binary := env("CARGO_TARGET_DIR", "target") / "debug/fractald"

# List the recipes
default:
    @just --list --unsorted

# Run the examples on the lab, cause drift and see it repaired
demo: && _demo
    cargo build --locked

# The demo, on the binary that was built last
_demo:
    tests/lab/lab run -- tests/demo "{{ absolute_path(binary) }}"

# The tests mostly wait for the lab, so more run at once than a small machine has cores.
# Run the tests; arguments go to `cargo test`
test *arguments:
    tests/lab/lab install
    RUST_TEST_THREADS="${RUST_TEST_THREADS:-4}" cargo test --locked {{ arguments }}

# Check formatting and run the linters
lint: _clippy _other-linters

_clippy:
    cargo clippy --locked --all-targets -- -D warnings

_other-linters:
    cargo fmt --check
    shellcheck --external-sources just .ci/run tests/demo tests/lab/lab tests/lab/guest-command tests/lab/*.sh src/providers/openshift/offers/postgres/*.sh
    shellcheck --external-sources tests/airgap clients/build packaging/release packaging/*.sh
    ruff check --no-cache --quiet packaging/pack
    ruff format --no-cache --check --quiet packaging/pack
    ruff check --no-cache --quiet tests/lab
    ruff format --no-cache --check --quiet tests/lab
    ruff check --no-cache --quiet src/providers/vsphere/guest
    ruff format --no-cache --check --quiet src/providers/vsphere/guest
    tests/lab/lab install
    {{ npm_tool }}/tsc --project assets/console
    {{ npm_tool }}/tsc --project tests/browser
    {{ npm_tool }}/prettier --check --log-level warn --print-width 120 assets/console tests/browser clients/typescript/src clients/typescript/test clients/typescript/examples
    clients/build typescript
    clients/build java
    ! "{{ lab_tools }}/vcsim/go/bin/gofmt" -l tests/lab/vcsim | grep .
    GO111MODULE=off CGO_ENABLED=0 GOPATH="{{ lab_tools }}/vcsim/gopath" GOCACHE="{{ lab_tools }}/vcsim/cache" "{{ lab_tools }}/vcsim/go/bin/go" vet tests/lab/vcsim/*.go

# Make the release tarball in target/dist; `--key FILE` signs it
release *arguments:
    packaging/release {{ arguments }}

# `cargo install` the last commit from a git URL, and run the examples on it with no network
test-install:
    tests/airgap cargo

# Write the generated pages under docs/ again
docs:
    UPDATE_DOCS=1 cargo test --locked --test it docs::

# Take the pictures under docs/screenshots again, from the TUI on the lab
screenshots:
    tests/lab/lab install
    cargo test --locked --test it tui::screenshots -- --ignored

# Measure a release build beside its peers, and write the tables of docs/performance.md
bench *parts:
    tests/lab/lab install
    test -d "{{ lab_tools }}/tofu/plugins" || micromamba create -y -q -p "{{ lab_tools }}/tofu" --override-channels -c conda-forge opentofu=1.11.5 terraform-provider-kubernetes=3.1.0
    cargo bench --locked --bench speed -- {{ parts }}

# Write this version's store, backup and agent under tests/fixtures again
fixture:
    cargo test --locked --lib write_the_fixture -- --ignored
