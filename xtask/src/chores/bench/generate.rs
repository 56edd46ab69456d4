//! Large files in the shapes that build tools, CTest and GPGPU-Sim write.
//!
//! Each is synced, so that no timing pays for writing it out.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

pub const MB: usize = 1_000_000;

/// How each line of a build log starts.
pub const LINE_START: &str = "core/";

/// How many instructions each simulated kernel runs.
pub const INSTRUCTIONS: usize = 104_729;

/// Writes pieces between `head` and `tail` until there are `bytes`, and returns how many it took.
fn fill(
    path: &Path,
    bytes: usize,
    head: &str,
    tail: &str,
    piece: impl Fn(usize) -> String,
) -> Result<usize> {
    let mut file = BufWriter::with_capacity(MB, File::create(path)?);
    let mut written = 0;
    let mut pieces = 0;
    file.write_all(head.as_bytes())?;
    while written < bytes {
        pieces += 1;
        let piece = piece(pieces);
        file.write_all(piece.as_bytes())?;
        written += piece.len();
    }
    file.write_all(tail.as_bytes())?;
    file.into_inner()?.sync_all()?;
    Ok(pieces)
}

/// Writes compiler messages of about 80 bytes each. Returns the number of lines.
pub fn build_log(path: &Path, bytes: usize) -> Result<usize> {
    const LINES: usize = 1000;
    let line = |n: usize| match n % 4 {
        0 => format!(
            "{LINE_START}view{n}.cpp: In instantiation of 'View<T, Layout>::View(Sizes...) [with T = double**; Layout = Left]':\n"
        ),
        1 => format!(
            "{LINE_START}view.hpp:{n}:17: warning: unused parameter 'rank' [-Wunused-parameter]\n"
        ),
        2 => format!("{LINE_START}view{n}.cpp:12:3:   required from here\n"),
        _ => format!(
            "{LINE_START}CMakeFiles/core.dir/impl/view{n}.cpp.o: 32 registers, 0 bytes spill stores\n"
        ),
    };
    let block: String = (0..LINES).map(line).collect();
    Ok(fill(path, bytes, "", "", |_| block.clone())? * LINES)
}

/// Writes a `Test.xml` of passing tests that each printed about `output_bytes`. Returns their number.
pub fn test_xml(path: &Path, bytes: usize, output_bytes: usize) -> Result<usize> {
    let head =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Site BuildName=\"Linux-c++\">\n\t<Testing>\n";
    let lines = "[ RUN      ] view.deep_copy&lt;double&gt;\n[       OK ] view.deep_copy&lt;double&gt; (12 ms)\n";
    let output = lines.repeat(output_bytes.div_ceil(lines.len()));
    fill(path, bytes, head, "\t</Testing>\n</Site>\n", |n| {
        format!(
            r#"		<Test Status="passed">
			<Name>view_{n}</Name>
			<Path>./core/unit_test</Path>
			<FullName>./core/unit_test/view_{n}</FullName>
			<FullCommandLine>/build/core/unit_test/view "--gtest_filter=view_{n}"</FullCommandLine>
			<Results>
				<NamedMeasurement type="numeric/double" name="Execution Time">
					<Value>0.0{n}</Value>
				</NamedMeasurement>
				<NamedMeasurement type="numeric/double" name="Processors">
					<Value>1</Value>
				</NamedMeasurement>
				<NamedMeasurement type="text/string" name="Completion Status">
					<Value>Completed</Value>
				</NamedMeasurement>
				<NamedMeasurement type="text/string" name="Command Line">
					<Value>/build/core/unit_test/view "--gtest_filter=view_{n}"</Value>
				</NamedMeasurement>
				<Measurement>
					<Value>{output}</Value>
				</Measurement>
			</Results>
		</Test>
"#
        )
    })
}

/// Writes the log of one simulation, and returns its number of kernels.
///
/// Each kernel takes about 80 kB and has every default statistic.
pub fn simulator_log(path: &Path, bytes: usize) -> Result<usize> {
    let head = "Accel-Sim [build accelsim-commit-4567cdef_modified_0.0]\n\
        *** GPGPU-Sim Simulator Version 4.2.0  [build gpgpu-sim_git-commit-0123abcd_modified_0.0] ***\n";
    let unit = |n: usize| {
        format!(
            "\tL1D_cache_core[{n}]: Access = 384, Miss = 128, Miss_rate = 0.333, Reservation_fails = 0\n\
             L2_cache_bank[{n}]: Access = 96, Miss = 32, Miss_rate = 0.333, Reservation_fails = 0\n\
             Cache L2_bank_{n}:\nMSHR contents\n\ntotal_CMD = 5127 \nutil_bw = 64 \ntotal_req = 64 \n\
             gpgpu_n_stall_shd_mem = {n}\nqueue_avg = 0.041 \n"
        )
    };
    let units: String = (0..270).map(unit).collect();
    fill(path, bytes, head, "PASSED\nGPGPU-Sim: *** exit detected ***\n", |n| {
        let caches = cache_statistics(n);
        format!(
            "kernel_name = saxpy\nkernel_launch_uid = {n}\ngpu_ipc = 24.5\ngpu_tot_sim_cycle = {n}000\n\
             gpu_tot_sim_insn = {}\ngpu_tot_ipc = 24.5\ngpu_occupancy = 12.5% \nL2_BW  = 31.2 GB/Sec\n\
             {units}{caches}gpgpu_n_tot_w_icount = {n}00\ngpgpu_n_shmem_bkconflict = 0\n\
             gpgpu_n_l1cache_bkconflict = 0\ntotal dram reads = {n}\ntotal dram writes = {n}\n\
             gpgpu_simulation_time = 0 days, 0 hrs, 0 min, {n} sec ({n} sec)\n\
             gpgpu_simulation_rate = 5120 (inst/sec)\ngpgpu_simulation_rate = 210 (cycle/sec)\n\
             gpgpu_silicon_slowdown = 5000x\n",
            n * INSTRUCTIONS
        )
    })
}

/// The lines that break down cache accesses, each with the same `count`.
fn cache_statistics(count: usize) -> String {
    let mut lines = String::new();
    for cache in ["L2_cache", "Total_core_cache"] {
        for access in ["R", "W"] {
            for outcome in ["HIT", "MSHR_HIT", "TOTAL_ACCESS"] {
                lines += &format!(
                    "\t{cache}_stats_breakdown[GLOBAL_ACC_{access}][{outcome}] = {count}\n"
                );
            }
        }
    }
    lines
}

/// Writes this many different warnings in 1,000 files, each with its line of source.
pub fn warnings(path: &Path, count: usize) -> Result<()> {
    let mut file = BufWriter::with_capacity(MB, File::create(path)?);
    for n in 0..count {
        let place = format!("core/view{}.cpp:{}:7", n % 1000, n / 1000 + 1);
        writeln!(file, "{place}: warning: unused variable 'extent{n}' [-Wunused-variable]")?;
        writeln!(file, "   12 |   int extent{n};\n      |       ^~~~~~")?;
    }
    file.into_inner()?.sync_all()
}

/// Writes the output of one job of Ninja's with this many errors, each with the way to it.
pub fn errors(path: &Path, count: usize) -> Result<()> {
    let mut file = BufWriter::with_capacity(MB, File::create(path)?);
    writeln!(file, "[1/2] Building CXX object CMakeFiles/core.dir/view.cpp.o")?;
    for n in 1..=count {
        writeln!(file, "core/view.hpp: In instantiation of 'void fill(T) [with T = Cell<{n}>]':")?;
        writeln!(file, "core/view.cpp:{n}:5:   required from here")?;
        writeln!(file, "core/view.hpp:9:3: error: 'struct Cell<{n}>' has no member named 'rank'")?;
        writeln!(file, "    9 |   cell.rank();\n      |        ^~~~")?;
    }
    file.into_inner()?.sync_all()
}

/// Writes one report of a race after another, as ThreadSanitizer does.
pub fn sanitizer_log(path: &Path, bytes: usize) -> Result<usize> {
    fill(path, bytes, "", "", |n| {
        let frames: String = (0..8)
            .map(|depth| format!("    #{depth} step{depth}() core/view{n}.cpp:{n} (t+0x12)\n"))
            .collect();
        format!(
            "==================\nWARNING: ThreadSanitizer: data race (pid=7)\n  Write of size 4 at 0x{n:x} by thread T2:\n\
             {frames}\nSUMMARY: ThreadSanitizer: data race core/view{n}.cpp:{n} in step0()\n==================\n"
        )
    })
}
