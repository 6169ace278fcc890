//! A small map from types to values.

use std::{any::Any, sync::Arc};

/// A few values, found by their type. Clones share those that were there.
#[derive(Debug, Clone, Default)]
pub struct Values(Option<Arc<Link<dyn Any + Send + Sync>>>);

#[derive(Debug)]
struct Link<T: ?Sized> {
    earlier: Values,
    value: T,
}

impl Values {
    /// Adds `value`, which hides an earlier one of its type.
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0 = Some(Arc::new(Link { earlier: std::mem::take(self), value }));
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        std::iter::successors(self.0.as_ref(), |link| link.earlier.0.as_ref())
            .find_map(|link| link.value.downcast_ref())
    }
}
