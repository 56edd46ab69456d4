//! Damaged Jenkinsfiles, none of which may make the importer panic or lose a step.
//!
//! `GANTRY_FUZZ_ROUNDS` sets how many are tried, for a longer run by hand.

use gantry_import::Import;

const SAMPLE: &str = include_str!("every_directive.groovy");
const SPLINTERS: [&str; 36] = [
    "{", "}", "(", ")", "[", "]", "'", "\"", "'''", "$", "${", "$(", "$((", "`", "\\", "\\\\",
    "\n", ";", ",", ":", ".", "..", "/", "*", "=", "&&", "||", "|", ">", "<<", "#", " ", "é", "\0",
    "cd ", "-D",
];

fn damaged(random: &mut fastrand::Rng) -> String {
    let mut lines: Vec<String> = SAMPLE.lines().map(str::to_owned).collect();
    for _ in 0..random.usize(1..4) {
        let other = lines[random.usize(..lines.len())].clone();
        let line = random.usize(..lines.len());
        let text = &mut lines[line];
        let places: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        let at = places[random.usize(..places.len())];
        match random.u8(..5) {
            0 => text.truncate(at),
            1 => *text = other,
            2 if at < text.len() => _ = text.remove(at),
            _ => text.insert_str(at, SPLINTERS[random.usize(..SPLINTERS.len())]),
        }
    }
    lines.join("\n")
}

#[test]
fn a_damaged_file_is_imported_or_refused_with_a_line() {
    let rounds = std::env::var("GANTRY_FUZZ_ROUNDS").map_or(600, |it| it.parse().unwrap());
    let mut imported = 0;
    for seed in 0..rounds {
        let text = damaged(&mut fastrand::Rng::with_seed(seed));
        let outcome = std::panic::catch_unwind(|| {
            let import = Import::read(&text, "Jenkinsfile", "project")?;
            let files = import.files(&|option| option.to_owned(), &[], false);
            Ok::<_, gantry_import::Error>((import.report().to_string(), files))
        });
        match outcome.unwrap_or_else(|_| panic!("seed {seed}:\n{text}")) {
            Ok((report, files)) => {
                let has_gap = files["xtask/src/main.rs"].contains("to_do(");
                assert_eq!(report.contains("To do, each"), has_gap, "seed {seed}:\n{text}");
                imported += 1;
            }
            Err(error) => assert!(error.to_string().starts_with("line "), "seed {seed}: {error}"),
        }
    }
    assert!(imported > rounds / 5, "only {imported} got past the syntax");
}

#[test]
fn no_command_of_a_random_script_is_lost() {
    let commands = [
        "mkdir -p build",
        "cd build",
        "cd ..",
        "rm -rf build",
        "cmake ..",
        "cmake -B build",
        "make",
        "make install",
        "cmake --build build",
        "ctest",
        "export A=$PWD",
        "set +e",
        "echo a",
        ". /env.sh",
        "git clone https://example.org/build.git",
        "cp -r ../a .",
    ];
    let separators = [" && ", "\\n", "; ", "'\nsh '", "'\nsh '", " || ", " | "];
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words: Vec<_> = (0..6).map(|_| commands[random.usize(..commands.len())]).collect();
        words.insert(random.usize(..=words.len()), "./marker");
        let mut script = words[0].to_owned();
        for word in &words[1..] {
            script += separators[random.usize(..separators.len())];
            script += word;
        }
        let imported = crate::steps(&format!("sh '{script}'"));
        imported.has("marker");
        let tests =
            imported.rust.matches(".test()").count() + imported.rust.matches("ctest").count();
        assert!(tests > 0 || !words.contains(&"ctest"), "seed {seed}: {script}\n{}", imported.rust);
    }
}
