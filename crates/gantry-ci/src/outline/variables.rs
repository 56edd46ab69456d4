//! Holds what is known about CMake's variables at one point of a script, and expands `${NAME}`.

use std::collections::HashMap;

use super::Reach;

/// A longer value is taken for unknown, so that a script cannot double one without end.
const LONGEST: usize = 1 << 14;

/// What is known about one variable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Value {
    Unset,
    Text(String),
    Unknown,
}

impl From<Option<String>> for Value {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::Unknown, Self::Text)
    }
}

#[derive(Debug, Default)]
pub(super) struct Variables {
    cache: HashMap<String, Value>,
    /// One for each open folder and function, with the innermost last.
    scopes: Vec<HashMap<String, Value>>,
    /// Whether code that was not followed, such as a package's, may have set any variable.
    pub(super) has_strangers: bool,
}

impl Variables {
    pub(super) fn get(&self, name: &str) -> Value {
        let normal = self.scopes.iter().rev().find_map(|scope| scope.get(name));
        if let Some(value) = normal.or_else(|| self.cache.get(name)) {
            return value.clone();
        }
        match name {
            "UNIX" => Value::Text("1".to_owned()),
            "WIN32" | "MSVC" | "MINGW" | "CYGWIN" | "CMAKE_MODULE_PATH" => Value::Unset,
            "APPLE" | "LINUX" => Value::Unknown,
            // These stay unset until a script looks for the compiler.
            _ if name.starts_with("CMAKE_CUDA_") || name.starts_with("CMAKE_HIP_") => Value::Unset,
            _ if name.starts_with("CMAKE_") || name.starts_with("PROJECT_") => Value::Unknown,
            _ if self.has_strangers || name.contains('{') => Value::Unknown,
            _ if name.ends_with("_BINARY_DIR") || name.contains("_VERSION") => Value::Unknown,
            _ => Value::Unset,
        }
    }

    /// Sets a variable of the current scope, or of its parent.
    pub(super) fn set(&mut self, name: &str, value: Value, in_parent: bool, reach: Reach) {
        let value =
            if reach == Reach::Surely || value == self.get(name) { value } else { Value::Unknown };
        if let Some(scope) = self.scopes.iter_mut().rev().nth(usize::from(in_parent)) {
            scope.insert(name.to_owned(), value);
        }
    }

    /// Sets a cache variable, unless it has a value and that is not to be forced.
    pub(super) fn set_cached(&mut self, name: &str, value: Value, is_forced: bool, reach: Reach) {
        if is_forced || !self.cache.contains_key(name) {
            let value = if reach == Reach::Surely { value } else { Value::Unknown };
            self.cache.insert(name.to_owned(), value);
        }
    }

    pub(super) fn open_scope(&mut self) {
        self.scopes.push(HashMap::new());
    }

    pub(super) fn close_scope(&mut self) {
        self.scopes.pop();
    }

    /// `text` with each `${NAME}` replaced, unless one of them is unknown.
    pub(super) fn expand(&self, text: &str) -> Option<String> {
        if text.contains("$ENV{") || text.contains("$CACHE{") {
            return None;
        }
        let mut text = text.to_owned();
        // Going from the end expands an inner reference before the one around it.
        let mut end = text.len();
        while let Some(start) = text[..end].rfind("${") {
            let close = start + text[start..].find('}')?;
            let value = match self.get(&text[start + 2..close]) {
                Value::Text(value) => value,
                Value::Unset => String::new(),
                Value::Unknown => return None,
            };
            text.replace_range(start..=close, &value);
            if text.len() > LONGEST {
                return None;
            }
            end = start;
        }
        Some(text)
    }
}
