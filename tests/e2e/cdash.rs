//! `--cdash`, against a server on loopback that holds each file against CDash's own schemas.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use gantry_ci::pipeline::record::{Run, Verdict};
use xshell::{Shell, cmd};

use crate::sandbox::{Sandbox, repository};

const TOKEN: &str = "t0ken-of-the-test";

/// A file that was accepted.
#[derive(Clone)]
struct Upload {
    query: BTreeMap<String, String>,
    /// Such as `Test`.
    kind: String,
    body: String,
}

#[derive(Default)]
struct State {
    uploads: Vec<Upload>,
    /// A status and a body to give in place of the true ones, to the files whose kind has this start.
    wrong_reply: Option<(&'static str, u16, &'static str)>,
}

struct Cdash(Arc<Mutex<State>>);

impl Cdash {
    /// Starts a server, and gives the sandbox its address and its token.
    fn of(sandbox: &mut Sandbox) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/submit.php", listener.local_addr().unwrap());
        sandbox.append("gantry.toml", &format!("[cdash]\nurl = '{url}'\nproject = 'Heat & Mass'"));
        sandbox.set("CDASH_TOKEN", TOKEN);
        let state = Arc::new(Mutex::new(State::default()));
        let served = Arc::clone(&state);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (status, body) = answer(&mut stream, &mut served.lock().unwrap());
                let length = body.len();
                write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n\r\n{body}")
                    .unwrap();
            }
        });
        Self(state)
    }

    fn take(&self) -> Vec<Upload> {
        std::mem::take(&mut self.0.lock().unwrap().uploads)
    }
}

fn answer(stream: &mut TcpStream, state: &mut State) -> (u16, String) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("Content-Length: ").unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    let query = header("PUT /submit.php?").unwrap().trim_end_matches(" HTTP/1.1").split('&');
    let pairs = query.map(|pair| pair.split_once('=').unwrap());
    let query = BTreeMap::from_iter(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let kind = query["FileName"].rsplit("___").next().unwrap().trim_end_matches(".xml").to_owned();

    let refuse =
        |status, why: &str| (status, serde_json::json!({ "description": why }).to_string());
    if let Some((start, status, reply)) = state.wrong_reply
        && kind.starts_with(start)
    {
        return (status, reply.to_owned());
    }
    if header("Authorization: Bearer ") != Some(TOKEN) {
        return refuse(403, "Invalid Token");
    }
    let sh = Shell::new().unwrap();
    if !cmd!(sh, "md5sum").stdin(&body).read().unwrap().starts_with(&query["MD5"]) {
        return refuse(400, "md5 mismatch");
    }
    let schema =
        repository().join(format!("../shared/cdash/xsd/{}.xsd", kind.split('-').next().unwrap()));
    let check = cmd!(sh, "xmllint --noout --schema {schema} -")
        .stdin(&body)
        .ignore_status()
        .output()
        .unwrap();
    if !check.status.success() {
        return refuse(400, &String::from_utf8_lossy(&check.stderr));
    }
    state.uploads.push(Upload { query, kind, body: String::from_utf8(body).unwrap() });
    (200, "<cdash><message></message><status>OK</status><buildId>42</buildId></cdash>".to_owned())
}

fn kinds(uploads: &[Upload]) -> String {
    Vec::from_iter(uploads.iter().map(|upload| upload.kind.as_str())).join(" ")
}

#[track_caller]
fn holds(uploads: &[Upload], kind: &str, text: &str) {
    let body = &uploads.iter().find(|upload| upload.kind == kind).expect(kind).body;
    assert!(body.contains(text), "no {text:?} in:\n{body}");
}

mod needs_shared_needs_xmllint_needs_curl {
    use super::*;

    #[test]
    #[ignore = "needs the reference material, xmllint, curl and gcovr"]
    fn a_red_stage_arrives_with_its_warnings_tests_coverage_and_findings_needs_gcovr() {
        let mut sandbox = crate::warnings::project();
        sandbox.append("src/CMakeLists.txt", "\nadd_test(NAME freed COMMAND t x)");
        sandbox
            .append("CMakeLists.txt", r#"add_test(NAME "<odd>" COMMAND printf "a\\001]]>\\377")"#);
        let main = "int main(int n, char **) {\nint *volatile p = new int(0); delete p;\nreturn n > 1 ? *p : 0; }";
        sandbox.edit("src/a.cpp", "int main() {}", main);
        let cdash = Cdash::of(&mut sandbox);
        sandbox.commit();
        let outcome = sandbox.xtask("ci serial --cdash --coverage --sanitize address");
        outcome.exits(1).never_says("not on CDash").last_screen().says("/builds/42");

        let uploads = cdash.take();
        assert_eq!(
            kinds(&uploads),
            "Update Configure Build Test Coverage CoverageLog-0 DynamicAnalysis Done"
        );
        assert!(uploads.iter().all(|upload| upload.query["stamp"] == uploads[0].query["stamp"]));
        assert_eq!(uploads[0].query["project"], "Heat%20%26%20Mass");
        assert_eq!(uploads[0].query["build"], "sample-serial-main");
        holds(&uploads, "Configure", "-- Configuring done");
        holds(
            &uploads,
            "Build",
            "<SourceFile>src/own &amp; odd.h</SourceFile>\n<SourceLineNumber>2<",
        );
        holds(&uploads, "Test", "<Test Status=\"failed\">\n<Name>freed</Name>");
        holds(&uploads, "Test", "]]&gt;");
        holds(&uploads, "CoverageLog-0", "<Line Number=\"4\" Count=\"1\">int *volatile p");
        holds(&uploads, "DynamicAnalysis", "heap-use-after-free");
        holds(&uploads, "Done", "<buildId>42</buildId>");
    }

    #[test]
    #[ignore = "needs the reference material, xmllint and curl"]
    fn every_way_to_be_red_is_red_there() {
        let mut sandbox = Sandbox::scripted("");
        let cdash = Cdash::of(&mut sandbox);
        sandbox.xtask("ci serial --cdash").exits(1).says("/builds/42");
        holds(
            &cdash.take(),
            "Build",
            "<Error>\n<BuildLogLine>1</BuildLogLine>\n<Text>test main: no tests",
        );

        sandbox.append("CMakeLists.txt", "enable_language(C)\nadd_executable(t t.c)");
        sandbox.write("t.c", "\nnot C\n");
        sandbox.xtask("ci serial --cdash").exits(1);
        holds(&cdash.take(), "Build", "<SourceFile>t.c</SourceFile>\n<SourceLineNumber>2<");

        sandbox.append("CMakeLists.txt", "message(FATAL_ERROR \"no way\")");
        sandbox.xtask("ci serial --cdash").exits(1);
        holds(&cdash.take(), "Configure", "<ConfigureStatus>1<");
    }

    #[test]
    #[ignore = "needs the reference material, xmllint and curl"]
    fn what_is_not_accepted_exits_3_hides_no_failure_and_can_be_sent_again() {
        let mut sandbox = Sandbox::scripted("add_test(NAME t COMMAND true)");
        let cdash = Cdash::of(&mut sandbox);
        let unavailable =
            "<cdash><status>OK</status><message>Database is unavailable.</message></cdash>";
        for (reply, words) in [
            (("", 200, "<html>Please log in</html>"), "may be a login page"),
            (("", 302, ""), "redirected"),
            (("Test", 200, "<cdash><status>ERROR</status><message>full</message></cdash>"), "full"),
            (("", 200, unavailable), "Database is unavailable"),
            (("Done", 500, "{\"description\":\"t0ken-of-the-test broke\"}"), "*** broke"),
        ] {
            cdash.0.lock().unwrap().wrong_reply = Some(reply);
            sandbox
                .xtask("ci serial --cdash --out ../out")
                .exits(3)
                .says(words)
                .says("out --cdash");
            assert_eq!(Run::read(&sandbox.path("../out")).unwrap().verdict, Verdict::Failed);
        }
        sandbox.edit("CMakeLists.txt", "true", "false");
        sandbox.xtask("ci serial --cdash").exits(1).says("not on CDash");

        cdash.0.lock().unwrap().wrong_reply = None;
        cdash.take();
        sandbox.xtask("report ../out --cdash").exits(0).says("/builds/42");
        assert_eq!(Run::read(&sandbox.path("../out")).unwrap().verdict, Verdict::Passed);
        assert_eq!(kinds(&cdash.take()), "Configure Build Test Done");
        sandbox.xtask("report ../out --cdash").exits(0);
        assert_eq!(kinds(&cdash.take()), "");
    }

    #[test]
    #[ignore = "needs the reference material, xmllint and curl"]
    fn a_nightly_build_that_is_sent_again_is_the_same_and_a_partial_one_says_so() {
        let mut sandbox = Sandbox::scripted("add_test(NAME t COMMAND true)");
        let cdash = Cdash::of(&mut sandbox);
        cdash.0.lock().unwrap().wrong_reply = Some(("Test", 500, ""));
        sandbox.xtask("ci serial --cdash --scheduled --incremental --out ../out").exits(3);
        cdash.0.lock().unwrap().wrong_reply = None;
        sandbox.xtask("report ../out --cdash").exits(0);
        let uploads = cdash.take();
        assert!(uploads.iter().all(|upload| upload.query["stamp"].ends_with("-Nightly")));
        holds(&uploads, "Build", "the stage is partial: its trees are kept");
    }

    #[test]
    #[ignore = "needs the reference material, xmllint and curl"]
    fn a_split_and_sharded_stage_is_one_build() {
        let mut sandbox = Sandbox::scripted(crate::shards::SIX_TESTS);
        let cdash = Cdash::of(&mut sandbox);
        sandbox.xtask("ci serial --build-to ../bundle --cdash --out ../0").exits(0);
        for shard in [1, 2] {
            let args = format!(
                "ci serial --test-from ../bundle --shard {shard}/2 --cdash --out ../{shard}"
            );
            sandbox.xtask(&args).exits(0).says("when `report --cdash` joins its parts");
        }
        assert_eq!(kinds(&cdash.take()), "");
        sandbox.xtask("report ../0 ../1 ../2 --cdash").exits(0);
        let uploads = cdash.take();
        assert_eq!(kinds(&uploads), "Configure Build Test Done");
        assert_eq!(uploads[2].body.matches("Status=\"passed\"").count(), 6);
        holds(&uploads, "Configure", "-- Configuring done");
    }

    #[test]
    #[ignore = "needs the reference material, xmllint and curl"]
    fn a_fork_and_a_dry_run_send_nothing_and_the_token_is_in_no_file_or_command_line() {
        let mut sandbox = Sandbox::scripted("add_test(NAME t COMMAND env)");
        let cdash = Cdash::of(&mut sandbox);
        sandbox.xtask("ci serial --cdash --untrusted").exits(0).says("nothing is sent to CDash");
        sandbox.xtask("ci serial --cdash --dry-run").exits(0);
        assert_eq!(kinds(&cdash.take()), "");

        sandbox.stand_in("curl", "echo \"$@\" >>../arguments; PATH=${PATH#*:} exec curl \"$@\"");
        sandbox.xtask("ci serial --cdash --out ../out").exits(0).never_says(TOKEN);
        assert!(cdash.take().iter().all(|upload| !upload.body.contains(TOKEN)));
        assert!(sandbox.read("../arguments").contains("--upload-file"));
        sandbox.sh(&format!("grep -r {TOKEN} ../out ../arguments")).exits(1);

        sandbox.set("CDASH_TOKEN", "another");
        sandbox.xtask("ci serial --cdash").exits(3).says("check CDASH_TOKEN");
    }
}

#[test]
fn a_site_file_that_names_no_dashboard_is_refused_before_anything_runs() {
    let sandbox = Sandbox::scripted("add_test(NAME t COMMAND true)");
    sandbox.xtask("ci serial --cdash").exits(2).says("needs a table [cdash]");
    sandbox.append(
        "gantry.toml",
        "[cdash]\nproject = 'P'\nurl = 'https://example.org/submit.php?project=P'",
    );
    sandbox
        .xtask("ci serial --cdash")
        .exits(2)
        .says("the project is `project`")
        .never_says("cmake");
}
