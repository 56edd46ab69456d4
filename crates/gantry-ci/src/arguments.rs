//! Lets a command state each of its arguments once, both to define it and to read its value.
//!
//! clap's derive macro does the same, but every fresh CI agent would have to compile it. Here a
//! command has a function that fills its fields from a [`CommandLine`]. It is called twice: first to
//! collect the arguments for clap, and then to get what the user typed. So it must ask for the same
//! arguments each time, whatever the answers are.

use std::path::PathBuf;

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, ArgMatches};

/// A command line. While the arguments are being collected, nothing has been typed on it.
pub(crate) struct CommandLine<'a> {
    arguments: Vec<Arg>,
    typed: Option<&'a ArgMatches>,
}

/// A type that an argument's value can have.
pub(crate) trait Value: Clone + Send + Sync + 'static {
    fn parser() -> ValueParser;
}

impl Value for String {
    fn parser() -> ValueParser {
        ValueParser::string()
    }
}

impl Value for PathBuf {
    fn parser() -> ValueParser {
        ValueParser::path_buf()
    }
}

/// The arguments that `read` asks for.
pub(crate) fn asked_by<T>(read: fn(&mut CommandLine<'_>) -> T) -> Vec<Arg> {
    let mut line = CommandLine { arguments: Vec::new(), typed: None };
    read(&mut line);
    line.arguments
}

impl<'a> CommandLine<'a> {
    /// The line that clap has parsed.
    pub(crate) fn typed(matches: &'a ArgMatches) -> Self {
        Self { arguments: Vec::new(), typed: Some(matches) }
    }

    /// Whether a flag that takes no value was given.
    pub(crate) fn switch(&mut self, argument: Arg) -> bool {
        let name = argument.get_id().clone();
        self.arguments.push(argument.action(ArgAction::SetTrue));
        self.typed.is_some_and(|typed| typed.get_flag(name.as_str()))
    }

    /// The value of an argument that is required or has a default.
    pub(crate) fn text(&mut self, argument: Arg) -> String {
        debug_assert!(argument.is_required_set() || !argument.get_default_values().is_empty());
        self.optional(argument).unwrap_or_default()
    }

    /// The value of an argument that may be given once.
    pub(crate) fn optional<T: Value>(&mut self, argument: Arg) -> Option<T> {
        self.values(argument.action(ArgAction::Set).value_parser(T::parser())).pop()
    }

    /// The values of an argument that may be repeated.
    pub(crate) fn list<T: Value>(&mut self, argument: Arg) -> Vec<T> {
        self.values(argument.action(ArgAction::Append).value_parser(T::parser()))
    }

    /// The values of an argument that has its own action, and its own parser for `T`.
    pub(crate) fn values<T: Value>(&mut self, argument: Arg) -> Vec<T> {
        let values = self.typed.and_then(|typed| typed.get_many(argument.get_id().as_str()));
        self.arguments.push(argument);
        match values {
            Some(values) => values.cloned().collect(),
            None => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, arg};

    use super::*;

    fn read(line: &mut CommandLine<'_>) -> (bool, String, Option<PathBuf>, Vec<String>) {
        (
            line.switch(arg!(-n --"dry-run" "Start nothing")),
            line.text(arg!(--tree <NAME>).default_value("main")),
            line.optional(arg!(--out <DIR>)),
            line.list(arg!(--host <HOST>)),
        )
    }

    #[test]
    fn one_function_defines_the_arguments_and_reads_them() {
        let parse = |words: &str| {
            let command = Command::new("ci").args(asked_by(read));
            let matches = command.try_get_matches_from(words.split(' ')).ok()?;
            Some(read(&mut CommandLine::typed(&matches)))
        };
        assert_eq!(parse("ci"), Some((false, "main".into(), None, vec![])));
        assert_eq!(
            parse("ci --host a -n --tree=b --out c --host d"),
            Some((true, "b".into(), Some("c".into()), vec!["a".into(), "d".into()]))
        );
        assert_eq!(parse("ci --out a --out b"), None);
    }
}
