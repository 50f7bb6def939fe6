//! Positions in a matrix. The two axes are different types, so a transpose cannot mix them up.

use std::fmt::Debug;
use std::hash::Hash;

/// A position along one axis.
pub trait Ix: Copy + Debug + Default + Ord + Hash + Send + Sync {
    /// The position `index`, which must fit 32 bits.
    fn new(index: usize) -> Self;
    /// The position as an index into a slice.
    fn index(self) -> usize;
}

macro_rules! axis {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl Ix for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(u32::try_from(index).is_ok());
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

axis! {
    /// A row: an instance, such as a post.
    RowIx
}
axis! {
    /// A column: a feature value, such as a word.
    ColumnIx
}
