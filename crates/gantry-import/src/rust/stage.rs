//! Writes the function that returns one stage: its own function, and what it needs of a machine.

use super::text::{chain, duration, indented};
use super::{Writer, function};
use crate::model::{Agent, Image};
use crate::report::printable;
use crate::translate::Stage;
use crate::translate::actions::{SetUp, Variables, always_test};
use crate::value::Value;

impl Writer<'_> {
    pub(super) fn stage(&mut self, stage: &Stage) -> String {
        let mut code = String::new();
        for condition in stage.conditions.iter().filter(|it| !it.is_declarable()) {
            let fails = self.tested(condition, false);
            code += &format!(
                "if {fails} {{\n    return cx.skip(\"its condition does not hold\");\n}}\n"
            );
        }
        if stage.holds_checkout {
            code += &format!("let _checkout = {}?;\n", self.call("hold_checkout", "cx"));
        }
        if stage.body.has_own_copy {
            code += &format!("{}?;\n", self.call("copy_checkout", "cx"));
        }
        code += &function::statements(self, &stage.body);
        let cx = if code.is_empty() { "_" } else { "cx" };
        let name = &stage.name;
        let (parameter, start) = match stage.follows {
            Some(_) => {
                ("earlier: &Stage", format!("Stage::using({name:?}, earlier.output(), |{cx}, ()|"))
            }
            None => ("", format!("Stage::new({name:?}, |{cx}|")),
        };
        let mut code = format!("{start} {{\n{}}})\n", indented(&(code + "Ok(())")));
        for call in self.needs(stage) {
            code += &format!("{call}\n");
        }
        let mut comment = String::new();
        if stage.titles.len() > 1 {
            comment = format!("// In Jenkins: {}.\n", printable(&stage.titles.join(", ")));
        }
        format!("{comment}fn {}({parameter}) -> Stage {{\n{}}}\n", self.function, indented(&code))
    }

    /// The calls on a stage.
    fn needs(&mut self, stage: &Stage) -> Vec<String> {
        let mut calls = self.agent(&stage.agent);
        for set_up in &stage.body.set_up {
            calls.push(match set_up {
                SetUp::Modules(names) => format!(".load_modules({})", self.texts(names, "module")),
                SetUp::Source(script, args) => {
                    format!(
                        ".source_script({}, &{})",
                        self.text(script, "set up"),
                        self.texts(args, "argument")
                    )
                }
            });
        }
        calls.extend(self.env(&stage.env));
        calls.extend(stage.secrets.iter().map(|name| format!(".secret({name:?})")));
        for condition in stage.conditions.iter().filter(|it| it.is_declarable()) {
            calls.push(format!(".when({})", self.declared(condition)));
        }
        calls.extend(stage.timeout.map(|seconds| format!(".timeout({})", duration(seconds))));
        if !stage.body.artifacts.is_empty() {
            calls.push(format!(".artifacts({})", self.patterns(&stage.body.artifacts, "files")));
        }
        if stage.is_advisory {
            calls.push(".advisory()".to_owned());
        }
        if !always_test(&stage.body.actions) {
            calls.push(".no_tests()".to_owned());
        }
        calls
    }

    fn agent(&mut self, agent: &Agent) -> Vec<String> {
        let mut calls = Vec::new();
        if let Some(label) = &agent.label {
            calls.push(format!(".label({})", self.text(label, "label")));
        }
        if let Some(image) = &agent.image {
            calls.push(format!(".image({})", self.image(image)));
        }
        let mut run_args = agent.run_args.clone();
        if self.keeps_volumes {
            run_args.extend(
                agent.volumes.iter().map(|it| Value::from(format!("--volume={it}").as_str())),
            );
        }
        // The items of an array must have one type.
        for alike in run_args.chunk_by(|a, b| a.text().is_some() == b.text().is_some()) {
            let args: Vec<_> = alike.iter().map(|arg| self.string(arg, "run arg")).collect();
            calls.push(format!(".run_args([{}])", args.join(", ")));
        }
        calls.extend(agent.gpus.map(|(vendor, count)| format!(".gpus({vendor}, {count})")));
        calls
    }

    fn image(&mut self, image: &Image) -> String {
        let (path, context, args, target) = match image {
            Image::Named(name) => return format!("Image::named({})", self.string(name, "image")),
            Image::Dockerfile { path, context, args, target } => (path, context, args, target),
        };
        let mut calls = vec![format!("Image::dockerfile({})", self.text(path, "dockerfile"))];
        calls.extend(context.iter().map(|dir| format!(".context({dir:?})")));
        calls.extend(target.iter().map(|name| format!(".target({name:?})")));
        for (name, value) in args {
            calls.push(format!(".arg({name:?}, {})", self.string(value, name)));
        }
        chain(&calls)
    }

    /// The calls that set the variables of a stage or the pipeline.
    pub(super) fn env(&mut self, env: &Variables) -> Vec<String> {
        let mut calls = Vec::new();
        for is_text in [true, false] {
            let alike = env.iter().filter(|(_, value)| value.text().is_some() == is_text);
            let pairs: Vec<_> = alike
                .map(|(name, value)| format!("({name:?}, {})", self.string(value, name)))
                .collect();
            if !pairs.is_empty() {
                calls.push(format!(".env([{}])", pairs.join(", ")));
            }
        }
        calls
    }
}
