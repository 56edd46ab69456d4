//! Works out which wrapper files should exist and what they should hold. It only reads the disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result, bail, ensure};
use gantry_pipeline::{Pipeline, Request};

use super::gitlab_events::Child;
use super::settings::{Hosts, Settings};
use super::target::Target;
use super::wrapper::{MARK, Wrapper};
use super::{github, gitlab, gitlab_children, jenkins, notes, user_sections};

const GITLAB_ENDING: &str = ".gitlab-ci.yml";

/// A wrapper file as it is now and as it should be.
pub(crate) struct File {
    pub(crate) path: PathBuf,
    /// `None` if the file does not exist yet.
    pub(crate) old: Option<String>,
    /// `None` if the file should be removed.
    pub(crate) new: Option<String>,
}

/// Every wrapper file, including those that are already up to date.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) files: Vec<File>,
    /// Notes for the user about what a pipeline asks for and a host's file cannot express.
    pub(crate) notes: BTreeSet<String>,
}

/// Plans the wrappers of a repository's pipelines.
pub(crate) struct Generator<'a> {
    request: &'a Request,
    pipelines: &'a [Pipeline],
    hosts: Hosts,
}

impl<'a> Generator<'a> {
    /// Fails if the site file's `[hosts]` table is invalid.
    pub(crate) fn new(request: &'a Request, pipelines: &'a [Pipeline]) -> Result<Self> {
        Ok(Self { request, pipelines, hosts: request.site.table(&["hosts"])? })
    }

    /// Plans the files of the `asked` hosts.
    ///
    /// Fails if a host cannot run a pipeline, or if writing a file would lose the user's work.
    pub(crate) fn plan(&self, asked: &[Target]) -> Result<Plan> {
        let mut plan = Plan::default();
        for target in self.targets(asked) {
            let mut wanted = self.render(target, &mut plan.notes)?;
            // A wrapper that is no longer wanted gets an empty text, which removes it.
            for path in self.existing(target) {
                wanted.entry(path).or_default();
            }
            for (path, fresh) in wanted {
                let file =
                    merge(target, &path, &fresh).with_context(|| path.display().to_string())?;
                plan.files.push(file);
            }
        }
        Ok(plan)
    }

    /// The `asked` hosts. If there are none, those in use. If none is in use, all of them.
    fn targets(&self, asked: &[Target]) -> BTreeSet<Target> {
        if !asked.is_empty() {
            return asked.iter().copied().collect();
        }
        let all = Target::ALL.into_iter();
        let in_use: BTreeSet<_> = all.clone().filter(|&target| self.is_in_use(target)).collect();
        if in_use.is_empty() { all.collect() } else { in_use }
    }

    fn is_in_use(&self, target: Target) -> bool {
        self.hosts.of(target).is_some() || !self.existing(target).is_empty()
    }

    /// The text of each of the host's files, without the user's own lines.
    fn render(
        &self,
        target: Target,
        notes: &mut BTreeSet<String>,
    ) -> Result<BTreeMap<PathBuf, String>> {
        let defaults = Settings::default();
        let settings = self.hosts.of(target).unwrap_or(&defaults);
        let mut wrappers = Vec::new();
        for pipeline in settings.choose(self.pipelines, self.request)? {
            let wrapper = Wrapper::new(target, settings, self.request, pipeline);
            wrappers.push(wrapper.with_context(|| subject(pipeline, target))?);
        }
        let mut files = BTreeMap::new();
        for (index, wrapper) in wrappers.iter().enumerate() {
            let name = wrapper.pipeline.name();
            let rendered = self.render_one(&wrappers, index, notes);
            for (file, text) in rendered.with_context(|| subject(wrapper.pipeline, target))? {
                let is_new = files.insert(self.folder(target).join(&file), text).is_none();
                ensure!(is_new, "two pipelines would share {file}; rename `{name}`");
            }
            for note in notes::notes(wrapper) {
                notes.insert(format!("{name} on {target}: {note}"));
            }
        }
        Ok(files)
    }

    /// The name and the text of each file of the wrapper at `index`.
    fn render_one(
        &self,
        wrappers: &[Wrapper],
        index: usize,
        notes: &mut BTreeSet<String>,
    ) -> Result<Vec<(String, String)>> {
        let wrapper = &wrappers[index];
        // GitLab and Jenkins look for one file name, so the first pipeline gets it.
        let has_usual_name = index == 0 && wrapper.settings.folder.is_none();
        let stem = if has_usual_name { "" } else { wrapper.pipeline.name() };
        match wrapper.target {
            Target::Github => github::render(wrapper, |file| self.own_github_jobs(file)),
            Target::Gitlab => {
                let file = format!("{stem}{GITLAB_ENDING}");
                let children =
                    if index == 0 { self.children(wrappers, &file, notes)? } else { Vec::new() };
                Ok(vec![(file, gitlab::render(wrapper, &children)?)])
            }
            Target::Jenkins => {
                let dot = if has_usual_name { "" } else { "." };
                Ok(vec![(format!("{stem}{dot}Jenkinsfile"), jenkins::render(wrapper))])
            }
        }
    }

    /// The lines that hold the user's own jobs in the workflow `file`.
    fn own_github_jobs(&self, file: &str) -> Result<String> {
        let path = self.folder(Target::Github).join(file);
        let name = || path.display().to_string();
        let text = read_wrapper(&path).with_context(name)?.unwrap_or_default();
        user_sections::section(&text, "jobs").with_context(name)
    }

    /// The pipelines that the first of GitLab's `wrappers` starts from `first_file`.
    fn children<'w>(
        &self,
        wrappers: &'w [Wrapper<'w>],
        first_file: &str,
        notes: &mut BTreeSet<String>,
    ) -> Result<Vec<Child<'w>>> {
        let first_path = self.folder(Target::Gitlab).join(first_file);
        let old = read_wrapper(&first_path).with_context(|| first_path.display().to_string())?;
        let mut children = Vec::new();
        for wrapper in gitlab_children::choose(wrappers, &old.unwrap_or_default(), notes)? {
            let file = format!("{}{GITLAB_ENDING}", wrapper.pipeline.name());
            let path = path_in(&self.request.root, &self.folder(Target::Gitlab).join(file))
                .context("GitLab starts only files of the repository; move `folder` into it")?;
            children.push(Child { wrapper, path });
        }
        Ok(children)
    }

    fn folder(&self, target: Target) -> PathBuf {
        match self.hosts.of(target).and_then(|settings| settings.folder.as_ref()) {
            Some(folder) => self.request.site.resolve(folder),
            None if target == Target::Github => self.request.root.join(".github/workflows"),
            None => self.request.root.clone(),
        }
    }

    /// The wrappers that an earlier `generate` wrote for this host.
    fn existing(&self, target: Target) -> Vec<PathBuf> {
        let Ok(entries) = fs::read_dir(self.folder(target)) else { return Vec::new() };
        entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| target_of(path) == Some(target))
            .filter(|path| fs::read_to_string(path).is_ok_and(|text| is_generated(&text)))
            .collect()
    }
}

/// What an error in one wrapper starts with.
fn subject(pipeline: &Pipeline, target: Target) -> String {
    format!("pipeline `{}` on {target}", pipeline.name())
}

/// The way from `root` to `path`, with no `..` in it, or `None` if it leads outside.
fn path_in(root: &Path, path: &Path) -> Option<String> {
    let mut inside = PathBuf::new();
    for part in path.strip_prefix(root).ok()?.components() {
        if part != Component::ParentDir {
            inside.push(part);
        } else if !inside.pop() {
            return None;
        }
    }
    Some(inside.display().to_string())
}

/// The host that would read a file of this name.
fn target_of(path: &Path) -> Option<Target> {
    let name = path.to_string_lossy();
    if name.ends_with(GITLAB_ENDING) {
        Some(Target::Gitlab)
    } else if name.ends_with(".yml") {
        Some(Target::Github)
    } else if name.ends_with("Jenkinsfile") {
        Some(Target::Jenkins)
    } else {
        None
    }
}

fn is_generated(text: &str) -> bool {
    text.lines().next().is_some_and(|line| line.contains(MARK))
}

/// The text of the wrapper at `path`, if there is one. Fails if that is some other file.
fn read_wrapper(path: &Path) -> Result<Option<String>> {
    let text = match fs::read_to_string(path) {
        Ok(text) => text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => bail!(error),
    };
    ensure!(
        is_generated(&text),
        "Gantry did not generate this file, and leaves it alone. Move it away, or set `folder` \
         under [hosts.HOST] in the site file"
    );
    Ok(Some(text))
}

/// Adds to `fresh` the user's own lines from the file at `path`. An empty `fresh` removes the file.
fn merge(target: Target, path: &Path, fresh: &str) -> Result<File> {
    let old = read_wrapper(path)?;
    let text = user_sections::carry_over(old.as_deref().unwrap_or_default(), fresh)?;
    if target == Target::Gitlab {
        gitlab::check_unique_keys(&text)?;
    }
    let new = if text.is_empty() { None } else { Some(text) };
    Ok(File { path: path.to_owned(), old, new })
}
