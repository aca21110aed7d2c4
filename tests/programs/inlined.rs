// Inlined calls in an iterator's loop. The comments say how often each is called.
use std::hint::black_box;

#[inline(always)]
fn mix(x: u64) -> u64 { // 1000 calls
    let y = (x ^ (x >> 30)).wrapping_mul(0xbf58476d1ce4e5b9);
    black_box(y ^ (y >> 27))
}

#[inline(always)]
fn digits(mut x: u64) -> u64 { // 500 calls
    let mut count = 0;
    while x > 0 {
        x = black_box(x / 10);
        count += 1;
    }
    count
}

fn main() {
    for i in 0..black_box(1000u64) {
        let mixed = mix(i);
        if i % 2 == 0 {
            black_box(digits(mixed));
        }
    }
}
