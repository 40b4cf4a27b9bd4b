//! Gives each op a page of its own, which is closed when the op is erased. A use then faults.
//!
//! Only the latest erased ops are kept so. When no page is free, ops come from the program's `malloc`.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

use super::probe_frame::ProbeFrame;
use super::thread::Thread;
use super::wire::{GUARD_PAGE, GUARDED_OPS, MAX_CREATORS, QUARANTINED_OPS, Shared};
use super::{read, setting, x86_64};

/// As glibc has before an object, with the object's size in its second word.
const HEADER: u64 = 16;
const IN_USE: u32 = u32::MAX;

/// Pages are numbered from 1. Each has [`IN_USE`], or else the next on the stack of free ones.
static LINKS: [AtomicU32; GUARDED_OPS + 1] = [const { AtomicU32::new(0) }; _];
/// The top of that stack, under a count of its changes.
static TOP: AtomicU64 = AtomicU64::new(0);
static EVER_USED: AtomicU64 = AtomicU64::new(0);
static QUARANTINE: [AtomicU32; QUARANTINED_OPS] = [const { AtomicU32::new(0) }; _];
static ERASED: AtomicU64 = AtomicU64::new(0);

fn link(page: u32) -> &'static AtomicU32 {
    &LINKS[page as usize % LINKS.len()]
}

fn start_of(page: u32) -> u64 {
    setting(offset_of!(Shared, guarded)) + u64::from(page - 1) * GUARD_PAGE
}

fn with_top(top: u64, page: u32) -> u64 {
    ((top >> 32) + 1) << 32 | u64::from(page)
}

fn take_page() -> Option<u32> {
    let pop = |top: u64| (top as u32 != 0).then(|| with_top(top, link(top as u32).load(Relaxed)));
    let unused = || Some(EVER_USED.fetch_add(1, Relaxed) + 1).filter(|&it| it <= GUARDED_OPS as u64);
    TOP.fetch_update(AcqRel, Acquire, pop).ok().or_else(unused).map(|page| page as u32)
}

fn give_back(page: u32) {
    _ = TOP.fetch_update(Release, Relaxed, |top| {
        link(page).store(top as u32, Relaxed);
        Some(with_top(top, page))
    });
}

pub fn malloc(registers: &mut ProbeFrame) {
    let caller = read(registers.sp());
    let bound = |index: usize| setting(offset_of!(Shared, creators) + index * 8);
    let mut creators = (0..MAX_CREATORS).map(|it| bound(2 * it)..bound(2 * it + 1));
    if !creators.by_ref().take_while(|code| code.end != 0).any(|code| code.contains(&caller)) {
        return;
    }
    let size = registers.argument(0).saturating_add(2 * HEADER - 1) & !(HEADER - 1);
    let Some(page) = (size < GUARD_PAGE).then(take_page).flatten() else { return };
    link(page).store(IN_USE, Relaxed);
    // At one offset, all ops would compete for the same few cache lines.
    let header = start_of(page) + u64::from(page) * 320 % (GUARD_PAGE - size) / HEADER * HEADER;
    // SAFETY: the page is this op's alone. What an earlier op left there would pass for IR.
    unsafe {
        (start_of(page) as *mut u8).write_bytes(0, GUARD_PAGE as usize);
        (header as *mut u64).add(1).write(size | 1);
    }
    registers.return_at_once(header + HEADER);
}

/// This must work even when irdump has gone, since the program's own `free` knows no such page.
pub fn free(registers: &mut ProbeFrame, is_followed: bool) {
    let first = setting(offset_of!(Shared, guarded));
    let index = registers.argument(0).wrapping_sub(first) / GUARD_PAGE;
    if first == 0 || index >= GUARDED_OPS as u64 {
        return;
    }
    let page = index as u32 + 1;
    let is_in_step = is_followed && Thread::current().is_some_and(|thread| thread.depth() > 0);
    // An op that is erased twice is freed once.
    match link(page).compare_exchange(IN_USE, 0, Relaxed, Relaxed) {
        Err(_) => {}
        Ok(_) if is_in_step => {
            x86_64::protect(start_of(page), GUARD_PAGE, false);
            let place = ERASED.fetch_add(1, Relaxed) as usize % QUARANTINED_OPS;
            let oldest = QUARANTINE[place].swap(page, AcqRel);
            if oldest != 0 && x86_64::protect(start_of(oldest), GUARD_PAGE, true) {
                give_back(oldest);
            }
        }
        Ok(_) => give_back(page),
    }
    registers.return_at_once(0);
}
