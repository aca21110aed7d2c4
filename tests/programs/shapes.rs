// One call of measure is slow, because its shape is a circle.
trait Shape {
    fn area(&self) -> u64;
}
struct Square(u64);
struct Circle(u64);

impl Square {
    fn new() -> Square {
        Square(2)
    }
}

impl Shape for Square {
    fn area(&self) -> u64 {
        self.0 * self.0
    }
}

impl Shape for Circle {
    fn area(&self) -> u64 {
        let mut n = 0;
        while n < 20000 * self.0 {
            n += 1
        }
        n
    }
}

fn measure(shape: &dyn Shape) -> u64 {
    shape.area() + 1
}

fn parse<T: Into<u64>>(value: T) -> u64 {
    value.into()
}

fn main() {
    for i in 0..40u8 {
        if parse(i) == parse(30u16) {
            measure(&Circle(1))
        } else {
            measure(&Square::new())
        };
    }
}
