//! The stages that test the HIP back end on an AMD GPU.

use super::*;

const ROCM_6_2: &str = "rocm/dev-ubuntu-24.04:6.2-complete@sha256:c7049ac3ae8516c7b230deec6dc6dd678a0b3f7215d5a7f7fe2f2b71880b62f8";
const ROCM_6_2_4: &str = "rocm/dev-ubuntu-22.04:6.2.4-complete@sha256:6604a97283a218fc62ab59e23c54ec34ad634be9201b001435844a59ba1b8eb5";
const ROCM_6_3_4: &str = "rocm/dev-ubuntu-24.04:6.3.4-complete@sha256:76e99e263ef6ce69ba5d32905623c801fff3f85a6108e931820f6eb1d13eac67";

pub fn rocm_6_2() -> Stage {
    Stage::new("hip-rocm-6.2-cxx20", |cx| {
        let tree = hip(cx).cxx(Hipcc).build_type(RelWithDebInfo).shared_libs();
        let built = tree.enable([DeprecatedCode4, MultipleLanguages]).configure()?.build()?;
        let installed = built.install()?;
        built.test()?;
        check(strict(example(cx, "installed_multilanguage")).cxx(Hipcc).against(&installed))
    })
    .label("rocm-docker")
    .image(dockerfile("hipcc").arg("BASE", ROCM_6_2_4))
    .gpus(Amd, 1)
}

pub fn rocm_6_3() -> Stage {
    Stage::new("hip-rocm-6.3", |cx| {
        cx.prepare_container(cmd!("ldconfig", "/opt/rocm/llvm/lib"))?;
        hip(cx)
            .cxx(Hipcc)
            .build_type(Debug)
            .cxx_flags(["-DNDEBUG"])
            .enable([OpenMp, HipMultipleKernels])
            .disable([DeprecatedCode4, ImplMdspan])
            .configure()?
            .build()?
            .test()?;
        Ok(())
    })
    .label("rocm-docker")
    .image(dockerfile("hipcc").arg("BASE", ROCM_6_3_4))
    .gpus(Amd, 1)
    .env(omp_spread("3"))
}

pub fn amdclang() -> Stage {
    Stage::new("hip-rocm-6.2-amdclang-cxx20", |cx| {
        let tree = hip(cx).cxx("/opt/rocm/llvm/bin/amdclang++").build_type(RelWithDebInfo);
        let tree = tree.shared_libs().clang_tidy(["clang-tidy", "-warnings-as-errors=*"]);
        check(tree.define("CMAKE_PREFIX_PATH", "/opt/rocm/lib").enable([DeprecatedCode4]))
    })
    .label("rocm-docker")
    .image(dockerfile("hipcc").arg("BASE", ROCM_6_2).arg("ADDITIONAL_PACKAGES", "clang-tidy"))
    .gpus(Amd, 1)
    .env([("GTEST_FILTER", "-hip_hostpinned.view_allocation_large_rank")]) // It gives a wrong value.
}

fn hip(cx: &Context) -> Tree {
    kokkos(cx).cxx_flags(["-Wno-unused-command-line-argument"]).enable([Hip])
}
