//! The allocator that stands in for the target's, whose heap may be corrupt or locked.
//!
//! Blocks come in four sizes per doubling, each with a free list, cut from one growing range.
//! Memory that the target allocated is never freed. Running out fails the call.

use crate::wire::{PROT_DATA, reply};
use crate::{channel, signals, strings, sys};

const GROWTH: usize = 1 << 20;
const HEADER: usize = size_of::<Header>();

/// Lies just before each allocation.
#[repr(C, align(16))]
struct Header {
    block: usize,
    block_size: usize,
}

struct Heap {
    start: usize,
    used: usize,
    mapped: usize,
    end: usize,
    /// By size class. A free block starts with the address of the next.
    free: [usize; 256],
}

static mut HEAP: Heap = Heap { start: 0, used: 0, mapped: 0, end: 0, free: [0; _] };

fn with_heap<T>(work: impl FnOnce(&mut Heap) -> T) -> T {
    let heap = &raw mut HEAP;
    // SAFETY: there is one thread, signal handlers do not allocate, and no `work` comes back here.
    work(unsafe { &mut *heap })
}

pub fn init(start: u64, end: u64) {
    let start = start as usize;
    with_heap(|heap| {
        (heap.start, heap.used, heap.mapped, heap.end) = (start, start, start, end as usize);
    });
}

/// The class and size of the smallest block that holds `size` bytes.
fn size_class(size: usize) -> (usize, usize) {
    let shift = ((size - 1) | 64).ilog2() as usize - 2;
    let steps = ((size - 1) >> shift) + 1;
    ((shift * 4 + steps) % 256, steps << shift)
}

/// The header of an allocation, unless the target made it.
fn header(pointer: *mut u8) -> Option<Header> {
    let ours = with_heap(|heap| (heap.start + HEADER..heap.used).contains(&(pointer as usize)));
    // SAFETY: `allocate_aligned` put one there.
    ours.then(|| unsafe { pointer.cast::<Header>().sub(1).read() })
}

#[unsafe(no_mangle)]
extern "C" fn allocate_aligned(alignment: usize, size: usize) -> *mut u8 {
    with_heap(|heap| {
        if size.max(alignment) > heap.end - heap.start {
            channel::fail(&[reply::OUT_OF_MEMORY]);
        }
        let alignment = alignment.max(HEADER).next_power_of_two();
        let (class, block_size) = size_class(size.max(1) + alignment);
        let mut block = heap.free[class];
        if block != 0 {
            // SAFETY: `release` wrote the link.
            heap.free[class] = unsafe { *(block as *const usize) };
        } else {
            block = heap.used;
            heap.used += block_size;
            if heap.used > heap.end {
                channel::fail(&[reply::OUT_OF_MEMORY]);
            }
            if heap.used > heap.mapped {
                let more = (heap.used - heap.mapped).next_multiple_of(GROWTH);
                sys::map(heap.mapped as u64, more as u64, PROT_DATA, 0);
                heap.mapped += more;
            }
        }
        let pointer = ((block + alignment) & !(alignment - 1)) as *mut Header;
        // SAFETY: blocks are aligned as headers are, so one fits before `pointer`.
        unsafe { pointer.sub(1).write(Header { block, block_size }) };
        pointer.cast()
    })
}

#[unsafe(no_mangle)]
extern "C" fn allocate(size: usize) -> *mut u8 {
    allocate_aligned(HEADER, size)
}

/// `operator new(size_t, align_val_t)`.
#[unsafe(no_mangle)]
extern "C" fn new_aligned(size: usize, alignment: usize) -> *mut u8 {
    allocate_aligned(alignment, size)
}

/// `posix_memalign`.
#[unsafe(no_mangle)]
extern "C" fn allocate_into(result: &mut *mut u8, alignment: usize, size: usize) -> i32 {
    *result = allocate_aligned(alignment, size);
    0
}

#[unsafe(no_mangle)]
extern "C" fn allocate_zeroed(count: usize, size: usize) -> *mut u8 {
    let size = count.saturating_mul(size);
    // SAFETY: the allocation has that size.
    unsafe { strings::memset(allocate(size), 0, size) }
}

#[unsafe(no_mangle)]
extern "C" fn release(pointer: *mut u8) {
    if let Some(Header { block, block_size }) = header(pointer) {
        with_heap(|heap| {
            let next = core::mem::replace(&mut heap.free[size_class(block_size).0], block);
            // SAFETY: the block is ours again.
            unsafe { *(block as *mut usize) = next };
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn usable_size(pointer: *mut u8) -> usize {
    header(pointer).map_or(0, |header| header.block + header.block_size - pointer as usize)
}

#[unsafe(no_mangle)]
extern "C" fn reallocate(old: *mut u8, size: usize) -> *mut u8 {
    let kept = match usable_size(old) {
        _ if old.is_null() => return allocate(size),
        // The target's allocation, of unknown size: what lies beyond it comes along, harmlessly.
        0 => size,
        room if room >= size => return old,
        room => room,
    };
    let new = allocate(size);
    // SAFETY: `kept` is at most `size`.
    unsafe { signals::copy_while_readable(new, old, kept) };
    release(old);
    new
}
