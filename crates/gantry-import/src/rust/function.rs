//! Writes the statements of one stage's or hook's function.

use super::Writer;
use super::text::{chain, duration, indented};
use super::trees::calls;
use crate::groovy::Origin;
use crate::names::{Taken, identifier};
use crate::report::printable;
use crate::translate::actions::{Action, Blocks, Body, Command, Program, TestSetting};

pub(super) struct Function<'a, 'w> {
    writer: &'a mut Writer<'w>,
    body: &'a Body,
    locals: Taken,
    /// The variable of each tree or dependency, as it is at the statement that is being written.
    trees: Vec<String>,
    /// The variable of each tree's installed files.
    installed: Vec<String>,
}

/// The statements of `body`, without the `Ok(())` that ends them.
pub(super) fn statements(writer: &mut Writer<'_>, body: &Body) -> String {
    let unnamed = vec![String::new(); body.trees.len()];
    let locals = writer.names.clone();
    let mut function =
        Function { writer, body, locals, trees: unnamed.clone(), installed: unnamed };
    let mut code = String::new();
    for check in &body.checks {
        code += &format!("{}?;\n", function.writer.check(check));
    }
    if body.reads_reports() {
        code += "let start = std::time::SystemTime::now();\n";
    }
    code + &function.block(&body.actions)
}

impl Function<'_, '_> {
    fn block(&mut self, mut actions: &[Action]) -> String {
        let mut code = String::new();
        while let Some((action, rest)) = actions.split_first() {
            actions = rest;
            code += &self.statement(action, &mut actions);
            code += "\n";
        }
        code
    }

    /// Writes `action`, and takes from `rest` the actions that go on in the same chain of calls.
    fn statement(&mut self, action: &Action, rest: &mut &[Action]) -> String {
        match action {
            Action::Configure(index) if self.body.trees[*index].repository.is_some() => {
                self.dependency(*index)
            }
            Action::Configure(index) => self.configure(*index, rest),
            Action::Build(index, targets) => {
                let start = vec![self.trees[*index].clone()];
                self.build(start, *index, targets, rest)
            }
            Action::Install(index) => self.install(*index),
            Action::Test(index, settings) => {
                let (tests, call) = self.test(settings);
                format!("{tests}{}{call};", self.trees[*index])
            }
            Action::Copy { from, to } => {
                let arguments = format!(
                    "cx, {}, {}",
                    self.writer.text(from, "original"),
                    self.writer.text(to, "copy")
                );
                format!("{}?;", self.writer.call("copy", &arguments))
            }
            Action::Run(command) => format!("cx.run({})?;", self.command(command)),
            Action::RunAsRoot(command) => {
                format!("cx.prepare_container({})?;", self.command(command))
            }
            Action::Retry(count, commands) => {
                let commands =
                    Vec::from_iter(commands.iter().map(|it| self.command(it))).join(", ");
                format!("{}?;", self.writer.call("retry", &format!("cx, {count}, &[{commands}]")))
            }
            Action::Note(message) => {
                format!("cx.note({});", self.writer.string(message, "message"))
            }
            Action::Fail(message) => {
                let message = self.writer.string(message, "message");
                format!("{}?;", self.writer.call("fail", &format!("cx, {message}")))
            }
            Action::Timed(seconds, inner) => {
                let clock = self.locals.unique("clock", "_");
                let inner = self.block(inner);
                let check = format!(
                    "ensure!({clock}.elapsed() <= {}, \"the time ran out\");",
                    duration(*seconds)
                );
                format!("let {clock} = std::time::Instant::now();\n{inner}{check}")
            }
            Action::RecordReports { patterns, may_be_missing } => {
                let patterns = self.writer.patterns(patterns, "reports");
                let call = self.writer.call("record_reports", &format!("cx, start, &{patterns}"));
                if *may_be_missing {
                    return format!("{call}?;");
                }
                format!(
                    "let has_reports = {call}?;\nensure!(has_reports, \"no test report was written\");"
                )
            }
            Action::ExpectFiles(patterns) => {
                let patterns = self.writer.patterns(patterns, "files");
                format!("{}?;", self.writer.call("expect_files", &format!("cx, &{patterns}")))
            }
            Action::If(condition, inner) => {
                format!(
                    "if {} {{\n{}}}",
                    self.writer.tested(condition, true),
                    indented(&self.block(inner))
                )
            }
            Action::WithPost(blocks) => self.with_post(blocks),
            Action::Gap(origin, why) => self.gap(*origin, why),
        }
    }

    /// Takes a name for one of a tree's variables. The main tree's are just `built` and the like.
    fn local(&mut self, index: usize, state: &str) -> String {
        let name = match self.body.trees[index].name.as_str() {
            "main" => state.to_owned(),
            name if state == "built" => identifier(name, "tree"),
            name => format!("{}_{state}", identifier(name, "tree")),
        };
        self.locals.unique(&name, "_")
    }

    fn dependency(&mut self, index: usize) -> String {
        let tree = &self.body.trees[index];
        let Some(repository) = &tree.repository else { return String::new() };
        let url = self.writer.text(&repository.url, "url");
        let mut code =
            format!("Dependency::git({:?}, {url}, {:?})", tree.name, repository.reference);
        let source = tree
            .source
            .iter()
            .map(|source| format!(".source({})", self.writer.value(source, "source")));
        let mut settings: Vec<_> = source.collect();
        settings.extend(calls(&self.writer.settings(tree, self.body)));
        self.trees[index] = self.local(index, "built");
        let name = &self.trees[index];
        if !settings.is_empty() {
            settings.insert(0, "tree".to_owned());
            code += &format!(
                ";\nlet {name} = {name}.setup(|tree| {{\n{}}})",
                indented(&chain(&settings))
            );
        }
        format!("let {name} = {code};")
    }

    fn configure(&mut self, index: usize, rest: &mut &[Action]) -> String {
        let tree = &self.body.trees[index];
        let mut calls = self.writer.tree_calls(tree, self.body);
        calls.extend(self.writer.extra_calls.iter().cloned());
        for &other in &tree.against {
            calls.push(match self.body.trees[other].repository {
                Some(_) => format!(".depends_on(&{})", self.trees[other]),
                None => format!(".against(&{})", self.installed[other]),
            });
        }
        calls.push(".configure()?".to_owned());
        if let [Action::Build(next, targets), later @ ..] = *rest
            && *next == index
        {
            *rest = later;
            return self.build(calls, index, targets, rest);
        }
        self.trees[index] = self.local(index, "configured");
        let unused = if tree.progress.is_built { "" } else { "_" };
        format!("let {unused}{} = {};", self.trees[index], chain(&calls))
    }

    fn build(
        &mut self,
        mut calls: Vec<String>,
        index: usize,
        targets: &[String],
        rest: &mut &[Action],
    ) -> String {
        calls.push(match targets {
            [] => ".build()?".to_owned(),
            _ => format!(".build_targets({})?", self.writer.texts(targets, "target")),
        });
        let uses =
            self.body.all_actions().into_iter().filter(|action| uses_built(action, index)).count();
        match (uses, *rest) {
            (0, _) => format!("{};", chain(&calls)),
            (1, [Action::Test(next, settings), later @ ..]) if *next == index => {
                *rest = later;
                let (tests, call) = self.test(settings);
                calls.push(call);
                format!("{tests}{};", chain(&calls))
            }
            _ => {
                self.trees[index] = self.local(index, "built");
                format!("let {} = {};", self.trees[index], chain(&calls))
            }
        }
    }

    fn install(&mut self, index: usize) -> String {
        let call = format!("{}.install()?;", self.trees[index]);
        let is_used = self.body.trees.iter().any(|tree| tree.against.contains(&index));
        // Installing again goes to the same place, so the first value stays good.
        if !is_used || !self.installed[index].is_empty() {
            return call;
        }
        self.installed[index] = self.local(index, "installed");
        format!("let {} = {call}", self.installed[index])
    }

    /// The statement that describes the tests, if they need one, and the call that runs them.
    fn test(&mut self, settings: &[TestSetting]) -> (String, String) {
        if settings.is_empty() {
            return (String::new(), ".test()?".to_owned());
        }
        let mut calls = vec!["Tests::new()".to_owned()];
        for setting in settings {
            calls.push(match setting {
                TestSetting::Include(regex) => {
                    format!(".include({})", self.writer.string(regex, "included"))
                }
                TestSetting::Exclude(regex) => {
                    format!(".exclude({})", self.writer.string(regex, "excluded"))
                }
                TestSetting::Parallel(Some(count)) => format!(".parallel({count})"),
                TestSetting::Parallel(None) => ".parallel(cx.jobs())".to_owned(),
                TestSetting::Timeout(seconds) => format!(".timeout({})", duration(*seconds)),
                TestSetting::Args(args) => {
                    format!(".args({})", self.writer.texts(args, "argument"))
                }
            });
        }
        (format!("let tests = {};\n", chain(&calls)), ".test_with(&tests)?".to_owned())
    }

    fn command(&mut self, command: &Command) -> String {
        let writer = &mut *self.writer;
        let mut calls = vec![match &command.program {
            Program::Words(words) => {
                let words: Vec<_> =
                    words.iter().map(|word| writer.value(word, "argument")).collect();
                format!("cmd!({})", words.join(", "))
            }
            Program::Script { shell, text } if shell.is_empty() => {
                let script = writer.text(text, "script");
                writer.call("sh", &format!("cx, {script}"))
            }
            Program::Script { shell, text } => {
                let arguments = format!(
                    "cx, &{}, {}",
                    writer.texts(shell, "shell"),
                    writer.text(text, "script")
                );
                writer.call("shell", &arguments)
            }
            Program::Target(index, name) => {
                format!(
                    "{}?",
                    writer.call("target", &format!("cx, &{}, {name:?}", self.trees[*index]))
                )
            }
        }];
        calls
            .extend(command.dir.iter().map(|dir| format!(".dir({})", writer.value(dir, "folder"))));
        for (name, value) in &command.env {
            calls.push(format!(".env({name:?}, {})", writer.value(value, name)));
        }
        calls.extend(command.timeout.map(|seconds| format!(".timeout({})", duration(seconds))));
        if writer.has_own_copy {
            return writer.call("in_workspace", &format!("cx, {}", chain(&calls)));
        }
        chain(&calls)
    }

    /// Each block is a closure, so that a `?` in it ends only that block.
    fn with_post(&mut self, blocks: &Blocks) -> String {
        let mut closures = String::new();
        let mut calls = String::new();
        let outcome = self.locals.unique("outcome", "_");
        for (kind, actions) in blocks.in_order() {
            if actions.is_empty() && kind != "steps" {
                continue;
            }
            let name = self.locals.unique(kind, "_");
            let code = indented(&(self.block(actions) + "Ok(())"));
            closures += &format!("let {name} = || -> Result<()> {{\n{code}}};\n");
            calls += &match kind {
                "steps" => format!("let mut {outcome} = {name}();\n"),
                "success" => format!("if {outcome}.is_ok() {{\n    {outcome} = {name}();\n}}\n"),
                "failure" => format!(
                    "if {outcome}.is_err() {{\n    {outcome} = {outcome}.and({name}());\n}}\n"
                ),
                _ => format!("{outcome} = {outcome}.and({name}());\n"),
            };
        }
        format!("{closures}{calls}{outcome}?;")
    }

    fn gap(&mut self, origin: Origin, why: &str) -> String {
        let original = self.writer.original[origin.start..origin.end].replace('\t', "    ");
        let indent_of = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let later_lines = original.lines().skip(1).filter(|line| !line.trim().is_empty());
        let indent = later_lines.map(indent_of).min().unwrap_or(0);
        let mut code = String::new();
        for line in original.lines() {
            code += format!("// {}", printable(&line[indent.min(indent_of(line))..])).trim_end();
            code += "\n";
        }
        let place = format!("{}:{}", self.writer.file_name, origin.line);
        let arguments = format!("cx, {place:?}, {why:?}");
        format!("{code}{}?;", self.writer.call("to_do", &arguments))
    }
}

/// Whether `action` needs the variable of the built tree `index`.
fn uses_built(action: &Action, index: usize) -> bool {
    let is_target =
        |command: &Command| matches!(command.program, Program::Target(tree, _) if tree == index);
    match action {
        Action::Install(tree) | Action::Test(tree, _) => *tree == index,
        Action::Run(command) => is_target(command),
        Action::Retry(_, commands) => commands.iter().any(is_target),
        _ => false,
    }
}
