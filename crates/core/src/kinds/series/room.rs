//! Lists that keep little spare room, since each series has several.

/// To double would waste up to half of all memory, because thousands of meters grow in step.
pub(super) fn push<T>(list: &mut Vec<T>, item: T) {
    if list.len() == list.capacity() {
        list.reserve_exact(list.len() / 8 + 64_usize.div_ceil(size_of::<T>()));
    }
    list.push(item);
}

pub(super) fn drop_first<T>(list: &mut Vec<T>, count: usize) {
    list.drain(..count);
    give_back_room(list);
}

/// The room that a flood took must not stay taken.
pub(super) fn give_back_room<T>(list: &mut Vec<T>) {
    if list.capacity() > 2 * list.len() + 64 {
        list.shrink_to(list.len() + list.len() / 8);
    }
}
