//! What a pipeline asks to be built and simulated. `definitions` gives the names their meaning.

/// One build of the simulator, named for its CUDA version, and what to run on it.
///
/// ```
/// use gantry_sim::Variant;
///
/// let variant = Variant::new("11.8").suites(["rodinia_2.0-ft"]).configs(["QV100", "QV100-L1OFF"]);
/// assert_eq!(variant.name(), "11.8");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Variant {
    pub(crate) name: String,
    pub(crate) suites: Vec<String>,
    pub(crate) configs: Vec<String>,
}

impl Variant {
    /// A variant that runs nothing yet. The site file gives its scripts under this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), suites: Vec::new(), configs: Vec::new() }
    }

    /// The programs to run, each as `suite`, `suite:program` or `suite:program:index`.
    pub fn suites(self, suites: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { suites: suites.into_iter().map(Into::into).collect(), ..self }
    }

    /// The configurations to run them on, each a base and any extras, as in `GTX480-PTXPLUS`.
    pub fn configs(self, configs: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { configs: configs.into_iter().map(Into::into).collect(), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }
}
