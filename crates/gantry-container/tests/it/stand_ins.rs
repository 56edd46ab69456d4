//! Faults and set-ups that a working engine cannot show, from a runner that plays the client.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gantry_container::{Engine, EngineKind, Error, Image, Spec};
use gantry_exec::{Cancel, Cmd, Event, Exec, Exit, Output, Place, Runner, Var, cmd};

type Answer = Option<(i32, &'static str)>;

/// Answers a command with a code and a text, or with `None` for a program that is not installed.
struct Client<F>(F);

impl<F: Fn(&Cmd) -> Answer + Send + Sync> Runner for Client<F> {
    fn run(&self, cmd: &Cmd, _: &Cancel, output: Output<'_>) -> Result<Exit, gantry_exec::Error> {
        let (code, text) = self.0(cmd).ok_or(gantry_exec::Error::not_found("client"))?;
        match output {
            Output::Split(_, stderr) if code != 0 => stderr(text.as_bytes()),
            Output::Split(out, _) | Output::Merged(out) => out(text.as_bytes()),
            _ => {}
        }
        Ok(Exit::Code(code))
    }

    fn place(&self) -> Place {
        Place::Host
    }
}

fn client(answer: impl Fn(&Cmd) -> Answer + Send + Sync + 'static) -> Exec {
    Exec::new(Arc::new(Client(answer)))
}

fn has(cmd: &Cmd, word: &str) -> bool {
    cmd.get_argv().iter().any(|it| it == word)
}

const DOCKER: &str = r#"{"ServerVersion": "27.1.0", "SecurityOptions": ["name=rootless"]}"#;
const PODMAN: &str = r#"{"version": {"Version": "5.2.0"},
    "host": {"buildahVersion": "1.37", "security": {"rootless": true}}}"#;

#[test]
fn detection_says_why_each_engine_does_not_work() {
    for (answer, cure) in [
        ((1, "Cannot connect to the Docker daemon"), "systemctl start docker"),
        (
            (0, r#"{"ServerErrors": ["Cannot connect to the Docker daemon"]}"#),
            "daemon is not running",
        ),
        ((1, "permission denied while trying to connect"), "join the `docker` group"),
        ((0, PODMAN), "choose the engine podman"),
    ] {
        let exec = client(move |cmd| has(cmd, "docker").then_some(answer));
        let error = Engine::detect(&exec, None).unwrap_err();
        let text = error.to_string();
        assert!(error.is_machine_fault() && text.contains(cure), "{text}");
        assert!(
            text.contains("podman is not installed") && text.contains("apptainer is not"),
            "{text}"
        );
    }
}

#[test]
fn the_first_engine_that_works_is_taken() {
    let exec = client(|cmd| Some(if has(cmd, "podman") { (0, PODMAN) } else { (1, "down") }));
    let engine = Engine::detect(&exec, None).unwrap();
    assert_eq!((engine.kind(), engine.version()), (EngineKind::Podman, "5.2.0"));
    assert!(Engine::detect(&exec, Some(EngineKind::Docker)).is_err());

    exec.cancel().cancel("enough");
    let error = Engine::detect(&exec, None).unwrap_err();
    assert!(matches!(error, Error::Exec(_)) && !error.is_machine_fault(), "{error}");
}

#[test]
fn rootless_engines_get_their_own_way_of_being_the_caller() {
    for (answer, kind, option) in [
        (DOCKER, EngineKind::Docker, "--user=0:0"),
        (PODMAN, EngineKind::Podman, "--group-add=keep-groups"),
    ] {
        let engine = Engine::detect(&client(move |_| Some((0, answer))), Some(kind)).unwrap();
        assert!(
            engine.is_rootless() && engine.run_args(&Spec::new("a", "b")).contains(&option.into())
        );
    }
}

/// Builds with a client whose cached and uncached builds end so. Also counts the failed steps.
fn build(cached: (i32, &'static str), uncached: (i32, &'static str)) -> (Result<(), Error>, usize) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("Dockerfile"), "").unwrap();
    let failures = Arc::new(Mutex::new(0));
    let counted = Arc::clone(&failures);
    let exec = client(move |cmd| match has(cmd, "build") {
        true => Some(if has(cmd, "--no-cache") { uncached } else { cached }),
        false => Some((0, DOCKER)),
    });
    let exec = exec.on_event(move |event| {
        *counted.lock().unwrap() +=
            usize::from(matches!(event, Event::Finished { failure: Some(_), .. }));
    });
    let image = Image::dockerfile(dir.path().join("Dockerfile"));
    let built = Engine::assumed(EngineKind::Docker).prepare(&exec, &image, true).map(drop);
    (built, *failures.lock().unwrap())
}

#[test]
fn a_build_that_only_the_cache_broke_is_no_failed_step() {
    assert!(matches!(build((100, "404 Not Found"), (0, "")), (Ok(()), 0)));
}

#[test]
fn a_full_disk_or_an_absent_base_is_not_the_dockerfiles_fault() {
    for said in [
        "write /usr/lib: no space left on device",
        "ERROR: failed to resolve source metadata for x",
    ] {
        assert!(build((1, said), (1, said)).0.unwrap_err().is_machine_fault(), "{said}");
    }
}

#[test]
fn a_client_that_exits_with_zero_without_the_commands_result_is_no_success() {
    let exec = client(|cmd| {
        if has(cmd, "run") {
            fs::write(cmd.get_argv().last().unwrap(), "").unwrap();
        }
        Some((0, ""))
    });
    let engine = Engine::assumed(EngineKind::Docker);
    let image = engine.prepare(&exec, &Image::named("any"), false).unwrap();
    let container = engine.start(&exec, &image, &Spec::new("run", "stage")).unwrap();
    let ended = exec.with_runner(Arc::new(container)).run(cmd!("ctest"));
    assert!(matches!(ended, Err(gantry_exec::Error::RunnerLost(_))), "{ended:?}");
}

/// Whether `change` to a context with this `.dockerignore` gives the image another tag.
fn changes_tag(ignored: &str, change: impl Fn(&Path)) -> bool {
    let dir = tempfile::tempdir().unwrap();
    let (real, link) = (dir.path().join("real"), dir.path().join("link"));
    for folder in ["out/deep", ".gantry"] {
        fs::create_dir_all(real.join(folder)).unwrap();
    }
    for (name, text) in [("Dockerfile", "FROM x"), (".dockerignore", ignored), ("run.sh", "1")] {
        fs::write(real.join(name), text).unwrap();
    }
    symlink(&real, &link).unwrap();
    let tag = |dir: &Path| {
        let image = Image::dockerfile(dir.join("Dockerfile"));
        Engine::assumed(EngineKind::Docker)
            .prepare(&client(|_| Some((0, ""))), &image, false)
            .unwrap()
            .name
    };
    let before = tag(&real);
    change(&real);
    tag(&link) != before
}

#[test]
fn an_ignore_rule_longer_than_any_path_makes_every_file_count() {
    let write = |dir: &Path| fs::write(dir.join("run.sh"), "2").unwrap();
    assert!(!changes_tag(&("**/".repeat(1000) + "run.sh"), write));
    assert!(changes_tag(&("**/".repeat(3000) + "run.sh"), write));
}

#[test]
fn the_tag_follows_exactly_the_files_that_the_engine_is_sent() {
    for (ignored, written, expected) in [
        ("", "run.sh", true),
        ("", "out/deep/new", true),
        ("", ".gantry/log", false),
        ("*", "Dockerfile", true),
        ("\u{feff}/out/\r\n", "out/deep/new", false),
        ("ou", "out/new", true),
        ("# out", "out/new", true),
        ("*.log", "a.log", false),
        ("*.log", "out/a.log", true),
        ("**/*.l[a-o]g", "out/deep/a.log", false),
        ("out\n!out/deep/kept", "out/deep/kept", true),
        ("out\n!out/deep/kept", "out/deep/other", false),
    ] {
        let write = |dir: &Path| fs::write(dir.join(written), "2").unwrap();
        assert_eq!(changes_tag(ignored, write), expected, "{written} under {ignored:?}");
    }
    assert!(!changes_tag("", |dir| fs::write(dir.join("run.sh"), "1").unwrap()));
    let executable = fs::Permissions::from_mode(0o755);
    assert!(
        changes_tag("", |dir| fs::set_permissions(dir.join("run.sh"), executable.clone()).unwrap())
    );
}

#[test]
fn apptainer_pulls_once_and_keeps_nothing_of_a_failed_pull() {
    let dir = tempfile::tempdir().unwrap();
    let pulling = |code| {
        let exec = client(move |cmd| {
            if has(cmd, "pull") {
                assert!(has(cmd, "docker://example.org/gcc:12"), "{cmd}");
                fs::write(&cmd.get_argv()[2], "half").unwrap();
                return Some((code, ""));
            }
            Some((0, "/"))
        });
        exec.with_env([("XDG_CACHE_HOME", dir.path())])
    };
    let (engine, image) =
        (Engine::assumed(EngineKind::Apptainer), Image::named("example.org/gcc:12"));
    assert!(matches!(engine.prepare(&pulling(1), &image, false), Err(Error::NotPulled { .. })));
    assert_eq!(engine.images(&pulling(1)).unwrap(), []);

    let pulled = engine.prepare(&pulling(0), &image, false).unwrap();
    assert_eq!(engine.prepare(&pulling(1), &image, false).unwrap(), pulled);
    engine.remove_image(&pulling(1), &pulled.name).unwrap();
    assert_eq!(engine.images(&pulling(1)).unwrap(), []);
}

/// A client that also keeps the commands that it was given.
fn watched(
    answer: impl Fn(&Cmd) -> Answer + Send + Sync + 'static,
) -> (Exec, Arc<Mutex<Vec<Cmd>>>) {
    let commands = Arc::<Mutex<Vec<Cmd>>>::default();
    let kept = Arc::clone(&commands);
    let exec = client(move |cmd| {
        kept.lock().unwrap().push(cmd.clone());
        answer(cmd)
    });
    (exec, commands)
}

/// The last word of each pull.
fn pulled(commands: &Mutex<Vec<Cmd>>) -> Vec<String> {
    let commands = commands.lock().unwrap();
    let pulls = commands.iter().filter(|cmd| has(cmd, "pull"));
    pulls.map(|cmd| cmd.get_argv().last().unwrap().display().to_string()).collect()
}

#[test]
fn apptainer_is_given_no_tag_beside_a_digest() {
    let dir = tempfile::tempdir().unwrap();
    for (name, source) in [
        ("jfxs/pre-commit:4.4@sha256:40", "docker://jfxs/pre-commit@sha256:40"),
        ("docker://example.org:5000/a:1@sha256:40", "docker://example.org:5000/a@sha256:40"),
        ("example.org:5000/a@sha256:40", "docker://example.org:5000/a@sha256:40"),
        ("debian:12", "docker://debian:12"),
        ("oras://example.org/a:1", "oras://example.org/a:1"),
        ("docker-archive:a@b.tar", "docker-archive:a@b.tar"),
    ] {
        let (exec, commands) = watched(|cmd| Some((i32::from(has(cmd, "pull")), "/")));
        let exec = exec.with_env([("XDG_CACHE_HOME", dir.path())]);
        let engine = Engine::assumed(EngineKind::Apptainer);
        engine.prepare(&exec, &Image::named(name), false).unwrap_err();
        assert_eq!(pulled(&commands), [source]);
    }
}

#[test]
fn podman_gets_a_full_name_only_when_it_cannot_resolve_the_short_one() {
    const NO_TERMINAL: &str =
        "Error: short-name resolution enforced but cannot prompt without a TTY";
    for (name, said, pulls) in [
        ("rocm/dev:6", NO_TERMINAL, &["rocm/dev:6", "docker.io/rocm/dev:6"][..]),
        ("gcc:10.5", NO_TERMINAL, &["gcc:10.5", "docker.io/library/gcc:10.5"]),
        ("rocm/dev:6", "Error: manifest unknown", &["rocm/dev:6"]),
        ("localhost/a", NO_TERMINAL, &["localhost/a"]),
        ("mirror:5000/a", NO_TERMINAL, &["mirror:5000/a"]),
    ] {
        let (exec, commands) =
            watched(move |cmd| Some(if has(cmd, "info") { (0, PODMAN) } else { (125, said) }));
        let error = Engine::assumed(EngineKind::Podman).prepare(&exec, &Image::named(name), false);
        assert!(matches!(error, Err(Error::NotPulled { .. })), "{error:?}");
        assert_eq!(pulled(&commands), pulls);
    }
}

#[test]
fn a_base_that_podman_never_resolves_is_fetched_only_once() {
    const SAID: &str = "[2/2] STEP 1/3: FROM --platform=linux/arm64 rocm/dev AS tests
Error: creating build container: short-name resolution enforced but cannot prompt without a TTY";
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("Dockerfile"), "").unwrap();
    let (exec, commands) =
        watched(|cmd| Some(if has(cmd, "build") { (125, SAID) } else { (0, PODMAN) }));
    let image = Image::dockerfile(dir.path().join("Dockerfile"));
    let error = Engine::assumed(EngineKind::Podman).prepare(&exec, &image, true).unwrap_err();
    assert!(error.is_machine_fault(), "{error}");
    assert_eq!(pulled(&commands), ["docker.io/rocm/dev"]);
}

#[test]
fn singularity_stands_in_for_apptainer_and_gets_secrets_by_its_own_prefix() {
    const SETTINGS: &str = "PACKAGE_VERSION=4.2.1\nSINGULARITY_SUID_INSTALL=1";
    let (exec, commands) = watched(|cmd| has(cmd, "singularity").then_some((0, SETTINGS)));
    let engine = Engine::detect(&exec, None).unwrap();
    assert_eq!((engine.kind(), engine.version()), (EngineKind::Apptainer, "4.2.1"));

    let sandbox = tempfile::tempdir().unwrap();
    let exec = exec.in_dir(sandbox.path());
    let image = Image::named(sandbox.path().to_str().unwrap());
    let image = engine.prepare(&exec, &image, false).unwrap();
    let container = engine.start(&exec, &image, &Spec::new("run", "stage")).unwrap();
    // Cargo sets this variable. The stand-in runs nothing, so the command has no result.
    let secret = cmd!("true").var("CARGO_PKG_NAME", Var::Secret);
    exec.with_runner(Arc::new(container)).run(secret).unwrap_err();
    let carries = |cmd: &Cmd| cmd.get_env().contains_key("SINGULARITYENV_CARGO_PKG_NAME");
    assert!(commands.lock().unwrap().iter().any(carries));
}

#[test]
fn a_singularity_that_is_too_old_is_named() {
    let exec = client(|cmd| has(cmd, "singularity").then_some((0, "PACKAGE_VERSION=3.9.5")));
    let error = Engine::detect(&exec, None).unwrap_err().to_string();
    assert!(error.contains("singularity 3.9.5 is too old"), "{error}");
}

#[test]
fn the_client_inherits_a_login_session_only_if_its_folder_is_here() {
    let dir = tempfile::tempdir().unwrap();
    for (folder, is_stale) in [(dir.path().to_owned(), false), (dir.path().join("absent"), true)] {
        let (exec, commands) = watched(|cmd| {
            if has(cmd, "run") {
                fs::write(cmd.get_argv().last().unwrap(), "").unwrap();
            }
            Some((0, PODMAN))
        });
        let session = [
            ("XDG_RUNTIME_DIR", folder.display().to_string()),
            ("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/bus", folder.display())),
        ];
        let exec = exec.with_env(session.clone());
        let engine = Engine::detect(&exec, Some(EngineKind::Podman)).unwrap();
        let image = engine.prepare(&exec, &Image::named("any"), false).unwrap();
        let container = engine.start(&exec, &image, &Spec::new("run", "stage")).unwrap();
        exec.with_runner(Arc::new(container)).run(cmd!("true")).unwrap_err();
        for cmd in commands.lock().unwrap().iter() {
            for (name, _) in &session {
                assert_eq!(cmd.get_env()[*name] == Var::Unset, is_stale, "{name} of {cmd}");
            }
        }
    }
}

#[test]
fn a_toolkit_that_does_not_suit_the_engine_gets_its_cure() {
    for (said, cure) in [
        ("unresolvable CDI devices nvidia.com/gpu=all", "no-additional-gids-for-device-nodes"),
        ("unknown or invalid runtime name: nvidia", "nvidia-ctk runtime configure"),
    ] {
        let exec = client(move |cmd| Some(if has(cmd, "run") { (125, said) } else { (0, PODMAN) }));
        let engine = Engine::assumed(EngineKind::Podman);
        let image = engine.prepare(&exec, &Image::named("any"), false).unwrap();
        let error = engine.start(&exec, &image, &Spec::new("run", "stage")).unwrap_err();
        assert!(error.to_string().contains(cure) && error.to_string().contains(said), "{error}");
    }
}

#[test]
fn an_image_that_podman_overlooks_once_is_not_pulled() {
    let has_failed = AtomicBool::new(false);
    let exec = client(move |cmd| {
        assert!(!has(cmd, "pull"), "{cmd}");
        if !has(cmd, "inspect") {
            return Some((0, PODMAN));
        }
        if has_failed.swap(true, Ordering::Relaxed) {
            return Some((0, "0a1b"));
        }
        Some((125, "Error: layer not known"))
    });
    let engine = Engine::detect(&exec, Some(EngineKind::Podman)).unwrap();
    let image = engine.prepare(&exec, &Image::named("solver"), false).unwrap();
    assert_eq!(image.id, "sha256:0a1b");
}
