//! Turns tokens into statements. It cannot fail: a shape that it does not know is `Expr::Other`.

use super::lexer::{Part, Token, TokenKind};
use super::{Call, Expr, Kind, Origin, Statement};

const KEYWORDS: [&str; 10] =
    ["if", "for", "while", "switch", "try", "throw", "new", "class", "assert", "def"];

pub(super) fn statements(tokens: &[Token]) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut current: Vec<&Token> = Vec::new();
    let mut has_line_ended = false;
    for token in tokens {
        if matches!(token.kind, TokenKind::LineEnd) {
            has_line_ended = true;
            continue;
        }
        if token.is(";") || (has_line_ended && !continues(&current, token)) {
            statements.extend(statement(&current));
            current.clear();
        }
        if !token.is(";") {
            current.push(token);
        }
        has_line_ended = false;
    }
    statements.extend(statement(&current));
    statements
}

/// Whether `next`, on a new line, belongs to the statement so far.
fn continues(so_far: &[&Token], next: &Token) -> bool {
    let Some(last) = so_far.last() else { return false };
    let ends_open = matches!(last.kind, TokenKind::Sign(_))
        && !["++", "--", "*"].iter().any(|sign| last.is(sign));
    // The body of `if (..)` or `else` may stand alone on the next line.
    let awaits_body = match so_far {
        [.., keyword, condition] if condition.group('(').is_some() => {
            matches!(keyword.word(), Some("if" | "for" | "while"))
        }
        _ => last.word() == Some("else"),
    };
    ends_open
        || awaits_body
        || next.group('{').is_some()
        || [".", "?", ":"].iter().any(|sign| next.is(sign))
        || matches!(next.word(), Some("else" | "catch" | "finally"))
}

fn statement(tokens: &[&Token]) -> Option<Statement> {
    let origin = Origin { end: tokens.last()?.origin.end, ..tokens[0].origin };
    Some(Statement { origin, kind: kind(tokens) })
}

fn kind(tokens: &[&Token]) -> Kind {
    if let [modifiers @ .., name, parameters, body] = tokens
        && !modifiers.is_empty()
        && modifiers.iter().all(|it| it.word().is_some() || it.is("@"))
        && modifiers.iter().all(|it| !matches!(it.word(), Some("else" | "return" | "new")))
        && let Some(name) = name.word()
        && parameters.group('(').is_some()
        && body.group('{').is_some()
    {
        return Kind::Function(name.to_owned());
    }
    if let Some(sign) = tokens.iter().position(|token| token.is("=")) {
        let name = match &tokens[..sign] {
            [modifiers @ .., name]
                if modifiers.iter().all(|it| it.word().is_some() || it.is("@")) =>
            {
                name.word().map(str::to_owned)
            }
            target => dotted_name(target),
        };
        return match name {
            Some(name) => Kind::Assign(name, expr(&tokens[sign + 1..])),
            None => Kind::Expr(Expr::Other),
        };
    }
    match tokens {
        [first, ..] if first.word() == Some("import") => Kind::Declaration("import".to_owned()),
        [at, name, ..] if at.is("@") => Kind::Declaration(name.word().unwrap_or("@").to_owned()),
        [first, rest @ ..] if first.word() == Some("return") => Kind::Expr(expr(rest)),
        _ => Kind::Expr(command(tokens).map_or_else(|| expr(tokens), Expr::Call)),
    }
}

/// Reads a call whose arguments have no brackets around them, such as `sh 'make'`.
fn command(tokens: &[&Token]) -> Option<Call> {
    let [name, first, ..] = tokens else { return None };
    if matches!(first.kind, TokenKind::Sign(_) | TokenKind::Group('(' | '{', _)) {
        return None;
    }
    Some(call(function_name(name)?, &tokens[1..], None))
}

fn function_name(token: &Token) -> Option<&str> {
    token.word().filter(|word| !KEYWORDS.contains(word))
}

fn call(name: &str, arguments: &[&Token], block: Option<&[Token]>) -> Call {
    let mut positional = Vec::new();
    let mut named = Vec::new();
    for argument in arguments.split(|token| token.is(",")) {
        match argument {
            [] => {}
            [key, colon, value @ ..] if colon.is(":") => named.push((key.key(), expr(value))),
            _ => positional.push(expr(argument)),
        }
    }
    // Groovy passes named arguments as one map, so a map in brackets means the same.
    if named.is_empty()
        && !name.is_empty()
        && let [Expr::Call(map)] = &mut positional[..]
        && map.name.is_empty()
    {
        named = std::mem::take(&mut map.named);
        positional.clear();
    }
    Call { name: name.to_owned(), positional, named, block: block.map(statements) }
}

fn expr(tokens: &[&Token]) -> Expr {
    for operator in ["||", "&&", "==", "!=", "+"] {
        if !tokens.iter().any(|token| token.is(operator)) {
            continue;
        }
        let operands: Vec<_> = tokens.split(|token| token.is(operator)).map(expr).collect();
        return match operator {
            "+" if matches!(tokens[0].kind, TokenKind::String(_)) => Expr::Join(operands),
            "+" => Expr::Plus(operands),
            _ => Expr::Operator(operator, operands),
        };
    }
    match tokens {
        [not, rest @ ..] if not.is("!") => Expr::Not(Box::new(operand(rest))),
        _ => operand(tokens),
    }
}

fn operand(tokens: &[&Token]) -> Expr {
    if let Some(name) = dotted_name(tokens) {
        return name.parse().map_or(Expr::Name(name), Expr::Bool);
    }
    match tokens {
        [only] => single(only),
        [first, rest @ ..] if matches!(first.kind, TokenKind::String(_)) => methods(first, rest),
        [name, rest @ ..] => bracketed_call(name, rest).map_or(Expr::Other, Expr::Call),
        [] => Expr::Other,
    }
}

fn bracketed_call(name: &Token, rest: &[&Token]) -> Option<Call> {
    let name = function_name(name)?;
    let (arguments, block) = match rest {
        [only] if only.group('{').is_some() => (&[][..], only.group('{')),
        [only] => (only.group('(')?, None),
        [arguments, block] => (arguments.group('(')?, Some(block.group('{')?)),
        _ => return None,
    };
    Some(call(name, &without_line_ends(arguments), block))
}

/// Reads a string with a few calls such as `.trim()` after it.
fn methods(string: &Token, calls: &[&Token]) -> Expr {
    if calls.len() > 9 {
        return Expr::Other;
    }
    let mut value = single(string);
    for method in calls.chunks(3) {
        let [dot, name, arguments] = method else { return Expr::Other };
        match (name.word(), arguments.group('(')) {
            (Some(name), Some([])) if dot.is(".") => {
                value = Expr::Method(Box::new(value), name.to_owned());
            }
            _ => return Expr::Other,
        }
    }
    value
}

fn single(token: &Token) -> Expr {
    match &token.kind {
        TokenKind::Number(number) => Expr::Literal(number.clone()),
        TokenKind::String(parts) => Expr::Join(parts.iter().map(part).collect()),
        TokenKind::Group('(', inside) => expr(&without_line_ends(inside)),
        TokenKind::Group('[', inside) => {
            let items = call("", &without_line_ends(inside), None);
            match (items.named.is_empty(), items.positional.is_empty()) {
                (true, _) => Expr::List(items.positional),
                (false, true) => Expr::Call(items),
                (false, false) => Expr::Other,
            }
        }
        TokenKind::Group(_, inside) => Expr::Closure(statements(inside)),
        _ => Expr::Other,
    }
}

fn part(part: &Part) -> Expr {
    match part {
        Part::Text(text) => Expr::Literal(text.clone()),
        Part::Name(name) => Expr::Name(name.clone()),
        Part::Code(tokens) => expr(&without_line_ends(tokens)),
    }
}

fn dotted_name(tokens: &[&Token]) -> Option<String> {
    let mut names = Vec::new();
    for between_dots in tokens.split(|token| token.is(".")) {
        let [name] = between_dots else { return None };
        names.push(name.word()?);
    }
    Some(names.join("."))
}

fn without_line_ends(tokens: &[Token]) -> Vec<&Token> {
    tokens.iter().filter(|token| !matches!(token.kind, TokenKind::LineEnd)).collect()
}

impl Token {
    fn is(&self, sign: &str) -> bool {
        matches!(&self.kind, TokenKind::Sign(own) if own == sign)
    }

    fn word(&self) -> Option<&str> {
        match &self.kind {
            TokenKind::Word(word) => Some(word),
            _ => None,
        }
    }

    fn group(&self, open: char) -> Option<&[Self]> {
        match &self.kind {
            TokenKind::Group(own, inside) if *own == open => Some(inside),
            _ => None,
        }
    }

    /// Its text as the name of an argument. A computed name is `?`, which no step takes.
    fn key(&self) -> String {
        match &self.kind {
            TokenKind::Word(word) => word.clone(),
            TokenKind::String(parts) => match &parts[..] {
                [Part::Text(text)] => text.clone(),
                _ => "?".to_owned(),
            },
            _ => "?".to_owned(),
        }
    }
}
