//! Many short lists in one allocation.

use prefetch_index::prefetch_index;

const BYTES_IN_A_CACHE_LINE: usize = 64;
/// Main memory takes about as long to answer as this many short lists take to add up.
pub const AHEAD: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lists<T> {
    /// Where each list begins in `items`, and their end.
    pub starts: Vec<usize>,
    pub items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl<T> Lists<T> {
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        let mut starts = Vec::with_capacity(lists + 1);
        starts.push(0);
        Self { starts, items: Vec::with_capacity(items) }
    }

    /// Lists with room for these counts, which [`Lists::fill`] must then put in.
    pub fn to_fill(counts: Vec<u32>, blank: T) -> Self
    where
        T: Clone,
    {
        let (mut starts, mut total) = (vec![0; counts.len() + 1], 0);
        for (end, count) in starts[1..].iter_mut().zip(counts) {
            (*end, total) = (total, total + count as usize);
        }
        Self { starts, items: vec![blank; total] }
    }

    /// `starts[list + 1]` is where the list's next item goes. Moved up with each, it ends as the next list's start.
    #[inline]
    pub fn fill(&mut self, list: usize, item: T) {
        let end = &mut self.starts[list + 1];
        self.items[*end] = item;
        *end += 1;
    }

    /// The lists of all `parts`, one after the other.
    pub fn stacked(parts: Vec<Self>) -> Self {
        let items = parts.iter().map(|part| part.items.len()).sum();
        let mut whole = Self::with_capacity(parts.iter().map(Self::count).sum(), items);
        for part in parts {
            whole.starts.extend(part.starts[1..].iter().map(|end| end + whole.items.len()));
            whole.items.extend(part.items);
        }
        whole
    }

    /// Makes a list of the items that were added since the last one.
    pub fn end_list(&mut self) {
        self.starts.push(self.items.len());
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn get(&self, list: usize) -> &[T] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        self.starts.windows(2).map(|ends| &self.items[ends[0]..ends[1]])
    }

    /// Has what says where a list lies fetched into the cache.
    #[inline]
    pub fn prefetch_start(&self, list: usize) {
        prefetch_index(&self.starts, list);
    }

    /// Has the first items of a list fetched into the cache.
    #[inline]
    pub fn prefetch(&self, list: usize) {
        if let Some(&start) = self.starts.get(list) {
            prefetch_index(&self.items, start);
            prefetch_index(&self.items, start + BYTES_IN_A_CACHE_LINE / size_of::<T>());
        }
    }

    /// Call it before each of several lists, with those that are still to come.
    #[inline]
    pub fn prefetch_ahead(&self, coming: &[u32]) {
        coming.get(2 * AHEAD).inspect(|&&later| self.prefetch_start(later as usize));
        coming.get(AHEAD).inspect(|&&next| self.prefetch(next as usize));
    }
}
