//! A small map from types to values.

use std::{any::Any, sync::Arc};

/// A few values, looked up by type. A clone shares the values that were inserted before it.
#[derive(Debug, Clone, Default)]
pub struct Values(Option<Arc<Link<dyn Any + Send + Sync>>>);

#[derive(Debug)]
struct Link<T: ?Sized> {
    earlier: Values,
    value: T,
}

impl Values {
    /// Adds `value`, which shadows any earlier value of the same type.
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0 = Some(Arc::new(Link { earlier: std::mem::take(self), value }));
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        std::iter::successors(self.0.as_ref(), |link| link.earlier.0.as_ref())
            .find_map(|link| link.value.downcast_ref())
    }
}
