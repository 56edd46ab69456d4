//! Reads a shell script as a flat list of commands, with the tokenizer of `brush-parser`.
//!
//! Only a script that is such a list is read at all. One with an `if`, a loop, a function, a
//! subshell, a background job or a here-document has no [`Script::commands`], and is kept whole.

pub(crate) mod text;
pub(crate) mod words;

use brush_parser::{Token, TokenizerOptions};

const RESERVED: [&str; 14] = [
    "if", "for", "while", "until", "case", "select", "function", "coproc", "{", "}", "!", "[[",
    "then", "do",
];
/// The tokenizer recurses into substitutions, and has no limit of its own.
const MOST_BRACKETS: usize = 8;

#[derive(Debug)]
pub(crate) struct Script<'a> {
    /// The program and flags after `#!`. Without them Jenkins runs `sh -xe`.
    pub(crate) shell: Vec<String>,
    /// All after the `#!` line.
    pub(crate) body: &'a str,
    pub(crate) commands: Option<Vec<Command>>,
}

/// A command that ends at `&&`, `;` or the end of a line.
#[derive(Debug)]
pub(crate) struct Command {
    /// Its words as they are written, with their quotes.
    pub(crate) words: Vec<String>,
    /// Whether it has only words, and no pipe, redirection or `||`.
    pub(crate) is_simple: bool,
    /// The first word of each of its parts.
    pub(crate) programs: Vec<String>,
    pub(crate) text: String,
    /// Whether its failure is the script's without `set -e`, since nothing runs after it.
    pub(crate) ends_script: bool,
    /// Whether `set -e` heeds its failure. It does not before `&&`.
    pub(crate) ends_list: bool,
}

impl<'a> Script<'a> {
    /// Returns `None` if the script is for a program that is no shell.
    pub(crate) fn read(text: &'a str) -> Option<Self> {
        let Some(after_mark) = text.strip_prefix("#!") else {
            return Some(Self { shell: Vec::new(), body: text, commands: commands(text) });
        };
        let (line, body) = after_mark.split_once('\n').unwrap_or((after_mark, ""));
        let mut shell: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
        if shell.first()?.ends_with("/env") {
            shell.remove(0);
        }
        let name = crate::paths::last_name(shell.first()?);
        if !["sh", "bash", "dash", "ksh", "zsh"].contains(&name) {
            return None;
        }
        // Any other flag, such as a login shell's, may change what the commands mean.
        let is_known = |flag: &String| {
            flag == "pipefail"
                || flag.strip_prefix('-').is_some_and(|it| it.chars().all(|c| "euxvo".contains(c)))
        };
        let is_plain = name != "zsh" && shell[1..].iter().all(is_known);
        let commands = if is_plain { commands(body) } else { None };
        Some(Self { shell, body, commands })
    }

    /// Whether it starts with this one-letter option of `set` on.
    pub(crate) fn starts_with_option(&self, letter: char) -> bool {
        let Some((_, flags)) = self.shell.split_first() else { return letter == 'e' };
        flags.iter().any(|flag| flag.starts_with('-') && flag.contains(letter))
    }
}

/// Returns `None` for a here-document, and for text that is no whole shell.
pub(crate) fn tokens(text: &str) -> Option<Vec<Token>> {
    let mut depth = 0_usize;
    for character in text.chars() {
        match character {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MOST_BRACKETS {
            return None;
        }
    }
    // A closing bracket in quotes would hide an opening one from the count above.
    let substitutions: usize = ["$(", "${", "$["].iter().map(|it| text.matches(it).count()).sum();
    if text.contains("<<") || substitutions > 200 {
        return None;
    }
    brush_parser::uncached_tokenize_str(text, &TokenizerOptions::default()).ok()
}

fn commands(text: &str) -> Option<Vec<Command>> {
    if ["$?", "$!", "${?", "PIPESTATUS"].iter().any(|status| text.contains(status)) {
        return None;
    }
    let tokens = tokens(text)?;
    let lists = lists(&tokens)?;
    let mut commands = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        let ends_script = index + 1 == lists.len();
        let has = |operator| list.iter().any(|token| is_operator(token, operator));
        // `a && b || c` does not come apart into commands that each must succeed.
        let parts: Vec<_> = if has("||") {
            vec![&list[..]]
        } else {
            list.split(|it| is_operator(it, "&&")).collect()
        };
        for (position, part) in parts.iter().enumerate() {
            let ends_list = position + 1 == parts.len() && !(has("||") && has("&&"));
            commands.push(command(part, ends_script, ends_list)?);
        }
    }
    Some(commands)
}

/// Splits tokens at `;` and at the ends of lines.
fn lists(tokens: &[Token]) -> Option<Vec<Vec<&Token>>> {
    let mut lists = Vec::new();
    let mut list: Vec<&Token> = Vec::new();
    let mut is_in_brackets = false;
    for token in tokens {
        let follows = |operator| list.last().is_some_and(|last| is_operator(last, operator));
        match token {
            Token::Word(..) => list.push(token),
            Token::Operator(operator, _) => match operator.as_str() {
                "(" if !is_in_brackets && (follows(">") || follows("<")) => {
                    is_in_brackets = true;
                    list.push(token);
                }
                ")" if is_in_brackets => {
                    is_in_brackets = false;
                    list.push(token);
                }
                _ if is_in_brackets => return None,
                "\n" if list.is_empty() || ["&&", "||", "|"].into_iter().any(follows) => {}
                "\n" | ";" => lists.push(std::mem::take(&mut list)),
                "&&" | "||" | "|" | ">" | ">>" | "<" | ">&" | "<&" => list.push(token),
                _ => return None,
            },
        }
    }
    if !list.is_empty() {
        lists.push(list);
    }
    (!is_in_brackets).then_some(lists)
}

fn command(tokens: &[&Token], ends_script: bool, ends_list: bool) -> Option<Command> {
    let mut programs = Vec::new();
    for part in tokens.split(|token| ["&&", "||", "|"].iter().any(|it| is_operator(token, it))) {
        let [Token::Word(program, _), ..] = part else { return None };
        if RESERVED.contains(&program.as_str()) {
            return None;
        }
        programs.push(program.clone());
    }
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        // `2>&1` means something else with a blank in it.
        if index > 0 && tokens[index - 1].location().end.index != token.location().start.index {
            text.push(' ');
        }
        text += token.to_str();
    }
    let words = tokens.iter().map(|token| token.to_str().to_owned()).collect();
    let is_simple = tokens.iter().all(|token| matches!(token, Token::Word(..)));
    Some(Command { words, is_simple, programs, text, ends_script, ends_list })
}

fn is_operator(token: &Token, operator: &str) -> bool {
    matches!(token, Token::Operator(own, _) if own == operator)
}
