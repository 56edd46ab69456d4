//! Text of which some parts are known only when the pipeline runs.

use crate::paths;

/// Variables that refer to each other could double a value's length with each line.
const LONGEST: usize = 1 << 16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Piece {
    Text(String),
    /// A variable as the stage's commands see it, which an image or a module may set.
    Variable(String),
    /// A variable of the process that runs the pipeline.
    Setting {
        name: String,
        default: String,
    },
    /// The path of the checkout, which is Jenkins' workspace.
    Checkout,
    /// The path of the stage's own folder.
    Folder,
    /// The number of cores, as `$(nproc)` gives it.
    Cores,
}

/// A sequence of pieces, in which no text is empty or follows another.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Value(Vec<Piece>);

impl Value {
    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub(crate) fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (_, Piece::Text(text)) if text.is_empty() => {}
            (Some(Piece::Text(last)), Piece::Text(text)) => *last += &text,
            (_, piece) => self.0.push(piece),
        }
    }

    pub(crate) fn push_text(&mut self, text: &str) {
        self.push(Piece::Text(text.to_owned()));
    }

    /// Returns `None` if the result is too long to be meant.
    pub(crate) fn append(&mut self, other: &Self) -> Option<()> {
        for piece in &other.0 {
            self.push(piece.clone());
        }
        let size = |piece: &Piece| if let Piece::Text(text) = piece { text.len() } else { 256 };
        (self.0.iter().map(size).sum::<usize>() <= LONGEST).then_some(())
    }

    /// Its text, if all of it is known.
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Whether it can be worked out before a stage starts.
    pub(crate) fn is_known_early(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Text(_) | Piece::Setting { .. }))
    }

    /// Its stretches of known text.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None })
    }

    pub(crate) fn contains(&self, part: &str) -> bool {
        self.texts().any(|text| text.contains(part))
    }

    pub(crate) fn strip_prefix(&self, prefix: &str) -> Option<Self> {
        let [Piece::Text(first), rest @ ..] = &self.0[..] else { return None };
        let mut value = Self::from(first.strip_prefix(prefix)?);
        value.0.extend_from_slice(rest);
        Some(value)
    }

    /// Splits `NAME=VALUE`, whose name must be known.
    pub(crate) fn split_assignment(&self) -> Option<(String, Self)> {
        let [Piece::Text(first), ..] = &self.0[..] else { return None };
        let (name, _) = first.split_once('=')?;
        Some((name.to_owned(), self.strip_prefix(&format!("{name}="))?))
    }

    pub(crate) fn split(&self, is_separator: impl Fn(char) -> bool) -> Vec<Self> {
        let mut items = Vec::new();
        let mut item = Self::default();
        for piece in &self.0 {
            let Piece::Text(text) = piece else {
                item.push(piece.clone());
                continue;
            };
            for (index, stretch) in text.split(&is_separator).enumerate() {
                if index > 0 {
                    items.push(std::mem::take(&mut item));
                }
                item.push_text(stretch);
            }
        }
        items.push(item);
        items
    }

    pub(crate) fn join(items: &[Self], separator: &str) -> Self {
        let mut joined = Self::default();
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                joined.push_text(separator);
            }
            item.0.iter().for_each(|piece| joined.push(piece.clone()));
        }
        joined
    }

    /// The path that it names from the folder `from`, in the form of [`paths`].
    pub(crate) fn path(&self, from: &str) -> Option<String> {
        match &self.0[..] {
            [Piece::Text(text)] => paths::join(from, text),
            [Piece::Checkout] => Some(String::new()),
            [Piece::Checkout, Piece::Text(text)] => {
                paths::join("", text.strip_prefix('/')?.trim_start_matches('/'))
            }
            _ => None,
        }
    }

    /// The full form of one of [`paths`]' paths. A relative one starts at `root`.
    pub(crate) fn of_path(root: Piece, path: &str) -> Self {
        if path.starts_with('/') {
            return Self::from(path);
        }
        let mut value = Self::from(root);
        if !path.is_empty() {
            value.push_text(&format!("/{path}"));
        }
        value
    }
}

impl From<Piece> for Value {
    fn from(piece: Piece) -> Self {
        let mut value = Self::default();
        value.push(piece);
        value
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::from(Piece::Text(text.to_owned()))
    }
}
