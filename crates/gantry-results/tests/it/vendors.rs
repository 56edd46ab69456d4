//! Compilers too large for this tier, by logs in their formats.

use std::path::Path;

use crate::project::check_log;

#[track_caller]
fn check(log: &str, expected: &str, says: &str) {
    check_log(log, Path::new("/src"), expected, says);
}

#[test]
fn nvcc_12_chains_end_in_the_users_line() {
    let log = r#"/src/a.cu(2): warning #177-D: variable "n" was declared but never referenced

/opt/lib.h(1): error: expression must have class type but it has type "int"
  template<class T> void g(T t){ t.nope(); }
                                 ^
          detected during:
            instantiation of "void g(T) [with T=int]" at line 2
            instantiation of "void f(T) [with T=int]" at line 3 of /src/a.cu

1 error detected in the compilation of "/src/a.cu"."#;
    check(log, "nvcc at lib.h:1 from a.cu:3", "must have class type");
}

#[test]
fn nvcc_11_chains_end_in_the_users_line() {
    let log = r#"/opt/lib.h(1): error: expression must have class type
          detected during:
            instantiation of "void g(T) [with T=int]"
(2): here
            instantiation of "void f(T) [with T=int]"
/src/a.cu(3): here
"#;
    check(log, "nvcc at lib.h:1 from a.cu:3", "must have class type");
}

#[test]
fn nvcxx_wraps_its_messages_and_chains() {
    let log = r#""/opt/lib.h", line 1: error: expression must have class type but it has
          type "int"
  template<class T> void g(T t){ t.nope(); }
                                 ^
          detected during instantiation of "void g(T) [with T=int]" at line 3
                    of "/src/a.cpp"
"#;
    check(log, "nvc++ at lib.h:1 from a.cpp:3", "it has type \"int\"");
}

#[test]
fn one_line_errors_are_read() {
    for (log, expected, says) in [
        ("/src/w.cu(2): error #177-D: variable \"n\" is unused", "nvcc at w.cu:2", "variable"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_70'", "nvcc", "compute_70"),
        ("ptxas fatal   : Unresolved extern function '_Z1qv'", "ptxas", "_Z1qv"),
        ("nvlink error   : Undefined reference to '_Z1qv' in 'a.o'", "nvlink", "_Z1qv"),
        ("nvc++-Error-Unknown switch: --absent", "nvc++", "--absent"),
        ("NVC++-S-0155-Invalid loop (/src/a.cpp: 12)", "nvc++ at a.cpp:12", "Invalid loop"),
        ("icpx: error: unknown argument: '-fabsent'", "icpx", "-fabsent"),
        ("lld: error: undefined hidden symbol: q()", "ld", "q()"),
        ("/src/a.cpp:4:(.text+0xa): undefined reference to `q()'", "ld at a.cpp:4", "q()"),
        ("c++: fatal error: Killed signal terminated program cc1plus", "c++", "Killed"),
    ] {
        check(log, expected, says);
    }
}

#[test]
fn hipcc_is_clang() {
    let log = "/opt/lib.h:1:33: error: no matching function for call to 'h'
/src/decoy.h:9:5: note: candidate function not viable: call to __host__ function
/src/a.cpp:3:2: note: in instantiation of function template specialization 'f<int>' requested here
1 error generated when compiling for gfx90a.";
    check(log, "clang at lib.h:1 from a.cpp:3", "no matching function");
}

#[test]
fn gfortran_has_its_place_above_its_message() {
    let warning = "/src/a.f90:2:5:\n\n    2 |  i = 1.5\n      |     1\nWarning: Change of value\n";
    let error = "/src/a.f90:6:4:\n\n    6 |  i=3\n      |    1\n";
    let second_place = "/src/a.f90:3:4:\n\n    3 | do i=1,2\n      |    2\n";
    let other_job = "[ 50%] Building Fortran object b.f90.o\n";
    for between in ["", second_place, other_job] {
        let log = format!("{warning}{error}{between}Error: Variable at (1) cannot be redefined");
        check(&log, "gfortran at a.f90:6", "redefined");
    }
    check(&format!("{warning}Error: no such table"), "build", "no such table");
    check("f951: Fatal Error: Reading module 'grids'", "f951", "grids");
}

#[test]
fn flang_errors_are_found_under_their_heading() {
    let warned = "error: Semantic errors in a.f90
./a.f90:3:2: warning: Reference to the procedure 's' has an implicit interface
   call s(1.0)
   ^^^^^^^^^^^\n";
    check(warned, "flang at a.f90:3", "implicit interface");
    let log = format!("{warned}./a.f90:6:6: error: No explicit type declared for 'k'\n   a = k\n");
    check(&log, "flang at a.f90:6", "No explicit type");
    check("error: Could not parse a.f90", "build", "Could not parse");
}

#[test]
fn intel_fortran_errors_quote_their_source() {
    let log = "/src/a.F90(2): warning #6843: A dummy argument is not given a value.   [Y]
subroutine s(y)
-------------^
/src/a.F90(4): error #6404: This name does not have a type.   [K]
y = k
----^
compilation aborted for /src/a.F90 (code 1)";
    let error = check_log(log, Path::new("/src"), "ifx at a.F90:4", "[K]");
    assert_eq!(error.excerpt[1..], ["y = k", "----^"]);
}

#[test]
fn one_line_fortran_errors_are_read() {
    let warning = "NVFORTRAN-W-0093-Type conversion of expression performed (/src/a.f90: 1)";
    for (log, expected, says) in [
        ("NVFORTRAN-S-0038-Symbol, k, is undeclared (/src/a.f90: 4)", "nvfortran at a.f90:4", "k,"),
        ("NVFORTRAN-S-0038-Symbol, k, is undeclared (/src/a.f90)", "nvfortran", "a.f90"),
        ("F90-F-0004-Unable to open MODULE file g.mod (a.f90: 2)", "flang at a.f90:2", "g.mod"),
        ("nvfortran-Error-Unknown switch: -fabsent", "nvfortran", "-fabsent"),
        ("ifort: error #10236: File not found:  'a.f90'", "ifort", "File not found"),
        ("/src/a.F90(1): #error: can't find include file: g.h", "ifx at a.F90:1", "g.h"),
    ] {
        check(&format!("{warning}\n{log}"), expected, says);
    }
}

#[test]
fn cray_errors_come_after_warnings_and_summaries() {
    let summary = "ftn-855 ftn: ERROR GRIDS, File = /src/a.f90, Line = 1, Column = 8
  The compiler has detected errors in module \"GRIDS\".\n\n";
    let rest = "ftn-7212 ftn: WARNING FILL, File = /src/a.f90, Line = 5
  Variable \"n\" is used before it is defined.

x = k
    ^
ftn-113 ftn: ERROR FILL, File = /src/a.f90, Line = 7, Column = 5
  An explicit type must be specified for data object \"K\".\n";
    check(&format!("{summary}{rest}"), "ftn at a.f90:7", "explicit type");
    check(summary, "ftn at a.f90:1", "GRIDS");
    check("ftn-2107 ftn: ERROR in command line\n  No valid filenames.", "ftn", "filenames");
    let c =
        "CC-20 craycc: ERROR File = /src/a.c, Line = 4\n  The identifier \"k\" is\n     undefined.";
    check(c, "craycc at a.c:4", "\"k\" is undefined");
}
