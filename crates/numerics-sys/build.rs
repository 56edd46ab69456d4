//! Builds the sample library. `NUMERICS_BACKEND=cuda` adds its CUDA back end.

use std::env;
use std::error::Error;
use std::fs;

use gantry_cmake::{Standard, Tree, options};
use gantry_gpu::Vendor;
use gantry_toolchain::Kind;

const SOURCE: &str = "../../tests/projects/numerics";

options! {
    enum Opt {
        Cuda = "Kokkos_ENABLE_CUDA",
        Tests = "Kokkos_ENABLE_TESTS",
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    if !cfg!(feature = "vendored") {
        println!("cargo::rustc-link-lib=numerics");
        return Ok(());
    }
    for input in ["CMakeLists.txt", "cmake", "core"] {
        println!("cargo::rerun-if-changed={SOURCE}/{input}");
    }
    println!("cargo::rerun-if-env-changed=NUMERICS_BACKEND");
    println!("cargo::rerun-if-env-changed=GANTRY_GPU_ARCH");

    let tree = Tree::for_build_script(SOURCE)?
        .cxx(Kind::Gcc)
        .standard(Standard::Cxx17)
        .define("CMAKE_INSTALL_LIBDIR", "lib")
        .disable([Opt::Tests]);
    let tree = match env::var("NUMERICS_BACKEND").as_deref() {
        Ok("cuda") => tree.cuda(Kind::Nvcc).enable([Opt::Cuda]).for_detected_gpu(Vendor::Nvidia)?,
        Ok("serial") | Err(_) => tree.disable([Opt::Cuda]),
        Ok(other) => return Err(format!("NUMERICS_BACKEND is serial or cuda, not {other}").into()),
    };
    let prefix = tree.into_config()?.build();

    println!("cargo::rustc-link-search=native={}/lib", prefix.display());
    println!("cargo::rustc-link-lib=static=numerics");
    let cache = fs::read_to_string(prefix.join("build/CMakeCache.txt"))?;
    if let Some(dir) = cuda_runtime_dir(&cache) {
        println!("cargo::rustc-link-search=native={dir}");
        println!("cargo::rustc-link-lib=static=cudart_static");
    }
    println!("cargo::rustc-link-lib=stdc++");
    Ok(())
}

/// The folder in which CMake found the CUDA runtime. Only a CUDA build has one.
fn cuda_runtime_dir(cache: &str) -> Option<&str> {
    let prefix = "CUDA_cudart_static_LIBRARY:FILEPATH=";
    let library = cache.lines().find_map(|line| line.strip_prefix(prefix))?;
    let (dir, _file) = library.rsplit_once('/')?;
    Some(dir)
}
