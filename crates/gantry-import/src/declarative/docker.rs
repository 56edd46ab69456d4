//! Reads the flags that an agent gives to `docker build` and `docker run`.
//!
//! Flags for devices become a request for GPUs, and those that Gantry sets by itself are dropped.
//! Any other flag of `docker run` is passed on as it is.

use super::Reader;
use super::scope::Scope;
use crate::groovy::Expr;
use crate::model::{Agent, Variable};
use crate::names::is_variable;
use crate::shell::words;
use crate::value::{Piece, Value};

/// The flags of `docker run` that are looked at here, and that take a value.
const WITH_VALUE: [&str; 13] = [
    "-v",
    "--volume",
    "-e",
    "--env",
    "-u",
    "--user",
    "--device",
    "--gpus",
    "--runtime",
    "--group-add",
    "--security-opt",
    "--entrypoint",
    "--name",
];
const GPU_MASKS: [&str; 4] = [
    "NVIDIA_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
];

/// A flag and its value.
type Flag = (Value, Option<Value>);
type BuildArgs = (Vec<(String, Value)>, Option<String>);

impl Reader<'_> {
    /// Returns the build arguments and the target.
    pub(super) fn build_args(
        &mut self,
        expr: &Expr,
        scope: &Scope,
        line: usize,
    ) -> Option<BuildArgs> {
        let mut args = Vec::new();
        let mut target = None;
        for (flag, value) in flags(expr, scope, &["--build-arg", "--target"])? {
            match (flag.text()?, value) {
                ("--build-arg", Some(value)) => args.push(self.assignment(&value, line)?),
                ("--target", Some(value)) => target = Some(value.text()?.to_owned()),
                (flag @ ("--pull" | "--no-cache" | "--rm" | "--force-rm"), None) => {
                    let note = format!("`{flag}` is dropped: --clean builds an image afresh");
                    self.notes.add(line, note);
                }
                _ => return None,
            }
        }
        Some((args, target))
    }

    pub(super) fn run_args(
        &mut self,
        expr: &Expr,
        scope: &Scope,
        line: usize,
        agent: &mut Agent,
    ) -> Option<()> {
        let flags = flags(expr, scope, &WITH_VALUE)?;
        if let Some(vendor) = flags.iter().filter_map(vendor).max_by_key(|it| *it != "Intel") {
            let count = gpu_count(&flags);
            let note = match count {
                Some(count) => format!("the flags for devices are now `gpus`, which leases {count}"),
                None => "the flags for devices give no count, so `gpus` leases 1; raise that if the tests need more".to_owned(),
            };
            self.notes.add(line, note);
            agent.gpus = Some((vendor, count.unwrap_or(1)));
        }
        for pair in &flags {
            if vendor(pair).is_some() {
                continue;
            }
            let (flag, Some(value)) = pair else {
                if !["--rm", "-t", "-i", "-it", "-d", "--init"]
                    .contains(&pair.0.text().unwrap_or_default())
                {
                    agent.run_args.push(pair.0.clone());
                }
                continue;
            };
            match (flag.text()?, value.text()) {
                ("--group-add", Some("video" | "render")) if agent.gpus.is_some() => {}
                ("--security-opt", Some("seccomp=unconfined"))
                    if matches!(agent.gpus, Some(("Amd", _))) => {}
                ("--entrypoint", Some("")) | ("--name", _) => {}
                ("-u" | "--user", _) => {
                    let note =
                        "`--user` is dropped: commands run as you, and `prepare_container` as root";
                    self.notes.add(line, note);
                }
                ("-v" | "--volume", Some(volume)) => self.volume(volume, scope, line, agent),
                ("-e" | "--env", _) => {
                    let name = value.split(|c| c == '=').remove(0);
                    let is_gantrys = name.text().is_some_and(|name| {
                        GPU_MASKS.contains(&name) || ["NODE_NAME", "STAGE_NAME"].contains(&name)
                    });
                    if !is_gantrys {
                        agent.env.push(self.assignment(value, line)?);
                    }
                }
                ("-v", _) => {
                    agent.run_args.push(Value::join(&["--volume".into(), value.clone()], "="))
                }
                _ => agent.run_args.push(Value::join(&[flag.clone(), value.clone()], "=")),
            }
        }
        Some(())
    }

    fn volume(&mut self, volume: &str, scope: &Scope, line: usize, agent: &mut Agent) {
        let mut places = volume.split(':');
        let host = places.next().unwrap_or_default();
        let inside = places.next().unwrap_or_default();
        let is_for_ccache = scope.env.get("CCACHE_DIR")
            == Some(&Variable::Implied(inside.to_owned()))
            || inside.ends_with("ccache");
        if !is_for_ccache {
            agent.volumes.push(volume.to_owned());
            return;
        }
        self.notes.add(line, "ccache's volume is dropped: Gantry mounts its own cache folder");
        if host.starts_with('/') {
            agent.ccache = Some(host.to_owned());
        }
    }

    /// Reads `NAME=VALUE`, or a `NAME` that passes on the machine's own variable.
    fn assignment(&mut self, word: &Value, line: usize) -> Option<(String, Value)> {
        let (name, value) = match word.split_assignment() {
            Some(assignment) => assignment,
            None => (word.text()?.to_owned(), of_machine(word.text()?)),
        };
        for piece in value.pieces() {
            if let Piece::Setting { name, default } = piece
                && default.is_empty()
            {
                self.notes.add(line, format!("set {name} on each machine, as Jenkins' nodes did"));
            }
        }
        is_variable(&name).then_some((name, value))
    }
}

/// Whose GPUs a flag gives a container.
fn vendor((flag, value): &Flag) -> Option<&'static str> {
    let value = value.as_ref()?;
    let starts_with = |start| value.strip_prefix(start).is_some();
    match flag.text()? {
        "--device" if starts_with("/dev/kfd") => Some("Amd"),
        "--device" if starts_with("/dev/dri") => Some("Intel"),
        "--device" if starts_with("/dev/nvidia") || starts_with("nvidia.com/") => Some("Nvidia"),
        "--runtime" if starts_with("nvidia") => Some("Nvidia"),
        "-e" | "--env" if starts_with("NVIDIA_VISIBLE_DEVICES") => Some("Nvidia"),
        "--gpus" => Some("Nvidia"),
        _ => None,
    }
}

/// How many GPUs the flags leave to a container, if they say so.
fn gpu_count(flags: &[Flag]) -> Option<usize> {
    let is_gpu =
        |id: &str| id.parse::<u32>().is_ok() || id.starts_with("GPU-") || id.starts_with("MIG-");
    let listed = |list: &str| list.split(',').take_while(|id| is_gpu(id)).count();
    let mut counts = Vec::new();
    let mut devices = 0;
    for (flag, value) in flags {
        let Some(value) = value.as_ref().and_then(Value::text) else { continue };
        let value = value.trim_matches('"');
        match flag.text() {
            Some("--device") => {
                let device = value.split(':').next().unwrap_or_default();
                let starts = ["/dev/nvidia", "/dev/dri/renderD", "nvidia.com/gpu="];
                if starts.iter().any(|start| device.strip_prefix(start).is_some_and(is_gpu)) {
                    devices += 1;
                }
            }
            Some("--gpus") => match value.split_once("device=") {
                Some((_, list)) => counts.push(listed(list)),
                None => counts.extend(
                    value
                        .split(',')
                        .find_map(|it| it.trim_start_matches("count=").parse::<usize>().ok()),
                ),
            },
            Some("-e" | "--env") => {
                let mask = value.split_once('=').filter(|(name, _)| GPU_MASKS.contains(name));
                counts.extend(mask.map(|(_, list)| listed(list)));
            }
            _ => {}
        }
    }
    counts.push(devices);
    // Each flag narrows what the others give.
    counts.into_iter().filter(|count| *count > 0).min()
}

/// Splits a line into flags. One of `with_value` comes with its value, in either spelling.
fn flags(expr: &Expr, scope: &Scope, with_value: &[&str]) -> Option<Vec<Flag>> {
    // Jenkins does not expand `${env.NAME}` in single quotes, but that is what its author meant.
    let line = super::pasting::line(expr, scope)?.replace("${env.", "${");
    let lookup = |name: &str| match scope.env.get(name) {
        Some(Variable::Set(value)) => Some(value.clone()).filter(Value::is_known_early),
        Some(Variable::Implied(text)) => Some(text.as_str().into()),
        Some(Variable::Secret | Variable::Unset) => None,
        None if ["WORKSPACE", "PWD"].contains(&name) => None,
        None => Some(of_machine(name)),
    };
    let mut words = words::of_line(&line, &lookup)?.into_iter();
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        if !word.is_known_early() {
            return None;
        }
        if word.text().is_some_and(|flag| with_value.contains(&flag)) {
            flags.push((word, Some(words.next().filter(Value::is_known_early)?)));
            continue;
        }
        match word.split_assignment() {
            Some((flag, value)) if with_value.contains(&flag.as_str()) => {
                flags.push((flag.as_str().into(), Some(value)));
            }
            _ => flags.push((word, None)),
        }
    }
    Some(flags)
}

fn of_machine(name: &str) -> Value {
    Piece::Setting { name: name.to_owned(), default: String::new() }.into()
}
