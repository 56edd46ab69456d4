//! A stage: a named function, and what it needs of a machine.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use gantry_container::Image;
use gantry_exec::{Runner, Var};
use gantry_gpu::Vendor;
use gantry_toolchain::{MpiKind, SetUp};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::output::{Portable, Slot};
use super::{Condition, Context, Inputs, Label, Minimums, Output};

type Body = Arc<dyn Fn(&Context) -> anyhow::Result<()> + Send + Sync>;
type MakeRunner = Arc<dyn Fn(Arc<dyn Runner>) -> anyhow::Result<Arc<dyn Runner>> + Send + Sync>;

/// All that is known about a stage without calling its function.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Traits {
    /// Its name.
    pub name: String,
    /// The stages whose output it uses.
    pub inputs: Vec<String>,
    /// The machines that may run it.
    pub label: Label,
    /// Its container's image. Without one it runs on the host.
    pub image: Option<Image>,
    /// More flags for starting its container.
    pub run_args: Vec<String>,
    /// The GPUs that it needs.
    pub gpus: Option<(Vendor, usize)>,
    /// Whether others may use those GPUs meanwhile.
    pub shares_gpus: bool,
    /// The cores that it asks of a batch system.
    pub cores: Option<u32>,
    /// The memory that it asks of a batch system.
    pub memory_gib: Option<u32>,
    /// Its variables and secrets.
    pub env: BTreeMap<String, Var>,
    /// How long it may run.
    pub timeout: Option<Duration>,
    /// Whether it can pass without running a test.
    pub no_tests: bool,
    /// Whether the run goes on, and exits with 0, if it fails.
    pub advisory: bool,
    /// Whether it runs only in scheduled runs and when named.
    pub scheduled_only: bool,
    /// What must hold for it to run.
    pub condition: Option<Condition>,
    /// Patterns for the files that are kept with its record.
    pub artifacts: Vec<String>,
    /// What it demands of its coverage, if it measures that.
    pub(crate) coverage: Option<Minimums>,
    /// The stages that it follows, in place of the waves before its own.
    pub(crate) after: Option<Vec<String>>,
    /// The machines that may build it, if it is built and tested in separate jobs.
    pub(crate) build_on: Option<Label>,
    /// How many jobs share its tests.
    pub(crate) shards: Option<u32>,
    /// The modules, scripts and Spack environments that make its environment, in order.
    pub(crate) set_up: Vec<SetUp>,
    /// The MPI that it insists on.
    pub(crate) mpi: Option<MpiKind>,
    /// The tasks that it asks of a batch system.
    pub(crate) tasks: Option<u32>,
    /// The nodes that it asks of a batch system.
    pub(crate) nodes: Option<u32>,
    /// Whether its function returns more than `()`.
    pub(crate) has_output: bool,
    /// Why a label that it was given is no label.
    pub(super) label_error: Option<String>,
    /// Whether it stands for one of the pipeline's hooks.
    pub(crate) is_hook: bool,
}

/// A named function, and what it needs of a machine. `T` is what it returns for later stages.
///
/// ```
/// use gantry_gpu::Vendor;
/// use gantry_pipeline::Stage;
///
/// let cuda = Stage::new("cuda", |cx| Ok(cx.cmake("main").configure()?.build()?.test()?))
///     .label("ampere || hopper")
///     .gpus(Vendor::Nvidia, 1);
/// assert_eq!(cuda.traits().name, "cuda");
/// ```
#[derive(Clone)]
#[must_use = "a stage runs only as part of a pipeline"]
pub struct Stage<T = ()> {
    pub(crate) traits: Traits,
    body: Body,
    pub(crate) make_runner: Option<MakeRunner>,
    /// Its output, which `untyped` leaves as it is.
    pub(crate) slot: Arc<dyn Slot>,
    /// Its output, if that travels between jobs.
    pub(crate) portable: Option<Arc<dyn Portable>>,
    output: Output<T>,
}

impl<T: Send + 'static> Stage<T> {
    /// A stage that runs on any machine, on the host. A name has letters, digits and `-_.+`.
    pub fn new(
        name: impl Into<String>,
        function: impl Fn(&Context) -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> Self {
        let has_output = TypeId::of::<T>() != TypeId::of::<()>();
        let traits = Traits { name: name.into(), has_output, ..Traits::default() };
        let output = Output::new(&traits.name);
        let slot = output.clone();
        let body = Arc::new(move |cx: &Context| {
            slot.set(None);
            slot.set(Some(function(cx)?));
            Ok(())
        });
        let slot = Arc::new(output.clone());
        Self { traits, body, make_runner: None, slot, portable: None, output }
    }

    /// A stage whose function also gets what earlier stages returned. Naming it runs those too.
    pub fn using<I: Inputs>(
        name: impl Into<String>,
        inputs: I,
        function: impl Fn(&Context, I::Values) -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> Self {
        let stages = inputs.stages();
        let missing =
            format!("it needs the output of {}, which is not there", stages.join(" and "));
        let mut stage =
            Self::new(name, move |cx| function(cx, inputs.get().context(missing.clone())?));
        stage.traits.inputs = stages;
        stage
    }

    /// A handle on what this stage will return, for [`Stage::using`].
    pub fn output(&self) -> Output<T> {
        self.output.clone()
    }

    /// Forgets the output's type, so that stages with different outputs can share a wave.
    pub fn untyped(self) -> Stage {
        let output = Output::new(&self.traits.name);
        let Self { traits, body, make_runner, slot, portable, .. } = self;
        Stage { traits, body, make_runner, slot, portable, output }
    }

    /// Lets its output travel to other jobs, so that the stages that use it can run elsewhere.
    ///
    /// Each file or folder that the value names in the stage's own folder travels with it, and the
    /// receiver gets the path of its copy.
    ///
    /// ```
    /// use std::path::PathBuf;
    /// use gantry_exec::cmd;
    /// use gantry_pipeline::Stage;
    ///
    /// let meshes = Stage::new("meshes", |cx| {
    ///     let file = cx.folder().join("wing.msh");
    ///     cx.run(cmd!("gmsh", "-3", "wing.geo", "-o", &file))?;
    ///     Ok(file)
    /// });
    /// let meshes = meshes.sends_output();
    /// let solve = Stage::using("solve", meshes.output(), |cx, mesh: PathBuf| {
    ///     Ok(cx.run(cmd!("./solve", mesh))?)
    /// });
    /// ```
    pub fn sends_output(mut self) -> Self
    where
        T: Serialize + DeserializeOwned,
    {
        self.portable = Some(Arc::new(self.output.clone()));
        self
    }

    /// Starts as soon as these stages have passed, instead of waiting for the whole wave before.
    ///
    /// They must come before it in the pipeline. It also waits for the stages whose output it uses.
    pub fn after<'a, U: 'a>(mut self, stages: impl IntoIterator<Item = &'a Stage<U>>) -> Self {
        let names = stages.into_iter().map(|stage| stage.traits.name.clone());
        self.traits.after.get_or_insert_default().extend(names);
        self
    }

    /// On a cluster and on a CI host, builds it on a machine with this [`Label`] and no GPU. The
    /// machine of its own label only runs the tests. An empty label matches any machine.
    pub fn build_on(mut self, expression: &str) -> Self {
        match expression.parse() {
            Ok(label) => self.traits.build_on = Some(label),
            Err(error) => self.traits.label_error = Some(error.to_string()),
        }
        self
    }

    /// On a cluster and on a CI host, divides its tests among this many jobs.
    pub fn shards(mut self, count: u32) -> Self {
        self.traits.shards = Some(count);
        self
    }

    /// What is known without calling the function.
    pub fn traits(&self) -> &Traits {
        &self.traits
    }

    /// The machines that may run it, as a Jenkins [`Label`] expression.
    pub fn label(mut self, expression: &str) -> Self {
        match expression.parse() {
            Ok(label) => self.traits.label = label,
            Err(error) => self.traits.label_error = Some(error.to_string()),
        }
        self
    }

    /// Runs its commands in one container of this image. The function itself stays on the host.
    pub fn image(mut self, image: Image) -> Self {
        self.traits.image = Some(image);
        self
    }

    /// More flags for starting the container, such as `--shm-size=8g`.
    pub fn run_args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.traits.run_args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Runs its commands with a [`Runner`] of your own.
    ///
    /// `make` is called when the stage starts, with the runner that the stage would have had: the
    /// host's, or its container's. The new one must see the checkout and the stage's folder at the
    /// same paths. A dry run and `prepare_container` do not use it.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use gantry_exec::{Cancel, Cmd, Error, Exit, Output, Place, Runner, cmd};
    /// use gantry_pipeline::Stage;
    ///
    /// /// Runs every command at a low priority.
    /// struct Nice(Arc<dyn Runner>);
    ///
    /// impl Runner for Nice {
    ///     fn run(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
    ///         self.0.run(&cmd.clone().behind(["nice"]), cancel, output)
    ///     }
    ///
    ///     fn place(&self) -> Place {
    ///         self.0.place()
    ///     }
    /// }
    ///
    /// let docs = Stage::new("docs", |cx| Ok(cx.run(cmd!("doxygen"))?));
    /// let docs = docs.runner(|usual| Ok(Nice(usual)));
    /// ```
    pub fn runner<R: Runner + 'static>(
        mut self,
        make: impl Fn(Arc<dyn Runner>) -> anyhow::Result<R> + Send + Sync + 'static,
    ) -> Self {
        self.make_runner = Some(Arc::new(move |usual| {
            let runner = catch_panic("the function that makes its runner", || make(usual))?;
            Ok(Arc::new(runner))
        }));
        self
    }

    /// Leases `count` GPUs while its tests and its own commands run. They see no others of that
    /// vendor. Configuring, building and installing hold no lease.
    pub fn gpus(mut self, vendor: Vendor, count: usize) -> Self {
        self.traits.gpus = Some((vendor, count));
        self
    }

    /// Lets other stages that also say so use the same GPUs meanwhile.
    pub fn share_gpus(mut self) -> Self {
        self.traits.shares_gpus = true;
        self
    }

    /// The cores to ask of a scheduler.
    pub fn cores(mut self, cores: u32) -> Self {
        self.traits.cores = Some(cores);
        self
    }

    /// The memory to ask of a scheduler.
    pub fn memory_gib(mut self, gib: u32) -> Self {
        self.traits.memory_gib = Some(gib);
        self
    }

    /// Sets variables for its commands, over the pipeline's.
    pub fn env(
        mut self,
        env: impl IntoIterator<Item = (impl Into<String>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.traits.env.extend(env.into_iter().map(variable));
        self
    }

    /// Passes on a variable of this process, into a container too, and hides its value everywhere.
    pub fn secret(mut self, name: &str) -> Self {
        self.traits.env.insert(name.to_owned(), Var::Secret);
        self
    }

    /// How long it may run. Waiting for earlier stages, for a GPU or for a core does not count.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.traits.timeout = Some(limit);
        self
    }

    /// Declares that it has no tests. Any other stage that runs none fails.
    pub fn no_tests(mut self) -> Self {
        self.traits.no_tests = true;
        self
    }

    /// A failure is shown, and makes the run `partial`, but stops nothing.
    pub fn advisory(mut self) -> Self {
        self.traits.advisory = true;
        self
    }

    /// Runs only in a scheduled run, or when named.
    pub fn scheduled_only(mut self) -> Self {
        self.traits.scheduled_only = true;
        self
    }
}

impl Stage {
    /// Calls the stage's function. A panic is its failure, not the run's.
    pub(crate) fn call(&self, cx: &Context) -> anyhow::Result<()> {
        catch_panic("the stage's function", || (self.body)(cx))
    }
}

/// Calls the user's `code`, and turns its panic into an error that says `what` it was.
pub(crate) fn catch_panic<T>(
    what: &str,
    code: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let panic = match catch_unwind(AssertUnwindSafe(code)) {
        Ok(outcome) => return outcome,
        Err(panic) => panic,
    };
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let literal = panic.downcast_ref::<&str>().copied();
    Err(anyhow!("{what} panicked: {}", formatted.or(literal).unwrap_or("no message")))
}

pub(super) fn variable((name, value): (impl Into<String>, impl AsRef<OsStr>)) -> (String, Var) {
    (name.into(), Var::Set(value.as_ref().to_owned()))
}

impl<T> fmt::Debug for Stage<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stage").field(&self.traits).finish()
    }
}
