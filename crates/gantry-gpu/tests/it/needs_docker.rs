use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use gantry_exec::{Cancel, Cmd, Error, Exit, Host, Output, Place, Runner, Var, cmd};
use gantry_gpu::{Exec, Vendor, detect_vendor};

use crate::machine::*;

/// A container with a machine's folder at `/machine`, used by someone who owns nothing in it.
struct Container(String);

impl Container {
    fn start(machine: &Machine) -> Exec {
        let volume = format!("{}:/machine", machine.path(".").display());
        let run = cmd!("docker", "run", "--detach", "--rm", "--network=none", "--user=4321:4321");
        let id = Exec::host().ask(run.args(["-v", &volume, "gantry-test-gcc", "sleep", "600"]));
        Exec::new(Arc::new(Self(id.unwrap()))).with_env([("GANTRY_SYSROOT", "/machine")])
    }
}

impl Runner for Container {
    fn run(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
        let env = cmd.get_env().iter().filter_map(|(name, var)| match var {
            Var::Set(value) => Some(format!("--env={name}={}", value.display())),
            _ => None,
        });
        let exec = cmd!("docker", "exec").args(env).arg(&self.0).args(cmd.get_argv());
        Host::default().run(&exec, cancel, output)
    }

    fn place(&self) -> Place {
        Place::Container
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        let _ = Exec::host().probe(cmd!("docker", "rm", "--force", &self.0));
    }
}

#[test]
#[ignore = "needs docker"]
fn a_container_is_asked_which_devices_really_open_in_it() {
    let machine = Machine::new().amd(&[1, 2]).without("dev/dri/renderD128");
    let chmod = |file, mode| fs::set_permissions(machine.path(file), Permissions::from_mode(mode));
    Exec::host().run(cmd!("chmod", "-R", "a+rwX", machine.path("."))).unwrap();
    let inside = Container::start(&machine);

    let found = detect_vendor(&inside, Vendor::Amd);
    let [gpu] = &found.gpus[..] else { panic!("{found:#?}") };
    assert_eq!((gpu.id(), &gpu.arch), (machine.detect().gpus[0].id(), &"gfx90a".parse().ok()));
    assert_eq!(found.problems, []);

    fs::write(machine.path("dev/dri/renderD128"), "").unwrap();
    chmod("dev/dri/renderD128", 0o660).unwrap();
    let found = detect_vendor(&inside, Vendor::Amd);
    assert_problem(&found, &["renderD128: permission denied"]);
    assert_eq!(found.gpus, []);

    chmod("dev/kfd", 0o660).unwrap();
    let found = detect_vendor(&inside, Vendor::Amd);
    assert_problem(&found, &["dev/kfd: permission denied", "`render`"]);
    assert_eq!(found.gpus, []);
}
