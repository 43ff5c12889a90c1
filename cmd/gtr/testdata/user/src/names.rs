// Functions with Rust's names and arguments.
mod shop {
    pub struct Cart { pub items: u32 }

    impl Cart {
        #[inline(never)]
        pub fn add(&mut self, name: &str, count: u32) -> u32 {
            self.items += count + name.len() as u32;
            self.items
        }
    }
}

fn main() {
    println!("{}", String::from("tea"));
    let mut cart = shop::Cart { items: 1 };
    std::hint::black_box(cart.add(std::hint::black_box("tea"), std::hint::black_box(2)));
}
