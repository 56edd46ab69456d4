// What the page reads of run.json. To check the scripts, in this folder:
//   tsc --noEmit --strict --allowJs --target es2022 record.d.ts *.js

type Verdict = "passed" | "partial" | "failed" | "timed_out" | "cancelled" | "not_run" | "unfinished";
type Counts = { total: number; passed: number; failed: number; skipped: number };
type Place = { file: string; line: number; column: number | null };
type Timed = { started: number; seconds: number };
type Activity = "waiting" | "building" | "holding_gpu";
type Span = Timed & { activity: Activity; subject: string; host: string };
/** It is not in the record: `devices.rs` works it out. */
type Device = { host: string; id: string; name: string; held: number };

interface Run extends Timed {
  pipeline: string;
  verdict: Verdict;
  exit_code: number;
  host: string;
  origin: { number: number | null; branch: string | null; commit: string | null; url: string | null };
  overrides: {
    defines: Record<string, string>;
    cxx: string | null;
    cc: string | null;
    fc: string | null;
    initial_caches: string[];
    toolchain_file: string | null;
  };
  tests: Counts;
  problems: string[];
  stages: Stage[];
  hooks: Stage[];
}

interface Stage extends Timed {
  name: string;
  verdict: Verdict;
  reason: string | null;
  optional: boolean;
  skipped: boolean;
  artifacts: { name: string; path: string; bytes: number }[];
  host: string;
  times: Record<Activity, number>;
  timeline: Span[];
  gpu_arch: string | null;
  log: string | null;
  image: { engine: string; name: string; id: string } | null;
  gpus: { name: string; arch: string | null; memory_mib: number | null; driver: string | null; uuid: string | null }[];
  tools: { kind: string; version: string | null; path: string }[];
  steps: (Timed & { title: string; command: string; failed: boolean })[];
  tests: Counts;
  inner_cases?: Counts;
  cases: Case[];
  failures: Failure[];
  not_run: string[];
  warnings: string[];
  build_warnings: { own_count: number; own: Warning[]; others_count: number; others: Warning[] };
  coverage: { files: Record<string, Record<string, number>>; changed: Record<string, number[]> | null } | null;
  benchmarks: Benchmark[];
  cdash: { accepted?: string; failed?: string } | null;
  ccache: { hits: number; misses: number; uncacheable: Record<string, number> } | null;
  slowest_units: { object: string; seconds: number }[];
  changes: {
    new_failures: string[];
    fixed: string[];
    slower: { name: string; seconds_before: number; seconds: number }[];
  };
}

type Warning = { location: Place; message: string; check: string | null };

interface Benchmark {
  target: string;
  name: string;
  seconds: number;
  baseline_seconds: number | null;
  trend: "new" | "same" | "faster" | "slower";
  history: { commit: string | null; measured: number; seconds: number }[];
}

interface Case {
  suite: string;
  name: string;
  status: "passed" | "failed" | "skipped";
  seconds: number;
  flaky?: boolean;
  inner_cases?: Counts;
  message?: string;
}

interface Failure {
  title: string;
  message: string;
  fault: "code" | "usage" | "machine";
  cure: string | null;
  location: Place | null;
  origin: Place | null;
  excerpt: string[];
  tree: string | null;
  test: string | null;
  cases: { name: string; message: string; location: Place | null }[];
  also_in: string[];
  seed: number | null;
  repeat: string;
}

/** What an element may be given. A string is always text. */
type Child = Node | string | null | undefined | false;
/** Whether some lower-case text has every word that was searched for. */
type Matches = (text: string) => boolean;
/** A part of the page, as it looks under a search. */
type View = (matches: Matches) => Child;
