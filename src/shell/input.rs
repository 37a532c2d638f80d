//! Values as scripts read them.

use crate::model::name::{HostName, NodeName};

pub trait Input {
    fn text(&self) -> String;
}

/// A script tests it with `-n` or `-z`.
impl Input for bool {
    fn text(&self) -> String {
        String::from(if *self { "yes" } else { "" })
    }
}

/// `None` is empty.
impl<T: Input> Input for Option<T> {
    fn text(&self) -> String {
        self.as_ref().map(Input::text).unwrap_or_default()
    }
}

impl<T: Input + ?Sized> Input for &T {
    fn text(&self) -> String {
        T::text(self)
    }
}

macro_rules! as_displayed {
    ($($kind:ty),*) => {$(
        impl Input for $kind {
            fn text(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

as_displayed!(str, String, HostName, NodeName, u16, i32, i64, u64, usize, f64);
