//! Gives clap the flags that make a [`Request`].
//!
//! The flags themselves are declared in `gantry_pipeline::flags`, so a new one needs no change here.

use anyhow::{Result, anyhow};
use clap::{Arg, ArgAction};
use gantry_pipeline::Request;
use gantry_pipeline::flags::{self, FLAGS, Flag, Group};

use crate::Invocation;
use crate::arguments::CommandLine;

/// The flags that the user typed, each with one value. A switch has an empty value.
pub(crate) struct RequestFlags(Vec<(&'static Flag, String)>);

impl RequestFlags {
    /// Reads every flag of a request, as `ci` takes them.
    pub(crate) fn all(line: &mut CommandLine<'_>) -> Self {
        Self::read(line, |_| true)
    }

    /// Reads the flags that say where stages run, as `doctor` and `shell` take them.
    pub(crate) fn of_where(line: &mut CommandLine<'_>) -> Self {
        Self::read(line, |flag| flag.group == Group::Where)
    }

    fn read(line: &mut CommandLine<'_>, is_offered: fn(&Flag) -> bool) -> Self {
        let mut typed = Vec::new();
        for flag in FLAGS.iter().filter(|flag| is_offered(flag)) {
            if flag.value_name.is_some() {
                for value in line.values(argument(flag)) {
                    typed.push((flag, value));
                }
            } else if line.switch(argument(flag)) {
                typed.push((flag, String::new()));
            }
        }
        Self(typed)
    }

    /// The request that these flags and the site file make.
    pub(crate) fn request(&self, call: &Invocation) -> Result<Request> {
        let mut request = call.request()?;
        for (flag, value) in &self.0 {
            flag.apply(&mut request, value).map_err(|why| anyhow!("{}: {why}", flag.name))?;
        }
        flags::complete(&mut request);
        Ok(request)
    }
}

/// The heading that a group of flags has in the help. The run's own flags have clap's.
pub(crate) const fn heading(group: Group) -> Option<&'static str> {
    match group {
        Group::Run => None,
        Group::Where => Some("Where stages run"),
        Group::What => Some("What is built and tested"),
        Group::Parts => Some("One stage on several machines"),
    }
}

fn argument(flag: &'static Flag) -> Arg {
    let long = if flag.is_only_short { None } else { Some(flag.name) };
    let argument = Arg::new(flag.name)
        .long(long)
        .short(flag.short)
        .help(flag.help)
        .help_heading(heading(flag.group))
        .conflicts_with_all(flag.conflicts);
    let Some(value_name) = flag.value_name else { return argument };
    // Trying each value here lets clap report a bad one, in its own words and with exit code 2.
    let try_value = move |value: &str| -> Result<String, String> {
        flag.apply(&mut Request::new(""), value)?;
        Ok(value.to_owned())
    };
    let action = if flag.repeats { ArgAction::Append } else { ArgAction::Set };
    argument.value_name(value_name).value_parser(try_value).action(action)
}
