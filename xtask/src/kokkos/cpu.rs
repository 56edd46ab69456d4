//! The stages that need no GPU.

use super::*;

const ANY_DOCKER: &str = "nvidia-docker || docker";
const PRE_COMMIT: &str = "jfxs/pre-commit:4.4.0-002@sha256:40078d585cc17c502d8c2390b8d57e7ecb028d75dcc821f2f75ac8e9c485bf84";

pub fn pre_commit() -> Stage {
    Stage::new("pre-commit", |cx| Ok(cx.run(cmd!("pre-commit", "run", "--all-files"))?))
        .label(ANY_DOCKER)
        .image(Image::named(PRE_COMMIT))
        .no_tests()
}

pub fn modules() -> Stage {
    Stage::new("cxx20-modules-clang-19", |cx| {
        let clang = |tree: Tree| tree.cxx("clang++-19").generator(Generator::Ninja);
        let tree = clang(strict(cx.cmake("main"))).disable([DeprecatedCode4]);
        let tree = tree.enable([Modules, Serial, Warnings, UnitTests, Examples]);
        let built = tree.configure()?.build()?;
        let installed = built.install()?;
        built.test()?;
        check(clang(example(cx, "installed_modules")).cxx_flags(["-Werror"]).against(&installed))
    })
    .label(ANY_DOCKER)
    .image(dockerfile("modules"))
}

pub fn gcc() -> Stage {
    Stage::new("gcc-10.5.0", |cx| {
        let tree = kokkos(cx).build_type(Release).disable([LibDl]);
        check(tree.enable([Serial, OpenMp, LibQuadmath, DeprecatedCode4]))?;
        let test = "core/unit_test/tools/TestCInterface.c";
        Ok(cx.run(cmd!("gcc", "-Icore/src", test, "-o", cx.folder().join("c_interface")))?)
    })
    .label(ANY_DOCKER)
    .image(dockerfile("gcc"))
    .env([("OMP_NUM_THREADS", "8"), ("OMP_PROC_BIND", "true")])
    .env([("OMP_NESTED", "true"), ("OMP_MAX_ACTIVE_LEVELS", "3")])
}
