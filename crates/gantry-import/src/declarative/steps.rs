//! Reads steps, and the blocks of a `post`. `publishers` reads the steps for reports and artifacts.

use gantry_exec::quote;

use super::options::seconds;
use super::scope::Scope;
use super::stages::attempts;
use super::{Reader, pasting, publishers};
use crate::groovy::{Call, Expr, Origin, Statement};
use crate::model::{Post, Step, StepKind, Variable, all_steps};
use crate::names::is_variable;
use crate::shell::Script;
use crate::value::{Piece, Value};

impl Reader<'_> {
    /// `is_hook` says that the blocks are the pipeline's, and not a stage's.
    pub(super) fn post(&mut self, blocks: &[Statement], scope: &Scope, is_hook: bool) -> Post {
        let mut post = Post::default();
        for block in blocks {
            let Some(call) = block.call().filter(|call| call.block.is_some()) else {
                post.always.push(scope.gap(block.origin, "Groovy is not translated"));
                continue;
            };
            let steps = self.steps(call.body(), scope, is_hook);
            match call.name.as_str() {
                "always" => post.always.extend(steps),
                "success" => post.success.extend(steps),
                "failure" | "unsuccessful" => post.failure.extend(steps),
                "cleanup" => post.cleanup.extend(steps),
                name if steps.iter().all(|step| matches!(step.kind, StepKind::Echo(_))) => {
                    let note = format!("`{name}` is dropped: nothing is left of it but messages");
                    self.notes.add(block.origin.line, note);
                }
                name => {
                    let why = format!("Gantry has no hook like `{name}`");
                    post.always.push(scope.gap(block.origin, why));
                }
            }
        }
        post
    }

    pub(super) fn steps(
        &mut self,
        statements: &[Statement],
        scope: &Scope,
        is_hook: bool,
    ) -> Vec<Step> {
        let mut steps = Vec::new();
        for statement in statements {
            let origin = statement.origin;
            let Some(call) = statement.call() else {
                steps.push(scope.gap(origin, "Groovy is not translated"));
                continue;
            };
            let read = match call.block {
                _ if self.functions.contains(&call.name) => None,
                Some(_) => self.block(call, origin, scope, is_hook),
                None if call.name == "parallel" => self.branches(call, origin, scope, is_hook),
                None => self.step(call, origin, scope),
            };
            match read {
                Some(read) => steps.extend(read),
                None => {
                    steps.push(scope.gap(origin, format!("this `{}` is not translated", call.name)))
                }
            }
        }
        steps
    }

    fn block(
        &mut self,
        call: &Call,
        origin: Origin,
        outer: &Scope,
        is_hook: bool,
    ) -> Option<Vec<Step>> {
        let mut scope = outer.clone();
        match call.name.as_str() {
            "dir" => scope.dir = outer.value(call.main("path")?)?.path(&outer.dir)?,
            "withEnv" => {
                let Expr::List(entries) = call.main("overrides")? else { return None };
                for entry in entries {
                    let (name, value) = override_of(entry, outer, &scope)?;
                    let is_empty = value.text() == Some("");
                    scope.set(&name, if is_empty { Variable::Unset } else { Variable::Set(value) });
                }
            }
            "withCredentials" => {
                for binding in call.main("bindings")?.items() {
                    self.bind(binding.call()?, origin, &mut scope)?;
                }
            }
            "catchError" | "warnError" => {
                let note = "a failure that was caught now fails its stage, and ends it";
                self.notes.add(origin.line, note);
            }
            "node" if is_hook => {}
            "script" | "timestamps" | "ansiColor" | "retry" | "timeout" => {}
            _ => return None,
        }
        let steps = self.steps(call.body(), &scope, is_hook);
        let is_gap = |step: &&Step| matches!(step.kind, StepKind::Gap(_));
        let kind = match call.name.as_str() {
            // Its Groovy may decide whether and how its other steps run.
            "script" if all_steps(&steps).iter().any(is_gap) => return None,
            "retry" => StepKind::Retry(attempts(call, outer)?, steps),
            "timeout" => StepKind::Timeout(seconds(call, outer)?, steps),
            _ => return Some(steps),
        };
        Some(vec![outer.step(origin, kind)])
    }

    fn bind(&mut self, binding: &Call, origin: Origin, scope: &mut Scope) -> Option<()> {
        let keys: &[&str] = match binding.name.as_str() {
            "string" | "usernameColonPassword" => &["variable"],
            "usernamePassword" => &["usernameVariable", "passwordVariable"],
            _ => return None,
        };
        let id =
            scope.text(binding.named("credentialsId")?).unwrap_or_else(|| "credentials".to_owned());
        for key in keys {
            let name = scope.text(binding.named(key)?).filter(|name| is_variable(name))?;
            self.secret(&name, &id, origin, scope);
        }
        Some(())
    }

    fn step(&mut self, call: &Call, origin: Origin, scope: &Scope) -> Option<Vec<Step>> {
        let kind = match call.name.as_str() {
            "sh" if call.has_only(&["script", "label", "encoding"]) => {
                let (script, checks) = pasting::script(call.main("script")?, scope)?;
                if only_cleans(&script) && scope.dir.is_empty() {
                    self.drop_emptying(origin);
                    return Some(vec![scope.step(origin, StepKind::FreshCheckout)]);
                }
                let kinds =
                    checks.into_iter().map(StepKind::Check).chain([StepKind::Shell(script)]);
                return Some(kinds.map(|kind| scope.step(origin, kind)).collect());
            }
            "echo" | "println" => {
                let message = call.main("message")?;
                match scope.value(message) {
                    Some(message) => StepKind::Echo(message),
                    None if only_reads(message) => {
                        self.notes.add(origin.line, "an `echo` of Jenkins' own facts is dropped");
                        return Some(Vec::new());
                    }
                    None => return None,
                }
            }
            "error" | "unstable" => StepKind::Fail(scope.value(call.main("message")?)?),
            "sleep" => StepKind::Shell(format!("sleep {}", seconds(call, scope)?)),
            "checkout"
                if matches!(call.main("scm")?, Expr::Name(it) if it == "scm")
                    && scope.dir.is_empty() =>
            {
                self.notes.add(origin.line, "`checkout scm` is dropped: Gantry runs in a checkout");
                if !self.empties_workspace {
                    return Some(Vec::new());
                }
                StepKind::FreshCheckout
            }
            "deleteDir" if !scope.dir.is_empty() => {
                let script = format!("rm -rf {}", quote(&scope.dir));
                let top = Scope { dir: String::new(), ..scope.clone() };
                return Some(vec![top.step(origin, StepKind::Shell(script))]);
            }
            "deleteDir" | "cleanWs" => {
                self.drop_emptying(origin);
                return Some(Vec::new());
            }
            "cmake" | "ctest" | "cpack" | "cmakeBuild" => {
                StepKind::Shell(cmake_plugin(call, scope)?)
            }
            "recordIssues" => {
                if publishers::has_warning_gate(call, origin.line, scope, self.notes)? {
                    self.warning_gate = Some(origin);
                }
                return Some(Vec::new());
            }
            _ => return publishers::read(call, origin, scope, self.notes),
        };
        Some(vec![scope.step(origin, kind)])
    }

    fn drop_emptying(&mut self, origin: Origin) {
        self.empties_workspace = true;
        let note = "emptying the workspace is dropped: trees and copies of the checkout start \
                    afresh, and your own checkout is left alone";
        self.notes.add(origin.line, note);
    }

    /// Reads the older `parallel`, which is a step with a closure for each branch.
    fn branches(
        &mut self,
        call: &Call,
        origin: Origin,
        scope: &Scope,
        is_hook: bool,
    ) -> Option<Vec<Step>> {
        if !call.positional.is_empty() {
            return None;
        }
        let mut steps = Vec::new();
        for (name, branch) in &call.named {
            match branch {
                Expr::Closure(statements) => steps.extend(self.steps(statements, scope, is_hook)),
                Expr::Bool(_) if name == "failFast" => {}
                _ => return None,
            }
        }
        self.notes.add(origin.line, "the branches of a `parallel` step now run in turn");
        Some(steps)
    }
}

/// Whether a script is a `git clean` of the whole workspace, and no more.
fn only_cleans(script: &str) -> bool {
    let is_flag = |word: &str| {
        word.strip_prefix('-').is_some_and(|letters| letters.chars().all(|c| "dfqx".contains(c)))
    };
    let Some(commands) = Script::read(script).and_then(|it| it.commands) else { return false };
    let [only] = &commands[..] else { return false };
    let [git, clean, flags @ ..] = &only.words[..] else { return false };
    git == "git" && clean == "clean" && !flags.is_empty() && flags.iter().all(|it| is_flag(it))
}

/// Reads an entry of `withEnv`. `PATH+TOOLS=/opt/bin` puts a folder before the others in `PATH`.
fn override_of(entry: &Expr, outer: &Scope, so_far: &Scope) -> Option<(String, Value)> {
    let (name, value) = outer.value(entry)?.split_assignment()?;
    let Some((name, _)) = name.split_once('+') else {
        return is_variable(&name).then_some((name, value));
    };
    let old = match so_far.env.get(name) {
        Some(Variable::Set(old)) => old.clone(),
        _ => Piece::Variable(name.to_owned()).into(),
    };
    let new = if value.text() == Some("") { old } else { Value::join(&[value, old], ":") };
    is_variable(name).then(|| (name.to_owned(), new))
}

/// Whether working out `expr` could have no effect.
fn only_reads(expr: &Expr) -> bool {
    match expr {
        Expr::Literal(_) => true,
        Expr::Name(name) => {
            ["env.", "currentBuild.", "params."].iter().any(|start| name.starts_with(start))
                || crate::model::LOST_VARIABLES.contains(&name.as_str())
        }
        Expr::Join(parts) | Expr::Plus(parts) => parts.iter().all(only_reads),
        _ => false,
    }
}

/// The commands that a step of Jenkins' CMake plugin runs.
fn cmake_plugin(call: &Call, scope: &Scope) -> Option<String> {
    let text = |call: &Call, name: &str| match call.named(name) {
        Some(expr) => scope.text(expr),
        None => Some(String::new()),
    };
    // The plugin splits arguments without a shell, so nothing in them may mean more to one.
    let arguments = |call: &Call, name: &str| {
        let line = text(call, name)?.replace('\n', " ");
        let words = crate::shell::words::of_line(&line, &|_| None)?;
        let quoted = words.iter().map(|word| Some(format!(" {}", quote(word.text()?))));
        quoted.collect::<Option<String>>()
    };
    if call.name != "cmakeBuild" {
        if !call.has_only(&["installation", "arguments", "workingDir"]) {
            return None;
        }
        let command = format!("{}{}", call.name, arguments(call, "arguments")?);
        let dir = text(call, "workingDir")?;
        return Some(if dir.is_empty() {
            command
        } else {
            format!("cd {} && {command}", quote(&dir))
        });
    }
    let known = [
        "installation",
        "sourceDir",
        "buildDir",
        "buildType",
        "generator",
        "cmakeArgs",
        "cleanBuild",
        "steps",
    ];
    let build = text(call, "buildDir").filter(|dir| !dir.is_empty() && call.has_only(&known))?;
    let build = quote(&build);
    let source = text(call, "sourceDir")?;
    let mut script = String::new();
    if call.is_true("cleanBuild") {
        script += &format!("rm -rf {build}\n");
    }
    script +=
        &format!("cmake -S {} -B {build}", quote(if source.is_empty() { "." } else { &source }));
    for (name, flag) in [("generator", "-G"), ("buildType", "-DCMAKE_BUILD_TYPE=")] {
        let value = text(call, name)?;
        if !value.is_empty() {
            script += &format!(" {flag}{}", quote(&value));
        }
    }
    script += &arguments(call, "cmakeArgs")?;
    for step in call.named("steps").map_or(&[][..], Expr::items) {
        let step = step.call().filter(|step| step.has_only(&["args", "withCmake"]))?;
        let separator = if step.is_true("withCmake") { "" } else { " --" };
        script += &format!("\ncmake --build {build}{separator}{}", arguments(step, "args")?);
    }
    Some(script)
}
