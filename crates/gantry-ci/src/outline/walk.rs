//! Follows the control flow of a project's scripts: blocks, calls, includes and subfolders.
//!
//! What a plain command does to the variables and the findings is left to `effects`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::condition::{Facts, Word};
use super::syntax::{Command, read_commands};
use super::variables::{Value, Variables};
use super::{Outline, Reach};

/// These bound the work on a project with endless recursion or huge loops.
const MOST_COMMANDS: usize = 20_000;
const DEEPEST: usize = 64;

/// How the names of CMake's own modules start that set no option and provide no package.
const PLAIN_MODULES: [&str; 9] = [
    "Check",
    "CMake",
    "CPack",
    "ExternalProject",
    "FeatureSummary",
    "FetchContent",
    "GenerateExportHeader",
    "GNUInstallDirs",
    "GoogleTest",
];

/// A function or a macro of the project's.
struct Routine {
    has_scope: bool,
    parameters: Vec<String>,
    body: Vec<Command>,
}

pub(super) struct Walk<'a> {
    pub(super) source: &'a Path,
    pub(super) variables: Variables,
    pub(super) outline: Outline,
    /// The variables that the project may have set, in capitals. Some of them guide a search.
    pub(super) hints: BTreeSet<String>,
    /// Whether code that was not followed may have added anything: a package, a test or a file.
    pub(super) has_gaps: bool,
    /// Whether a command may have fetched files into the checkout.
    pub(super) may_have_fetched: bool,
    routines: HashMap<String, Rc<Routine>>,
    /// Whether the caller has no use for more findings than these.
    is_enough: fn(&Outline) -> bool,
    commands_left: usize,
    depth: usize,
}

pub(super) fn walk(
    source: &Path,
    given: &BTreeMap<String, String>,
    is_enough: fn(&Outline) -> bool,
) -> Outline {
    let mut walk = Walk {
        source,
        variables: Variables::default(),
        outline: Outline::default(),
        hints: BTreeSet::new(),
        has_gaps: false,
        may_have_fetched: false,
        routines: HashMap::new(),
        is_enough,
        commands_left: MOST_COMMANDS,
        depth: 0,
    };
    for (name, value) in given {
        walk.variables.set_cached(name, Value::Text(value.clone()), true, Reach::Surely);
        if name == "CMAKE_TOOLCHAIN_FILE" || name.starts_with("CMAKE_PROJECT_") {
            walk.note_gap();
        }
    }
    walk.variables.set_cached("CMAKE_SOURCE_DIR", text_of(source), true, Reach::Surely);
    walk.folder(source, Reach::Surely);
    walk.outline
}

fn text_of(path: &Path) -> Value {
    Value::Text(path.display().to_string())
}

impl Walk<'_> {
    pub(super) fn note_gap(&mut self) {
        self.has_gaps = true;
        self.outline.may_have_tests = true;
        self.variables.has_strangers = true;
    }

    fn folder(&mut self, dir: &Path, reach: Reach) {
        self.variables.open_scope();
        self.variables.set("CMAKE_CURRENT_SOURCE_DIR", text_of(dir), false, Reach::Surely);
        self.script(&dir.join("CMakeLists.txt"), reach);
        self.variables.close_scope();
    }

    fn script(&mut self, file: &Path, reach: Reach) {
        let commands = if file.is_file() { read_commands(file) } else { None };
        let Some(commands) = commands else {
            if reach == Reach::Surely && !self.may_have_fetched {
                self.outline.missing_scripts.push(file.to_owned());
            }
            return self.note_gap();
        };
        let outer = self.variables.get("CMAKE_CURRENT_LIST_DIR");
        let dir = text_of(file.parent().unwrap_or(file));
        self.variables.set("CMAKE_CURRENT_LIST_DIR", dir, false, Reach::Surely);
        self.block(&commands, reach);
        self.variables.set("CMAKE_CURRENT_LIST_DIR", outer, false, Reach::Surely);
    }

    /// Follows `commands`, and says whether they are left early, as by `return()`.
    fn block(&mut self, commands: &[Command], mut reach: Reach) -> Reach {
        self.depth += 1;
        let mut leaves = Reach::Never;
        let mut rest = commands;
        while let Some((command, after)) = rest.split_first()
            && leaves != Reach::Surely
        {
            if self.commands_left == 0 || self.depth > DEEPEST || (self.is_enough)(&self.outline) {
                self.note_gap();
                break;
            }
            self.commands_left -= 1;
            let body;
            (body, rest) = split_body(&command.name, after);
            leaves = leaves.max(self.command(command, body, reach));
            if leaves == Reach::Maybe {
                reach = Reach::Maybe;
            }
        }
        self.depth -= 1;
        leaves
    }

    /// Follows one command, with its `body` if it opens a block.
    fn command(&mut self, command: &Command, body: &[Command], reach: Reach) -> Reach {
        let words = self.words(command);
        let first = words.first().cloned().flatten();
        match command.name.as_str() {
            "return" | "break" | "continue" => return Reach::Surely,
            "if" => return self.branches(command, body, reach),
            "foreach" => return self.each(&words, body, reach),
            "while" => return self.block(body, Reach::Maybe).min(Reach::Maybe),
            "function" | "macro" => {
                let routine = Routine {
                    has_scope: command.name == "function",
                    parameters: words.into_iter().skip(1).flatten().collect(),
                    body: body.to_vec(),
                };
                self.routines.insert(first.unwrap_or_default().to_lowercase(), Rc::new(routine));
            }
            "add_subdirectory" => match first.and_then(|dir| self.in_current_folder(&dir)) {
                Some(dir) => self.folder(&dir, reach),
                None => self.note_gap(),
            },
            "include" => {
                let is_optional = words.contains(&Some("OPTIONAL".to_owned()));
                self.include(first, if is_optional { Reach::Maybe } else { reach });
            }
            name => match self.routines.get(name).cloned() {
                Some(routine) => return self.call(&routine, &words, reach),
                None => self.apply(name, &words, reach),
            },
        }
        Reach::Never
    }

    /// The command's arguments, expanded, with each list that is not in quotes split up.
    fn words(&self, command: &Command) -> Vec<Word> {
        let mut words = Vec::new();
        for (argument, &is_quoted) in command.arguments.iter().zip(&command.quoted) {
            match self.variables.expand(argument) {
                Some(list) if !is_quoted => {
                    let items = list.split(';').filter(|item| !item.is_empty());
                    words.extend(items.map(|item| Some(item.to_owned())));
                }
                word => words.push(word),
            }
        }
        words
    }

    pub(super) fn holds(&self, condition: &[Word]) -> Option<bool> {
        let unchanged = if self.may_have_fetched { None } else { Some(self.source) };
        Facts { variables: &self.variables, unchanged }.holds(condition)
    }

    fn branches<'c>(
        &mut self,
        mut head: &'c Command,
        mut rest: &'c [Command],
        reach: Reach,
    ) -> Reach {
        let mut leaves = Reach::Never;
        // It is sure that no earlier branch was taken, until one of them may have been.
        let mut gets_here = Reach::Surely;
        loop {
            let end = find_outside_blocks(rest, "if", &["elseif", "else"]);
            let holds =
                if head.name == "else" { Some(true) } else { self.holds(&self.words(head)) };
            if holds.is_none() {
                gets_here = Reach::Maybe;
            }
            if holds != Some(false) {
                leaves = leaves.max(self.block(&rest[..end], reach.min(gets_here)).min(gets_here));
            }
            if holds == Some(true) || end == rest.len() {
                return leaves;
            }
            head = &rest[end];
            rest = &rest[end + 1..];
        }
    }

    fn each(&mut self, words: &[Word], body: &[Command], reach: Reach) -> Reach {
        let [Some(name), items @ ..] = words else { return Reach::Never };
        let mut items = items.to_vec();
        match items.iter().map(Option::as_deref).collect::<Vec<_>>()[..] {
            [Some("IN"), Some("ITEMS"), ..] => items = items.split_off(2),
            [Some("IN"), Some("LISTS"), Some(list)] => {
                let reference = format!("${{{list}}}");
                let list = Command {
                    name: String::new(),
                    arguments: vec![reference],
                    quoted: vec![false],
                };
                items = self.words(&list);
            }
            [Some("IN" | "RANGE"), ..] => items = vec![None],
            _ => {}
        }
        let mut leaves = Reach::Never;
        for item in items {
            let is_sure = item.is_some() && leaves == Reach::Never;
            self.variables.set(name, item.into(), false, Reach::Surely);
            leaves = leaves.max(self.block(body, if is_sure { reach } else { Reach::Maybe }));
        }
        if body.iter().any(|it| it.name == "return") {
            leaves.min(Reach::Maybe)
        } else {
            Reach::Never
        }
    }

    fn call(&mut self, routine: &Routine, words: &[Word], reach: Reach) -> Reach {
        if routine.has_scope {
            self.variables.open_scope();
        }
        let others = words.get(routine.parameters.len()..).unwrap_or_default();
        let mut bound = vec![("ARGV", join(words)), ("ARGN", join(others)), ("ARGC", None)];
        let names = routine.parameters.iter().map(String::as_str);
        bound.extend(names.zip(words.iter().cloned()));
        bound.extend(["ARGV0", "ARGV1", "ARGV2", "ARGV3"].into_iter().zip(words.iter().cloned()));
        for (name, value) in bound {
            self.variables.set(name, value.into(), false, Reach::Surely);
        }
        let leaves = self.block(&routine.body, reach);
        if !routine.has_scope {
            return leaves;
        }
        self.variables.close_scope();
        Reach::Never
    }

    fn include(&mut self, name: Word, reach: Reach) {
        let Some(name) = name else { return self.note_gap() };
        let file = if name.contains(['/', '.']) {
            self.in_current_folder(&name)
        } else {
            self.own_module(&name)
        };
        if let Some(file) = file {
            self.script(&file, reach);
        } else if name == "CTest" {
            self.variables.set_cached("BUILD_TESTING", Value::Text("ON".to_owned()), false, reach);
        } else if !PLAIN_MODULES.iter().any(|start| name.starts_with(start)) {
            self.note_gap();
        }
    }

    /// The file of the module `name`, if it is known to be on the project's `CMAKE_MODULE_PATH`.
    pub(super) fn own_module(&self, name: &str) -> Option<PathBuf> {
        let folders = self.variables.expand("${CMAKE_MODULE_PATH}")?;
        let folders = folders.split(';').filter_map(|dir| self.in_current_folder(dir));
        folders.map(|dir| dir.join(format!("{name}.cmake"))).find(|file| file.is_file())
    }

    fn in_current_folder(&self, path: &str) -> Option<PathBuf> {
        Some(Path::new(&self.variables.expand("${CMAKE_CURRENT_SOURCE_DIR}")?).join(path))
    }
}

/// The words as one of CMake's lists.
pub(super) fn join(words: &[Word]) -> Word {
    Some(words.iter().cloned().collect::<Option<Vec<_>>>()?.join(";"))
}

/// Splits the commands `after` the command `name` into its body, if it has one, and what follows.
fn split_body<'c>(name: &str, after: &'c [Command]) -> (&'c [Command], &'c [Command]) {
    if !["if", "foreach", "while", "function", "macro"].contains(&name) {
        return (&[], after);
    }
    let end = find_outside_blocks(after, name, &[&format!("end{name}")]);
    (&after[..end], after.get(end + 1..).unwrap_or_default())
}

/// The position of the first of `names` that is in no inner block of this `kind`, or else the end.
fn find_outside_blocks(commands: &[Command], kind: &str, names: &[&str]) -> usize {
    let mut depth = 0;
    for (index, command) in commands.iter().enumerate() {
        if depth == 0 && names.contains(&command.name.as_str()) {
            return index;
        }
        if command.name == kind {
            depth += 1;
        } else if command.name.strip_prefix("end") == Some(kind) {
            depth -= 1;
        }
    }
    commands.len()
}
