//! The compile cache cannot change a verdict.

use std::path::Path;
use std::sync::{Arc, Mutex};

use gantry_cmake::{Ccache, CompileCache, Error, Workspace};
use gantry_exec::{Event, Exec, Var, cmd};

use crate::project::Project;

/// Builds a new checkout with the compiler `wrapper` and the cache in `shared`, and returns the notes.
fn build(
    shared: &Path,
    wrapper: &str,
    commands: &str,
    change: impl FnOnce(&mut Workspace),
) -> String {
    let project = Project::new(
        "CXX",
        &format!("add_library(a a.cpp)\ninclude_directories(include)\n{commands}"),
    );
    project.write("a.cpp", "#include <a.h>\nconst char *file = __FILE__;");
    project.write("include/a.h", "");
    // Each call makes the compiler afresh, so its date differs as it does between machines.
    let (compiler, script) = (shared.join("wrapper"), r#"cat > "$0" && chmod +x "$0""#);
    Exec::host()
        .run(
            cmd!("sh", "-c", script, &compiler)
                .stdin(format!("#!/bin/sh\n{wrapper}\nexec g++ \"$@\"")),
        )
        .unwrap();
    let mut workspace = project.workspace("source/.gantry");
    workspace.exec = workspace.exec.with_env([("CCACHE_DIR", shared.join("cache"))]);
    workspace.ccache_across_checkouts = true;
    change(&mut workspace);
    let tree = workspace.tree("main").cxx(compiler).cxx_flags(["-g"]).ccache(Ccache::Required);
    let built = tree.configure().unwrap().build().unwrap();
    let cache = std::fs::read_to_string(built.dir().join("CMakeCache.txt")).unwrap();
    let mut settings = cache.lines().filter(|line| line.starts_with("CMAKE_CXX_COMPILER"));
    assert!(settings.all(|line| line.contains("_LAUNCHER") == line.contains("ccache")), "{cache}");
    let library = std::fs::read(built.dir().join("liba.a")).unwrap();
    let (notes, names_checkout) =
        (project.notes(), String::from_utf8_lossy(&library).contains("/source/a.cpp"));
    assert!(!names_checkout || notes.contains("not cacheable"), "a cached object names a checkout");
    notes
}

#[test]
#[ignore = "needs ccache"]
fn a_site_can_let_another_checkout_hit_unless_the_real_compiler_or_the_gpu_differs_needs_ccache() {
    let shared = tempfile::tempdir().unwrap();
    let wrapper = r#"[ "$1" != --version ] || { echo "g++ (GCC) ${BEHIND:-12}.1.0"; exit; }"#;
    let check = |change: fn(&mut Workspace), expected: &str| {
        let notes = build(shared.path(), wrapper, "", change);
        assert!(notes.contains(expected), "{notes}");
    };
    check(|_| {}, "0 hits, 1 misses");
    check(|_| {}, "1 hits, 0 misses");
    check(|it| it.exec = it.exec.with_env([("BEHIND", "13")]), "0 hits, 1 misses");
    check(|it| it.gpu_arch = "gfx90a".parse().ok(), "0 hits, 1 misses");
    let notes = build(shared.path(), &format!("{wrapper}\nexport MORE=1"), "", |_| {});
    assert!(notes.contains("0 hits, 1 misses"), "{notes}");
}

#[test]
#[ignore = "needs ccache"]
fn calls_that_cannot_be_cached_are_reported_needs_ccache() {
    let shared = tempfile::tempdir().unwrap();
    let notes = build(shared.path(), "", "target_compile_options(a PRIVATE -save-temps)", |_| {});
    assert!(
        notes.contains("0 hits, 0 misses, 1 not cacheable (unsupported compiler option)"),
        "{notes}"
    );
}

/// A project with one program, which is also its test.
fn program(source: &str) -> Project {
    let project = Project::new("C", "add_executable(t t.c)\nadd_test(NAME t COMMAND t)");
    project.write("t.c", source);
    project
}

fn run(workspace: &Workspace) -> Result<(), Error> {
    workspace.tree("main").configure()?.build()?.test()
}

/// A workspace whose commands have this variable, and the project's `../bin` first on PATH.
fn workspace_with(project: &Project, cache: CompileCache, name: &str, value: &str) -> Workspace {
    let mut workspace = project.workspace("work");
    let path = format!("{}:{}", project.path("../bin").display(), std::env::var("PATH").unwrap());
    workspace.exec = workspace.exec.with_env([("PATH", path.as_str()), (name, value)]);
    workspace.compile_cache = cache;
    workspace
}

/// Makes two tests of each function, one with ccache and one with sccache.
macro_rules! with_each_cache {
    ($($check:ident,)*) => {$(
        mod $check {
            #[test]
            #[ignore = "needs ccache"]
            fn needs_ccache() {
                super::$check(super::CompileCache::Ccache);
            }

            #[test]
            #[ignore = "needs sccache"]
            fn needs_sccache() {
                super::$check(super::CompileCache::Sccache);
            }
        }
    )*};
}

with_each_cache! {
    each_checkout_gets_its_own_file_macro,
    a_warning_quotes_the_line_as_it_is_now,
    another_assembler_is_another_compiler,
    a_file_that_only_the_assembler_reads_is_never_cached,
    a_unit_that_is_only_checked_and_cannot_be_cached_still_fails,
    a_file_saved_while_it_compiles_leaves_nothing_wrong_in_the_cache,
    a_report_beside_the_object_is_written_by_every_build,
    a_flag_that_a_wrapper_adds_is_in_the_key,
    a_new_header_that_shadows_another_is_seen,
    the_programs_of_macos_are_enough_for_a_key,
    a_source_that_is_preprocessed_already_has_no_key_and_never_hits,
}

fn a_source_that_is_preprocessed_already_has_no_key_and_never_hits(cache: CompileCache) {
    let commands =
        "set(CMAKE_DEPFILE_FLAGS_C \"\")\nadd_executable(t t.i)\nadd_test(NAME t COMMAND t)
        set_source_files_properties(t.i PROPERTIES LANGUAGE C COMPILE_OPTIONS \"-x;cpp-output\")";
    let project = Project::new("C", commands);
    project.write("t.i", "int main() {}");
    let workspace = workspace_with(&project, cache, "UNUSED", "");
    for _ in 0..2 {
        run(&workspace).unwrap();
        let notes = project.notes();
        assert!(notes.contains("0 hits, 0 misses, 1 not cacheable"), "{notes}");
    }
}

/// There is no `sha1sum` and no `ldd`, and `otool` is a stand-in.
fn the_programs_of_macos_are_enough_for_a_key(cache: CompileCache) {
    let project = program("int main() {} // one");
    let otool = r#"printf '%s:\n\t%s (compatibility version 1.0.0)\n' "$2" "$LINKED""#;
    project.write_script("../bin/otool", otool);
    let bin = project.path("../bin");
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap()) {
        for program in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if program.file_name() != "sha1sum" && program.file_name() != "ldd" {
                // The first of a name stays.
                let _ = std::os::unix::fs::symlink(program.path(), bin.join(program.file_name()));
            }
        }
    }
    let check = |library: &str, expected: &str| {
        let mut workspace = workspace_with(&project, cache, "LINKED", library);
        workspace.exec = workspace.exec.with_env([("PATH", &bin)]);
        run(&workspace).unwrap();
        let notes = project.notes();
        assert!(notes.contains(expected), "{notes}");
    };
    check("/usr/lib/libSystem.B.dylib", "0 hits, 1 misses");
    check("/usr/lib/libSystem.B.dylib", "1 hits, 0 misses");
    check("@rpath/libLLVM.dylib", "0 hits, 0 misses, 1 not cacheable (unknown compiler libraries)");
    project.write("t.c", "int main() {} // two");
    check("/usr/lib/libSystem.B.dylib", "0 hits, 1 misses");
}

fn a_flag_that_a_wrapper_adds_is_in_the_key(cache: CompileCache) {
    let project = program("enum E { one }; int main() { return sizeof(enum E) != sizeof(int); }");
    project.write_script("../bin/site-cc", r#"exec gcc $SITE_FLAGS "$@""#);
    let mut workspace = workspace_with(&project, cache, "CC", "site-cc");
    run(&workspace).unwrap();
    assert_eq!(project.notes(), "ccache: 0 hits, 1 misses\n");
    workspace.exec = workspace.exec.with_env([("SITE_FLAGS", "-fshort-enums")]);
    assert!(matches!(run(&workspace), Err(Error::TestsFailed(_))));
}

fn a_new_header_that_shadows_another_is_seen(cache: CompileCache) {
    // The project names the cache itself, so sccache lacks Gantry's key and must not hit.
    let commands = format!(
        "set(CMAKE_C_COMPILER_LAUNCHER {cache})\ninclude_directories(first second)
        add_executable(t t.c)\nadd_test(NAME t COMMAND t)"
    );
    let project = Project::new("C", &commands);
    project.write("t.c", "#include <value.h>\nint main() { return VALUE; }");
    project.write("first/other.h", "");
    project.write("second/value.h", "#define VALUE 0");
    let mut workspace = workspace_with(&project, cache, "SCCACHE_DIRECT", "true");
    workspace.exec = workspace.exec.with_vars([("CARGO_INCREMENTAL", Var::Unset)]);
    run(&workspace).unwrap();
    run(&workspace).unwrap();
    let hits =
        if cache == CompileCache::Sccache { "0 hits, 1 misses\n" } else { "1 hits, 0 misses\n" };
    assert!(project.notes().ends_with(hits));
    project.write("first/value.h", "#define VALUE 1");
    assert!(matches!(run(&workspace), Err(Error::TestsFailed(_))));
}

#[test]
#[ignore = "needs ccache, and the right to mount"]
fn processors_share_objects_unless_the_compiler_may_look_at_them_needs_ccache_needs_mounts() {
    let hides_its_front_end =
        r#"case "$*" in *'###'*) echo ' cat' >&2 ;; *) exec gcc "$@" ;; esac"#;
    for (wrapper, expected) in [
        (r#"exec gcc "$@""#, "1 hits, 0 misses"),
        (r#"exec gcc -mtune=native "$@""#, "0 hits, 1 misses"),
        (hides_its_front_end, "0 hits, 1 misses"),
    ] {
        let project = program("int main() {}");
        project.write_script("../bin/site-cc", wrapper);
        let mut workspace = workspace_with(&project, CompileCache::Ccache, "CC", "site-cc");
        let cpuinfo = project.path("../cpuinfo").display().to_string();
        let mount = r#"mount --bind "$0" /proc/cpuinfo && exec "$@""#;
        let launcher = ["unshare", "--mount", "sh", "-c", mount, &cpuinfo];
        workspace.launchers.build = launcher.map(str::to_owned).to_vec();
        let build_on = |features: &str| {
            project.write("../cpuinfo", &format!("flags\t: {features}\n"));
            run(&workspace).unwrap();
            project.notes()
        };
        build_on("sse2 avx512f");
        assert_eq!(build_on("sse2"), format!("ccache: {expected}\n"), "{wrapper}");
        assert_eq!(build_on("sse2"), "ccache: 1 hits, 0 misses\n", "{wrapper}");
    }
}

fn each_checkout_gets_its_own_file_macro(cache: CompileCache) {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let project = program("#include <stdio.h>\nint main() { return !fopen(__FILE__, \"r\"); }");
        run(&workspace_with(&project, cache, "CCACHE_DIR", folder.path().to_str().unwrap()))
            .unwrap();
    }
}

fn a_warning_quotes_the_line_as_it_is_now(cache: CompileCache) {
    let project = program("");
    for comment in ["first", "second", "second"] {
        project.write("t.c", &format!("int main() {{ int unused; }} // {comment}\n"));
        let printed = Arc::new(Mutex::new(Vec::new()));
        let heard = Arc::clone(&printed);
        let mut workspace = workspace_with(&project, cache, "CFLAGS", "-Wall");
        workspace.exec = workspace.exec.witnessed_by(move |event| {
            if let Event::Output(bytes) = event {
                heard.lock().unwrap().extend_from_slice(bytes);
            }
        });
        run(&workspace).unwrap();
        assert!(String::from_utf8_lossy(&printed.lock().unwrap()).contains(comment));
    }
    assert!(project.notes().ends_with("1 hits, 0 misses\n"));
}

fn another_assembler_is_another_compiler(cache: CompileCache) {
    let project = program("int main() {}");
    let workspace = workspace_with(&project, cache, "UNUSED", "");
    run(&workspace).unwrap();
    let real = Exec::host().which("as").unwrap();
    project.write_script("../bin/as", &format!("exec {} \"$@\"", real.display()));
    run(&workspace).unwrap();
    assert!(project.notes().ends_with("1 not cacheable (compiler runs a script)\n"));

    // It is the same program with one more byte at its end.
    let copy = r#"rm "$1" && cp "$0" "$1" && echo >> "$1""#;
    workspace.exec.run(cmd!("sh", "-c", copy, real, project.path("../bin/as"))).unwrap();
    run(&workspace).unwrap();
    assert!(project.notes().ends_with("0 hits, 1 misses\n"));
}

fn a_file_that_only_the_assembler_reads_is_never_cached(cache: CompileCache) {
    let project = program("");
    let included = project.path("value.s").display().to_string();
    let source = r#"asm(".include \"FILE\""); extern int value; int main() { return value; }"#;
    project.write("t.c", &source.replace("FILE", &included));
    let workspace = workspace_with(&project, cache, "UNUSED", "");
    project.write("value.s", ".data\nvalue: .long 0\n.text\n");
    run(&workspace).unwrap();
    let notes = project.notes();
    assert!(notes.contains("assembler reads a file") && !notes.contains("no output"), "{notes}");
    project.write("value.s", ".data\nvalue: .long 1\n.text\n");
    assert!(matches!(run(&workspace), Err(Error::TestsFailed(_))));
}

fn a_unit_that_is_only_checked_and_cannot_be_cached_still_fails(cache: CompileCache) {
    let commands =
        "add_library(checked OBJECT t.c)\ntarget_compile_options(checked PRIVATE -fsyntax-only)";
    let project = Project::new("C", commands);
    project.write("t.c", "// .incbin \"table\"\nint f(void) { return undeclared; }");
    let workspace = workspace_with(&project, cache, "UNUSED", "");
    let configured = workspace.tree("main").ccache(Ccache::Required).configure().unwrap();
    assert!(configured.build().is_err());
}

fn a_file_saved_while_it_compiles_leaves_nothing_wrong_in_the_cache(cache: CompileCache) {
    let broken = "int main() { return 1; }";
    let project = program(broken);
    project.write("../saved.c", "int main() {}");
    let editor = r#"top=${0%/*}/..
        case "$*" in *-E*|*'###'*) ;; */t.c) mv "$top/saved.c" "$top/source/t.c" 2>/dev/null ;; esac
        exec gcc "$@""#;
    project.write_script("../bin/slow-cc", editor);
    let workspace = workspace_with(&project, cache, "CC", "slow-cc");
    run(&workspace).unwrap();
    project.write("t.c", broken);
    assert!(matches!(run(&workspace), Err(Error::TestsFailed(_))));
}

#[test]
#[ignore = "needs ccache"]
fn a_projects_own_ccache_is_made_safe_whatever_the_user_has_set_needs_ccache() {
    let commands = "set(CMAKE_C_COMPILER_LAUNCHER ccache)\ninclude_directories(first second)
        add_executable(t t.c)\nadd_test(NAME t COMMAND t)";
    let project = Project::new("C", commands);
    project.write("t.c", "#include <value.h>\nint main() { return VALUE; }");
    project.write("first/other.h", "");
    project.write("second/value.h", "#define VALUE 0");
    let mut workspace = workspace_with(&project, CompileCache::Ccache, "CCACHE_DIRECT", "true");
    let sloppy = [("CCACHE_SLOPPINESS", "include_file_mtime,include_file_ctime")];
    workspace.exec = workspace.exec.with_env(sloppy);
    let run = || workspace.tree("main").ccache(Ccache::Off).configure()?.build()?.test();
    run().unwrap();
    project.write("first/value.h", "#define VALUE 1");
    assert!(matches!(run(), Err(Error::TestsFailed(_))));
}

#[test]
#[ignore = "needs ccache"]
fn a_users_own_launcher_is_kept_needs_ccache() {
    let project = program("int main() {}");
    project.write_script("../bin/own-cache", r#"touch "$0.ran"; exec "$@""#);
    run(&workspace_with(&project, CompileCache::Ccache, "CMAKE_C_COMPILER_LAUNCHER", "own-cache"))
        .unwrap();
    assert!(project.path("../bin/own-cache.ran").exists());
    assert!(!project.notes().contains("ccache"));
}

fn a_report_beside_the_object_is_written_by_every_build(cache: CompileCache) {
    let project = program("int main() {}");
    let workspace = workspace_with(&project, cache, "CFLAGS", "-O2 -fopt-info-all=report.txt");
    for _ in 0..2 {
        run(&workspace).unwrap();
        assert!(workspace.build_dir("main").join("report.txt").exists());
    }
}

#[test]
fn a_dollar_in_the_build_folder_is_no_variable() {
    run(&program("int main() {}").workspace("a$b")).unwrap();
}

#[test]
fn a_ccache_without_namespaces_is_refused_where_one_is_required() {
    let project = Project::new("NONE", "");
    project.write_script("../bin/ccache", "echo ccache version 4.4.2");
    let mut workspace = project.workspace("work");
    let link = r#"for tool in cmake make env c++; do ln -s "$(command -v $tool)" "$0"; done"#;
    workspace.exec.run(cmd!("sh", "-c", link, project.path("../bin"))).unwrap();
    workspace.exec = workspace.exec.with_env([("PATH", project.path("../bin"))]);
    let refusal = workspace.tree("main").ccache(Ccache::Required).configure().unwrap_err();
    assert!(refusal.to_string().contains("ccache >=4.5"), "{refusal}");
}
