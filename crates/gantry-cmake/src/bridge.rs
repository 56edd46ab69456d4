//! A tree handed to the `cmake` crate, for a `build.rs`.

use std::env;
use std::path::Path;

use gantry_exec::{Exec, Var};
use gantry_gpu::Vendor;
use gantry_toolchain::{Finder, user_cache};

use crate::error::Error;
use crate::tools::Tools;
use crate::tree::{Ccache, Tree, Workspace};

/// Names the architecture to build for, such as `sm_80`, in place of this machine's.
const GPU_ARCH: &str = "GANTRY_GPU_ARCH";

impl Tree {
    /// Starts describing the project at `source` from a build script. Tools that Gantry has
    /// provisioned are found too, but none is downloaded.
    pub fn for_build_script(source: impl AsRef<Path>) -> Result<Self, Error> {
        let refused = || Error::Refused("OUT_DIR is not set: call this from a build.rs".to_owned());
        let out = env::var_os("OUT_DIR").ok_or_else(refused)?;
        let mut workspace = Workspace::new(Exec::host(), source.as_ref(), out);
        workspace.finder = user_cache().into_iter().fold(Finder::new(), Finder::cache);
        Ok(workspace.tree("main").ccache(Ccache::Off))
    }

    /// Builds for `$GANTRY_GPU_ARCH`, or else for this machine's first GPU of that vendor,
    /// as [`for_gpu_arch`](Self::for_gpu_arch) does.
    pub fn for_detected_gpu(mut self, vendor: Vendor) -> Result<Self, Error> {
        let exec = &self.workspace.exec;
        let arch = match exec.var(GPU_ARCH).filter(|name| !name.is_empty()) {
            Some(name) => {
                Some(name.parse().map_err(|why| Error::Refused(format!("{GPU_ARCH}: {why}")))?)
            }
            None => {
                gantry_gpu::detect_vendor(exec, vendor).gpus.into_iter().find_map(|gpu| gpu.arch)
            }
        };
        self.workspace.gpu_arch = arch.filter(|arch| arch.vendor() == vendor);
        if self.workspace.gpu_arch.is_none() {
            let cure =
                format!("set {GPU_ARCH} to one of its architectures, such as sm_80 or gfx90a");
            return Err(Error::Refused(format!("there is no {vendor} GPU to build for: {cure}")));
        }
        Ok(self.for_gpu_arch())
    }

    /// Finds and checks the tools, and returns this configuration for the `cmake` crate to build.
    ///
    /// ```no_run
    /// use gantry_cmake::{Standard, Tree};
    ///
    /// let prefix = Tree::for_build_script("solver")?.standard(Standard::Cxx20).into_config()?.build();
    /// println!("cargo::rustc-link-search={}/lib", prefix.display());
    /// # Ok::<(), gantry_cmake::Error>(())
    /// ```
    ///
    /// That crate adds Cargo's profile, target and job server, and panics if the build fails.
    pub fn into_config(self) -> Result<cmake::Config, Error> {
        let tree = self.resolved();
        let (tools, exec) = Tools::find(&tree)?;
        let mut config = cmake::Config::new(&tree.source);
        for (name, var) in exec.vars() {
            if let Var::Set(value) = var {
                config.env(name, value);
            }
        }
        // The crate runs the first `cmake` on the PATH that it passes on.
        let beside = tools.cmake.iter().filter(|it| exec.which("cmake").as_ref() != Some(&it.path));
        for dir in beside.filter_map(|cmake| cmake.path.parent()) {
            config
                .env("PATH", format!("{}:{}", dir.display(), exec.var("PATH").unwrap_or_default()));
        }
        if let Some(generator) = tree.generator.or(tools.generator()) {
            config.generator(generator.cmake_name());
        }
        if let Some(builder) = &tools.builder {
            config.define("CMAKE_MAKE_PROGRAM", &builder.path);
        }
        // With no compiler named, the crate's choice follows Cargo's target, and so cross-compiles.
        let cxx = tools.cxx.as_ref().filter(|_| tree.cxx.is_some());
        for (name, tool) in
            [("CMAKE_CXX_COMPILER", cxx), ("CMAKE_CUDA_COMPILER", tools.cuda.as_ref())]
        {
            if let Some(tool) = tool {
                config.define(name, &tool.path);
            }
        }
        for (name, value) in tree.variables.typed() {
            match name.split(':').next().unwrap_or_default() {
                "CMAKE_MAKE_PROGRAM" => continue,
                "CMAKE_BUILD_TYPE" => config.profile(&value.to_string_lossy()),
                // Defining them would drop the crate's own, `-fPIC` among them.
                "CMAKE_CXX_FLAGS" => config.cxxflag(value),
                _ => config.define(&name, value),
            };
        }
        for flag in &tree.flags {
            config.configure_arg(flag);
        }
        Ok(config)
    }
}
