//! Reports, JUnit and causes, against the real tools wherever they run.

mod builds;
mod inspector;
mod junit;
mod machine;
mod measures;
mod project;
mod reports;
mod test_output;
mod vendors;
