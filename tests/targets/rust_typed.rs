// Numbers and a slice as rustc passes them. tests/unit/sight_test.c builds it.
use std::hint::black_box;

#[no_mangle]
#[inline(never)]
pub fn mixed(small: i32, text: &str, scale: f64) -> i64 {
    small as i64 + black_box(text).len() as i64 + scale as i64
}

fn main() {
    assert_eq!(mixed(black_box(-3), black_box("hello"), black_box(1.5)), 3);
}
