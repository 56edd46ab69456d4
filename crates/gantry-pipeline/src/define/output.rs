//! Typed values that one stage hands to later ones.

use std::sync::{Arc, Mutex, PoisonError};

/// A handle on the value that a stage's function will return.
///
/// Get it from [`Stage::output`](crate::Stage::output), and give it to
/// [`Stage::using`](crate::Stage::using).
#[derive(Debug)]
pub struct Output<T> {
    stage: String,
    value: Arc<Mutex<Option<T>>>,
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self { stage: self.stage.clone(), value: Arc::clone(&self.value) }
    }
}

impl<T> Output<T> {
    pub(super) fn new(stage: &str) -> Self {
        Self { stage: stage.to_owned(), value: Arc::default() }
    }

    pub(super) fn set(&self, value: Option<T>) {
        *self.value.lock().unwrap_or_else(PoisonError::into_inner) = value;
    }
}

/// What [`Stage::using`](crate::Stage::using) takes: an [`Output`], or a `Vec` or tuple of them.
pub trait Inputs: Send + Sync + 'static {
    /// The same shape, holding the values.
    type Values;

    /// The names of the stages that give the values.
    fn stages(&self) -> Vec<String>;

    /// The values, if all those stages have returned one. Hooks read outputs this way.
    fn get(&self) -> Option<Self::Values>;
}

impl<T: Clone + Send + 'static> Inputs for Output<T> {
    type Values = T;

    fn stages(&self) -> Vec<String> {
        vec![self.stage.clone()]
    }

    fn get(&self) -> Option<T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl<I: Inputs> Inputs for Vec<I> {
    type Values = Vec<I::Values>;

    fn stages(&self) -> Vec<String> {
        self.iter().flat_map(I::stages).collect()
    }

    fn get(&self) -> Option<Self::Values> {
        self.iter().map(I::get).collect()
    }
}

macro_rules! tuple_inputs {
    ($($input:ident $index:tt),*) => {
        impl<$($input: Inputs),*> Inputs for ($($input,)*) {
            type Values = ($($input::Values,)*);

            fn stages(&self) -> Vec<String> {
                [$(self.$index.stages()),*].concat()
            }

            fn get(&self) -> Option<Self::Values> {
                Some(($(self.$index.get()?,)*))
            }
        }
    };
}

tuple_inputs!(A 0, B 1);
tuple_inputs!(A 0, B 1, C 2);
