//! Recognises the commands that Gantry has a typed form for, or makes needless.
//!
//! Each function returns `Ok(None)` for a command that is not quite one of those.

use super::actions::{Action, Repository, Variables};
use super::body::{Mode, Translator};
use super::places::copy_of;
use super::script::Shell;
use super::{Obstacle, Outcome, arguments};
use crate::paths::{self, holds, last_name};
use crate::shell::Command;
use crate::value::Value;

type Known = Outcome<Option<Vec<Action>>>;

pub(super) const CCACHE_NOTE: &str = "ccache's chores are dropped: Gantry counts each build's hits";

impl Translator<'_> {
    pub(super) fn known_command(
        &mut self,
        words: &[String],
        env: Variables,
        shell: &Shell<'_>,
    ) -> Known {
        let line = shell.step.origin.line;
        if is_ccache_chore(words) {
            self.notes.add(line, CCACHE_NOTE);
            return Ok(Some(Vec::new()));
        }
        if self.tidy_folders(words, shell).is_some() {
            self.notes.add(line, "removing and making build folders is dropped: trees start empty");
            return Ok(Some(Vec::new()));
        }
        let Some(words) = shell.expand(words) else { return Ok(None) };
        let Some(program) = words.first().and_then(Value::text) else { return Ok(None) };
        let here = shell.dir.as_str();
        let name = if program.starts_with('/') { last_name(program) } else { program };
        let actions = match (name, words.get(1).and_then(Value::text)) {
            ("cmake" | "cmake3", Some("--build")) => {
                self.build_command(arguments::cmake_build(&words[2..]), None, here, &env)?
            }
            ("cmake" | "cmake3", Some("--install")) => {
                self.install_command(&words[2..], here, &env)?
            }
            ("cmake" | "cmake3", _) => match arguments::configure(&words[1..]) {
                Some(command) if words.len() > 1 => Some(vec![self.configure(command, here, env)?]),
                _ => None,
            },
            ("make" | "gmake" | "ninja", _) => {
                let command = arguments::build_tool(&words[1..]);
                self.build_command(command, Some(name == "ninja"), here, &env)?
            }
            ("ctest" | "ctest3", _) => self.test_command(&words[1..], here, &env)?,
            ("git", Some("clone")) => self.clone_command(&words[2..], here).map(|()| Vec::new()),
            ("git", Some("rev-parse" | "log" | "describe")) if self.is_clone(here) => {
                self.notes
                    .add(line, "printing a clone's commit is dropped: the run's record has it");
                Some(Vec::new())
            }
            ("git", Some("checkout")) => {
                self.checkout_command(&words[2..], here).map(|()| Vec::new())
            }
            ("cp", Some("-r" | "-R" | "-a")) => {
                self.copy_command(&words[2..], here).map(|it| vec![it])
            }
            _ => None,
        };
        if actions.is_some() && name != program {
            self.notes.add(line, format!("`{program}` is now the `{name}` on PATH"));
        }
        Ok(actions)
    }

    /// Drops an `rm` or a `mkdir` of what is to be a tree, a prefix or a clone.
    fn tidy_folders(&mut self, words: &[String], shell: &Shell<'_>) -> Option<()> {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let (removes, operands) = match &words[..] {
            ["rm", rest @ ..] | ["cmake", "-E", "remove_directory" | "rm", rest @ ..] => {
                (true, rest)
            }
            ["mkdir", rest @ ..] | ["cmake", "-E", "make_directory", rest @ ..] => (false, rest),
            _ => return None,
        };
        let flags = ["-p", "-r", "-f", "-rf", "-fr", "-Rf", "-fR"];
        let mut folders = Vec::new();
        for operand in operands.iter().filter(|word| !flags.contains(word)) {
            folders.extend(self.folders_named(operand, shell)?);
        }
        if let Mode::Typed(survey) = &self.mode {
            let is_needless = |folder: &String| {
                let is_leftover = removes
                    && self.places.tree_at(folder).is_none()
                    && survey.trees.iter().any(|tree| holds(tree, folder));
                is_leftover || survey.is_only_for_building(folder)
            };
            if folders.is_empty() || !folders.iter().all(is_needless) {
                return None;
            }
        }
        if removes {
            folders.iter().for_each(|folder| self.places.remove(folder));
        }
        Some(())
    }

    /// The folders that a word stands for. Of a pattern such as `build*`, only Gantry's are known.
    fn folders_named(&self, word: &str, shell: &Shell<'_>) -> Option<Vec<String>> {
        // To empty a folder is as good as to remove it.
        let word = if word == "*" { "." } else { word.strip_suffix("/*").unwrap_or(word) };
        let start = word.strip_suffix('*');
        let [folder] = &shell.expand(&[start.unwrap_or(word).to_owned()])?[..] else { return None };
        let folder = folder.path(&shell.dir).filter(|path| !path.is_empty() && path != "/")?;
        if start.is_none() {
            return Some(vec![folder]);
        }
        let known = match &self.mode {
            Mode::Typed(survey) => survey.folders().map(String::as_str).collect(),
            _ => self.places.moved(),
        };
        let matches: Vec<_> =
            known.into_iter().filter(|it| it.starts_with(&folder)).map(str::to_owned).collect();
        (!matches.is_empty() || matches!(self.mode, Mode::Survey)).then_some(matches)
    }

    /// The tree whose build folder is `dir`, or else `here`.
    fn tree_in(&self, dir: Option<&Value>, here: &str) -> Option<usize> {
        let dir = dir.map_or(Some(here.to_owned()), |dir| dir.path(here))?;
        self.places.tree_at(&dir).filter(|index| self.places.trees[*index].dir == dir)
    }

    /// `needs_ninja` says which generator the command works with, if not with both.
    fn build_command(
        &mut self,
        command: Option<arguments::Build>,
        needs_ninja: Option<bool>,
        here: &str,
        env: &Variables,
    ) -> Known {
        let Some(command) = command else { return Ok(None) };
        let Some(index) = self.tree_in(command.dir.as_ref(), here) else { return Ok(None) };
        if needs_ninja.is_some_and(|needs| needs != self.places.trees[index].is_ninja) {
            return Err(Obstacle("it builds with another tool than it configured for"));
        }
        self.build(index, command, env).map(Some)
    }

    fn install_command(&mut self, arguments: &[Value], here: &str, env: &Variables) -> Known {
        let (dir, prefix) = match arguments {
            [dir] => (dir, None),
            [dir, flag, _] if flag.text() == Some("--config") => (dir, None),
            [dir, flag, prefix] if flag.text() == Some("--prefix") => (dir, Some(prefix)),
            _ => return Ok(None),
        };
        let Some(index) = self.tree_in(Some(dir), here) else { return Ok(None) };
        if let Some(prefix) = prefix {
            let tree = &mut self.places.trees[index];
            let Some(prefix) = prefix.path(here) else { return Ok(None) };
            if tree.progress.is_installed {
                return Ok(None);
            }
            tree.prefix = Some(prefix);
        }
        Ok(Some(Vec::from_iter(self.install(index, env)?)))
    }

    fn test_command(&mut self, words: &[Value], here: &str, env: &Variables) -> Known {
        let Some(command) = arguments::ctest(words) else { return Ok(None) };
        let Some(index) = self.tree_in(command.dir.as_ref(), here) else { return Ok(None) };
        Ok(Some(vec![self.test(index, command, env)?]))
    }

    fn clone_command(&mut self, words: &[Value], here: &str) -> Option<()> {
        let command = arguments::git_clone(words)?;
        let dir = command.folder(here)?;
        if let Mode::Typed(survey) = &self.mode
            && !survey.clones.contains(&dir)
        {
            return None;
        }
        let reference = command.reference.unwrap_or_else(|| "HEAD".to_owned());
        self.places.clones.push(Repository { url: command.url, reference, dir });
        Some(())
    }

    fn is_clone(&self, dir: &str) -> bool {
        self.places.clones.iter().any(|clone| clone.dir == dir)
    }

    fn checkout_command(&mut self, words: &[Value], here: &str) -> Option<()> {
        let [reference] = words else { return None };
        let reference = reference
            .text()
            .filter(|it| !it.starts_with(['-', '.']) && !it.starts_with("origin/"))?;
        // A dependency takes only a whole hash.
        let is_short_hash =
            (7..40).contains(&reference.len()) && reference.chars().all(|c| c.is_ascii_hexdigit());
        if is_short_hash
            || self
                .places
                .trees
                .iter()
                .any(|tree| !tree.progress.is_removed && holds(here, &tree.dir))
        {
            return None;
        }
        let clone = self.places.clones.iter_mut().find(|clone| clone.dir == here)?;
        reference.clone_into(&mut clone.reference);
        Some(())
    }

    /// Takes `cp -r ../examples .`, by which a project shows that its examples build by themselves.
    fn copy_command(&mut self, words: &[Value], here: &str) -> Option<Action> {
        let [from, into] = words else { return None };
        if into.text() != Some(".") || from.text()?.ends_with(['/', '.']) {
            return None;
        }
        let from = from.path(here).filter(|from| !holds(from, here))?;
        let to = paths::join(here, last_name(&from))?;
        if self.places.in_folder(&from).ok()?.is_some() || self.places.tree_at(&to).is_some() {
            return None;
        }
        if let Mode::Typed(survey) = &self.mode
            && !survey.copies.contains(&to)
        {
            return None;
        }
        self.places.copies.push(to.clone());
        Some(Action::Copy { from, to: copy_of(&to) })
    }
}

fn is_ccache_chore(words: &[String]) -> bool {
    let chores = [
        "-z",
        "--zero-stats",
        "-s",
        "--show-stats",
        "-v",
        "-sv",
        "--verbose",
        "-p",
        "--show-config",
        "-c",
        "--cleanup",
        "--version",
        "-V",
    ];
    match words {
        [program, limit, _]
            if program == "ccache" && ["-M", "--max-size"].contains(&limit.as_str()) =>
        {
            true
        }
        [program, flags @ ..] => {
            program == "ccache"
                && !flags.is_empty()
                && flags.iter().all(|flag| chores.contains(&flag.as_str()))
        }
        [] => false,
    }
}

/// Whether a script does nothing but ccache's chores.
pub(super) fn only_tends_ccache(commands: &[Command]) -> bool {
    !commands.is_empty() && commands.iter().all(|it| it.is_simple && is_ccache_chore(&it.words))
}
