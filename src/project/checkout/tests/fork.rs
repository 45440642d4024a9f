//! What forks do to their build files, and the overlay lines that an error offers for the rest.

use super::{BUILD, BUNDLE, IMAGE, VERSION, WINDOWS, changing, check, derive_with};
use crate::model::recipe::OVERLAY;

/// The lines that the error offers for the overlay.
fn offered(changes: &[(&str, &str)]) -> String {
    let error = derive_with(changes).err().unwrap();
    let hint = error.hints().iter().find(|hint| hint.contains(OVERLAY)).unwrap_or_else(|| panic!("{error:?}"));
    hint.split_once('\n').unwrap().1.to_owned()
}

#[test]
fn usual_commands_before_the_compile_are_left_for_the_build() {
    check(changing(
        BUILD,
        &[
            ("go generate ./...", "run go|generate|./..."),
            ("git apply patches/*; . scripts/version.sh", "run git|apply|patches/*"),
            ("for p in extra/*.ps1; do git apply \"$p\" || exit 1; done", "run git|apply|extra/tool.ps1"),
            ("go mod edit -replace a=$PWD/extra; go mod tidy", "run go|mod|edit|-replace|a=./extra; run go|mod|tidy"),
            ("x86_64-w64-mingw32-windres a.rc -o a.syso", "run x86_64-w64-mingw32-windres|a.rc|-o|a.syso"),
            ("GOOS=windows go generate", "run env|GOOS=windows|go|generate"),
            ("patch -p1 < extra/tool.ps1; go generate", "run sh|-c|patch -p1 < extra/tool.ps1; run go|generate"),
            ("(cd extra; git apply \"$PWD/a b\")", "run sh|-c|cd ./extra && git apply '../extra/a b'"),
            ("[ -d patches ] && git apply patches/*", ""),
            ("ls extra/*.ps1 && git apply extra/*.ps1; ls gone/*.a && git apply a", "run git|apply|extra/*.ps1"),
            ("for p in gone/*; do [ -f $p ] && git apply $p; done", ""),
            ("git apply a; [ -f local.env ] && . local.env", "run git|apply|a"),
            ("if ! out=$(git apply a 2>&1); then exit 1; fi; : $(go generate)", "run git|apply|a; run go|generate"),
            ("out=$(python3.12 -c x)", "scripts/build-windows-binary:2 ~ `python3.12`"),
            ("out=$(go run ./extra)", "scripts/build-windows-binary:2 ~ `go run`"),
            ("out=$(brand extra)", "scripts/build-windows-binary:2 ~ `brand`"),
            ("out=$(find . -name '*_stock.go' -print -delete)", "scripts/build-windows-binary:2 ~ `find`"),
            ("out=$(find extra -exec sed -i s/a/b/ {} +)", "scripts/build-windows-binary:2 ~ `find`"),
            ("out=$(find extra -exec cat {} +)", ""),
            ("out=$(git checkout other)", "scripts/build-windows-binary:2 ~ `git checkout`"),
            ("out=$(lsb_release -cs)$(uptime)", ""),
            ("out=$(echo a | patch -p1)", "scripts/build-windows-binary:2 ~ `patch`"),
            (
                "git apply -R --check a || git apply --3way a; git am -s b",
                "run sh|-c|! git apply -R --check a; run git|apply|a; run git|apply|b",
            ),
            ("echo x > Dockerfile", "scripts/build-windows-binary:2 ~ changes Dockerfile"),
            ("which git && git apply a", "scripts/build-windows-binary:2 ~ `git apply`"),
            ("cat extra/tool.ps1 | patch -p1", "run sh|-c|patch -p1 < extra/tool.ps1"),
            ("P='a b'; cat $P | patch -p1", "scripts/build-windows-binary:2 ~ `patch`"),
            ("sed s/a/b/ extra/tool.ps1 | patch -p1", "scripts/build-windows-binary:2 ~ `patch`"),
            ("windres -DV=$V a.rc", "scripts/build-windows-binary:2 ~ `windres`"),
            ("go generate > made.go", "scripts/build-windows-binary:2 ~ changes made.go"),
            ("go generate; [ -f made ] && OUT=a", "scripts/build-windows-binary:2 ~ what `go` makes"),
            ("go() { command go \"$@\"; git apply late; }", ""),
        ],
    ));
    check([
        (vec![(VERSION, "git apply a"), (BUNDLE, ". scripts/version.sh")], "run git|apply|a"),
        (vec![(BUNDLE, "git apply a")], "scripts/package-windows-bundle:2 ~ `git apply`"),
    ]);
}

#[test]
fn the_overlays_commands_keep_their_order_among_the_scripts() {
    let overlay = r#"format = 1
        prepare = [["first"], ["make", "gen"], ["git", "apply", "p"], ["last"]]"#;
    check([(
        vec![(BUILD, "make gen; go generate; git apply p"), (OVERLAY, overlay)],
        "run first; run make|gen; run go|generate; run git|apply|p; run last",
    )]);
}

#[test]
fn a_date_is_the_commits_time() {
    check(changing(
        BUILD,
        &[
            ("OUT=$(date -u +%Y-%m-%dT%H:%M:%SZ)", "m.Out={date}"),
            ("D=`date '+%Y%m%d'`; OUT=build$D-$V", "m.Out=build{date:%Y%m%d}-{version}"),
            ("OUT=$(date)", "m.Out={date:%a %b %e %H:%M:%S UTC %Y}"),
            ("OUT=$(date --utc -Iseconds)", "m.Out={date:%Y-%m-%dT%H:%M:%S%:z}"),
            ("OUT=$(git show -s --format=%ct HEAD)", "m.Out={date:%s}"),
            ("OUT=$(date -ud @$(git log -1 --pretty=%ct) +%F)", "m.Out={date:%F}"),
            ("OUT=$(date -d @86400 +%F)", "m.Out=1970-01-02"),
            ("OUT=$(date -d yesterday)", "scripts/build-windows-binary:2 ~ this use of `date`"),
            ("OUT=$(date +%F | tr -d -)", "scripts/build-windows-binary:2 ~ only go unchanged"),
            ("OUT=$(basename a-$(date +%F))", "scripts/build-windows-binary:2 ~ only go unchanged"),
        ],
    ));
}

#[test]
fn set_takes_its_options_in_any_spelling() {
    let on = ["set -ea", "set -e -a", "set -euo allexport", "set -o pipefail -a", "set -ao pipefail"];
    let off = ["set -eu", "set -a; set +ea", "set -a; set +o allexport", "set -- -a", "set -eo pipefail"];
    for (spellings, expected) in [(on, "cgo"), (off, "")] {
        let scripts = spellings.map(|set| format!("{set}; CGO_ENABLED=1"));
        check(scripts.iter().map(|script| (vec![(BUILD, script.as_str())], expected)));
    }
}

#[test]
fn headers_are_kept_and_a_login_is_left_to_netrc() {
    let logins = [
        "curl -H \"Authorization: Bearer $(cat /run/secrets/token)\" -o",
        "curl --header 'PRIVATE-TOKEN: secret' -o",
        "curl -n -o",
        "curl --netrc-file /run/secrets/netrc -u me:secret -o",
        "wget --header='X-JFrog-Art-Api: secret' -O",
    ];
    let steps = logins.map(|start| format!("RUN mkdir out; {start} out/a.exe http://h/a"));
    check(steps.iter().map(|step| (vec![(WINDOWS, step.as_str())], "bin/a.exe < http://h/a")));
    let step = "RUN mkdir out; curl -H 'Accept: a/b' -H 'Authorization: secret' -o out/a.exe http://h/a";
    check(changing(WINDOWS, &[(step, "bin/a.exe < http://h/a (Accept: a/b)")]));
}

#[test]
fn a_go_builder_may_have_another_name() {
    let pinned = "go1.31.2 from Dockerfile:1; -go1.30.4 from Dockerfile:1";
    let images = ["acme/go-builder:1.31.2", "ubi9/go-toolset:1.31.2-17", "acme/toolchain:v1.31.2b4"];
    let files = images.map(|image| format!("FROM {image}"));
    check(files.iter().map(|file| (vec![("Dockerfile", file.as_str())], pinned)));
    check(changing("Dockerfile", &[("FROM acme/go-lint:1.2.3", "Dockerfile:1 ~ would pin Go")]));
}

#[test]
fn the_lines_that_an_error_offers_end_the_error() {
    let stage = "# whole\nFROM golang AS tool\nCOPY felix /src\nWORKDIR /src\nRUN go mod download\nARG V\n\
                 RUN GOOS=windows go build -tags fv -ldflags '-X main.A=b -w' -o /out/felix.exe ./cmd\n\
                 FROM scratch\nADD http://h/first.exe /bin/\nCOPY --from=tool /out/*.exe /bin/";
    let made =
        "# whole\nFROM a AS tool\nRUN make\nFROM scratch\nADD http://h/first.exe /bin/\nCOPY --from=tool /b.exe /bin/";
    let below = "COPY . /src\nRUN cd /src/extra && GOOS=windows go build -o /out/ ./deep";
    let label = "# whole\nFROM scratch\nARG H\nLABEL host=$H\nADD http://h/first.exe /bin/";
    let cases = [
        (vec![(BUILD, "python3 gen.py 'a b'")], "run python3|gen.py|a b"),
        (vec![(BUILD, "make gen; . scripts/version.sh")], "run make|gen"),
        (vec![(BUILD, "sed -i s/a/b/ extra/tool.ps1")], "run sed|-i|s/a/b/|extra/tool.ps1"),
        (vec![(BUILD, "set -a; W=$V GOOS=linux; go generate")], "run env|GOOS=linux|go|generate"),
        (vec![(BUILD, "STAMPS=\"-X m.Out=$(hostname)\"")], "m.Out=VALUE"),
        (vec![(BUILD, "OUT=${V#v}")], "m.Out=VALUE"),
        (vec![("Dockerfile", "FROM acme/tools:1.31.2")], "go1.31.2 from rke2-xtask.toml; -go1.30.4 from Dockerfile:1"),
        (vec![(WINDOWS, stage), ("felix/go.mod", "")], "bin/felix.exe < go ./cmd in felix fv main.A=b"),
        (vec![(WINDOWS, below), ("go.mod", "")], "bin/deep.exe < go ./extra/deep in ."),
        (vec![(WINDOWS, made)], "bin/b.exe < FILE-IN-THE-CHECKOUT"),
        (
            vec![(WINDOWS, label), (IMAGE, "docker build --build-arg H=$(hostname) -f Dockerfile.windows .")],
            "label host=VALUE",
        ),
    ];
    for (changes, expected) in cases {
        let overlay = offered(&changes);
        check([([changes, vec![(OVERLAY, &overlay)]].concat(), expected)]);
    }
    let second = offered(&[(BUILD, "make a; make b"), (OVERLAY, "format = 1\nprepare = [['make', 'a']]")]);
    assert_eq!(second, r#"prepare = [["make", "a"], ["make", "b"]]"#);
}
