//! Reads an `agent`: its label, and its image or Dockerfile. `docker` reads the engine's flags.

use std::collections::BTreeMap;
use std::rc::Rc;

use gantry_pipeline::Label;

use super::Reader;
use super::scope::Scope;
use crate::groovy::{Call, Expr, Statement};
use crate::model::{Agent, Image, Step, Variable};
use crate::paths;
use crate::value::{Piece, Value};

/// The lines of an agent's block, such as `label 'gpu'`.
type Settings<'a> = BTreeMap<&'a str, &'a Expr>;

impl Reader<'_> {
    /// Reads the agent of a stage or pipeline, and adds its container's variables to `scope`.
    pub(super) fn agent(
        &mut self,
        statement: &Statement,
        outer: &Rc<Agent>,
        scope: &mut Scope,
        gaps: &mut Vec<Step>,
    ) -> Rc<Agent> {
        let Some(call) = statement.call() else { return Rc::clone(outer) };
        self.workspaces += 1;
        let mut agent = Agent { workspace: self.workspaces, ..Agent::default() };
        let outcome = match (&call.positional[..], call.body()) {
            ([Expr::Name(word)], []) if word == "none" => return Rc::clone(outer),
            ([Expr::Name(word)], []) if word == "any" => Some(()),
            ([], [kind]) => self.agent_of_kind(kind, outer, scope, &mut agent),
            _ => None,
        };
        if outcome.is_none() {
            gaps.push(scope.gap(statement.origin, "this agent is not translated"));
        }
        for (name, value) in &agent.env {
            // Jenkins gives a container the pipeline's variables after these.
            if !matches!(scope.env.get(name), Some(Variable::Set(_) | Variable::Secret)) {
                scope.set(name, Variable::Set(value.clone()));
            }
        }
        Rc::new(agent)
    }

    fn agent_of_kind(
        &mut self,
        statement: &Statement,
        outer: &Agent,
        scope: &Scope,
        agent: &mut Agent,
    ) -> Option<()> {
        let call = statement.call()?;
        let line = statement.origin.line;
        let mut settings = settings(call)?;
        if let Some(label) = settings.remove("label") {
            let label = scope.text(label)?.trim().to_owned();
            label.parse::<Label>().ok()?;
            agent.label = Some(label).filter(|label| !label.is_empty());
        }
        if matches!(settings.remove("reuseNode"), Some(Expr::Bool(true))) && outer.workspace != 0 {
            agent.workspace = outer.workspace;
            agent.label.clone_from(&outer.label);
        }
        for (name, note) in [
            ("customWorkspace", "`customWorkspace` is dropped: stages run in the checkout"),
            ("alwaysPull", "`alwaysPull` is dropped: an image is pulled only if it is absent"),
            (
                "registryCredentialsId",
                "log in to the registry on each machine, with `docker login`",
            ),
        ] {
            if settings.remove(name).is_some() {
                self.notes.add(line, note);
            }
        }
        agent.image = match call.name.as_str() {
            "label" | "node" => None,
            "docker" => Some(named_image(&mut settings, scope)?),
            "dockerfile" => Some(self.dockerfile(&mut settings, scope, line)?),
            _ => return None,
        };
        if agent.image.is_some() {
            if let Some(args) = settings.remove("args") {
                self.run_args(args, scope, line, agent)?;
            }
            // On such a machine Docker's default runtime hands every container the GPUs.
            if agent.gpus.is_none() && agent.label.as_deref().is_some_and(needs_nvidia_docker) {
                agent.gpus = Some(("Nvidia", 1));
                self.notes.add(line, "the stage leases a GPU, since its label is `nvidia-docker`");
            }
        }
        settings.is_empty().then_some(())
    }

    fn dockerfile(
        &mut self,
        settings: &mut Settings<'_>,
        scope: &Scope,
        line: usize,
    ) -> Option<Image> {
        let mut text_or = |name, default: &str| match settings.remove(name) {
            Some(expr) => scope.text(expr),
            None => Some(default.to_owned()),
        };
        let folder = paths::join("", &text_or("dir", "")?)?;
        let path = paths::join(&folder, &text_or("filename", "Dockerfile")?)?;
        // The registry only says where to log in.
        settings.remove("registryUrl");
        let mut context = None;
        if paths::join(&path, "..")? != folder {
            context = Some(if folder.is_empty() { ".".to_owned() } else { folder });
        }
        let (args, target) = match settings.remove("additionalBuildArgs") {
            Some(args) => self.build_args(args, scope, line)?,
            None => (Vec::new(), None),
        };
        Some(Image::Dockerfile { path, context, args, target })
    }
}

fn settings(call: &Call) -> Option<Settings<'_>> {
    let mut settings = Settings::new();
    match (call.name.as_str(), &call.positional[..]) {
        (_, []) | ("dockerfile", [Expr::Bool(true)]) => {}
        ("label" | "node", [label]) => _ = settings.insert("label", label),
        ("docker", [image]) => _ = settings.insert("image", image),
        _ => return None,
    }
    settings.extend(call.named.iter().map(|(name, value)| (name.as_str(), value)));
    for line in call.body() {
        let line = line.call()?;
        let [value] = &line.positional[..] else { return None };
        settings.insert(&line.name, value);
    }
    Some(settings)
}

fn named_image(settings: &mut Settings<'_>, scope: &Scope) -> Option<Image> {
    let name = scope.value(settings.remove("image")?).filter(Value::is_known_early)?;
    let Some(url) = settings.remove("registryUrl") else { return Some(Image::Named(name)) };
    let url = scope.text(url)?;
    let registry = url.rsplit("://").next()?.split('/').next()?;
    if registry.ends_with("docker.io")
        || registry.is_empty()
        || name.strip_prefix(registry).is_some()
    {
        return Some(Image::Named(name));
    }
    Some(Image::Named(Value::join(&[Piece::Text(registry.to_owned()).into(), name], "/")))
}

fn needs_nvidia_docker(label: &str) -> bool {
    let Ok(label) = label.parse::<Label>() else { return false };
    label.alternatives().is_some_and(|all| all.iter().all(|atoms| atoms.contains(&"nvidia-docker")))
}
