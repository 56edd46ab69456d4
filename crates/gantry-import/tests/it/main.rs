//! Jenkinsfiles go in, and the tests look at the Rust and the report that come out.
//!
//! The end-to-end tests compile such Rust and run it.

mod builds;
mod fuzz;
mod structure;
mod syntax;
mod workspaces;

use gantry_import::Import;

/// What came of a Jenkinsfile.
struct Imported {
    /// `main.rs`, with no line ends or indentation in it.
    rust: String,
    site: String,
    report: serde_json::Value,
}

fn import(jenkinsfile: &str) -> Imported {
    let import = Import::read(jenkinsfile, "Jenkinsfile", "project").unwrap();
    let mut files = import.files(&|option| option.to_owned(), &[], false);
    Imported {
        rust: files["xtask/src/main.rs"].lines().map(str::trim).collect(),
        site: files.remove("gantry.toml").unwrap_or_default(),
        report: serde_json::to_value(import.report()).unwrap(),
    }
}

fn stages(stages: &str) -> Imported {
    import(&format!("pipeline {{ agent any; stages {{\n{stages}\n}} }}"))
}

/// A pipeline of one stage, whose steps start on line 2.
fn steps(steps: &str) -> Imported {
    stages(&format!("stage('Only') {{ steps {{ {steps}\n}} }}"))
}

fn script(script: &str) -> Imported {
    steps(&format!("sh '''{}'''", script.replace('\\', "\\\\").replace('\'', "\\'")))
}

impl Imported {
    #[track_caller]
    fn has(&self, code: &str) -> &Self {
        assert!(self.rust.contains(code), "no {code} in\n{}\n{:#}", self.rust, self.report);
        self
    }

    #[track_caller]
    fn lacks(&self, code: &str) -> &Self {
        assert!(!self.rust.contains(code), "{code} in\n{}", self.rust);
        self
    }

    /// Checks each stage's name and status.
    #[track_caller]
    fn is(&self, expected: &[&str]) -> &Self {
        let rows = self.report["stages"].as_array().unwrap().iter();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let rows: Vec<_> = rows.map(|it| text(&it["name"]) + ": " + &text(&it["status"])).collect();
        assert_eq!(rows, expected, "{}\n{:#}", self.rust, self.report);
        self
    }

    #[track_caller]
    fn notes(&self, words: &str) -> &Self {
        assert!(self.report["notes"].to_string().contains(words), "{:#}", self.report);
        self
    }
}
